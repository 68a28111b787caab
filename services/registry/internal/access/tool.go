package access

import (
	"cmp"
	"iter"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// ForTool returns one page of the ways to call a tool, and the position of the next page or nil.
func ForTool(registry *Registry, toolID string, from Position, limit int) ([]api.AccessPath, *Position, error) {
	tool := registry.Policy.Tools[toolID]
	if tool == nil || !registry.showsTool(tool) {
		return nil, nil, registry.errNoTool(toolID)
	}
	p := &pager{Registry: registry}
	paths, next := p.page(toolQuestion{p, tool}, from, limit)
	return paths, next, nil
}

// showsTool reports whether the asker may know of a tool. To a confined asker, another tenant's tool does not exist.
func (r *Registry) showsTool(tool *policy.ToolRules) bool {
	return !r.Confined || tool.AllowedTenants.Allows(r.Tenant)
}

func (r *Registry) errNoTool(toolID string) error {
	var known []string
	for _, listed := range r.Policy.Document.Tools {
		if r.showsTool(r.Policy.Tools[listed.ToolID]) {
			known = append(known, listed.ToolID)
		}
	}
	message := "the policy has no tool " + toolID + cmp.Or(policyfile.Hint(toolID, known), "; remit policy shows those that it has.")
	isObserved := func(entry policy.Observe) bool {
		return (entry.Tenant == "" || r.Covers(entry.Tenant)) && entry.IsActive(r.Now)
	}
	if slices.ContainsFunc(r.Policy.Document.Observe, isObserved) {
		message += " A caller that is observed can still call a tool that has no entry; remit explain says whether one could."
	}
	return api.CodeNotFound.Problemf("%s", message)
}

type toolQuestion struct {
	*pager
	tool *policy.ToolRules
}

func (q toolQuestion) fromPolicy() iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		for tenant := range q.tenants("") {
			for i := range q.Policy.Document.Roles {
				if !yield(func() (api.AccessPath, bool) { return q.ofRole(tenant, q.Policy.Document.Roles[i].Name) }) {
					return
				}
			}
		}
		for build := range q.ruleHolders("") {
			if !yield(func() (api.AccessPath, bool) { return q.ofHolder(build()) }) {
				return
			}
		}
		workloads, people := q.givenKeys()
		for _, given := range slices.Concat(people, workloads) {
			if !q.yieldAsCreator(given.holder(""), yield) {
				return
			}
		}
	}
}

func (q toolQuestion) fromKey(key *catalog.Key) iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		if yield(func() (api.AccessPath, bool) { return q.ofHolder(holderOfKey(key)) }) {
			q.yieldAsCreator(holderOfKey(key), yield)
		}
	}
}

// yieldAsCreator yields a candidate for each tenant in which a holder can create keys, and reports whether to go on.
func (q toolQuestion) yieldAsCreator(creator holder, yield func(candidate) bool) bool {
	if !q.Allows(creator.Key, scope.AdminKeys) {
		return true
	}
	for tenant := range q.tenants(creator.Key.Tenant) {
		if !yield(func() (api.AccessPath, bool) { return q.ofCreator(creator, tenant) }) {
			return false
		}
	}
	return true
}

func (q toolQuestion) ofRole(tenant, role string) (api.AccessPath, bool) {
	key := newKey(api.Grant{Tenant: tenant, Role: role}, api.Identity{})
	return q.ofHolder(holder{Prospect: judge.Prospect{Key: key, Open: judge.Open{User: true, Agent: true, Team: true}}, kind: api.AccessRole})
}

func (q toolQuestion) ofHolder(h holder) (api.AccessPath, bool) {
	reached, found := judge.ReachTool(q.Snapshot, h.Prospect, q.tool, q.Now)
	if !found {
		return api.AccessPath{}, false
	}
	return q.pathWith(h, reached), true
}

func (q toolQuestion) pathWith(h holder, reached api.Reach) api.AccessPath {
	path := q.path(h)
	path.Reach = &reached
	q.text += textOf(&reached)
	return path
}

// ofCreator returns the widest access that a key could have which the creator makes in a tenant.
func (q toolQuestion) ofCreator(creator holder, tenant string) (api.AccessPath, bool) {
	var widest *api.Reach
	for grant := range q.grantsToTry(creator.Key, tenant) {
		q.checks++
		if !q.MayCreate(creator.Key, &grant) {
			continue
		}
		open := judge.Open{User: grant.User == "" && q.mayNameAnyone(creator.Key, grant), Agent: true, Team: q.mayChooseTeam(creator.Key, grant)}
		reached, found := judge.ReachTool(q.Snapshot, judge.Prospect{Key: newKey(grant, api.Identity{}), Open: open}, q.tool, q.Now)
		if found && (widest == nil || judge.IsWider(reached, *widest)) {
			widest = &reached
		}
		if widest != nil && widest.Result == api.ReachAllowed {
			break
		}
	}
	if widest == nil {
		return api.AccessPath{}, false
	}
	creator.kind = api.AccessKeyCreator
	path := q.pathWith(creator, *widest)
	path.Tenant = tenant
	return path, true
}

// grantsToTry yields the grants that could be a creator's best for the tool: no role or any role, each alone, with the
// tool's scopes, or with the creator's own. Each is tried for no user and for the creator's.
func (q toolQuestion) grantsToTry(creator *catalog.Key, tenant string) iter.Seq[api.Grant] {
	var ownTools []string
	for _, held := range q.Scopes(creator) {
		if !scope.IsOperator(held) {
			ownTools = append(ownTools, held)
		}
	}
	roles := []string{""}
	for _, role := range q.Policy.Document.Roles {
		roles = append(roles, role.Name)
	}
	// The smallest key of all makes calls only while it is observed.
	scopeSets := [][]string{q.tool.Scopes, ownTools, nil, {scope.AdminKeys}}
	return func(yield func(api.Grant) bool) {
		for _, role := range roles {
			for _, scopes := range scopeSets {
				for _, user := range slices.Compact([]string{"", creator.User}) {
					if !yield(api.Grant{Tenant: tenant, Role: role, Scopes: scopes, User: user}) {
						return
					}
				}
			}
		}
	}
}

// mayNameAnyone reports whether the creator could also give the grant a user whom the tool allows.
func (q toolQuestion) mayNameAnyone(creator *catalog.Key, grant api.Grant) bool {
	if len(q.tool.AllowedUsers) == 0 {
		return true
	}
	grant.User = q.tool.AllowedUsers[0]
	return q.MayCreate(creator, &grant)
}

// mayChooseTeam reports whether the creator could also give the grant a team that the tool allows.
func (q toolQuestion) mayChooseTeam(creator *catalog.Key, grant api.Grant) bool {
	if grant.Team != "" || len(q.tool.AllowedTeams) == 0 {
		return false
	}
	grant.Team = q.tool.AllowedTeams[0]
	return q.MayCreate(creator, &grant)
}
