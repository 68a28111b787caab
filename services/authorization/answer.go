package authorization

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// answer is a copy of an intent, with everything else that its decision depends on. It is taken under the runner's
// lock, and can be used outside it.
type answer struct {
	intent
	// freeze is a freeze that stops the call now, even if the call was allowed.
	freeze *catalog.Freeze
	// stale is set if judging the call again could change its answer.
	stale bool
	// superseded is set if an allow can no longer be acted on. Either the call was allowed while its caller only asked
	// about it, and the registry has changed or a flow applies since, or the log has lost commits since the call was judged.
	superseded bool
	// keyRetired is set if the key that signs the call's permit has been retired.
	keyRetired bool

	// These are copied out of the intent's history, which keeps changing under the lock.
	kept                    *events.IntentKept
	edit                    *events.Edit
	approvalID, questionRef string
}

// isUndecided reports whether an intent is waiting for a commit or for the ledger. Such an intent is never packed, and
// is changed in place, so a caller may hold on to the pointer until this is false. The intent may be nil.
func (i *intent) isUndecided() bool { return i != nil && (i.stage == judged || i.claim == claiming) }

// answer returns the answer to the intent i, which is what the store holds under key. It is not ready while the intent
// is undecided. If i is nil the answer is void, unless a task remembers the intent as a purchase.
func (s *state) answer(key events.IntentKey, i *intent) (found answer, ready bool) {
	switch {
	case i == nil && key.TaskID != "":
		return s.answerFromTask(key), true
	case i == nil:
		return answer{intent: intent{stage: void}}, true
	case i.isUndecided():
		return answer{}, false
	}
	found = answer{intent: *i, freeze: s.FreezeFor(i.call), stale: s.needsJudging(i)}
	allowedUnclaimed := i.cleared != nil && i.cleared.Unclaimed
	found.superseded = i.overtaken || s.PrecedesLoss(i.call) || (allowedUnclaimed && (s.Voids(i.call) || s.voidsAnyGrant(&i.cleared.Approval)))
	found.superseded = found.superseded || (allowedUnclaimed && s.hasLostStanding(i))
	found.keyRetired = i.signingKey != nil && s.signingKeys.IsRetired(i.signingKey.KeyID)
	if i.history != nil {
		found.history = nil // it must not be read outside the lock
		found.kept = i.history.kept
		found.edit = i.history.edit
		found.approvalID, found.questionRef = i.currentApproval()
	}
	if i.standing != nil {
		found.approvalID = i.standing.ApprovalID
	}
	return found, true
}

// currentApproval returns the approval that an intent waits for or was decided by, and that approval's open question if
// it is addressed to this call. The intent must have a history.
func (i *intent) currentApproval() (id, questionRef string) {
	switch awaited := i.history.awaited; {
	case i.stage == pending && awaited != nil && awaited.request.Call.CallID == i.call.CallID:
		return awaited.id, awaited.questionRef
	case i.stage == pending:
		return i.deferral.ApprovalID, ""
	case i.stage == allowed || i.stage == ended:
		return cmp.Or(i.cleared.Approval.LastGrant(), i.cleared.Approval.Extension, new(events.Grant)).ApprovalID, ""
	}
	if dismissed, _ := i.dismissal(); i.stage == denied && dismissed != nil && dismissed.Reason == i.denial.Reason {
		return dismissed.ApprovalID, ""
	}
	return "", ""
}

// isRefusal reports whether the answer counts against its key's rate of refusals. A void judgement does, because it
// fills the log as much as a denial.
func (a *answer) isRefusal() bool { return a.stage == denied || a.stage == void }

// hasPermit reports whether the call is allowed, and nothing has happened since that withholds its permit.
func (a *answer) hasPermit() bool {
	return a.stage == allowed && a.freeze == nil && !a.superseded && !a.keyRetired
}

// needsArguments reports whether answering again takes the call's arguments, to judge it again or to lower them.
func (a *answer) needsArguments() bool {
	return !a.call.Metering.HidesArguments() && a.call.TaskID == "" && (a.stage == pending || (a.stage == allowed && a.reduction != nil))
}

// mustStoreArguments reports whether the call's arguments must be stored now. They are stored again for each approval that
// the call waits for, because each one makes the wait longer.
func (a *answer) mustStoreArguments() bool {
	return a.needsArguments() && (a.kept == nil || (a.stage == pending && a.kept.ApprovalID != a.deferral.ApprovalID))
}

