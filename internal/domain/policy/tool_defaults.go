package policy

import (
	"cmp"
	"fmt"

	"github.com/remit-gateway/remit/api"
)

// ToolDefaults has the values that a server's tools get for the fields which their entries leave out. Each field means
// what it does in a tool's entry.
type ToolDefaults struct {
	// Whom to contact when a tool causes trouble.
	OnCall string `json:"on_call,omitempty"`
	// How long a call may take, in milliseconds.
	DefaultTimeoutMS int64 `json:"default_timeout_ms,omitzero"`
	// How much harm the tools can do. With financial or privileged, observing lets no unreviewed tool through.
	RiskTier RiskTier `json:"risk_tier,omitempty"`
	// The most sensitive kind of data that the tools handle.
	DataClassification DataClassification `json:"data_classification,omitempty"`
	// The labels that a run takes when a call of one of the tools is allowed.
	Labels []string `json:"labels,omitzero"`
	// The tenants that may call the tools. If left out, all may; if empty, none may.
	AllowedTenants AllowList `json:"allowed_tenants,omitzero"`
	// A fixed price for each call. Write 0 for tools that are free.
	CostPerCallUSD *api.USD `json:"cost_per_call_usd,omitzero"`
	// The amount that is held for each call of a tool whose cost varies.
	MaxCostPerCallUSD *api.USD `json:"max_cost_per_call_usd,omitzero"`
	// What is kept of a call's arguments after the call has closed.
	Logging Logging `json:"logging,omitempty"`
	// The fraction of calls whose arguments are all kept, with logging: sampled.
	SampleRate float64 `json:"sample_rate,omitzero"`
	// The name of an entry under retention_policies.
	RetentionPolicy string `json:"retention_policy,omitempty"`
	// Who undoes a call that should not have been made.
	RollbackOwner string `json:"rollback_owner,omitempty"`
}

// ToolGroup is an entry from which tools take the fields that they leave out, such as an MCP server. To add another
// kind, list its entries in Document.ToolGroups, and say in groupKeyOf how a tool names one.
type ToolGroup struct {
	// Path is the place of the entry in the document, such as mcp_servers[2]. It has the fields owner_team and defaults.
	Path          string
	ExecutionType ExecutionType
	OwnerTeam     string
	// Defaults may be nil.
	Defaults *ToolDefaults
}

// ToolGroups holds a document's groups.
type ToolGroups map[groupKey]*ToolGroup

type groupKey struct{ section, id string }

// groupKeyOf returns the key of the group that a tool names. Its id is "" if the tool names none.
func groupKeyOf(tool *Tool) groupKey {
	if tool.APIServer != "" {
		return groupKey{"api_servers", tool.APIServer}
	}
	return groupKey{"mcp_servers", tool.MCPServer}
}

// ToolGroups returns the document's groups.
func (d *Document) ToolGroups() ToolGroups {
	groups := ToolGroups{}
	add := func(section string, index int, id string, group *ToolGroup) {
		group.Path = fmt.Sprintf("%s[%d]", section, index)
		groups[groupKey{section, id}] = group
	}
	for i := range d.MCPServers {
		add("mcp_servers", i, d.MCPServers[i].ServerID, d.MCPServers[i].ToolGroup())
	}
	for i := range d.APIServers {
		add("api_servers", i, d.APIServers[i].ServerID, d.APIServers[i].ToolGroup())
	}
	return groups
}

// Of reports whether a tool names a group, and returns that group if the document has it.
func (g ToolGroups) Of(tool *Tool) (group *ToolGroup, named bool) {
	key := groupKeyOf(tool)
	if key.id == "" {
		return nil, false
	}
	return g[key], true
}

// ToolGroup returns what the server's tools take from it.
func (s *MCPServer) ToolGroup() *ToolGroup {
	return &ToolGroup{ExecutionType: MCP, OwnerTeam: s.OwnerTeam, Defaults: s.Defaults}
}

// Complete fills in the fields that a tool leaves empty. A tool that has a price of either kind takes no price, and one
// that changes state has the group's owner as its rollback owner unless it or the defaults name another. Completing a
// tool a second time changes nothing, so a stored policy can be applied again.
func (g *ToolGroup) Complete(tool *Tool) {
	defaults := cmp.Or(g.Defaults, new(ToolDefaults))
	tool.ExecutionType = cmp.Or(tool.ExecutionType, g.ExecutionType)
	tool.OwnerTeam = cmp.Or(tool.OwnerTeam, g.OwnerTeam)
	tool.OnCall = cmp.Or(tool.OnCall, defaults.OnCall)
	tool.DefaultTimeoutMS = cmp.Or(tool.DefaultTimeoutMS, defaults.DefaultTimeoutMS)
	tool.RiskTier = cmp.Or(tool.RiskTier, defaults.RiskTier)
	tool.DataClassification = cmp.Or(tool.DataClassification, defaults.DataClassification)
	tool.Logging = cmp.Or(tool.Logging, defaults.Logging)
	tool.RetentionPolicy = cmp.Or(tool.RetentionPolicy, defaults.RetentionPolicy)
	tool.RollbackOwner = cmp.Or(tool.RollbackOwner, defaults.RollbackOwner)
	if tool.RiskTier != ReadOnly {
		tool.RollbackOwner = cmp.Or(tool.RollbackOwner, g.OwnerTeam)
	}
	if tool.Logging == LogSampled {
		tool.SampleRate = cmp.Or(tool.SampleRate, defaults.SampleRate)
	}
	if tool.Labels == nil {
		tool.Labels = defaults.Labels
	}
	if tool.AllowedTenants == nil {
		tool.AllowedTenants = defaults.AllowedTenants
	}
	if tool.CostPerCallUSD == nil && tool.MaxCostPerCallUSD == nil {
		tool.CostPerCallUSD = defaults.CostPerCallUSD
		tool.MaxCostPerCallUSD = defaults.MaxCostPerCallUSD
	}
}
