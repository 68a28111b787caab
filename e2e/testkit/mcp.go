package testkit

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/internal/testbed"
)

// ModernMCP and LegacyMCP are the two revisions of MCP that the tests speak. Only the legacy one has sessions.
const ModernMCP, LegacyMCP = "2026-07-28", "2025-11-25"

// mcpPolicy has the MCP server files, whose remaining fields replace SERVER. It ends with its list of tools, so that
// entries can be appended.
const mcpPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles:
  - {name: bot, scopes: ["tool:*", tool:files.delete_blocked]}
  - {name: reader, scopes: [tool:files.read]}
approvers: [{user: ann}]
approval_policies: [{name: default, approvers: [ann]}]
retention_policies: [{name: day, keep: 1d}]
limits: [{name: run-cost, per: [run], max_cost_usd: 100}]
mcp_servers: [{server_id: files, owner_team: platform, version: "1.0", SERVER}]
tools:
  - &plain {tool_id: local, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0.01, rollback_owner: t}
`

// MCPFixture is an ApprovalFixture in front of a fake MCP server.
type MCPFixture struct {
	*ApprovalFixture
	// Upstream is the fake server, which the policy calls files.
	Upstream *fakes.MCP
	Policy   string
}

// ToolDefinition returns the fake server's definition of a tool. It holds an integer that a float64 cannot represent,
// to show that definitions pass through unchanged.
func ToolDefinition(name string) string {
	return `{"name":"` + name +
		`","description":"Does it","inputSchema":{"type":"object","properties":{"n":{"maximum":9007199254740993}}},"annotations":{"destructiveHint":true}}`
}

// StartMCPUnregistered starts the fixture, and leaves the MCP server out of the policy. It marks the test as parallel.
func StartMCPUnregistered(t *testing.T, env ...string) *MCPFixture {
	t.Parallel()
	f := &MCPFixture{
		Upstream: fakes.NewMCP(fakes.MCPScript{
			Version: "1.0",
			Tools:   []string{ToolDefinition("read"), ToolDefinition("write"), ToolDefinition("delete"), ToolDefinition("new")},
		}),
	}
	t.Cleanup(f.Upstream.Close)
	f.ApprovalFixture = StartApprovals(t, env...)
	return f
}

// StartMCP starts the fixture with three pinned tools: read, write, which needs approval, and delete, which is blocked.
// It marks the test as parallel.
func StartMCP(t *testing.T, env ...string) *MCPFixture {
	f := StartMCPUnregistered(t, env...)
	f.Register("url: " + f.Upstream.URL)
	f.Pin("read", `conditions: [{require: "!has(arguments.n) || arguments.n > 0"}], default_timeout_ms: 20000`)
	f.Pin("write",
		`risk_tier: irreversible_write, summary: "Write {path}", editable_arguments: [path], logging: retained, retention_policy: day`)
	f.Pin("delete", "")
	return f
}

// Register applies a fresh policy in which the MCP server has these extra YAML fields.
func (f *MCPFixture) Register(server string) {
	f.Policy = strings.Replace(mcpPolicy, "SERVER", server, 1)
	f.Apply(f.Policy)
}

// AppendPolicy adds YAML to the end of the policy, which is inside its list of tools, and applies it.
func (f *MCPFixture) AppendPolicy(entries string) {
	f.Policy += entries + "\n"
	f.Apply(f.Policy)
}

// EditPolicy replaces text throughout the policy, and applies it.
func (f *MCPFixture) EditPolicy(old, replacement string) {
	f.Policy = strings.ReplaceAll(f.Policy, old, replacement)
	f.Apply(f.Policy)
}

// Review returns what `remit mcp review` reports of the server.
func (f *MCPFixture) Review() *api.MCPReview {
	return testbed.Must(f.Root().ReviewMCPServer(f.T.Context(), "files", ""))
}

// ReviewTool returns one tool's part of the review.
func (f *MCPFixture) ReviewTool(name string) (found api.MCPDefinition) {
	for _, item := range f.Review().Items {
		if item.Name == name {
			found = item
		}
	}
	return found
}

// Pin adds one of the server's tools to the policy, pinned to its current definition, with extra YAML fields.
func (f *MCPFixture) Pin(name, fields string) {
	f.AppendPolicy(fmt.Sprintf("  - {<<: *plain, tool_id: files.%s, execution_type: mcp, mcp_server: files, schema_hash: %q, %s}",
		name, f.ReviewTool(name).SchemaHash, fields))
}

// CallMCP sends one raw MCP request in the modern revision, and returns the response's body. The params are the members
// of a JSON object, without its braces.
func (s *Server) CallMCP(key *api.NewKey, method, name, params string, headers ...string) string {
	meta := `"_meta":{"progressToken":"p","io.modelcontextprotocol/protocolVersion":"` +
		ModernMCP + `","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}`
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s}}`, method, strings.TrimPrefix(params+","+meta, ","))
	_, answer := s.Send(key.Secret, "POST /mcp", body,
		append(MCPHeaders("Mcp-Protocol-Version", ModernMCP, "Mcp-Method", method, "Mcp-Name", name), headers...)...)
	return answer
}

// MCPHeaders returns the headers that every MCP request needs, followed by more name and value pairs.
func MCPHeaders(more ...string) []string {
	return append([]string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream"}, more...)
}

// Call calls a tool over MCP as the agent, and returns the response's body.
func (f *MCPFixture) Call(name, arguments string, headers ...string) string {
	return f.CallMCP(f.Agent, "tools/call", name, fmt.Sprintf(`"name":%q,"arguments":%s`, name, arguments), headers...)
}

// LastMessage returns the last JSON-RPC message of a response, whether that is a stream or a single message.
func LastMessage(response string) string {
	return response[strings.LastIndex(response, `{"jsonrpc"`):]
}

// ListMCP calls one of MCP's list methods, and returns the listed names joined by spaces.
func (s *Server) ListMCP(key *api.NewKey, method string, headers ...string) string {
	var names []string
	for _, items := range Decode[struct{ Result map[string]json.RawMessage }](
		LastMessage(s.CallMCP(key, method, "", "", headers...))).Result {
		if items[0] == '[' {
			for _, item := range Decode[[]struct{ Name string }](string(items)) {
				names = append(names, item.Name)
			}
		}
	}
	return strings.Join(names, " ")
}

// UpstreamCalls returns how many tool calls have reached the fake server.
func (f *MCPFixture) UpstreamCalls() int { return len(f.Upstream.Received("tools/call")) }
