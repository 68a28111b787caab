package policyfile

import (
	"slices"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// warnAboutFlows warns of a role whose agents could leak data unchecked, and of a flow that is probably wider or narrower
// than its author meant.
func (w *warner) warnAboutFlows() {
	each("roles", w.Document.Roles, func(at fieldPath, role *policy.Role) {
		if input, data, exit := findLeak(w.ToolsOfRole(role)); exit != nil {
			w.addf(at.field("scopes"), "%s can read untrusted input (%s), read %s data (%s) and send data out (%s), "+
				"with no flow between them; add one under flows with after: [untrusted, %s] and tools: [%s]",
				role.Name, input.ToolID, data.DataClassification, data.ToolID, exit.ToolID, data.DataClassification, exit.ToolID)
		}
	})
	each("flows", w.Document.Flows, w.warnAboutFlow)
}

func (w *warner) warnAboutFlow(at fieldPath, flow *policy.Flow) {
	coversAny := false
	for i := range w.Document.Tools {
		tool := w.Tools[w.Document.Tools[i].ToolID]
		if !slices.Contains(tool.Flows, flow) {
			continue
		}
		coversAny = true
		if flow.Follows(tool) {
			w.addf(at.field("after"), "%s has all of these labels itself, so %s applies even to a run's first call of it", tool.ToolID, flow.Name)
			return
		}
	}
	if !coversAny {
		w.addf(at.field("tools"), "matches no tool, so %s stops nothing", flow.Name)
	}
}

// findLeak returns a tool that reads untrusted input, one that reads private data and one that sends data out, such that
// no flow stops the third after the first two. It returns nil for all three if there are none.
func findLeak(tools []*policy.ToolRules) (input, data, exit *policy.ToolRules) {
	inputs := oneOfEachKind(tools, func(tool *policy.ToolRules) bool { return slices.Contains(tool.Gives, policy.Untrusted) })
	private := oneOfEachKind(tools, func(tool *policy.ToolRules) bool { return tool.DataClassification.IsPrivate() })
	for _, exit := range oneOfEachKind(tools, func(tool *policy.ToolRules) bool { return tool.RiskTier.SendsOut() }) {
		for _, input := range inputs {
			for _, data := range private {
				if !slices.ContainsFunc(exit.Flows, func(flow *policy.Flow) bool { return flow.Follows(input, data, exit) }) {
					return input, data, exit
				}
			}
		}
	}
	return nil, nil, nil
}

// maxToolKinds limits the work of findLeak, which tries every combination of three tools.
const maxToolKinds = 16

// oneOfEachKind returns the first matching tool with each combination of labels and flows, up to maxToolKinds of them.
func oneOfEachKind(tools []*policy.ToolRules, matches func(*policy.ToolRules) bool) (kinds []*policy.ToolRules) {
	for _, tool := range tools {
		isAlike := func(other *policy.ToolRules) bool {
			return slices.Equal(other.Gives, tool.Gives) && slices.Equal(other.Flows, tool.Flows)
		}
		if len(kinds) < maxToolKinds && matches(tool) && !slices.ContainsFunc(kinds, isAlike) {
			kinds = append(kinds, tool)
		}
	}
	return kinds
}

// asksInSlackForFlow reports whether a flow can have a tool's calls shown in Slack.
func (w *warner) asksInSlackForFlow(tool *policy.ToolRules) bool {
	return slices.ContainsFunc(tool.Flows, func(flow *policy.Flow) bool {
		approval := w.ApprovalForFlow(flow, tool)
		return flow.Action == policy.FlowAskApproval && approval != nil && approval.SlackChannel != ""
	})
}
