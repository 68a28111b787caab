package suggest

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// reviewFlows lists the flows that may deny calls which ran. A flow is never weakened. The traffic does not say in which
// order or in which runs the calls came, so a call counts if its tenant called tools with all of the flow's labels.
func (d *Draft) reviewFlows() {
	if len(d.document.Flows) == 0 {
		return
	}
	rules := d.rules()
	refused := map[string]int64{}
	for _, groups := range indexBy(where(d.own, func(g *Group) bool { return g.Call.Tool != "" }), tenantOf) {
		var called []*policy.ToolRules
		for _, id := range distinct(groups, (*Group).name) {
			called = append(called, rules.RulesFor(id))
		}
		denies := map[*policy.Flow]bool{}
		for i := range rules.Document.Flows {
			flow := &rules.Document.Flows[i]
			denies[flow] = flow.Action == policy.FlowDeny && flow.Follows(called...)
		}
		for _, group := range groups {
			for _, flow := range rules.RulesFor(group.Call.Tool).Flows {
				if denies[flow] {
					refused[flow.Name] += group.Calls
					break
				}
			}
		}
	}
	for _, flow := range d.document.Flows {
		if calls := refused[flow.Name]; calls > 0 {
			d.result.Refused = min(d.result.Refused+calls, d.result.Calls)
			d.result.Review = append(d.result.Review, api.ReviewItem{
				Subject: flow.Name, Refused: calls, Reason: api.ReasonFlowBlocked,
				Message: "This flow denies those of these calls that came after its labels. remit replay shows which did.",
			})
		}
	}
}

// labelsOfNew returns the labels that a new tool gave while it was observed, so that its entry weakens no flow.
func (d *Draft) labelsOfNew(id string, defaults *policy.ToolDefaults) []string {
	if defaults.Labels != nil {
		return defaults.Labels
	}
	return d.Base.RulesFor(id).Labels
}
