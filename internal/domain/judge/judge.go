package judge

import (
	"fmt"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// Denial says why the registry does not allow a call. Its message goes into the log, so it must never quote the
// arguments.
type Denial struct {
	Reason  api.Reason
	Message string
}

func denyf(reason api.Reason, format string, args ...any) *Denial {
	return &Denial{reason, fmt.Sprintf(format, args...)}
}

// Result is the registry's judgement of a call. The zero Result clears the call with no need for approval.
type Result struct {
	// Denial is nil if the registry clears the call. The ledger or an approver can still refuse it.
	Denial *Denial
	// Cause is set if a person must approve the call, and says why.
	Cause api.ApprovalCause
	// Observation is set if the call is cleared under an entry of the policy's observe. The other fields are then empty.
	Observation *events.Observation
}

// evaluation holds the inputs for judging one call by one version of the registry.
type evaluation struct {
	catalog.Snapshot
	call   *events.Call
	scopes scope.Set // the key's
	// restrictions has the _blocked and _requires_approval scopes that hold for the key, including its ancestors'.
	restrictions scope.Set
	arguments    map[string]any
	// tool is set for a tool call, even if the tool is unlisted. model is set for a call of a listed model, and for an
	// observed call of any other.
	tool  *policy.ToolRules
	model *policy.Model
	// observing is set if only the hard checks can deny the call.
	observing bool
	// argumentsUnknown is set if there is no real call. The rules that read arguments then let the call pass.
	argumentsUnknown bool
	// open is set only by ReachTool and ReachModel, with argumentsUnknown. The rules that read these names pass too.
	open openNames

	// These are set only by Rejudge. recorded is the earlier judgement, and skipArguments turns off the checks of the
	// schema and the conditions.
	recorded      *Recorded
	skipArguments bool
}

func newEvaluation(registry catalog.Snapshot, key *catalog.Key, call *events.Call, arguments map[string]any) *evaluation {
	e := &evaluation{Snapshot: registry, call: call, arguments: arguments}
	e.scopes, e.restrictions = registry.ScopesAndRestrictions(key)
	if call.Operation == "" {
		e.tool = registry.Policy.RulesFor(call.Tool)
	} else {
		e.model = registry.Policy.Models[call.Model]
	}
	return e
}

// Call judges a key's call, with its parsed arguments, whether or not the call is observed. Proxied is nil unless the
// gateway is to make the call.
func Call(registry catalog.Snapshot, key *catalog.Key, call *events.Call, arguments map[string]any, proxied *Proxied) Result {
	return newEvaluation(registry, key, call, arguments).enforce(proxied)
}

// enforce makes the checks in order, and stops at the first that fails.
func (e *evaluation) enforce(proxied *Proxied) Result {
	if denied := e.checkCall(); denied != nil {
		return Result{Denial: denied}
	}
	if denied := e.checkProxied(proxied); denied != nil {
		return Result{Denial: denied}
	}
	return e.checkApproval()
}

func (e *evaluation) checkFreezes() *Denial {
	if freeze := e.FreezeFor(e.call); freeze != nil {
		return denyf(api.ReasonFrozen, "Freeze %s stops this call until an operator lifts it.", freeze.FreezeID)
	}
	return nil
}

func (e *evaluation) checkTenant() *Denial {
	switch tenant := e.call.Tenant; {
	case tenant == "":
		return denyf(api.ReasonTenantNotAllowed, "This key has no tenant, and so no budgets. Make calls with a key that has one.")
	case !e.Policy.Tenants[tenant]:
		return denyf(api.ReasonTenantNotAllowed, "The tenant %s is no longer in the policy.", tenant)
	default:
		return nil
	}
}

func (e *evaluation) checkRole() *Denial {
	if role := e.call.Role; role != "" && e.Policy.Roles[role] == nil {
		return denyf(api.ReasonMissingScope, "This key's role, %s, is no longer in the policy.", role)
	}
	if role := e.call.Identity.PersonRole; role != "" && e.Policy.Roles[role] == nil {
		return denyf(api.ReasonMissingScope, "The role of the person whom this key acts for, %s, is no longer in the policy.", role)
	}
	return nil
}

func (e *evaluation) denyMissingScope(needed string) *Denial {
	if e.call.ActsForPerson() {
		return denyf(api.ReasonMissingScope, "This key needs the scope %s, which both its workload and the person whom it acts for must have.", needed)
	}
	return denyf(api.ReasonMissingScope, "This key needs the scope %s.", needed)
}

// checkPurchase checks a spend request against the policy. Whatever concerns its task is checked by authorization and
// the ledger.
func (e *evaluation) checkPurchase() *Denial {
	switch purchase := &e.call.Purchase; {
	case !e.scopes.Has(scope.SpendRequest):
		return e.denyMissingScope(scope.SpendRequest)
	case !e.Policy.HasMerchant(purchase.MerchantID):
		return denyf(api.ReasonMerchantNotAllowed, "No merchant %s is registered. Add it under merchants in the policy.", purchase.MerchantID)
	case e.Policy.Currency(purchase.Currency) == nil:
		return denyf(api.ReasonCurrencyMismatch, "%s is not among spending.currencies in the policy.", purchase.Currency)
	case purchase.MaxUses > 1 && e.Policy.Route(purchase.MerchantID).IsSingleUse():
		return denyf(api.ReasonSingleUseRail, "%s is paid on the %s rail, where a token makes one payment. Leave out max_uses, and ask for a token "+
			"for each payment.", purchase.MerchantID, e.Policy.Route(purchase.MerchantID).Rail)
	}
	if obstacle := e.Policy.Rails.Bank.Obstacle(e.call.Purchase.MerchantID, e.call.Purchase.Currency); obstacle != "" {
		return denyf(api.ReasonMerchantNotAllowed, "%s", obstacle)
	}
	return nil
}
