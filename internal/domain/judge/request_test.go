package judge_test

import (
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/judge"
)

func TestACallThatCannotBeSentIsDeniedBeforeApprovalAndWhileObserving(t *testing.T) {
	withAPI := strings.Replace(testPolicy, "\ntools:\n", `
api_servers: [{server_id: crm, url: "https://crm.example", owner_team: t, defaults: {cost_per_call_usd: 0}}]
tools:
  - {tool_id: crm.remove, api_server: crm, risk_tier: irreversible_write, summary: s, request: {method: DELETE, path: "/users/{id}"}}
`, 1)
	for _, test := range []struct {
		observe, id string
		proxied     *judge.Proxied
		want        string
	}{
		{"", "7", new(judge.Proxied), "ask tool"},
		{"", "..", new(judge.Proxied), "deny invalid_arguments"},
		{"", "..", nil, "deny invalid_arguments"},
		{observeBoth, "7", new(judge.Proxied), "observed tool"},
		{observeBoth, "..", new(judge.Proxied), "deny invalid_arguments"},
		{observeBoth, "..", nil, "observed invalid_arguments tool"},
	} {
		fields := `"tool":"crm.remove","arguments":{"id":"` + test.id + `"}`
		if got := describe(observeFields(newRegistry(withAPI+test.observe), "bot", fields, test.proxied)); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
