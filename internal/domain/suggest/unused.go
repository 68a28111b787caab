package suggest

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// markUnused comments on each role with the scopes and the keys that no call used. It removes nothing, because a scope
// may be for something that is rare.
func (d *Draft) markUnused() {
	d.result.UnusedKeys, d.result.UnusedKeyCount = d.traffic.UnusedKeys, d.traffic.UnusedKeyCount
	keysOf := map[string][]string{}
	for _, id := range d.traffic.UnusedKeys {
		if key := d.keys[id]; key != nil {
			keysOf[key.Role] = append(keysOf[key.Role], id)
		}
	}
	rules := d.rules()
	byRole := indexBy(d.traffic.Groups, roleOf)
	for _, role := range d.Base.Document.Roles {
		groups := byRole[role.Name]
		if d.Tenant != "" && len(keysOf[role.Name]) == 0 && !slices.ContainsFunc(groups, d.isOwn) {
			continue // the role is for other tenants
		}
		var parts []string
		if scopes := unusedScopes(rules, role.Scopes, groups); len(scopes) > 0 && d.traffic.LeftOut == 0 {
			parts = append(parts, shortList(scopes))
		}
		if keys := keysOf[role.Name]; len(keys) > 0 {
			parts = append(parts, "the keys "+shortList(keys))
		}
		if len(parts) > 0 {
			d.result.Edits = append(d.result.Edits, api.PolicyEdit{
				Action: api.EditComment, Section: "roles", Name: role.Name,
				Comment: role.Name + " did not use " + strings.Join(parts, ", nor "),
			})
		}
	}
}

// unusedScopes returns the scopes for agents that none of the calls needed. A block is never unused.
func unusedScopes(rules *policy.Policy, scopes []string, groups []*Group) (unused []string) {
	var needed []string
	for _, group := range groups {
		if group.Call.Operation == api.OperationSpend {
			needed = append(needed, scope.SpendRequest)
		} else {
			needed = append(needed, neededScopes(rules, group)...)
		}
	}
	for _, held := range scopes {
		pattern, access := scope.Split(held)
		isUsed := slices.ContainsFunc(needed, func(one string) bool { return scope.Matches(pattern, one) })
		if !isUsed && access != scope.Blocked && held != scope.AssertUser && !scope.IsOperator(held) {
			unused = append(unused, held)
		}
	}
	return unused
}
