package console

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

type toolsPage struct {
	Tiers []toolTier
	// Frozen holds the ids of the tools that are frozen.
	Frozen map[string]bool
	// Servers and Bindings are set only for a person who may read the whole policy.
	Servers  []*mcpServer
	Bindings []api.Binding
}

// toolTier is the tools of one risk tier.
type toolTier struct {
	Name  string
	Tools []api.Tool
}

// groupByTier returns the risk tiers that have tools, riskiest first.
func groupByTier(tools []api.Tool) []toolTier {
	var tiers []toolTier
	for _, name := range slices.Backward(policy.RiskTier("").Choices()) {
		tier := toolTier{Name: name}
		for _, tool := range tools {
			if tool.RiskTier == name {
				tier.Tools = append(tier.Tools, tool)
			}
		}
		if len(tier.Tools) > 0 {
			tiers = append(tiers, tier)
		}
	}
	return tiers
}

// frozenTools returns the ids of the tools that a freeze names, either for all tenants or for the reader's own. A freeze
// that is narrower than that, such as of one agent's use of the tool, does not count.
func frozenTools(freezes []api.Freeze, readersTenant string) map[string]bool {
	frozen := map[string]bool{}
	for _, freeze := range freezes {
		everywhere := api.FreezeTarget{Tool: freeze.Tool}
		inOwnTenant := api.FreezeTarget{Tool: freeze.Tool, Tenant: readersTenant}
		if freeze.Tool != "" && (freeze.FreezeTarget == everywhere || freeze.FreezeTarget == inOwnTenant) {
			frozen[freeze.Tool] = true
		}
	}
	return frozen
}

// mcpServer is an MCP server in the policy, with the comparison of what it offers now against what is pinned.
type mcpServer struct {
	ID     string                 `json:"server_id"`
	Review section[api.MCPReview] `json:"-"`
}

// mcpServersOf returns the MCP servers that a policy lists, without their reviews.
func mcpServersOf(current *api.Policy) []*mcpServer {
	var document struct {
		Servers []*mcpServer `json:"mcp_servers"`
	}
	if json.Unmarshal(current.Policy, &document) != nil {
		return nil
	}
	return document.Servers
}

// Unpinned returns the server's tools and prompts that are new or have changed. The review must have succeeded.
func (s *mcpServer) Unpinned() []api.MCPDefinition {
	definitions := slices.Concat(s.Review.Value.Items, s.Review.Value.Prompts)
	return slices.DeleteFunc(definitions, func(d api.MCPDefinition) bool { return d.Status == api.PinPinned })
}
