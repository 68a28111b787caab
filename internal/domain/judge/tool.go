package judge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

func (e *evaluation) checkToolListed() *Denial {
	if !e.tool.Unlisted {
		return nil
	}
	return denyf(api.ReasonUnknownTool, "No tool %s is registered. Add it under tools in the policy.", e.call.Tool)
}

// checkToolSpelling keeps an observed call from escaping a tool's entry, a freeze or a limit, by using another name for
// the tool.
func (e *evaluation) checkToolSpelling() *Denial {
	if !e.tool.Unlisted {
		return nil
	}
	if listed := e.Policy.SpelledAlike(e.call.Tool); listed != "" {
		return denyf(api.ReasonUnknownTool, "No tool %s is registered. Ask for it as %s.", e.call.Tool, listed)
	}
	names := e.unlistedNames()
	for _, freeze := range e.Freezes {
		if !slices.Contains(names, policy.FoldName(freeze.Tool)) {
			continue
		}
		respelled := *e
		respelled.call = new(*e.call)
		respelled.call.Tool = freeze.Tool
		if denied := respelled.checkFreezes(); denied != nil {
			return denied
		}
	}
	return cmp.Or(e.checkServerSpelling(), e.checkLimitSpelling())
}

// checkLimitSpelling denies a call that a limit would count if its tool were spelled as the limit spells it. The ledger
// matches ids exactly.
func (e *evaluation) checkLimitSpelling() *Denial {
	limit, pattern := e.Policy.LimitSpelledAlike(e.call)
	if limit == nil {
		return nil
	}
	return denyf(api.ReasonUnknownTool, "No tool %s is registered. Spell it to match %s, as the limit %s does, or add it under tools.",
		e.call.Tool, pattern, limit.Name)
}

// checkServerSpelling keeps an observed call from escaping what is hard for an MCP server's unreviewed tools, by using
// another name for the server.
func (e *evaluation) checkServerSpelling() *Denial {
	id := e.Policy.OnServerSpelledAlike(e.call.Tool)
	if id == "" {
		return nil
	}
	respelled := *e
	respelled.call = new(*e.call)
	respelled.call.Tool = id
	respelled.tool = e.Policy.RulesFor(id)
	if !respelled.tool.RiskTier.IsObservable() {
		return e.checkToolListed()
	}
	return cmp.Or(respelled.checkFreezes(), respelled.checkToolTenants())
}

// unlistedNames returns the folded names by which a scope or a freeze can mean the call's unlisted tool. A hosted tool
// can be named without its provider too.
func (e *evaluation) unlistedNames() []string {
	names := []string{policy.FoldName(e.call.Tool)}
	if e.tool.ExecutionType == policy.Hosted {
		_, kind, _ := strings.Cut(names[0], ".")
		names = append(names, kind)
	}
	return names
}

func (e *evaluation) checkEnabled() *Denial {
	if e.tool.Enabled == nil || *e.tool.Enabled {
		return nil
	}
	return denyf(api.ReasonToolDisabled, "%s is turned off in the policy. Its owner is %s.", e.call.Tool, e.tool.OwnerTeam)
}

func (e *evaluation) checkBlocked() *Denial {
	if !e.hasRestriction(scope.Blocked) {
		return nil
	}
	return denyf(api.ReasonToolBlocked, "%s is blocked for this key, whatever else it is granted.", e.call.Tool)
}

func (e *evaluation) checkToolScopes() *Denial {
	required := e.tool.Scopes
	if e.tool.Unlisted {
		required = []string{scope.ToolPrefix + e.call.Tool}
	}
	for _, needed := range required {
		if e.scopes.Access(needed) == scope.None {
			return e.denyMissingScope(needed)
		}
	}
	return nil
}

func (e *evaluation) checkRiskTier() *Denial {
	role := e.findRole(e.excludesRiskTier)
	if role == nil {
		return nil
	}
	return denyf(api.ReasonMissingScope, "%s has the risk tier %s, which is not among the allowed_risk_tiers of the role %s.",
		e.call.Tool, e.tool.RiskTier, role.Name)
}

func (e *evaluation) excludesRiskTier(role *policy.Role) bool {
	return role.AllowedRiskTiers != nil && !e.tool.Unlisted && !slices.Contains(role.AllowedRiskTiers, e.tool.RiskTier)
}

// findRole returns the first of the call's roles that passes a test, or nil.
func (e *evaluation) findRole(test func(*policy.Role) bool) *policy.Role {
	for _, name := range e.call.Roles() {
		if role := e.Policy.Roles[name]; role != nil && test(role) {
			return role
		}
	}
	return nil
}

