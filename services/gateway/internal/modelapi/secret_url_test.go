package modelapi_test

import (
	"testing"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestAHostedServerIsMatchedByTheURLInItsCredential(t *testing.T) {
	const held = "https://wiki.example/hidden/mcp"
	rules := testbed.Must(policyfile.Read([]byte(`
version: 1
tenants: [{tenant_id: acme}]
models: [{model_id: m, catalog: openai/gpt-4.1, credential: openai}]
tools: [{tool_id: wiki, owner_team: t, execution_type: hosted, risk_tier: read_only, cost_per_call_usd: 1, server_url: "${secret:wiki}"}]
`))).Policy
	for address, want := range map[string]int{held: 1, "https://wiki.example/other/mcp": 0, "${secret:wiki}": 0} {
		body := `{"model":"m","input":"Hi","tools":[{"type":"mcp","server_url":"` + address + `"}]}`
		request := testbed.Must(responses.Read([]byte(body), ""))
		request.ToolURL = func(*policy.Tool) string { return held }
		if plan := request.Plan(rules); len(plan.Hosted) != want || (plan.Obstacle == nil) != (want == 1) {
			t.Errorf("%s: %d tools, and the obstacle %v", address, len(plan.Hosted), plan.Obstacle)
		}
	}
}
