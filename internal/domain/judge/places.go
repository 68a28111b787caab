package judge

import (
	"cmp"
	"iter"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// placeFunc returns where the policy has a check's rule, and whether there is such a rule for the call. Only
// explanations use it. A check that fails is shown as failed, whatever applies says.
type placeFunc func(*evaluation) (place api.PolicyPlace, applies bool)

// outsidePolicy is the place of a rule that applies to every call, and that the policy has no field for.
func outsidePolicy(*evaluation) (api.PolicyPlace, bool) { return api.PolicyPlace{}, true }

// entryPlace returns the place of an entry or, if it is not listed, of the section that lacks it.
func entryPlace(section, id string, listed bool) api.PolicyPlace {
	if !listed {
		return api.PolicyPlace{Section: section}
	}
	return api.PolicyPlace{Section: section, ID: id}
}

func (e *evaluation) tenantEntry() (api.PolicyPlace, bool) {
	return entryPlace("tenants", e.call.Tenant, e.Policy.Tenants[e.call.Tenant]), true
}

func (e *evaluation) roleEntry() (api.PolicyPlace, bool) {
	if role := e.call.Identity.PersonRole; role != "" && e.Policy.Roles[role] == nil {
		return entryPlace("roles", role, false), true
	}
	return entryPlace("roles", e.call.Role, e.Policy.Roles[e.call.Role] != nil), e.call.Role != ""
}

func (e *evaluation) toolEntry() (api.PolicyPlace, bool) {
	return entryPlace("tools", e.call.Tool, !e.tool.Unlisted), true
}

func (e *evaluation) modelEntry() (api.PolicyPlace, bool) {
	return entryPlace("models", e.call.Model, e.isModelListed()), true
}

func (e *evaluation) merchantEntry() (api.PolicyPlace, bool) {
	id := e.call.Purchase.MerchantID
	return entryPlace("merchants", id, e.Policy.HasMerchant(id)), true
}

func (e *evaluation) toolSpelling() (api.PolicyPlace, bool) {
	listed := e.Policy.SpelledAlike(e.call.Tool)
	return entryPlace("tools", listed, listed != ""), false
}

func (e *evaluation) modelSpelling() (api.PolicyPlace, bool) {
	return api.PolicyPlace{Section: "models"}, false
}

// toolPlace returns the place of a field of the call's tool. An unlisted tool has its fields from its server's defaults.
func (e *evaluation) toolPlace(field string) api.PolicyPlace {
	switch {
	case !e.tool.Unlisted:
		return api.PolicyPlace{Section: "tools", ID: e.call.Tool, Field: field}
	case e.tool.MCPServer != "":
		return api.PolicyPlace{Section: "mcp_servers", ID: e.tool.MCPServer, Field: "defaults"}
	default:
		return api.PolicyPlace{Section: "tools"}
	}
}

// toolField is the place of a rule in a tool's field, which applies if isSet says so.
func toolField(field string, isSet func(*policy.ToolRules) bool) placeFunc {
	return func(e *evaluation) (api.PolicyPlace, bool) { return e.toolPlace(field), isSet(e.tool) }
}

// modelField is the place of a rule in a model's field, which applies if isSet says so.
func modelField(field string, isSet func(*policy.Model) bool) placeFunc {
	return func(e *evaluation) (api.PolicyPlace, bool) {
		if !e.isModelListed() {
			return api.PolicyPlace{Section: "models"}, false
		}
		return api.PolicyPlace{Section: "models", ID: e.call.Model, Field: field}, isSet(e.model)
	}
}

func (e *evaluation) verifiedField() (api.PolicyPlace, bool) {
	if e.tool.AllowedUsers != nil && (e.call.Asserted.User || e.tool.AllowedAgents == nil) {
		return e.toolPlace("allowed_users"), true
	}
	return e.toolPlace("allowed_agents"), e.tool.AllowedAgents != nil
}

func (e *evaluation) pinField() (api.PolicyPlace, bool) {
	return e.toolPlace("schema_hash"), !e.tool.Unlisted && e.call.ClaimedSchemaHash != ""
}

// scopesField is the place of the role's scopes. A key without a role has its scopes outside the policy. Of two
// roles, it is that of the one which lacks a scope, if either does.
func (e *evaluation) scopesField() (api.PolicyPlace, bool) {
	return scopesPlace(cmp.Or(e.findRole(e.lacksScope), e.Policy.Roles[e.call.Role])), true
}

func scopesPlace(role *policy.Role) api.PolicyPlace {
	if role == nil {
		return api.PolicyPlace{}
	}
	return api.PolicyPlace{Section: "roles", ID: role.Name, Field: "scopes"}
}

// lacksScope reports whether a role's own scopes are not enough for the call.
func (e *evaluation) lacksScope(role *policy.Role) bool {
	byRole := *e
	byRole.scopes = role.Scopes
	if e.tool != nil {
		return byRole.checkToolScopes() != nil
	}
	return byRole.checkModelScope() != nil
}

func (e *evaluation) riskTiersField() (api.PolicyPlace, bool) {
	role := cmp.Or(e.findRole(e.excludesRiskTier), e.findRole(func(role *policy.Role) bool { return role.AllowedRiskTiers != nil }))
	if role == nil {
		return api.PolicyPlace{}, false
	}
	return api.PolicyPlace{Section: "roles", ID: role.Name, Field: "allowed_risk_tiers"}, !e.tool.Unlisted
}

func (e *evaluation) blockedField() (api.PolicyPlace, bool) {
	return e.restrictionPlace(scope.Blocked), false
}

// restrictionPlace returns the place of the role's scopes if they put a restriction on the tool, and no place if only
// the key's own scopes do.
func (e *evaluation) restrictionPlace(access scope.Access) api.PolicyPlace {
	return scopesPlace(e.findRole(func(role *policy.Role) bool {
		byRole := *e
		byRole.restrictions = role.Scopes
		return byRole.hasRestriction(access)
	}))
}

// placedConditions yields the conditions that checkConditions checks, in the same order, each with its place.
func (e *evaluation) placedConditions() iter.Seq2[api.PolicyPlace, policy.Condition] {
	return func(yield func(api.PolicyPlace, policy.Condition) bool) {
		if e.tool.Unlisted {
			return
		}
		for i, condition := range e.tool.Conditions {
			if !yield(api.PolicyPlace{Section: "tools", ID: e.call.Tool, Field: "conditions", Index: new(i)}, condition) {
				return
			}
		}
		for _, name := range e.call.Roles() {
			role := e.Policy.Roles[name]
			if role == nil {
				continue
			}
			for i, condition := range role.Conditions {
				place := api.PolicyPlace{Section: "roles", ID: name, Field: "conditions", Index: new(i)}
				if policy.NamesTool(condition.Tools, e.call.Tool) && !yield(place, condition.Condition) {
					return
				}
			}
		}
	}
}
