package policyfile

import (
	"maps"
	"regexp"
	"slices"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// MaxFlows is the largest number of entries under flows.
	//remit:limit Policies | count | Flows in a policy
	MaxFlows = 200
	// MaxLabels is the largest number of different labels, including data classifications.
	//remit:limit Policies | count | Different labels in a policy
	MaxLabels = 100
)

var labelShape = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,63}$`)

// checkFlows checks the flows, and the labels of tools and of servers' defaults.
func (c *checker) checkFlows() {
	labels := c.checkLabels()
	unique(c, "flows", "name", c.Document.Flows, func(flow policy.Flow) string { return flow.Name })
	if len(c.Document.Flows) > MaxFlows {
		c.addf("flows", "has more than %d entries", MaxFlows)
		return
	}
	each("flows", c.Document.Flows, func(at fieldPath, flow *policy.Flow) {
		if len(flow.After) == 0 {
			c.addf(at.field("after"), "must name at least one label, such as [untrusted]")
		}
		c.checkLabelsAreGiven(at.field("after"), flow.After, labels)
		if flow.Tools != nil {
			c.checkFlowTools(at.field("tools"), flow.Tools, labels)
		}
		c.checkFlowAction(at, flow)
		c.require(at, "window", flow.Window != policy.Window{}, flow.IsWide(), "a flow per key or per user")
		perIsValid := !c.suppressed[at.field("per")] && !slices.Contains(flow.Per, "")
		if flow.Window != (policy.Window{}) && perIsValid && !flow.IsWide() {
			c.addf(at.field("window"), "needs per: [key] or [user], because a run keeps its labels until it closes")
		}
	})
}

// checkLabels checks how each label is spelled, and returns the sorted labels that a call could give its run.
func (c *checker) checkLabels() []string {
	given := map[string]bool{}
	add := func(at fieldPath, tool *policy.Tool) {
		for _, label := range tool.Labels {
			if !labelShape.MatchString(label) {
				c.addf(at.field("labels"), "%q must be up to 64 lower-case letters, digits, _ and -, such as untrusted", label)
			}
		}
		for _, label := range tool.AllLabels() {
			if !given[label] && len(given) == MaxLabels {
				c.addf(at.field("labels"), "takes the policy past %d different labels", MaxLabels)
			}
			given[label] = true
		}
	}
	addDefaults := func(at fieldPath, defaults *policy.ToolDefaults) {
		if defaults != nil {
			add(at.field("defaults"), &policy.Tool{Labels: defaults.Labels, DataClassification: defaults.DataClassification})
		}
	}
	each("mcp_servers", c.Document.MCPServers, func(at fieldPath, server *policy.MCPServer) { addDefaults(at, server.Defaults) })
	each("api_servers", c.Document.APIServers, func(at fieldPath, server *policy.APIServer) { addDefaults(at, server.Defaults) })
	each("tools", c.Document.Tools, add)
	return slices.Sorted(maps.Keys(given))
}

// checkLabelsAreGiven reports each label that no tool has, because its flow would silently never apply.
func (c *checker) checkLabelsAreGiven(at fieldPath, named, given []string) {
	for i, label := range named {
		if !slices.Contains(given, label) {
			c.addf(at.item(i), "no tool has %q among its labels or as its data_classification%s", label, hint(label, given))
		}
	}
}

func (c *checker) checkFlowTools(at fieldPath, tools *policy.FlowTools, labels []string) {
	if len(tools.IDs)+len(tools.RiskTiers)+len(tools.Labels) == 0 && len(c.list) == 0 {
		c.addf(at, "is empty; give it ids, risk_tiers or labels, or leave it out to mean every tool")
	}
	if len(tools.IDs) > 0 {
		c.checkToolPatterns(at.field("ids"), tools.IDs)
	}
	c.checkLabelsAreGiven(at.field("labels"), tools.Labels, labels)
}

func (c *checker) checkFlowAction(at fieldPath, flow *policy.Flow) {
	switch {
	case flow.Action == policy.FlowDeny && flow.ApprovalPolicy != "":
		c.addf(at.field("approval_policy"), "has no effect with action: deny")
	case flow.ApprovalPolicy != "":
		checkReference(c, at.field("approval_policy"), flow.ApprovalPolicy, "approval_policies", c.Approvals)
	case flow.Action == policy.FlowAskApproval:
		for _, tool := range c.Tools {
			if tool.Approval == nil && flow.Covers(tool) {
				c.needsDefaultApproval(at.field("action"))
				return
			}
		}
	}
}
