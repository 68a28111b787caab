package authorization

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/catalog"
)

// answer is an intent as it stood when its caller was answered.
type answer struct {
	intent
	// freeze stops the call, though it was allowed.
	freeze *catalog.Freeze
	// stale is set if judging it again could change its answer.
	stale bool
}

// answer returns an intent's answer, unless it is still being decided. An intent that is not known is void.
func (s *state) answer(key events.IntentKey) (found answer, ready bool) {
	switch i := s.intents[key]; {
	case i == nil:
		return answer{intent: intent{stage: void}}, true
	case i.stage == judged:
		return answer{}, false
	default:
		return answer{intent: *i, freeze: s.Stopping(i.call), stale: s.needsJudging(i)}, true
	}
}

func (a *answer) hasPermit() bool { return a.stage == allowed && a.freeze == nil }

// needsArguments reports whether the answer can only be given again by someone who has the arguments.
func (a *answer) needsArguments() bool {
	return !a.call.Metering.ByRemit && (a.stage == pending || (a.stage == allowed && a.reduction != nil))
}

// decision is the answer without its permit.
func (a *answer) decision(now time.Time) api.Decision {
	decision := api.Decision{IntentID: a.call.IntentID, Decision: api.Allow, RegistryVersion: a.call.RegistryVersion, Limits: a.limits}
	switch {
	case a.stage == denied:
		decision.Decision, decision.Reason, decision.Message = api.Deny, a.denial.Reason, a.denial.Message
		decision.Limit, decision.Continuation = a.denial.Limit, a.denial.Continuation
	case a.stage == pending:
		decision.Decision, decision.Reason, decision.Limit = api.Pending, a.deferral.Reason, a.deferral.Limit
		decision.Message = "This call is queued under the limit " + decision.Limit + ". Wait for it, or ask again."
		if decision.RetryAt = a.deferral.RetryAt; !decision.RetryAt.After(now) {
			decision.RetryAt = now.Add(time.Second)
		}
	case a.stage == ended:
		decision.Message = "This call has ended, so there is no permit. A new call needs a new intent_id."
	case a.freeze != nil:
		decision.Message = "Freeze " + a.freeze.FreezeID + " has since stopped this call, so there is no permit. Do not run it."
	}
	return decision
}

// permit is made of recorded facts alone, so that it is the same every time and needs no record of its own.
func (a *answer) permit(argumentsSHA256 string) api.Permit {
	call := a.call
	permit := api.Permit{
		ID: call.CallID, IssuedAt: a.allowedAt.Unix(), ExpiresAt: a.allowedAt.Add(api.PermitLifetime).Unix(),
		Tenant: call.Tenant, User: call.User, Customer: call.Customer, IntentID: call.IntentID, RunID: call.RunID,
		RegistryVersion: call.RegistryVersion, ArgumentsSHA256: argumentsSHA256,
	}
	if a.tool != nil {
		permit.Tool, permit.SchemaHash, permit.Sandbox = call.Tool, a.tool.Hash, a.tool.Sandbox
	} else {
		permit.Operation, permit.Model = call.Operation, call.Model
	}
	return permit
}
