package authorization

import (
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// errStale means that an attempt must be made again, once the state has caught up with the log.
var errStale = errors.New("the state may be behind the log")

var errOtherContent = api.CodeConflict.Problemf("this intent_id was used for another intent; a retry must be identical, and a new call needs a new id")

// admit returns the event that records a judgement, or nothing if the intent has one already.
func (s *state) admit(call events.Call, found judgement, now time.Time) ([]events.Data, error) {
	known, approval := s.remembered(call.IntentKey, now), events.Clearance{Cause: found.Cause}
	switch {
	case known == nil && !s.hasRoom(call.Tenant, now):
		return nil, api.CodeOverloaded.Problemf("Remit already remembers %d intents, its max_intents; retry later", s.settings.MaxIntents)
	case known == nil && call.Repeats.Join && s.repeated(&call, now) != nil:
		return nil, errStale
	case known == nil:
		known = new(intent)
	case content(*known.call) != content(call):
		return nil, errOtherContent
	case known.canBeClaimed() && !found.onlyAsks:
		return []events.Data{&events.IntentClaimed{CallRef: known.call.CallRef}}, nil
	case !s.needsJudging(known):
		return nil, nil
	case known.stage == pending && found.outage != "":
		return nil, api.CodeUnavailable.Problemf("%s The call still waits; repeat it later.", found.outage)
	default:
		if dismissed, at := known.dismissal(); dismissed != nil && !now.Before(at) {
			return []events.Data{dismissed}, nil
		}
		if call.CallID = known.call.CallID; found.Denial == nil && known.past != nil {
			approval = s.clearance(known, found)
		}
	}
	switch {
	case found.edit != known.history().edit, found.loggedRef != "" && found.loggedFor != call.CallID:
		return nil, errStale
	case found.Denial != nil:
		return []events.Data{&events.IntentDenied{Call: call, Reason: found.Denial.Reason, Message: found.Denial.Message, LoggedRef: found.loggedRef}}, nil
	default:
		return []events.Data{&events.IntentCleared{
			Call: call, Deadline: now.Add(commands.Decide.Timeout), Reduction: found.reduction, Approval: approval, LoggedRef: found.loggedRef,
			Unclaimed: found.onlyAsks,
		}}, nil
	}
}

// needsJudging is false for a pending intent that nothing has happened to, so that asking about it does not fill the log.
func (s *state) needsJudging(i *intent) bool {
	return i.stage == void || (i.stage == pending && (i.ready || s.Voids(i.call)))
}

// hasRoom reports whether one more intent can be remembered. Those past their window go with the next commit, so if there is
// one, there is room: otherwise a full memory would stop the very commits that empty it.
func (s *state) hasRoom(tenant string, now time.Time) bool {
	return s.intents.shares.Admits(tenant, s.settings.MaxIntents) || s.intents.hasClosedBefore(now.Add(-s.settings.RetryWindow))
}

// content is a call without what may differ in a retry.
func content(call events.Call) events.Call {
	call.CallID, call.TraceID, call.RegistryVersion, call.Asserted = "", "", 0, events.Asserted{}
	return call
}
