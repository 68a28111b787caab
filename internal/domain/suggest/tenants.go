package suggest

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// tenantMessage marks a role's condition as one that a suggestion wrote, and that a later one may widen. A person makes
// such a condition their own by changing its message.
const tenantMessage = "The suggested policy does not grant this tool to your tenant."

// tenantList matches what requireTenants returns. A tenant's id has only letters, digits and hyphens.
var tenantList = regexp.MustCompile(`^tenant in \[(?:'([\w-]+(?:', '[\w-]+)*)')?\]$`)

// requireTenants returns the expression that keeps a tool to some tenants.
func requireTenants(tenants []string) string {
	if len(tenants) == 0 {
		return "tenant in []"
	}
	return "tenant in ['" + strings.Join(slices.Compact(slices.Sorted(slices.Values(tenants))), "', '") + "']"
}

func tenantCondition(tools []string, require string) policy.RoleCondition {
	return policy.RoleCondition{Tools: tools, Condition: policy.Condition{Require: require, Message: tenantMessage}}
}

// isSuggested reports whether a condition is exactly as a suggestion writes it.
func isSuggested(condition policy.RoleCondition) bool {
	isPattern := func(tool string) bool { return strings.Contains(tool, "*") }
	return condition.Message == tenantMessage && tenantList.MatchString(condition.Require) &&
		len(condition.Tools) > 0 && !slices.ContainsFunc(condition.Tools, isPattern)
}

// tenantsIn returns the tenants that a suggested condition allows.
func tenantsIn(condition policy.RoleCondition) []string {
	if list := tenantList.FindStringSubmatch(condition.Require)[1]; list != "" {
		return strings.Split(list, "', '")
	}
	return nil
}

// withoutSuggested returns a policy without the conditions that suggestions wrote.
func withoutSuggested(document policy.Document) *policy.Policy {
	document.Roles = slices.Clone(document.Roles)
	for i := range document.Roles {
		role := &document.Roles[i]
		role.Conditions = slices.DeleteFunc(slices.Clone(role.Conditions), isSuggested)
	}
	return policy.New(&document)
}

// withoutSuggestedDenial returns a group as it would be if no suggested condition had applied to its calls.
func withoutSuggestedDenial(group *Group) *Group {
	if !group.failed(api.ReasonConditionFailed) {
		return group
	}
	changed, observation := *group, *group.Observation
	observation.Denials = slices.DeleteFunc(slices.Clone(observation.Denials), func(would api.Would) bool {
		return would.Message == tenantMessage
	})
	changed.Observation = &observation
	return &changed
}

// stillObserved returns the tenants that the suggestion leaves under observation, for a role or, with "", for any.
// Observing does not soften allowed_tenants or a block, so neither may be used to keep them from a tool.
func (d *Draft) stillObserved(role string) (tenants []string) {
	for _, entry := range d.document.Observe {
		if entry.IsActive(d.Now) && (role == "" || policy.IsUnsetOr(entry.Role, role)) {
			tenants = append(tenants, entry.Tenant)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(tenants)))
}

// addConditions gives a role a condition for each expression, on the tools that are listed under it.
func (d *Draft) addConditions(role *policy.Role, toolsBy map[string][]string) {
	for _, require := range slices.Sorted(maps.Keys(toolsBy)) {
		condition := tenantCondition(toolsBy[require], require)
		role.Conditions = appended(role.Conditions, condition)
		d.noteAppended(role.Name, "conditions", condition, "Other tenants can have this role too, and made no such call.")
	}
}

// widenConditions adds tenants to the conditions of earlier suggestions, for the tools that they called while observed.
func (d *Draft) widenConditions() {
	byRole := indexBy(where(d.own, func(g *Group) bool { return g.Observation != nil }), roleOf)
	unconfined := withoutSuggested(d.document)
	for i := range d.document.Roles {
		role := &d.document.Roles[i]
		if !slices.ContainsFunc(role.Conditions, isSuggested) {
			continue
		}
		passing := where(byRole[role.Name], func(g *Group) bool {
			return d.judge(unconfined, withScopes(d.keys[g.Call.KeyID], neededScopes(unconfined, g)), g).reason == ""
		})
		byTool := indexBy(passing, func(g *Group) string { return g.Call.Tool })
		role.Conditions = slices.Clone(role.Conditions)
		for at, condition := range role.Conditions {
			if isSuggested(condition) {
				d.widenCondition(role, at, byTool)
			}
		}
	}
}

// widenCondition widens one of a role's conditions. If its tools then have different tenants, it is split.
func (d *Draft) widenCondition(role *policy.Role, at int, byTool map[string][]*Group) {
	condition := role.Conditions[at]
	allowed := tenantsIn(condition)
	toolsBy := map[string][]string{}
	var first string
	var widened []string
	for _, tool := range condition.Tools {
		added := distinct(where(byTool[tool], func(g *Group) bool { return !slices.Contains(allowed, g.Call.Tenant) }), tenantOf)
		if len(added) > 0 {
			widened = append(widened, tool+" for "+strings.Join(added, " and "))
		}
		require := requireTenants(slices.Concat(allowed, added))
		toolsBy[require] = append(toolsBy[require], tool)
		first = cmp.Or(first, require)
	}
	if len(widened) == 0 {
		return
	}
	role.Conditions[at] = tenantCondition(toolsBy[first], first)
	d.result.Edits = append(d.result.Edits, api.PolicyEdit{
		Action: api.EditReplace, Section: "roles", Name: role.Name, Field: "conditions", Index: &at, Value: encode(role.Conditions[at]),
	})
	delete(toolsBy, first)
	d.addConditions(role, toolsBy)
	d.reviewf(role.Name, "A condition from an earlier suggestion now also allows %s.", shortList(widened))
}
