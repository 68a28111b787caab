package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/internal/testbed"
)

const modern, legacy = "2026-07-28", "2025-11-25"

const depotPolicy = `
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

// depot is a Remit in front of an MCP server, with an agent and an approver.
type depot struct {
	*office
	files  *fakes.MCP
	policy string
}

func definition(name string) string {
	return `{"name":"` + name + `","description":"Does it","inputSchema":{"type":"object","properties":{"n":{"maximum":9007199254740993}}},"annotations":{"destructiveHint":true}}`
}

func openDepot(t *testing.T, env ...string) *depot {
	t.Parallel()
	d := &depot{files: fakes.NewMCP(fakes.MCPScript{Version: "1.0", Tools: []string{definition("read"), definition("write"), definition("delete"), definition("new")}})}
	t.Cleanup(d.files.Close)
	d.office = startOffice(t, env...)
	return d
}

// startDepot pins read, write, which needs approval, and delete, which is blocked.
func startDepot(t *testing.T, env ...string) *depot {
	d := openDepot(t, env...)
	d.register("url: " + d.files.URL)
	d.pin("read", `conditions: [{require: "!has(arguments.n) || arguments.n > 0"}], default_timeout_ms: 20000`)
	d.pin("write", `risk_tier: irreversible_write, summary: "Write {path}", editable_arguments: [path], logging: retained, retention_policy: day`)
	d.pin("delete", "")
	return d
}

func (d *depot) register(server string) {
	d.policy = strings.Replace(depotPolicy, "SERVER", server, 1)
	d.apply(d.policy)
}

func (d *depot) add(entries string) {
	d.policy += entries + "\n"
	d.apply(d.policy)
}

func (d *depot) edit(old, replacement string) {
	d.policy = strings.ReplaceAll(d.policy, old, replacement)
	d.apply(d.policy)
}

func (d *depot) review() *api.MCPReview {
	return must(d.root().ReviewMCPServer(d.t.Context(), "files", ""))
}

func (d *depot) reviewed(name string) (found api.MCPDefinition) {
	for _, item := range d.review().Items {
		if item.Name == name {
			found = item
		}
	}
	return found
}

func (d *depot) pin(name, fields string) {
	d.add(fmt.Sprintf("  - {<<: *plain, tool_id: files.%s, execution_type: mcp, mcp_server: files, schema_hash: %q, %s}", name, d.reviewed(name).SchemaHash, fields))
}

// rpc sends a modern request as it is written, and returns the whole response. Its params come without their braces.
func (w *world) rpc(key *api.NewKey, method, name, params string, headers ...string) string {
	meta := `"_meta":{"progressToken":"p","io.modelcontextprotocol/protocolVersion":"` + modern + `","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}`
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s}}`, method, strings.TrimPrefix(params+","+meta, ","))
	_, answer := w.send(key.Secret, "POST /mcp", body, append(mcpHeaders("Mcp-Protocol-Version", modern, "Mcp-Method", method, "Mcp-Name", name), headers...)...)
	return answer
}

func mcpHeaders(more ...string) []string {
	return append([]string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream"}, more...)
}

func (d *depot) call(name, arguments string, headers ...string) string {
	return d.rpc(d.agent, "tools/call", name, fmt.Sprintf(`"name":%q,"arguments":%s`, name, arguments), headers...)
}

// lastOf returns the last message of a stream, or the only one of a body.
func lastOf(response string) string {
	return response[strings.LastIndex(response, `{"jsonrpc"`):]
}

// listed returns the names in a list, joined by spaces.
func (w *world) listed(key *api.NewKey, method string, headers ...string) string {
	var names []string
	for _, items := range decode[struct{ Result map[string]json.RawMessage }](lastOf(w.rpc(key, method, "", "", headers...))).Result {
		if items[0] == '[' {
			for _, item := range decode[[]struct{ Name string }](string(items)) {
				names = append(names, item.Name)
			}
		}
	}
	return strings.Join(names, " ")
}

// waiting returns the one approval that is pending, once there is one.
func (o *office) waiting() *api.Approval {
	var pending []api.Approval
	testbed.Eventually(o.t, "an approval is pending", func() bool {
		pending = must(o.root().Approvals(o.t.Context(), api.ApprovalPending, client.Page{})).Items
		return len(pending) > 0
	})
	equal(o.t, "approvals pending", len(pending), 1)
	return &pending[0]
}

type withHeaders []string

func (h withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for ; len(h) > 0; h = h[2:] {
		request.Header.Set(h[0], h[1])
	}
	return http.DefaultTransport.RoundTrip(request)
}

// session is of the official Go client, of a revision.
func (o *office) session(revision string, options *mcp.ClientOptions) *mcp.ClientSession {
	sender := &http.Client{Transport: withHeaders{"Authorization", "Bearer " + o.agent.Secret}}
	return connectTo(o.t, &mcp.StreamableClientTransport{Endpoint: o.URL + "/mcp", HTTPClient: sender, MaxRetries: -1}, revision, options)
}

func connectTo(t *testing.T, transport mcp.Transport, revision string, options *mcp.ClientOptions) *mcp.ClientSession {
	session := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
	t.Cleanup(func() { _ = session.Close() })
	equal(t, "the revision", session.InitializeResult().ProtocolVersion, revision)
	return session
}

// textOf calls a tool, and returns its text or its error.
func textOf(ctx context.Context, session *mcp.ClientSession, tool, arguments string) (text string) {
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return err.Error()
	}
	for _, content := range result.Content {
		text += content.(*mcp.TextContent).Text
	}
	return text
}
