package suggest

import (
	"reflect"
	"slices"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

func TestASuggestionLeavesProvidersAloneAndWidensNoRoleForAPerson(t *testing.T) {
	w := newWorld(t, `version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bot, scopes: [tool:plain]}, {name: staff, scopes: [tool:plain, tool:read, tool:write], allowed_risk_tiers: [read_only]}]
identity_providers:
  - {name: company, issuer: "https://company.example", rules: [{group: staff, tenant: acme, role: staff}]}
tools:
  - &tool {tool_id: plain, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {<<: *tool, tool_id: read}
  - {<<: *tool, tool_id: theirs}
  - {<<: *tool, tool_id: write, risk_tier: reversible_write, rollback_owner: t}
observe: [{tenant: acme, until: `+now.AddDate(0, 0, 1).Format("2006-01-02")+`}]
`)
	key := w.key(api.Grant{Tenant: "acme", Role: "bot", User: "ann", Agent: "a"})
	key.Identity = api.Identity{Person: api.Subject{ID: "ann"}, Workload: api.Subject{ID: "a"}, PersonRole: "staff"}
	for _, tool := range []string{"read", "theirs", "write"} {
		w.callTool(key, tool).Call.Identity = events.Identity{} // as in the groups that ClickHouse gives
	}

	suggested, summary := w.suggested()
	if got := suggested.Roles["bot"].Scopes; !slices.Equal(got, []string{"tool:plain", "tool:read"}) {
		t.Errorf("the workload gets %v", got)
	}
	if !reflect.DeepEqual(suggested.Document.IdentityProviders, w.inForce.Document.IdentityProviders) ||
		!reflect.DeepEqual(suggested.Roles["staff"], w.inForce.Roles["staff"]) {
		t.Errorf("the providers or the person's role have changed:\n%s", summary)
	}
	expectText(t, summary, "For a workload that acts for a person")
}