// hasRestriction reports whether the key's scopes put a restriction on the tool, which is scope.Blocked or
// scope.NeedsApproval. The restriction may name the tool itself, or any scope that the tool requires. It holds for every
// spelling of an unlisted tool.
func (e *evaluation) hasRestriction(access scope.Access) bool {
	tool := e.tool
	if tool.Unlisted {
		return slices.ContainsFunc(e.restrictions, func(held string) bool {
			pattern, heldAccess := scope.Split(held)
			return heldAccess == access && slices.ContainsFunc(e.unlistedNames(), func(name string) bool {
				return scope.Matches(policy.FoldName(pattern), scope.ToolPrefix+name)
			})
		})
	}
	return slices.ContainsFunc(tool.Scopes, func(needed string) bool { return e.restrictions.Access(needed) == access }) ||
		(len(tool.RequiredScopes) > 0 && e.restrictions.Access(scope.ToolPrefix+tool.ToolID) == access)
}

// assertedAdvice is added to a denial that comes of a name which the caller has merely asserted.
const assertedAdvice = "A user or agent that a call names counts only if its key states it, or has the scope " + scope.AssertUser + "."

// checkAllowed denies a call whose value of a field is not on the tool's list of allowed values.
func (e *evaluation) checkAllowed(allowed policy.AllowList, reason api.Reason, field, value string) *Denial {
	if allowed.Allows(value) {
		return nil
	}
	return e.denyNotAllowed(reason, field, value)
}

func (e *evaluation) denyNotAllowed(reason api.Reason, field, value string) *Denial {
	if value == "" {
		return denyf(reason, "%s has allowed_%ss, and this call has no %s.", e.call.Tool, field, field)
	}
	return denyf(reason, "The %s %s is not among the allowed_%ss of %s.", field, value, field, e.call.Tool)
}

func (e *evaluation) checkToolTenants() *Denial {
	return e.checkAllowed(e.tool.AllowedTenants, api.ReasonTenantNotAllowed, "tenant", e.call.Tenant)
}

func (e *evaluation) checkTeams() *Denial {
	if e.call.ActsForPerson() && !e.tool.AllowedTeams.Allows(e.call.Identity.PersonTeam) {
		return denyf(api.ReasonTeamNotAllowed, "The person whom this key acts for is not in one of the allowed_teams of %s.", e.call.Tool)
	}
	return e.checkAllowed(e.tool.AllowedTeams, api.ReasonTeamNotAllowed, "team", e.call.Team)
}

// checkVerified takes a user or an agent that is merely asserted to be on no list.
func (e *evaluation) checkVerified() *Denial {
	switch call := e.call; {
	case e.tool.AllowedUsers != nil && call.Asserted.User:
		return denyf(api.ReasonUserNotAllowed, "%s has allowed_users. %s", call.Tool, assertedAdvice)
	case e.tool.AllowedAgents != nil && call.Asserted.Agent:
		return denyf(api.ReasonAgentNotAllowed, "%s has allowed_agents. %s", call.Tool, assertedAdvice)
	default:
		return nil
	}
}

func (e *evaluation) checkUsers() *Denial {
	return e.checkAllowed(e.tool.AllowedUsers, api.ReasonUserNotAllowed, "user", e.call.User)
}

func (e *evaluation) checkAgents() *Denial {
	if e.tool.AllowedAgents == nil || slices.ContainsFunc(e.tool.AllowedAgents, e.matchesAgent) {
		return nil
	}
	return e.denyNotAllowed(api.ReasonAgentNotAllowed, "agent", strings.TrimSuffix(e.call.Agent+"@"+e.call.AgentVersion, "@"))
}

func (e *evaluation) checkChoosingModel() *Denial {
	return e.checkAllowed(e.tool.AllowedModels, api.ReasonModelNotAllowed, "model", e.call.Model)
}

// matchesAgent reports whether the call's agent matches an entry of allowed_agents, which is an id or
// id@version-pattern.
func (e *evaluation) matchesAgent(pattern string) bool {
	id, versions, versioned := strings.Cut(pattern, "@")
	return id == e.call.Agent && (!versioned || (e.call.AgentVersion != "" && scope.Matches(versions, e.call.AgentVersion)))
}

// CanCall reports whether a caller could call a listed tool, given the right arguments and no freeze. The gateway uses it
// to choose the tools that it lists.
func CanCall(registry catalog.Snapshot, key *catalog.Key, caller *events.Call, tool *policy.ToolRules) bool {
	call := *caller
	call.Tool, call.Operation, call.ClaimedSchemaHash = tool.ToolID, "", ""
	registry.Freezes = nil
	return checkWithoutArguments(registry, key, &call) == nil
}
