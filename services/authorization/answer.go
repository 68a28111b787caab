package authorization

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// answer is an intent as it stood when its caller was answered.
type answer struct {
	intent
	// freeze stops the call, though it was allowed.
	freeze *catalog.Freeze
	// stale is set if judging it again could change its answer.
	stale bool
	// overtaken is set if it was allowed unclaimed, and the registry has changed since; or if the log has lost commits since.
	overtaken bool
	// keyRetired is set if the key that signs its permit has been retired.
	keyRetired bool

	// These are copied from its history, which goes on changing.
	kept                    *events.IntentKept
	edit                    *events.Edit
	approvalID, questionRef string
}

// answer returns an intent's answer, unless it is still being decided. An intent that is not known is void.
func (s *state) answer(key events.IntentKey) (found answer, ready bool) {
	return s.answerOf(key, s.intents.find(key))
}

// isUndecided is true only of an intent at hand, which is changed in place until it is false.
func (i *intent) isUndecided() bool { return i != nil && (i.stage == judged || i.claim == claiming) }

func (s *state) answerOf(key events.IntentKey, i *intent) (found answer, ready bool) {
	switch {
	case i == nil && key.TaskID != "":
		return s.answerDecided(key), true
	case i == nil:
		return answer{intent: intent{stage: void}}, true
	case i.isUndecided():
		return answer{}, false
	default:
		found = answer{intent: *i, freeze: s.Stopping(i.call), stale: s.needsJudging(i), kept: i.history().kept, edit: i.history().edit}
		found.overtaken = (i.cleared != nil && i.cleared.Unclaimed && (s.Voids(i.call) || s.VoidsGrant(i.cleared.Approval.Grant))) || s.PrecedesLoss(i.call)
		found.keyRetired = i.signingKey != nil && s.signingKeys.IsRetired(i.signingKey.KeyID)
		if found.past = nil; i.past != nil {
			found.approvalID, found.questionRef = i.approval()
		}
		return found, true
	}
}

// approval returns the one that the intent waits for or was decided by, and the question that it has for this call.
func (i *intent) approval() (id, questionRef string) {
	switch awaited := i.past.awaited; {
	case i.stage == pending && awaited != nil && awaited.request.Call.CallID == i.call.CallID:
		return awaited.id, awaited.questionRef
	case i.stage == pending:
		return i.deferral.ApprovalID, ""
	case i.stage == allowed || i.stage == ended:
		return cmp.Or(i.cleared.Approval.Grant, i.cleared.Approval.Extension, new(events.Grant)).ApprovalID, ""
	}
	if dismissed, _ := i.dismissal(); i.stage == denied && dismissed != nil && dismissed.Reason == i.denial.Reason {
		return dismissed.ApprovalID, ""
	}
	return "", ""
}

func (a *answer) hasPermit() bool {
	return a.stage == allowed && a.freeze == nil && !a.overtaken && !a.keyRetired
}

// needsArguments reports whether the answer can only be given again by someone who has the arguments.
func (a *answer) needsArguments() bool {
	return !a.call.Metering.HidesArguments() && a.call.TaskID == "" && (a.stage == pending || (a.stage == allowed && a.reduction != nil))
}

// needsKeeping is true again for each approval that a call waits for, since the wait is then longer.
func (a *answer) needsKeeping() bool {
	return a.needsArguments() && (a.kept == nil || (a.stage == pending && a.kept.ApprovalID != a.deferral.ApprovalID))
}

// decision is the answer without its permit, and without what the payload store holds.
func (a *answer) decision(now time.Time) api.Decision {
	decision := api.Decision{
		IntentID: a.call.IntentID, Decision: api.Allow, ApprovalID: a.approvalID, RegistryVersion: a.call.RegistryVersion, Limits: a.limits,
		MaxOutputTokens: a.outputCap,
	}
	switch {
	case a.stage == denied:
		decision.Decision, decision.Reason, decision.Message = api.Deny, a.denial.Reason, a.denial.Message
		decision.Limit, decision.Continuation = a.denial.Limit, a.denial.Continuation
	case a.questionRef != "":
		decision.Decision, decision.Reason, decision.Limit = api.Pending, api.ReasonClarificationRequested, a.deferral.Limit
		decision.Message = "An approver has a question. Answer it, and then wait for the decision."
	case a.stage == pending && a.approvalID != "":
		decision.Decision, decision.Reason, decision.Limit = api.Pending, api.ReasonApprovalRequired, a.deferral.Limit
		decision.Message = "This call waits for a person, until " + a.deferral.ExpiresAt.Format(time.RFC3339) + ". Wait for it, or ask again."
	case a.stage == pending:
		decision.Decision, decision.Reason, decision.Limit = api.Pending, a.deferral.Reason, a.deferral.Limit
		decision.Message = "This call is queued under the limit " + decision.Limit + ". Wait for it, or ask again."
		if decision.RetryAt = a.deferral.RetryAt; !decision.RetryAt.After(now) {
			decision.RetryAt = now.Add(time.Second)
		}
	case a.stage == ended:
		decision.Message = "This call has ended, so there is no permit. A new call needs a new intent_id."
	case a.freeze != nil && a.call.TaskID == "": // of a token, the issuer says it
		decision.Message = "Freeze " + a.freeze.FreezeID + " has since stopped this call, so there is no permit. Do not run it."
	case a.overtaken:
		decision.Message = "The registry has changed since this call was allowed. A new call needs a new intent_id."
	case a.keyRetired && a.call.TaskID == "" && !a.call.Metering.HidesArguments():
		decision.Message = "The key that signed this call's permit has been retired, so there is no permit. A new call needs a new intent_id."
	}
	return decision
}

// permit is made of recorded facts alone, so that it is the same every time and needs no record of its own.
func (a *answer) permit(argumentsSHA256 string) api.Permit {
	call, names := a.call, a.call.Verified()
	permit := api.Permit{
		ID: call.CallID, IssuedAt: a.allowedAt.Unix(), ExpiresAt: a.allowedAt.Add(api.PermitLifetime).Unix(),
		Tenant: call.Tenant, User: names.User, Customer: names.Customer, IntentID: call.IntentID, RunID: call.RunID,
		RegistryVersion: call.RegistryVersion, ApprovalID: a.approvalID, ArgumentsSHA256: argumentsSHA256,
	}
	if call.Asserted.User {
		permit.AssertedUser = call.User
	}
	if call.Asserted.Customer {
		permit.AssertedCustomer = call.Customer
	}
	if a.tool != nil {
		permit.Tool, permit.SchemaHash, permit.Sandbox = call.Tool, a.tool.Hash, a.tool.Sandbox
	} else {
		permit.Operation, permit.Model = call.Operation, call.Model
	}
	return permit
}
