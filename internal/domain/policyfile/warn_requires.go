package policyfile

import (
	"slices"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// warnAboutRequirements warns of callers that may call a tool, and not the tool that must come first.
func (w *warner) warnAboutRequirements(at fieldPath, tool *policy.Tool) {
	rules := w.Tools[tool.ToolID]
	each(at.field("requires"), tool.Requires, func(at fieldPath, requirement *policy.Requirement) {
		at = at.field("after")
		earlier := w.Tools[requirement.After]
		if earlier.Enabled != nil && !*earlier.Enabled {
			w.addf(at, "%s is turned off, so every call of %s is denied", earlier.ToolID, tool.ToolID)
			return
		}
		for _, tenant := range w.Document.Tenants {
			if id := tenant.TenantID; tool.AllowedTenants.Allows(id) && !earlier.AllowedTenants.Allows(id) {
				w.addf(at, "the tenant %s may call %s but not %s, so all its calls of %[2]s are denied", id, tool.ToolID, earlier.ToolID)
			}
		}
		for i := range w.Document.Roles {
			if role := &w.Document.Roles[i]; roleGrants(role, rules) && !roleGrants(role, earlier) {
				w.addf(at, "the role %s may call %s but not %s, so its calls are denied unless another key makes that call in the run",
					role.Name, tool.ToolID, earlier.ToolID)
			}
		}
	})
}

// roleGrants reports whether a role's scopes and risk tiers let it call a tool, with or without approval.
func roleGrants(role *policy.Role, tool *policy.ToolRules) bool {
	held := scope.Set(role.Scopes)
	isRefused := func(needed string) bool {
		return held.Access(needed) == scope.None || held.Access(needed) == scope.Blocked
	}
	return !slices.ContainsFunc(tool.Scopes, isRefused) && held.Access(scope.ToolPrefix+tool.ToolID) != scope.Blocked &&
		(role.AllowedRiskTiers == nil || slices.Contains(role.AllowedRiskTiers, tool.RiskTier))
}
