package policyfile

import (
	"slices"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// backstops returns the enforced limits that an agent cannot evade by choosing another run id, user or the like: those that
// count only per tenant, key, team or tool, and that match no particular customer, agent, team or user, and except no role.
func backstops(p *policy.Policy) (found []*policy.Counter) {
	chosenByAgent := func(per policy.Dimension) bool {
		return per != policy.PerKey && per != policy.PerTeam && per != policy.PerTool
	}
	for _, limit := range p.Document.Limits {
		counter := p.Counters[limit.Name]
		if limit.Match.Customer == "" && limit.Match.Agent == "" && limit.Match.Team == "" && limit.Match.User == "" &&
			len(limit.ExceptRoles) == 0 &&
			!limit.Observe && (limit.MaxCostUSD != nil || limit.MaxCalls != nil) && !slices.ContainsFunc(counter.Dimensions, chosenByAgent) {
			found = append(found, counter)
		}
	}
	return found
}

// warnAboutNoBackstop warns if some tenant can call a priced tool or model without counting in any backstop. name is
// the id of the tool or the model, and toolID is "" for a model.
func (w *warner) warnAboutNoBackstop(at fieldPath, name, toolID string, allowed policy.AllowList) {
	covered := map[policy.Match]bool{}
	for _, limit := range w.backstops {
		if limit.CountsTool(toolID) && (limit.Match.Model == "" || (toolID == "" && limit.Match.Model == name)) {
			covered[policy.Match{Tenant: limit.Match.Tenant, Role: limit.Match.Role}] = true
		}
	}
	if covered[policy.Match{}] {
		return
	}
	roles := w.rolesCalling(toolID)
	for _, tenant := range w.Document.Tenants {
		uncovered := func(role string) bool {
			return !covered[policy.Match{Role: role}] && !covered[policy.Match{Tenant: tenant.TenantID, Role: role}]
		}
		if allowed.Allows(tenant.TenantID) && uncovered("") && (len(roles) == 0 || slices.ContainsFunc(roles, uncovered)) {
			w.addf(at,
				"%s costs money, and in %s no limit per key or per tenant covers it: an agent that changes its run id can spend without limit",
				name, tenant.TenantID)
			return
		}
	}
}

// rolesCalling returns the roles that hold any scope that a tool needs or, for "", a scope for model calls.
func (w *warner) rolesCalling(toolID string) (names []string) {
	needed := []string{scope.ModelChat, scope.ModelEmbeddings}
	if toolID != "" {
		needed = w.Tools[toolID].Scopes
	}
	for _, role := range w.Document.Roles {
		if slices.ContainsFunc(needed, func(needed string) bool {
			access := scope.Set(role.Scopes).Access(needed)
			return access != scope.None && access != scope.Blocked
		}) {
			names = append(names, role.Name)
		}
	}
	return names
}
