package policy

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/internal/domain/scope"
)

// Untrusted is the label of a tool that reads text which anyone could have written, such as a web page. Remit proposes
// it and warns by it, but decides by it only where a flow names it.
const Untrusted = "untrusted"

// Flow stops some tools, or makes them wait for a person, once a run has all of a set of labels.
type Flow struct {
	// The flow's name, which approvers and agents are shown.
	Name string `json:"name"`
	// The labels that the run must all have. The labels of the call that is being judged count too.
	After []string `json:"after"`
	// The tools that the flow stops: a list of ids and patterns, or a mapping. If left out, it stops every tool.
	Tools *FlowTools `json:"tools,omitzero"`
	// What happens to a call of those tools.
	Action FlowAction `json:"action"`
	// With action: ask_approval, who is asked. The default is the tool's approval policy, or else the one named default.
	ApprovalPolicy string `json:"approval_policy,omitempty"`
	// Whose labels count besides the run's: with [key], those that the key has taken in any run. It needs a window.
	Per []FlowScope `json:"per,omitempty"`
	// How long a key or a user keeps a label after the last call that gave it, such as 12h. hour, day and month stand for
	// 1h, 24h and 31d.
	Window Window `json:"window,omitzero"`
}

// FlowTools selects the tools that match any of its fields.
type FlowTools struct {
	// Tool ids, or patterns such as crm.*.
	IDs []string `json:"ids,omitempty"`
	// The tools with any of these risk tiers.
	RiskTiers []RiskTier `json:"risk_tiers,omitempty"`
	// The tools with any of these labels.
	Labels []string `json:"labels,omitempty"`
}

// ListField returns the field that a policy file sets if it has a list in place of the mapping.
func (FlowTools) ListField() string { return "ids" }

// FlowAction is what a flow does to a call.
type FlowAction string

// The actions of a flow.
const (
	FlowAskApproval FlowAction = "ask_approval"
	FlowDeny        FlowAction = "deny"
)

func (FlowAction) Choices() []string { return []string{"ask_approval", "deny"} }

// FlowScope is an entry of a flow's per.
type FlowScope string

// The scopes of a flow.
const (
	FlowPerRun  FlowScope = "run"
	FlowPerKey  FlowScope = "key"
	FlowPerUser FlowScope = "user"
)

func (FlowScope) Choices() []string { return []string{"run", "key", "user"} }

// AllLabels returns the labels that a call of the tool gives its run: its labels and its data classification, sorted.
func (t *Tool) AllLabels() []string {
	labels := slices.Clone(t.Labels)
	if t.DataClassification != "" {
		labels = append(labels, string(t.DataClassification))
	}
	slices.Sort(labels)
	return slices.Compact(labels)
}

// Covers reports whether a tool is among those that the flow stops.
func (f *Flow) Covers(tool *ToolRules) bool {
	if f.Tools == nil {
		return true
	}
	return slices.Contains(f.Tools.RiskTiers, tool.RiskTier) ||
		slices.ContainsFunc(f.Tools.IDs, func(pattern string) bool { return scope.Matches(pattern, tool.ToolID) }) ||
		slices.ContainsFunc(f.Tools.Labels, func(label string) bool { return slices.Contains(tool.Gives, label) })
}

// IsWide reports whether the flow counts the labels of a key or a user as well as the run's.
func (f *Flow) IsWide() bool {
	return slices.Contains(f.Per, FlowPerKey) || slices.Contains(f.Per, FlowPerUser)
}

// Memory returns how long a key or a user keeps a label. The window always slides, because a page that is read just
// before midnight is no safer just after it.
func (f *Flow) Memory() time.Duration {
	switch f.Window.Calendar {
	case "hour":
		return time.Hour
	case "day":
		return day
	case "month":
		return 31 * day
	default:
		return f.Window.Sliding
	}
}

// ApprovalForFlow returns the approval policy that says who is asked when a flow holds a call of the tool, or nil if there
// is no such policy.
func (p *Policy) ApprovalForFlow(flow *Flow, tool *ToolRules) *ApprovalPolicy {
	if flow.ApprovalPolicy != "" {
		return p.Approvals[flow.ApprovalPolicy]
	}
	return p.ApprovalFor(tool)
}

// resolveFlows gives each listed tool the flows that cover it, so that a call of any other tool pays nothing for them.
func (p *Policy) resolveFlows() {
	for i := range p.Document.Flows {
		flow := &p.Document.Flows[i]
		if flow.IsWide() {
			p.WideFlows = append(p.WideFlows, flow)
		}
		for _, tool := range p.Tools {
			if flow.Covers(tool) {
				tool.Flows = append(tool.Flows, flow)
			}
		}
	}
}

// Follows reports whether calls of these tools together give every label that the flow comes after.
func (f *Flow) Follows(tools ...*ToolRules) bool {
	for _, label := range f.After {
		if !slices.ContainsFunc(tools, func(tool *ToolRules) bool { return slices.Contains(tool.Gives, label) }) {
			return false
		}
	}
	return true
}

// IsPrivate reports whether a tool with this classification handles data that must not be made public.
func (c DataClassification) IsPrivate() bool { return c != "" && c != "public" }

// SendsOut reports whether the tools of the tier take data out of the company.
func (t RiskTier) SendsOut() bool { return t == "external_communication" || t == "data_export" }

// ToolsOfRole returns the enabled tools that a role's own scopes reach, with or without approval, in the policy's order.
func (p *Policy) ToolsOfRole(role *Role) (tools []*ToolRules) {
	for i := range p.Document.Tools {
		tool := p.Tools[p.Document.Tools[i].ToolID]
		if (tool.Enabled == nil || *tool.Enabled) && p.canCall(tool, role.Name, role.Scopes) {
			tools = append(tools, tool)
		}
	}
	return tools
}

// flowNameRules returns a NameRule for each flow that depends on who a call's user is.
func (p *Policy) flowNameRules() (rules []NameRule) {
	for i := range p.Document.Flows {
		flow := &p.Document.Flows[i]
		approval := p.Approvals[flow.ApprovalPolicy]
		if !slices.Contains(flow.Per, FlowPerUser) && (approval == nil || !approval.AsksRequester()) {
			continue
		}
		appliesTo := func(role string, scopes scope.Set) bool {
			for _, tool := range p.Tools {
				if slices.Contains(tool.Flows, flow) && p.canCall(tool, role, scopes) {
					return true
				}
			}
			return false
		}
		rules = append(rules, NameRule{
			Name: PerUser, Rule: "the flow " + flow.Name, Section: "flows", ID: flow.Name, AppliesTo: appliesTo,
		})
	}
	return rules
}
