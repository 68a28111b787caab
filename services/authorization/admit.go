package authorization

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/commands"
)

var errOtherContent = api.CodeConflict.Problemf("this intent_id was used for another intent; a retry must be identical, and a new call needs a new id")

// admit returns the event that records a judgement, or nothing if the intent has one already.
func (s *state) admit(call events.Call, found judgement, now time.Time) ([]events.Data, error) {
	switch known := s.remembered(call.IntentKey, now); {
	case known == nil && s.size(now) >= s.settings.MaxIntents:
		return nil, api.CodeOverloaded.Problemf("Remit already remembers %d intents, its max_intents; retry later", s.settings.MaxIntents)
	case known == nil:
	case content(*known.call) != content(call):
		return nil, errOtherContent
	case !s.needsJudging(known):
		return nil, nil
	default:
		call.CallID = known.call.CallID
	}
	if denied := found.denial; denied != nil {
		return []events.Data{&events.IntentDenied{Call: call, Reason: denied.reason, Message: denied.message}}, nil
	}
	return []events.Data{&events.IntentCleared{Call: call, Deadline: now.Add(commands.Decide.Timeout), Reduction: found.reduction}}, nil
}

// needsJudging is false for a pending intent that nothing has happened to, so that asking about it does not fill the log.
func (s *state) needsJudging(i *intent) bool {
	return i.stage == void || (i.stage == pending && (i.ready || s.Voids(i.call)))
}

// size counts the intents that are remembered. Those past their window go with the next commit, so if there is
// one, there is room: otherwise a full memory would stop the very commits that empty it.
func (s *state) size(now time.Time) int {
	if len(s.closed) > 0 && s.pastWindow(s.closed[0], now) {
		return 0
	}
	return len(s.intents)
}

// content is a call without what may differ in a retry.
func content(call events.Call) events.Call {
	call.CallID, call.TraceID, call.RegistryVersion = "", "", 0
	return call
}
