package suggest

import (
	"maps"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// grantsAll reports whether some scopes include all that are needed, and block none of them.
func grantsAll(held scope.Set, needed ...string) bool {
	return !slices.ContainsFunc(needed, func(one string) bool {
		access := held.Access(one)
		return access == scope.None || access == scope.Blocked
	})
}

// neededScopes returns the scopes that a group's calls need, or nil for an unlisted tool. None of them is a pattern or
// has a suffix, because a policy allows that neither in a tool's id nor in required_scopes.
func neededScopes(rules *policy.Policy, group *Group) []string {
	switch call := &group.Call; {
	case call.Operation != "":
		return []string{modelScope(call.Operation)}
	case rules.Tools[call.Tool] != nil:
		return rules.Tools[call.Tool].Scopes
	default:
		return nil
	}
}

// addScopes gives each role the scopes that its observed calls lacked.
func (d *Draft) addScopes() {
	rules := d.rules()
	byRole := indexBy(d.calls, roleOf)
	for i := range d.document.Roles {
		role := &d.document.Roles[i]
		calls := byRole[role.Name]
		missing := d.missingScopes(rules, calls)
		if len(missing) == 0 && len(d.callersOf) == 0 {
			continue
		}
		before := scope.Set(role.Scopes)
		for _, needed := range slices.Sorted(maps.Keys(missing)) {
			d.grant(role, needed, evidence(missing[needed]))
		}
		d.confineTools(rules, role, before, calls)
		for _, operation := range []api.Operation{api.OperationChat, api.OperationEmbeddings} {
			if missing[modelScope(operation)] != nil {
				d.reviewModelScope(rules, role.Name, operation, calls)
			}
		}
	}
}

// missingScopes returns, by scope, the calls that lacked it. It leaves out the calls that another rule refuses anyway.
func (d *Draft) missingScopes(rules *policy.Policy, calls []*Group) map[string][]*Group {
	missing := map[string][]*Group{}
	for _, group := range calls {
		if !d.isOwn(group) || !group.failed(api.ReasonMissingScope) {
			continue
		}
		key := d.keys[d.keys[group.Call.KeyID].Top().KeyID] // a role gains nothing that only a delegation has withheld
		held := catalog.Snapshot{Policy: rules}.Scopes(key)
		lacking := slices.DeleteFunc(slices.Clone(neededScopes(rules, group)), func(needed string) bool {
			return held.Access(needed) != scope.None
		})
		if len(lacking) == 0 || d.judge(rules, withScopes(key, lacking), group).reason != "" {
			continue
		}
		for _, needed := range lacking {
			missing[needed] = append(missing[needed], group)
		}
	}
	return missing
}

// withScopes returns a copy of a key that has more scopes.
func withScopes(key *catalog.Key, more []string) *catalog.Key {
	created := *key.KeyCreated
	created.Scopes = slices.Concat(created.Scopes, more)
	return &catalog.Key{KeyCreated: &created}
}

func (d *Draft) grant(role *policy.Role, granted, comment string) {
	role.Scopes = appended(role.Scopes, granted)
	d.noteAppended(role.Name, "scopes", granted, comment)
}

// confineTools keeps a role's new scopes from opening more than was called. They may also be all that some other tool
// requires, which is then blocked. Other tenants' keys may have the role too, and are then kept out by a condition.
// So are the tenants that a new tool allows only because they are still observed.
func (d *Draft) confineTools(rules *policy.Policy, role *policy.Role, before scope.Set, calls []*Group) {
	byTool := indexBy(calls, func(g *Group) string { return g.Call.Tool })
	after := scope.Set(role.Scopes)
	confined := map[string][]string{} // the ids of tools, by the condition that they need
	confine := func(toolID string, tenants []string) {
		require := requireTenants(tenants)
		confined[require] = append(confined[require], toolID)
	}
	isStillObserved := len(d.stillObserved(role.Name)) > 0
	for _, entry := range rules.Document.Tools {
		tool := rules.Tools[entry.ToolID]
		callers, allowsOthers := d.callersOf[tool.ToolID]
		if grantsAll(before, tool.Scopes...) || !grantsAll(after, tool.Scopes...) {
			keyHasScopes := func(key *catalog.Key) bool { return grantsAll(slices.Concat(after, key.Scopes), tool.Scopes...) }
			if allowsOthers && (grantsAll(after, tool.Scopes...) || slices.ContainsFunc(d.activeKeys[role.Name], keyHasScopes)) {
				confine(tool.ToolID, callers)
			}
			continue
		}
		// A tenant needs the tool if it called it, or if one of its keys has the scopes of its own.
		needing := distinct(byTool[tool.ToolID], tenantOf)
		for _, key := range d.activeKeys[role.Name] {
			if len(key.Scopes) > 0 && !slices.Contains(needing, key.Tenant) && grantsAll(slices.Concat(before, key.Scopes), tool.Scopes...) {
				needing = append(needing, key.Tenant)
			}
		}
		wouldGain := func(key *catalog.Key) bool {
			return key.Tenant != "" && tool.AllowedTenants.Allows(key.Tenant) && !slices.Contains(needing, key.Tenant)
		}
		switch {
		case len(needing) == 0 && isStillObserved && tool.RiskTier.IsObservable():
			confine(tool.ToolID, nil)
		case len(needing) == 0:
			d.grant(role, scope.ToolPrefix+tool.ToolID+scope.BlockedSuffix, "never called, but the new scopes would grant it")
		case allowsOthers || slices.ContainsFunc(d.activeKeys[role.Name], wouldGain):
			confine(tool.ToolID, needing)
		}
	}
	d.addConditions(role, confined)
}

// reviewModelScope says what else a new scope for models opens. Only the models' own lists could narrow it, and those
// would affect other roles.
func (d *Draft) reviewModelScope(rules *policy.Policy, role string, operation api.Operation, calls []*Group) {
	calls = where(calls, func(g *Group) bool { return g.Call.Operation == operation })
	models, tenants := distinct(calls, (*Group).name), distinct(calls, tenantOf)
	var others []string
	for _, model := range rules.Document.Models {
		if model.AllowedRoles.Allows(role) && !slices.Contains(models, model.ModelID) {
			others = append(others, model.ModelID)
		}
	}
	if len(others) > 0 {
		d.reviewf(role, "Its new scope %s also opens %s. To close a model, set its allowed_roles.", modelScope(operation), shortList(others))
	}
	if slices.ContainsFunc(d.activeKeys[role], func(key *catalog.Key) bool { return !slices.Contains(tenants, key.Tenant) }) {
		d.reviewf(role, "Its new scope %s also goes to its keys outside %s.", modelScope(operation), strings.Join(tenants, ", "))
	}
}
