package mcpproxy

import (
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/loosejson"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

const observedPolicy = `
version: 1
tenants: [{tenant_id: acme}]
observe: [{tenant: acme, until: 2027-01-15}]
mcp_servers:
  - {server_id: my-files, url: "https://files.example/mcp", owner_team: t, version: "1", auth: none}
  - {server_id: twin, url: "https://files.example/mcp", owner_team: t, auth: none, defaults: {allowed_tenants: []}}
  - {server_id: a-server-with-a-long-name, url: "https://long.example/mcp", owner_team: t, auth: none}
tools:
  - &entry {tool_id: bank.transfer, mcp_tool: pay, mcp_server: my-files, execution_type: mcp, owner_team: t, risk_tier: read_only,
     cost_per_call_usd: 0, schema_hash: "sha256:1111111111111111111111111111111111111111111111111111111111111111"}
  - {<<: *entry, tool_id: twin.refund, mcp_tool: refund, mcp_server: twin}
  - &docs {tool_id: docs, mcp_resources: ["file:///*"], mcp_server: my-files, execution_type: mcp, owner_team: t, risk_tier: read_only,
     cost_per_call_usd: 0}
  - {<<: *docs, tool_id: vault, mcp_resources: ["file:///vault/*"]}
`

// observedView returns the view, on a day of January 2027, of a key that has no scopes but two blocks.
func observedView(t *testing.T, day int) *view {
	registry, log := catalog.New(), testbed.NewLog()
	grant := api.Grant{Tenant: "acme", Scopes: []string{"tool:my-files.drop_blocked", "tool:vault_blocked"}}
	testbed.Check(t, registry.Observe(log.Apply(observedPolicy)), registry.Observe(log.CreateKey("key", grant)))
	return newView(registry.Snapshot, registry.Key("key"), new(api.Intent), time.Date(2027, 1, day, 0, 0, 0, 0, time.UTC))
}

func TestOnlyAToolThatNoEntryNamesIsUnreviewed(t *testing.T) {
	tools := map[string]string{"read": "", "get.all": "", "pay": "", "Pay": "", "refund": "", "drop": "", "a.b": "", "a_b": ""}
	for _, test := range []struct {
		day           int
		version, want string
	}{{14, "1", "my-files__get_all my-files__read"}, {14, "2", ""}, {15, "1", ""}} {
		v, store := observedView(t, test.day), memoryStore{}
		listing := listTools(t, test.version, tools)
		var names []string
		listings := map[string]*mcpclient.Listing{"my-files": listing, "twin": listing}
		for _, item := range v.listedUnreviewed(t.Context(), store, v.observedServers(), listings) {
			names = append(names, loosejson.Text(loosejson.Members(item)["name"]))
		}
		if got := strings.Join(names, " "); got != test.want || len(store) != len(names) {
			t.Errorf("%+v: got %q, and %d definitions are kept", test, got, len(store))
		}
	}
}

func TestAHookLeavesAnUnreviewedToolToMCP(t *testing.T) {
	shortened := (&policy.Tool{ToolID: "a-server-with-a-long-name." + strings.Repeat("x", 50), ExecutionType: policy.MCP}).ListedName()
	for name, want := range map[string]bool{"my-files__new": true, "my_files__new": true, shortened: true, "twin__new": false, "new": false} {
		if observedView(t, 14).mayBeUnreviewed(name) != want || observedView(t, 15).mayBeUnreviewed(name) {
			t.Errorf("%s: want %t while observing, and false afterwards", name, want)
		}
	}
}

func TestAWiderEntryDoesNotLeadAnObservedCallerToABlockedResource(t *testing.T) {
	v := observedView(t, 14)
	for uri, want := range map[string]bool{"file:///notes": true, "file:///vault/key": false} {
		if got := v.offers(policy.OffersResources, v.toolForResource(uri)); got != want {
			t.Errorf("%s is offered: %t", uri, got)
		}
	}
}