// decision returns the answer as the API gives it, without the permit and without anything from the payload store.
func (a *answer) decision(now time.Time) api.Decision {
	decision := api.Decision{
		IntentID:        a.call.IntentID,
		Decision:        api.Allow,
		ApprovalID:      a.approvalID,
		Standing:        a.standing != nil,
		RegistryVersion: a.call.RegistryVersion,
		Limits:          a.limits,
		MaxOutputTokens: a.outputCap,
		Would:           a.would,
	}
	switch {
	case a.stage == denied:
		decision.Decision = api.Deny
		decision.Reason = a.denial.Reason
		decision.Message = a.denial.Message
		decision.Limit = a.denial.Limit
		decision.Continuation = a.denial.Continuation
	case a.stage == pending:
		a.describePending(&decision, now)
	case a.stage == ended:
		decision.Message = "This call has ended, so there is no permit. A new call needs a new intent_id."
	case a.freeze != nil && a.call.TaskID == "": // for a purchase, the issuer reports the freeze
		decision.Message = "Freeze " + a.freeze.FreezeID + " has since stopped this call, so there is no permit. Do not run it."
	case a.overtaken:
		decision.Message = overtakenMessage
	case a.superseded && a.lostStanding:
		decision.Message = "The standing approval that covered this call has ended. A new call needs a new intent_id."
	case a.superseded:
		decision.Message = "The registry has changed since this call was allowed. A new call needs a new intent_id."
	case a.keyRetired && a.call.TaskID == "" && !a.call.Metering.HidesArguments():
		decision.Message = "The key that signed this call's permit has been retired, so there is no permit. A new call needs a new intent_id."
	}
	return decision
}

// describePending says what a pending call waits for.
func (a *answer) describePending(decision *api.Decision, now time.Time) {
	decision.Decision = api.Pending
	decision.Limit = a.deferral.Limit
	switch {
	case a.questionRef != "":
		decision.Reason = api.ReasonClarificationRequested
		decision.Message = "An approver has a question. Answer it, and then wait for the decision."
	case a.approvalID != "":
		decision.Reason = api.ReasonApprovalRequired
		decision.Message = "This call waits for a person, until " + a.deferral.ExpiresAt.Format(time.RFC3339) + ". Wait for it, or ask again."
	default:
		decision.Reason = a.deferral.Reason
		decision.Message = "This call is queued under the limit " + decision.Limit + ". Wait for it, or ask again."
		decision.RetryAt = a.deferral.RetryAt
		if !decision.RetryAt.After(now) {
			decision.RetryAt = now.Add(time.Second)
		}
	}
}

// permit returns the claims of the call's permit. They are built only from facts in the log, so the permit is the same
// every time, and needs no event of its own.
func (a *answer) permit(argumentsSHA256 string) api.Permit {
	call := a.call
	names := call.Verified()
	permit := api.Permit{
		ID: call.CallID, IssuedAt: a.allowedAt.Unix(), ExpiresAt: a.allowedAt.Add(api.PermitLifetime).Unix(),
		Tenant: call.Tenant, User: names.User, Customer: names.Customer, IntentID: call.IntentID, RunID: call.RunID,
		RegistryVersion: call.RegistryVersion, ApprovalID: a.approvalID, ArgumentsSHA256: argumentsSHA256, Chain: call.Links(),
		Standing: a.standing != nil,
	}
	if a.sourced {
		permit.Agent, permit.ServiceAccount, permit.Provenance = names.Agent, call.ServiceAccount, call.Provenance()
		permit.Provenance.Workspace = api.Source{} // a permit does not name the workspace
	}
	if a.would != nil {
		permit.Would = &api.Would{Decision: a.would.Decision, Reason: a.would.Reason, Limit: a.would.Limit}
	}
	if call.Asserted.User {
		permit.AssertedUser = call.User
	}
	if call.Asserted.Customer {
		permit.AssertedCustomer = call.Customer
	}
	if call.Asserted.Agent && a.sourced {
		permit.AssertedAgent = call.Agent
	}
	if a.tool != nil {
		permit.Tool = call.Tool
		permit.SchemaHash = a.tool.Hash
		permit.Sandbox = a.tool.Sandbox
	} else {
		permit.Operation, permit.Model = call.Operation, call.Model
	}
	return permit
}
