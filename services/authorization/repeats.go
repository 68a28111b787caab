package authorization

import (
	"iter"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// repeatKey returns what a call and its repeat have in common. Some protocols, such as MCP, give a call no id that a
// client could retry with. While such a call waits, an identical call is a repeat, and is treated as its retry.
func repeatKey(call events.Call) events.Call {
	call.IntentID = ""
	if call.Repeats.AnyRun {
		call.RunID = ""
	}
	return retryContent(call)
}

// repeated returns the intent that a call retries or repeats, or nil. A repeat joins a call that is still waiting or
// has yet to be sent. It also joins one that an approver has denied, so that repeating a call does not ask them again.
func (s *state) repeated(call *events.Call, now time.Time) *intent {
	if own := s.remembered(call.IntentKey, now); own != nil {
		return own
	}
	switch i := s.remembered(s.repeatable[repeatKey(*call)], now); {
	case i == nil || i.stage == ended:
		return nil
	case i.stage == allowed && !i.canBeClaimed(), i.stage == denied && i.denial.Reason != api.ReasonApprovalDenied:
		return nil
	default:
		return i
	}
}

// expectRepeats registers a call that has to wait, so that its repeats can join it.
func (s *state) expectRepeats(call *events.Call) {
	if call.Repeats.Join {
		s.repeatable[repeatKey(*call)] = call.IntentKey
	}
}

func (s *state) forgetRepeats(call *events.Call) {
	if call.Repeats.Join && s.repeatable[repeatKey(*call)] == call.IntentKey {
		delete(s.repeatable, repeatKey(*call))
	}
}

// joinRepeat returns the request with the ids of the intent that it repeats, or unchanged if it repeats none. It tries
// the digest of the arguments under each of the tenant's keys, since the key may have been replaced after the earlier
// call.
func (s *state) joinRepeat(r *request, key *catalog.Key, digests iter.Seq[string], now time.Time) *request {
	for digest := range digests {
		if earlier := s.repeated(r.call(s.Snapshot, key, digest), now); earlier != nil {
			joined := *r
			joined.IntentID = earlier.call.IntentID
			if r.Repeats.AnyRun {
				joined.RunID = earlier.call.RunID
			}
			return &joined
		}
	}
	return r
}
