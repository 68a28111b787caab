package approvals_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// labelledTools continues the list of tools in the MCP fixture's policy. The provider's address replaces URL.
const labelledTools = `
  - {<<: *plain, tool_id: fetch, labels: [untrusted]}
  - {<<: *plain, tool_id: crm, data_classification: customer_content}
  - &send {<<: *plain, tool_id: send, risk_tier: external_communication, approval_policy: none}
  - {<<: *send, tool_id: code_interpreter, execution_type: hosted}
  - {<<: *plain, tool_id: web_search, execution_type: hosted, labels: [untrusted]}
models: [{model_id: gpt, api: openai, base_url: "URL/v1", upstream_model: gpt-up, credential: llm, max_output_tokens: 100,
  max_input_tokens: 2000, usd_per_million: {input: 1, output: 1}}]`

const noLeaks = `flows:
  - name: no-leaks
    after: [untrusted, customer_content]
    tools: {risk_tiers: [external_communication, data_export]}
    action: ask_approval`

func TestAFlowHoldsWhatCouldLeak(t *testing.T) {
	t.Parallel()
	provider := fakes.NewProvider()
	t.Cleanup(provider.Close)
	upstream := fakes.NewMCP(fakes.MCPScript{Version: "1.0", Tools: []string{testkit.ToolDefinition("write")}})
	t.Cleanup(upstream.Close)
	slack := startSlack(t, "REMIT_SECRET_LLM="+fakes.ProviderKey)
	f := &testkit.MCPFixture{ApprovalFixture: slack.ApprovalFixture, Upstream: upstream}
	f.Register("url: " + f.Upstream.URL)
	f.Pin("write", "risk_tier: data_export, summary: Export")
	f.Policy = strings.Replace(f.Policy, "approvers: [ann]", "approvers: [ann], slack_channel: "+fakes.SlackChannel, 1)
	f.AppendPolicy(strings.Replace(labelledTools, "URL", provider.URL, 1))

	for _, tool := range []string{"fetch", "crm", "send"} {
		testkit.Equal(t, tool+" without a flow", testkit.Verdict(f.Ask(tool, tool, "{}")), "allow")
	}
	testkit.Contains(t, f.Replay(f.Policy+noLeaks, client.Span{}), "3, 1 changed, 0 unknown; 1 send allow>pending approval_required")
	f.AppendPolicy(noLeaks)
	f.Kill()
	f.Restart()

	checkApproverIsShownWhy(slack)
	checkUnsentCallIsWithdrawn(f)
	checkHostedToolsAreJudgedTogether(f)
}

func checkApproverIsShownWhy(f *slackFixture) {
	t := f.T
	trail := testbed.Must(f.Root().Run(t.Context(), "run", client.Page{}))
	testkit.Equal(t, "the run's labels", len(trail.Labels), 2)
	origin := trail.Labels[0].Origin("run")
	testkit.Contains(t, origin, "fetch at ", trail.Calls[0].CallID)
	testkit.Contains(t, f.CLI("runs", "show", "run"), "Label untrusted, from "+origin)
	testkit.Equal(t, "the view", f.SQL("SELECT label FROM run_labels ORDER BY label"), "customer_content untrusted")
	testkit.Contains(t, f.CLI("explain", "--tenant", "acme", "--role", "bot", "--run", "run", "--tool", "send"), "The flow no-leaks asks")

	asked := f.AskPending("leak", "send", testkit.EmailArguments)
	testkit.Equal(t, "the approval", fmt.Sprint(asked.Cause, asked.Flows), "flow[no-leaks]")
	testkit.Equal(t, "its summary", asked.Summary, "Call send with the arguments body, subject, to")
	testkit.Contains(t, f.CLI("approvals", "show", asked.ApprovalID), "no-leaks", "untrusted, from "+origin, "customer_content, from crm")
	card := f.awaitCard(asked, "Held by the flow no-leaks").Shown()
	testkit.Contains(t, card, "untrusted, from "+origin)
	testkit.Equal(t, "the body is on the card", strings.Contains(card, "canary"), false)
	testkit.Equal(t, "the vote", f.Vote("ann", asked, testkit.Approve), "granted")
	testkit.Equal(t, "the permit's approval", f.AwaitDecision("leak").ApprovalID, asked.ApprovalID)
}

func checkUnsentCallIsWithdrawn(f *testkit.MCPFixture) {
	t := f.T
	export := func() string { return f.Call("files__write", "{}", "Remit-Wait", "0s", "Remit-Run-Id", "late") }
	testkit.Contains(t, export(), "has not run")
	asked := f.AwaitApproval()
	f.Vote("ann", asked, testkit.Approve)
	testkit.Contains(t, f.AwaitDecision(asked.IntentID).Message, "It is allowed, and has not run")
	for _, tool := range []string{"fetch", "crm"} {
		testbed.Must(f.As(f.Agent).Ask(t.Context(), testkit.Intent("late-"+tool, "late", tool)))
	}
	testkit.Contains(t, export(), "a flow now applies to it")
	testkit.Equal(t, "calls at the server", f.UpstreamCalls(), 0)

	testkit.Contains(t, export(), "has not run")
	asked = f.AwaitApproval()
	testkit.Equal(t, "the next one's cause", asked.Cause, api.CauseFlow)
	f.Vote("ann", asked, testkit.Approve)
	f.AwaitDecision(asked.IntentID)
	export()
	testkit.Equal(t, "calls at the server", f.UpstreamCalls(), 1)
}

// checkHostedToolsAreJudgedTogether lists the tool that sends before the one that reads the web.
func checkHostedToolsAreJudgedTogether(f *testkit.MCPFixture) {
	t := f.T
	key := f.CreateKey(api.Grant{Tenant: "acme", Role: "bot", Scopes: []string{"model:chat"}})
	testbed.Must(f.As(key).Ask(t.Context(), testkit.Intent("crm", "hosted", "crm")))
	status := make(chan int, 1)
	go func() {
		const body = `{"model":"gpt","input":"Hi","tools":[{"type":"code_interpreter"},{"type":"web_search"}]}`
		status <- f.Status(key.Secret, "POST /openai/v1/responses", body, "Remit-Run-Id", "hosted")
	}()
	asked := f.AwaitApproval()
	testkit.Contains(t, f.CLI("approvals", "show", asked.ApprovalID),
		"run code_interpreter up to", "untrusted, from web_search, in this call", "customer_content, from crm at")
	f.Vote("ann", asked, testkit.Approve)
	testkit.Equal(t, "the model call's status", <-status, 200)
}
