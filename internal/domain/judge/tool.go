package judge

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// checkToolCall checks who is calling before it looks at the arguments, which can be slow.
func (e *evaluation) checkToolCall() *Denial {
	tool := e.Policy.Tools[e.call.Tool]
	if tool == nil {
		return denyf(api.ReasonUnknownTool, "No tool %s is registered. Add it under tools in the policy.", e.call.Tool)
	}
	if denied := e.checkScopes(tool); denied != nil {
		return denied
	}
	if denied := e.checkCaller(tool); denied != nil {
		return denied
	}
	if denied := e.checkSchema(tool); denied != nil {
		return denied
	}
	return e.checkConditions(tool)
}

// checkScopes checks that the tool is enabled, and that the key's scopes and role allow it.
func (e *evaluation) checkScopes(tool *policy.ToolRules) *Denial {
	if tool.Enabled != nil && !*tool.Enabled {
		return denyf(api.ReasonToolDisabled, "%s is turned off in the policy. Its owner is %s.", tool.ToolID, tool.OwnerTeam)
	}
	if e.hasRestriction(tool, scope.Blocked) {
		return denyf(api.ReasonToolBlocked, "%s is blocked for this key, whatever else it is granted.", tool.ToolID)
	}
	for _, needed := range tool.Scopes {
		if e.scopes.Access(needed) == scope.None {
			return denyf(api.ReasonMissingScope, "This key needs the scope %s.", needed)
		}
	}
	role := e.Policy.Roles[e.call.Role]
	if role != nil && role.AllowedRiskTiers != nil && !slices.Contains(role.AllowedRiskTiers, tool.RiskTier) {
		return denyf(api.ReasonMissingScope, "%s has the risk tier %s, which is not among the allowed_risk_tiers of the role %s.",
			tool.ToolID, tool.RiskTier, role.Name)
	}
	return nil
}

// hasRestriction reports whether the key's scopes put a restriction on the tool, which is scope.Blocked or
// scope.NeedsApproval. The restriction may name the tool itself, or any scope that the tool requires.
func (e *evaluation) hasRestriction(tool *policy.ToolRules, access scope.Access) bool {
	return slices.ContainsFunc(tool.Scopes, func(needed string) bool { return e.scopes.Access(needed) == access }) ||
		(len(tool.RequiredScopes) > 0 && e.scopes.Access(scope.ToolPrefix+tool.ToolID) == access)
}

// assertedAdvice is added to a denial that comes of a name which the caller has merely asserted.
const assertedAdvice = "A user or agent that a call names counts only if its key states it, or has the scope " + scope.AssertUser + "."

// checkCaller checks the call against the tool's allowed_* lists. A user or agent that is merely asserted is on no
// list.
func (e *evaluation) checkCaller(tool *policy.ToolRules) *Denial {
	refuse := func(reason api.Reason, field, value string) *Denial {
		if value == "" {
			return denyf(reason, "%s has allowed_%ss, and this call has no %s.", tool.ToolID, field, field)
		}
		return denyf(reason, "The %s %s is not among the allowed_%ss of %s.", field, value, field, tool.ToolID)
	}
	switch call := e.call; {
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
	case tool.AllowedAgents != nil && !slices.ContainsFunc(tool.AllowedAgents, e.matchesAgent):
		return refuse(api.ReasonAgentNotAllowed, "agent", strings.TrimSuffix(call.Agent+"@"+call.AgentVersion, "@"))
	case !tool.AllowedModels.Allows(call.Model):
		return refuse(api.ReasonModelNotAllowed, "model", call.Model)
	default:
		return nil
	}
}

// matchesAgent reports whether the call's agent matches an entry of allowed_agents, which is an id or
// id@version-pattern.
func (e *evaluation) matchesAgent(pattern string) bool {
	id, versions, versioned := strings.Cut(pattern, "@")
	return id == e.call.Agent && (!versioned || (e.call.AgentVersion != "" && scope.Matches(versions, e.call.AgentVersion)))
}

// CanCall reports whether a caller could call a tool, given the right arguments and no freeze. The gateway uses it to
// choose the tools that it lists.
func CanCall(registry catalog.Snapshot, key *catalog.Key, call *events.Call, tool *policy.ToolRules) bool {
	e := &evaluation{Snapshot: registry, call: call, scopes: registry.Scopes(key)}
	return e.Policy.Tenants[call.Tenant] && e.checkScopes(tool) == nil && e.checkCaller(tool) == nil
}
