// Package judge says what one version of the registry makes of a call. It knows nothing of budgets.
package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// Denial is why the registry does not allow a call. Its message is logged, and so never draws on the arguments.
type Denial struct {
	Reason  api.Reason
	Message string
}

func denyf(reason api.Reason, format string, args ...any) *Denial {
	return &Denial{reason, fmt.Sprintf(format, args...)}
}

// hearing is one call before one version of the registry.
type hearing struct {
	catalog.Snapshot
	call      *events.Call
	scopes    scope.Set
	arguments map[string]any

	// past is set if the call is judged again, and blind if no rule on its arguments is to be tried.
	past  *Past
	blind bool
}

// Ruling is what the registry says of a call.
type Ruling struct {
	// Denial is nil if only the ledger or a person can still refuse the call.
	Denial *Denial
	// Cause is set if a person must approve it.
	Cause api.ApprovalCause
}

// Call judges a call with its arguments. Proxied is nil unless the gateway is to make it.
func Call(registry catalog.Snapshot, key *catalog.Key, call *events.Call, arguments map[string]any, proxied *Proxied) Ruling {
	h := &hearing{Snapshot: registry, call: call, scopes: registry.Scopes(key), arguments: arguments}
	return h.rule(proxied)
}

func (h *hearing) rule(proxied *Proxied) Ruling {
	call, denied := h.call, h.judgeCall()
	if denied == nil && proxied != nil {
		denied = h.judgeProxied(proxied)
	}
	if denied != nil || call.Tool == "" {
		return Ruling{Denial: denied}
	}
	return h.judgeApproval(h.Policy.Tools[call.Tool]) // last, so that nobody is asked about a call that would be denied anyway
}

// Reaches reports whether a caller could call a tool, given the right arguments and no freeze.
func Reaches(registry catalog.Snapshot, key *catalog.Key, call *events.Call, tool *policy.ToolRules) bool {
	h := &hearing{Snapshot: registry, call: call, scopes: registry.Scopes(key)}
	return h.Policy.Tenants[call.Tenant] && h.checkScopes(tool) == nil && h.checkCaller(tool) == nil
}

func (h *hearing) judgeCall() *Denial {
	call := h.call
	if freeze := h.Stopping(call); freeze != nil {
		return denyf(api.ReasonFrozen, "Freeze %s stops this call until an operator lifts it.", freeze.FreezeID)
	}
	switch {
	case call.Tenant == "":
		return denyf(api.ReasonTenantNotAllowed, "This key has no tenant, and so no budgets. Make calls with a key that has one.")
	case !h.Policy.Tenants[call.Tenant]:
		return denyf(api.ReasonTenantNotAllowed, "The tenant %s is no longer in the policy.", call.Tenant)
	case call.Role != "" && h.Policy.Roles[call.Role] == nil:
		return denyf(api.ReasonMissingScope, "This key's role, %s, is no longer in the policy.", call.Role)
	case call.Operation == api.OperationSpend:
		return h.judgePurchase()
	case call.Operation != "":
		return h.judgeModelCall()
	default:
		return h.judgeToolCall()
	}
}

// judgePurchase leaves all that concerns the task to authorization and the ledger.
func (h *hearing) judgePurchase() *Denial {
	switch purchase := &h.call.Purchase; {
	case !h.scopes.Has(scope.SpendRequest):
		return denyf(api.ReasonMissingScope, "This key needs the scope %s.", scope.SpendRequest)
	case !h.Policy.HasMerchant(purchase.MerchantID):
		return denyf(api.ReasonMerchantNotAllowed, "No merchant %s is registered. Add it under merchants in the policy.", purchase.MerchantID)
	case h.Policy.Currency(purchase.Currency) == nil:
		return denyf(api.ReasonCurrencyMismatch, "%s is not among spending.currencies in the policy.", purchase.Currency)
	default:
		return nil
	}
}

