package authorization

import (
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// errStale means that an attempt must be made again once the state has caught up with the log. It never reaches a
// caller.
var errStale = errors.New("the state may be behind the log")

var errIntentConflict = api.CodeConflict.Problemf(
	"this intent_id was used for another intent; a retry must be identical, and a new call needs a new id")

// admit returns the event that records a judgement. For a retry whose earlier judgement still holds it returns no
// event, so that the retry gets the first outcome. The judgement was made outside the runner's lock, and admit returns
// errStale if the intent has changed in the meantime.
func (s *state) admit(call events.Call, found judgement, now time.Time) ([]events.Data, error) {
	known := s.remembered(call.IntentKey, now)
	if known != nil {
		return s.admitRetry(known, call, found, now)
	}
	if !s.hasRoom(call.Tenant, now) {
		return nil, api.CodeOverloaded.Problemf("Remit already remembers %d intents, its max_intents; retry later", s.settings.MaxIntents)
	}
	if found.edit != nil || (call.Repeats.Join && s.repeated(&call, now) != nil) {
		return nil, errStale // the edited intent has been forgotten, or an identical call has come first
	}
	return found.event(&call, events.Clearance{Cause: found.Cause}, now)
}

// admitRetry is admit for an intent id that is already known.
func (s *state) admitRetry(known *intent, call events.Call, found judgement, now time.Time) ([]events.Data, error) {
	switch {
	case retryContent(*known.call) != retryContent(call):
		return nil, errIntentConflict
	case known.canBeClaimed() && !found.onlyAsks:
		return []events.Data{&events.IntentClaimed{CallRef: known.call.CallRef}}, nil
	case !s.needsJudging(known):
		return nil, nil
	case known.stage == pending && found.outage != "":
		return nil, api.CodeUnavailable.Problemf("%s The call still waits; repeat it later.", found.outage)
	}
	if dismissed, at := known.dismissal(); dismissed != nil && !now.Before(at) {
		return []events.Data{dismissed}, nil
	}
	if found.edit != known.historyOrEmpty().edit {
		return nil, errStale // an approver has edited the arguments since they were judged
	}

	call.CallID = known.call.CallID
	clearance := events.Clearance{Cause: found.Cause}
	if found.Denial == nil && known.history != nil {
		clearance = s.clearance(known, found)
	}
	return found.event(&call, clearance, now)
}

// event returns the judgement as intent.denied or intent.cleared. The ledger refuses a cleared intent that it reads
// after the deadline, because by then the caller's command has timed out.
func (j *judgement) event(call *events.Call, clearance events.Clearance, now time.Time) ([]events.Data, error) {
	if j.loggedRef != "" && j.loggedFor != call.CallID {
		return nil, errStale // the arguments were logged under an id that the call did not get
	}
	if j.Denial != nil {
		denied := &events.IntentDenied{Call: *call, Reason: j.Denial.Reason, Message: j.Denial.Message, LoggedRef: j.loggedRef}
		return []events.Data{denied}, nil
	}
	return []events.Data{&events.IntentCleared{
		Call:        *call,
		Deadline:    now.Add(commands.Decide.Timeout),
		Values:      j.values,
		Reduction:   j.reduction,
		Approval:    clearance,
		Observation: j.Observation,
		LoggedRef:   j.loggedRef,
		Unclaimed:   j.onlyAsks,
		Sourced:     true,
	}}, nil
}

// needsJudging reports whether a new judgement could change an intent's answer. It is false for a pending intent to
// which nothing has happened, so that polling does not fill the log.
func (s *state) needsJudging(i *intent) bool {
	return i.stage == void || (i.stage == pending && (i.ready || s.Voids(i.call)))
}

// hasRoom reports whether one more intent can be remembered. An intent whose retry window has passed counts as room,
// because the next commit drops it. Otherwise a full store would block the very commits that empty it.
func (s *state) hasRoom(tenant string, now time.Time) bool {
	return s.intents.shares.Admits(tenant, s.settings.MaxIntents) || s.intents.hasClosedBefore(now.Add(-s.settings.RetryWindow))
}

// retryContent returns a call without the fields that may differ between an intent and its retry.
func retryContent(call events.Call) events.Call {
	call.CallID, call.TraceID, call.RegistryVersion = "", "", 0
	call.Asserted, call.Relayed = events.Asserted{}, events.Relayed{}
	return call
}
