// Package mcpentry proposes the policy's entries for an MCP server's tools and prompts. `remit mcp import` writes them,
// and `remit mcp review` prints them. mcpentry.go chooses an entry's id and risk tier, and summary.go what an approver
// reads.
package mcpentry

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// maxIDPart limits the characters that an id takes from one name.
const maxIDPart = 100

// Proposer proposes entries whose ids are new to some policies, and to each other.
type Proposer struct {
	// taken has the ids in use as MCP clients see them, where a.b and a__b are one name.
	taken map[string]bool
	roles []policy.Role
}

// NewProposer returns a Proposer whose entries can be added to each of the policies.
func NewProposer(policies ...*policy.Document) *Proposer {
	p := &Proposer{taken: map[string]bool{}}
	for _, document := range policies {
		p.roles = append(p.roles, document.Roles...)
		for _, tool := range document.Tools {
			p.taken[listedForm(tool.ToolID)] = true
		}
	}
	return p
}

func listedForm(id string) string { return strings.ReplaceAll(id, ".", "__") }

// Tool returns the complete entry that pins a tool. It is read_only only if the server says so, and otherwise needs
// approval. It is never given a lower tier than a default of the server's that needs approval.
func (p *Proposer) Tool(server *policy.MCPServer, tool api.MCPDefinition) policy.Tool {
	entry := p.entry(server, tool, "")
	if entry.UpstreamName() != tool.Name {
		entry.MCPTool = tool.Name
	}
	var readOnly bool
	_ = json.Unmarshal(member(tool.Definition, "annotations", "readOnlyHint"), &readOnly) // anything but true counts as false
	p.setRisk(&entry, server, tool, readOnly)
	entry.Labels = labelsOf(server, tool)
	return entry
}

// labelsOf returns the server's default labels with untrusted added, if the server says that a tool reaches the open
// world. Otherwise it returns nil, so that the tool takes the defaults. The protocol assumes that hint if it is left
// out, but most servers leave it out, and a label on every tool would tell a flow nothing.
func labelsOf(server *policy.MCPServer, tool api.MCPDefinition) []string {
	var openWorld bool
	_ = json.Unmarshal(member(tool.Definition, "annotations", "openWorldHint"), &openWorld) // anything but true counts as false
	inherited := defaultsOf(server).Labels
	if !openWorld || slices.Contains(inherited, policy.Untrusted) {
		return nil
	}
	return append(slices.Clone(inherited), policy.Untrusted)
}

// Prompt returns the complete entry that pins a prompt.
func (p *Proposer) Prompt(server *policy.MCPServer, prompt api.MCPDefinition) policy.Tool {
	entry := p.entry(server, prompt, "_prompt")
	entry.MCPPrompt = prompt.Name
	p.setRisk(&entry, server, prompt, true)
	return entry
}

func (p *Proposer) entry(server *policy.MCPServer, item api.MCPDefinition, suffix string) policy.Tool {
	entry := policy.Tool{
		ToolID:        p.newID(idPart(server.ServerID) + "." + idPart(item.Name) + suffix),
		OwnerTeam:     server.OwnerTeam,
		ExecutionType: policy.MCP,
		MCPServer:     server.ServerID,
		SchemaHash:    item.SchemaHash,
	}
	if defaults := defaultsOf(server); defaults.CostPerCallUSD == nil && defaults.MaxCostPerCallUSD == nil {
		entry.CostPerCallUSD = new(api.USD)
	}
	return entry
}

func defaultsOf(server *policy.MCPServer) *policy.ToolDefaults {
	return cmp.Or(server.Defaults, new(policy.ToolDefaults))
}

func idPart(name string) string {
	return fmt.Sprintf("%.*s", maxIDPart, policy.ToolIDPart(name))
}

// newID takes the wanted id or, if that is in use or ends like a scope, the same with a number after it.
func (p *Proposer) newID(wanted string) string {
	id := wanted
	for n := 2; p.taken[listedForm(id)] || strings.HasSuffix(id, scope.ApprovalSuffix) || strings.HasSuffix(id, scope.BlockedSuffix); n++ {
		id = fmt.Sprint(wanted, "_", n)
	}
	p.taken[listedForm(id)] = true
	return id
}

func (p *Proposer) setRisk(entry *policy.Tool, server *policy.MCPServer, item api.MCPDefinition, readOnly bool) {
	defaults := defaultsOf(server)
	switch {
	case defaults.RiskTier != "" && defaults.RiskTier.High():
		entry.RiskTier = defaults.RiskTier
	case readOnly:
		entry.RiskTier = policy.ReadOnly
	default:
		entry.RiskTier = policy.IrreversibleWrite
	}
	if entry.RiskTier != policy.ReadOnly && defaults.RollbackOwner == "" {
		entry.RollbackOwner = server.OwnerTeam
	}
	if entry.RiskTier.High() || p.someRoleAsksApprovalFor(entry.ToolID) {
		entry.Summary, entry.VisibleArguments = summarize(item)
	}
}

func (p *Proposer) someRoleAsksApprovalFor(toolID string) bool {
	return slices.ContainsFunc(p.roles, func(role policy.Role) bool {
		return slices.ContainsFunc(role.Scopes, func(held string) bool {
			pattern, access := scope.Split(held)
			return access == scope.NeedsApproval && scope.Matches(pattern, scope.ToolPrefix+toolID)
		})
	})
}

// member follows a path through JSON objects. It returns nil if there is nothing at its end.
func member(value []byte, path ...string) []byte {
	for _, name := range path {
		value = preview.Members(value)[name]
	}
	return value
}
