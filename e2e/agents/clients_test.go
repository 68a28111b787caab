package agents_test

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const clientsPolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bot, scopes: ["tool:*", spend:request, delegate]}]
tools:
  - &free {tool_id: free, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, rollback_owner: t}
  - {<<: *free, tool_id: failing}
  - {<<: *free, tool_id: email, risk_tier: external_communication, summary: "{subject}", editable_arguments: [subject]}
  - {tool_id: metered, owner_team: t, execution_type: local_sdk, risk_tier: read_only, max_cost_per_call_usd: 1,
     conditions: [{require: "!has(arguments.limit) || arguments.limit <= 100"}]}
approvers: [{user: ann}]
approval_policies: [{name: default, approvers: [ann]}]
merchants: [{merchant_id: shop, category: office}]
spending: {issuer: acme, currencies: [{currency: EUR, approval_above_minor: 5000}]}
`

// voteAsSummarySays casts the vote that each approval's summary names (deny, edit or ask, and otherwise approve) until
// the test ends.
func voteAsSummarySays(f *testkit.ApprovalFixture) {
	for ; f.T.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
		pending, err := f.Root().Approvals(f.T.Context(), api.ApprovalPending, client.Page{})
		if err != nil {
			return
		}
		for _, approval := range pending.Items {
			decision := testkit.Approve
			switch {
			case approval.Summary == "deny":
				decision = testkit.Deny
			case approval.Summary == "edit":
				decision = testkit.ApproveWith(`{"subject":"edited"}`)
			case approval.Summary == "ask" && len(approval.Questions) == 0:
				decision = api.ApprovalDecision{Verdict: api.VoteAsk, Comment: "why?"}
			case approval.Summary == "ask" && approval.Questions[0].Answer != "because: why?":
				continue
			}
			decision.ArgumentsSHA256 = approval.ArgumentsSHA256
			_, _ = f.As(f.Approvers["ann"]).DecideApproval(f.T.Context(), approval.ApprovalID, decision)
		}
	}
}

func TestThePythonAndTypeScriptClients(t *testing.T) {
	testbed.OnlyWithAll(t, "needs Python and Node.js")
	t.Parallel()
	f := testkit.StartApprovals(t)
	f.Apply(clientsPolicy)
	if status := f.Status(f.RootKey, "POST /v1/tasks",
		`{"task_id":"restock","tenant":"acme","currency":"EUR","budget_minor":20000,"merchants":[{"merchant_id":"shop"}],"spenders":["`+
			f.Agent.KeyID+`"]}`); status != 201 {
		t.Fatal(status)
	}
	go voteAsSummarySays(f)
	testkit.Contains(t, f.RunProgram("python3", "-m", "unittest", "discover", "clients/python/tests"), "Ran 20 tests")
	testkit.Contains(t, f.RunProgram("node", "--test", "--test-reporter=tap", "clients/typescript/test/*.test.js"), "# pass 23")
	for _, run := range []string{"python", "typescript"} {
		testkit.Equal(t, "what "+run+" reported",
			f.SQL("SELECT tool, user, outcome, cost_usd FROM remit.tool_calls WHERE run_id = '"+run+
				"' AND decision = 'allow' AND tool IN ('failing', 'metered') ORDER BY tool"),
			"failing,user-1,timeout,0 metered,user-1,success,0.25")
	}
	for _, run := range []string{"python-team", "typescript-team"} {
		testkit.Equal(t, "the calls of the sub-agents in "+run,
			f.SQL("SELECT arrayStringConcat(sub_agents, '>'), user, decision, cost_usd FROM remit.calls WHERE run_id = '"+run+"' ORDER BY sequence"),
			"researcher,user-1,allow,0.25 researcher,user-1,deny,0 researcher,user-1,deny,0 researcher>reader,user-1,allow,0")
	}
	testkit.Equal(t, "the sub-agents' keys", f.SQL("SELECT DISTINCT status FROM remit.keys WHERE parent_key_id != ''"), "revoked")
	testkit.Equal(t, "the recipes",
		f.SQL("SELECT run_id, intent_id FROM remit.tool_calls WHERE outcome = 'success' AND run_id IN ('openai', 'langchain') ORDER BY run_id"), "langchain,langchain-edit openai,openai-edit")
	testkit.Equal(t, "calls left open", f.SQL("SELECT count() FROM remit.tool_calls WHERE decision = 'allow' AND outcome = ''"), "0")
}
