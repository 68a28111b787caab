package suggest

import (
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// reviewHistory adds the refusals of the rules on a run's history, for the groups that have none yet. The ledger judges
// those rules, so a group shows only what they said under the policy in force.
func (d *Draft) reviewHistory(rules *policy.Policy, refusals map[*Group]refusal) {
	for _, group := range d.own {
		if refusals[group].reason == "" {
			d.reviewRequirements(rules, group, refusals)
		}
	}
	d.reviewDependents(rules, refusals)
}

// passedHistory reports whether the record shows that no rule on the run's history denied the calls. A denial by any
// other check hides what those rules said.
func (g *Group) passedHistory() bool {
	return g.Observation == nil || g.Would.Decision != api.Deny || g.Would.Limit != ""
}

// reviewRequirements refuses the calls that are not known to have met their tool's requirements.
func (d *Draft) reviewRequirements(rules *policy.Policy, group *Group, refusals map[*Group]refusal) {
	tool, before := rules.Tools[group.Call.Tool], d.InForce.Tools[group.Call.Tool]
	if tool == nil || len(tool.Requires) == 0 {
		return
	}
	isUnchanged := before != nil && slices.EqualFunc(before.Requires, tool.Requires, policy.Requirement.Equal)
	switch {
	case isUnchanged && group.Would.Reason == api.ReasonPrerequisiteMissing:
		refusals[group] = refusal{api.ReasonPrerequisiteMissing, "These calls came without the earlier call that the tool requires."}
	case !isUnchanged || !group.passedHistory():
		refusals[group] = refusal{message: "It requires an earlier call. remit replay shows whether these calls had one."}
	}
}

// reviewDependents refuses the calls whose tool requires another, if some of the tenant's calls of that one are refused.
func (d *Draft) reviewDependents(rules *policy.Policy, refusals map[*Group]refusal) {
	type tenantTool struct{ tenant, tool string }
	refused := map[tenantTool]bool{}
	for group, found := range refusals {
		if found != (refusal{}) {
			refused[tenantTool{group.Call.Tenant, group.Call.Tool}] = true
		}
	}
	// Each pass follows the chains of requirements one step further.
	for hasGrown := true; hasGrown; {
		hasGrown = false
		for _, group := range d.own {
			tool := rules.Tools[group.Call.Tool]
			if tool == nil || refusals[group] != (refusal{}) {
				continue
			}
			isRefused := func(earlier policy.Requirement) bool { return refused[tenantTool{group.Call.Tenant, earlier.After}] }
			if at := slices.IndexFunc(tool.Requires, isRefused); at >= 0 {
				refusals[group] = refusal{message: "It requires " + tool.Requires[at].After + ", some of whose calls may be refused."}
				refused[tenantTool{group.Call.Tenant, group.Call.Tool}] = true
				hasGrown = true
			}
		}
	}
}