func (h *hearing) judgeModelCall() *Denial {
	call, model := h.call, h.Policy.Models[h.call.Model]
	switch needed := "model:" + string(call.Operation); {
	case model == nil:
		return denyf(api.ReasonUnknownModel, "No model %s is registered. Add it under models in the policy.", call.Model)
	case !h.scopes.Has(needed):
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

// judgeProxied holds each fallback to the same rules as the model that is asked for.
func (h *hearing) judgeProxied(proxied *Proxied) *Denial {
	for _, model := range proxied.Fallbacks {
		fallback := *h
		fallback.call = new(*h.call)
		fallback.call.Model, fallback.call.MaxOutputTokens = model, 0
		if denied := fallback.judgeCall(); denied != nil {
			return denyf(denied.Reason, "The fallback %s is refused. %s", model, denied.Message)
		}
		for _, limit := range h.Policy.CountersOf(fallback.call) {
			if limit.Match.Model != "" || slices.Contains(limit.Dimensions, policy.PerModel) {
				return denyf(api.ReasonModelNotAllowed, "%s cannot be a fallback, because the limit %s counts its calls apart.", model, limit.Name)
			}
		}
	}
	if obstacle := proxied.Obstacle; obstacle != nil {
		return &Denial{obstacle.Reason, obstacle.Message}
	}
	return nil
}

func (h *hearing) judgeToolCall() *Denial {
	tool := h.Policy.Tools[h.call.Tool]
	if tool == nil {
		return denyf(api.ReasonUnknownTool, "No tool %s is registered. Add it under tools in the policy.", h.call.Tool)
	}
	for _, check := range []func(*hearing, *policy.ToolRules) *Denial{
		(*hearing).checkScopes, (*hearing).checkCaller, (*hearing).checkSchema, (*hearing).checkConditions,
	} {
		if denied := check(h, tool); denied != nil {
			return denied
		}
	}
	return nil
}

// restricted reports whether a scope of the key blocks the tool, or asks approval for it,
// by the tool's own name or by that of a scope that it requires.
func (h *hearing) restricted(tool *policy.ToolRules, how scope.Access) bool {
	return slices.ContainsFunc(tool.Scopes, func(needed string) bool { return h.scopes.Access(needed) == how }) ||
		(len(tool.RequiredScopes) > 0 && h.scopes.Access(scope.ToolPrefix+tool.ToolID) == how)
}

func (h *hearing) checkScopes(tool *policy.ToolRules) *Denial {
	if tool.Enabled != nil && !*tool.Enabled {
		return denyf(api.ReasonToolDisabled, "%s is turned off in the policy. Its owner is %s.", tool.ToolID, tool.OwnerTeam)
	}
	if h.restricted(tool, scope.Blocked) {
		return denyf(api.ReasonToolBlocked, "%s is blocked for this key, whatever else it is granted.", tool.ToolID)
	}
	for _, needed := range tool.Scopes {
		if h.scopes.Access(needed) == scope.None {
			return denyf(api.ReasonMissingScope, "This key needs the scope %s.", needed)
		}
	}
	if role := h.Policy.Roles[h.call.Role]; role != nil && role.AllowedRiskTiers != nil && !slices.Contains(role.AllowedRiskTiers, tool.RiskTier) {
		return denyf(api.ReasonMissingScope, "%s has the risk tier %s, which is not among the allowed_risk_tiers of the role %s.",
			tool.ToolID, tool.RiskTier, role.Name)
	}
	return nil
}

const assertedAdvice = "A user or agent that a call names counts only if its key states it, or has the scope " + scope.AssertUser + "."

func (h *hearing) checkCaller(tool *policy.ToolRules) *Denial {
	refuse := func(reason api.Reason, field, value string) *Denial {
		if value == "" {
			return denyf(reason, "%s has allowed_%ss, and this call has no %s.", tool.ToolID, field, field)
		}
		return denyf(reason, "The %s %s is not among the allowed_%ss of %s.", field, value, field, tool.ToolID)
	}
	switch call := h.call; {
	case !tool.AllowedTenants.Allows(call.Tenant):
		return refuse(api.ReasonTenantNotAllowed, "tenant", call.Tenant)
	case !tool.AllowedTeams.Allows(call.Team):
		return refuse(api.ReasonTeamNotAllowed, "team", call.Team)
	case tool.AllowedUsers != nil && call.Asserted.User:
		return denyf(api.ReasonUserNotAllowed, "%s has allowed_users. %s", tool.ToolID, assertedAdvice)
	case tool.AllowedAgents != nil && call.Asserted.Agent:
		return denyf(api.ReasonAgentNotAllowed, "%s has allowed_agents. %s", tool.ToolID, assertedAdvice)
	case !tool.AllowedUsers.Allows(call.User):
		return refuse(api.ReasonUserNotAllowed, "user", call.User)
	case tool.AllowedAgents != nil && !slices.ContainsFunc(tool.AllowedAgents, h.isAgent):
		return refuse(api.ReasonAgentNotAllowed, "agent", strings.TrimSuffix(call.Agent+"@"+call.AgentVersion, "@"))
	case !tool.AllowedModels.Allows(call.Model):
		return refuse(api.ReasonModelNotAllowed, "model", call.Model)
	default:
		return nil
	}
}

func (h *hearing) isAgent(pattern string) bool {
	id, versions, versioned := strings.Cut(pattern, "@")
	return id == h.call.Agent && (!versioned || (h.call.AgentVersion != "" && scope.Matches(versions, h.call.AgentVersion)))
}
