package mcpproxy

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// testPolicy is completed with the hashes of the tools read and list-dir, as the first listing has them.
const testPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: other}]
mcp_servers:
  - {server_id: files, url: "https://files.example/mcp", owner_team: platform, version: "1", auth: none}
tools:
  - &mcp {tool_id: files.read, schema_hash: "%s", execution_type: mcp, mcp_server: files,
          owner_team: platform, risk_tier: read_only, cost_per_call_usd: 0}
  - {<<: *mcp, tool_id: files.list-dir, schema_hash: "%s", allowed_tenants: [acme]}
  - {<<: *mcp, tool_id: files.greet, mcp_prompt: greet}
  - &resources {tool_id: files.private, mcp_resources: ["file:///docs/private/*", "file:///vault/*"], allowed_tenants: [acme],
          execution_type: mcp, mcp_server: files, owner_team: platform, risk_tier: read_only, cost_per_call_usd: 0}
  - {<<: *resources, tool_id: files.docs, mcp_resources: ["file:///docs/*"], allowed_tenants: [acme, other]}
  - {tool_id: crm.find, execution_type: internal_api, server_url: "https://crm.example/find", description: Find a customer.,
     input_schema: {type: object}, owner_team: sales, risk_tier: read_only, cost_per_call_usd: 0}
  - {tool_id: local.tool, execution_type: local_sdk, owner_team: sales, risk_tier: read_only, cost_per_call_usd: 0}
`

// fixture is a registry with testPolicy, and a key for each tenant that is named after it.
type fixture struct {
	*catalog.Catalog
	// pinned is the listing that the policy has pinned.
	pinned *mcpclient.Listing
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Catalog: catalog.New(), pinned: listTools(t, "1", map[string]string{"read": "Read.", "list-dir": "List."})}
	log := testbed.NewLog()
	testbed.Check(t,
		f.Observe(log.Apply(fmt.Sprintf(testPolicy, f.pinned.Find("read").Hash, f.pinned.Find("list-dir").Hash))),
		f.Observe(log.CreateKey("acme", api.Grant{Tenant: "acme", Scopes: []string{"tool:*"}})),
		f.Observe(log.CreateKey("other", api.Grant{Tenant: "other", Scopes: []string{"tool:*"}, User: "bob"})),
		f.Observe(log.CreateKey("unscoped", api.Grant{Tenant: "acme"})),
	)
	return f
}

func (f *fixture) view(keyID string) *view {
	return newView(f.Snapshot, f.Key(keyID), new(api.Intent), time.Time{})
}

// listTools returns the listing of a real MCP server that has tools with these names and descriptions.
func listTools(t *testing.T, version string, descriptions map[string]string) *mcpclient.Listing {
	t.Helper()
	fake := mcp.NewServer(&mcp.Implementation{Name: "files", Version: version}, nil)
	for name, description := range descriptions {
		fake.AddTool(&mcp.Tool{Name: name, Description: description, InputSchema: map[string]any{"type": "object"}}, nil)
	}
	endpoint := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return fake }, nil))
	defer endpoint.Close()
	client := mcpclient.New(mcpclient.Config{URL: endpoint.URL, OnChange: func() {}})
	defer client.Close()
	return testbed.Must(client.List(t.Context(), mcpclient.Tools, 0))
}

// memoryStore is a DefinitionStore.
type memoryStore map[string]json.RawMessage

func (s memoryStore) Keep(_ context.Context, d *mcpclient.Definition) { s[d.Hash] = d.JSON }

func (s memoryStore) Find(_ context.Context, hash string) json.RawMessage { return s[hash] }
