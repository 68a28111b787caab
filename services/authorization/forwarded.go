package authorization

import (
	"iter"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// claim is whether a forwarded call has been given to a gateway to send, which happens once.
type claim uint8

const (
	claimed claim = iota
	unclaimed
	// claiming waits for its event to be in the log.
	claiming
)

func (i *intent) canBeClaimed() bool { return i.stage == allowed && i.claim == unclaimed }

// describeForwarded words the allow of a forwarded call for whoever is not to send it.
func (a *answer) describeForwarded(decision *api.Decision) {
	switch decision.Outcome = a.outcome; {
	case a.canBeClaimed():
		decision.Message = "It is allowed, and has not run. Send the same call again, and Remit carries it out."
	case a.claim == unclaimed:
		decision.Outcome, decision.Message = api.OutcomeNotRun, "It was allowed, and not sent again in time. A new call needs a new intent_id."
	default:
		decision.Message = "Remit has sent this call, and does not send it again."
	}
}

// likeness is what a call and its repeat have in common.
func likeness(call events.Call) events.Call {
	if call.IntentID = ""; call.Repeats.AnyRun {
		call.RunID = ""
	}
	return content(call)
}

// repeated returns the intent that a call is a retry or a repeat of, or nil.
// An approver's denial is joined too, so that repeating a call does not ask them again.
func (s *state) repeated(call *events.Call, now time.Time) *intent {
	if own := s.remembered(call.IntentKey, now); own != nil {
		return own
	}
	switch i := s.remembered(s.repeatable[likeness(*call)], now); {
	case i == nil || i.stage == ended:
		return nil
	case i.stage == allowed && !i.canBeClaimed(), i.stage == denied && i.denial.Reason != api.ReasonApprovalDenied:
		return nil
	default:
		return i
	}
}

// awaitRepeats notes a call that has to wait.
func (s *state) awaitRepeats(call *events.Call) {
	if call.Repeats.Join {
		s.repeatable[likeness(*call)] = call.IntentKey
	}
}

func (s *state) forgetRepeats(call *events.Call) {
	if call.Repeats.Join && s.repeatable[likeness(*call)] == call.IntentKey {
		delete(s.repeatable, likeness(*call))
	}
}

// joining returns the request under the id of the intent that it repeats, if there is one.
// The digests are those of its arguments under each key, since the earlier call may be from before a replacement.
func (s *state) joining(r *request, key *catalog.Key, digests iter.Seq[string], now time.Time) *request {
	for digest := range digests {
		if earlier := s.repeated(r.call(s.Snapshot, key, digest), now); earlier != nil {
			joined := *r
			if joined.IntentID = earlier.call.IntentID; r.Repeats.AnyRun {
				joined.RunID = earlier.call.RunID
			}
			return &joined
		}
	}
	return r
}
