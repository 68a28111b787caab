package scenario

import "github.com/remit-gateway/remit/api"

// askingForFlows returns each flow that holds a call, followed by the approval policy that says who is asked.
func (v *coverage) askingForFlows(c *call, checks []api.Check) (rules []Rule) {
	tool := v.policy.RulesFor(c.intent.Tool)
	for _, check := range checks {
		if check.Place.Section != "flows" || check.Reason != api.ReasonApprovalRequired {
			continue
		}
		for _, flow := range tool.Flows {
			if flow.Name == check.Place.ID {
				rules = append(rules, v.flowRule(flow.Name), v.approvalRule(v.policy.ApprovalForFlow(flow, tool).Name))
			}
		}
	}
	return rules
}

func (v *coverage) flowRule(name string) Rule {
	return v.rule(api.PolicyPlace{Section: "flows", ID: name}, "")
}
