package judge

import (
	"fmt"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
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
}

// evaluation holds the inputs for judging one call by one version of the registry.
type evaluation struct {
	catalog.Snapshot
	call      *events.Call
	scopes    scope.Set // the key's
	arguments map[string]any

	// These are set only by Rejudge. recorded is the earlier judgement, and skipArguments turns off the checks of the
	// schema and the conditions.
	recorded      *Recorded
	skipArguments bool
}

// Call judges a key's call, with its parsed arguments. Proxied is nil unless the gateway is to make the call.
func Call(registry catalog.Snapshot, key *catalog.Key, call *events.Call, arguments map[string]any, proxied *Proxied) Result {
	e := &evaluation{Snapshot: registry, call: call, scopes: registry.Scopes(key), arguments: arguments}
	if denied := e.checkCall(); denied != nil {
		return Result{Denial: denied}
	}
	if denied := e.checkProxied(proxied); denied != nil {
		return Result{Denial: denied}
	}
	return e.checkApproval()
}

// checkCall makes the checks that apply to every call, and then those for the call's kind.
func (e *evaluation) checkCall() *Denial {
	call := e.call
	if freeze := e.FreezeFor(call); freeze != nil {
		return denyf(api.ReasonFrozen, "Freeze %s stops this call until an operator lifts it.", freeze.FreezeID)
	}
	switch {
	case call.Tenant == "":
		return denyf(api.ReasonTenantNotAllowed, "This key has no tenant, and so no budgets. Make calls with a key that has one.")
	case !e.Policy.Tenants[call.Tenant]:
		return denyf(api.ReasonTenantNotAllowed, "The tenant %s is no longer in the policy.", call.Tenant)
	case call.Role != "" && e.Policy.Roles[call.Role] == nil:
		return denyf(api.ReasonMissingScope, "This key's role, %s, is no longer in the policy.", call.Role)
	case call.Operation == api.OperationSpend:
		return e.checkPurchase()
	case call.Operation != "":
		return e.checkModelCall()
	default:
		return e.checkToolCall()
	}
}

// checkPurchase checks a spend request against the policy. Whatever concerns its task is checked by authorization and
// the ledger.
func (e *evaluation) checkPurchase() *Denial {
	switch purchase := &e.call.Purchase; {
	case !e.scopes.Has(scope.SpendRequest):
		return denyf(api.ReasonMissingScope, "This key needs the scope %s.", scope.SpendRequest)
	case !e.Policy.HasMerchant(purchase.MerchantID):
		return denyf(api.ReasonMerchantNotAllowed, "No merchant %s is registered. Add it under merchants in the policy.", purchase.MerchantID)
	case e.Policy.Currency(purchase.Currency) == nil:
		return denyf(api.ReasonCurrencyMismatch, "%s is not among spending.currencies in the policy.", purchase.Currency)
	default:
		return nil
	}
}

func (e *evaluation) checkModelCall() *Denial {
	call := e.call
	model := e.Policy.Models[call.Model]
	switch needed := "model:" + string(call.Operation); {
	case model == nil:
		return denyf(api.ReasonUnknownModel, "No model %s is registered. Add it under models in the policy.", call.Model)
	case !e.scopes.Has(needed):
		return denyf(api.ReasonMissingScope, "This key needs the scope %s.", needed)
	case !model.AllowedTenants.Allows(call.Tenant):
		return denyf(api.ReasonTenantNotAllowed, "The tenant %s is not among the allowed_tenants of %s.", call.Tenant, call.Model)
	case !model.AllowedRoles.Allows(call.Role):
		return denyf(api.ReasonModelNotAllowed, "This key's role is not among the allowed_roles of %s.", call.Model)
	case call.Operation == api.OperationChat && model.MaxOutputTokens == 0:
		return denyf(api.ReasonModelNotAllowed, "%s has no max_output_tokens in the policy, and so is for embeddings alone.", call.Model)
	case call.MaxOutputTokens > model.MaxOutputTokens:
		return denyf(api.ReasonInvalidArguments, "Ask %s for at most %d output tokens.", call.Model, model.MaxOutputTokens)
	default:
		return nil
	}
}
