package mcp_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestSumsStandingApprovalsAndSubAgentsOnEachWayIn(t *testing.T) {
	f := testkit.StartMCP(t, "REMIT_SECRET_LLM="+fakes.ProviderKey)
	provider := fakes.NewProvider()
	t.Cleanup(provider.Close)
	f.Policy = strings.NewReplacer(
		`"tool:*",`, `"tool:*", model:chat, delegate,`,
		"approvers: [ann]", "approvers: [ann], standing: {max_calls: 2, max_for: 1h}",
		"limits: [", "limits: [{name: total, tools: [files.read, claude.Read], per: [key], window: 24h, sum: arguments.n, max_sum: 10}, ",
		"editable_arguments: [path]", "visible_arguments: [path]",
	).Replace(f.Policy)
	f.AppendPolicy(`  - {<<: *plain, tool_id: claude.Read}
  - {<<: *plain, tool_id: claude.Write, risk_tier: irreversible_write, summary: s, visible_arguments: [path]}
models:
  - {model_id: gpt, api: openai, base_url: "` + provider.URL + `/v1", upstream_model: gpt-up, credential: llm, max_output_tokens: 100000,
     usd_per_million: {input: 0, output: 1000, cache_read: 0, cache_write: 0}}`)

	overMCP := func(tool, arguments string) string {
		return f.Call("files__"+strings.ToLower(tool), arguments, "Remit-Run-Id", "run", "Remit-Wait", "0")
	}
	hooks := 0
	throughHook := func(tool, arguments string) string {
		hooks++
		return f.Hook("PreToolUse", fmt.Sprint("use-", hooks), tool, arguments, "Remit-Run-Id", "run", "Remit-Wait", "0")
	}
	for _, call := range []func(tool, arguments string) string{overMCP, throughHook} {
		checkSum(t, call)
		checkStandingApproval(f, call)
	}
	testkit.Equal(t, "calls that reached the MCP server", f.UpstreamCalls(), 4)
	checkSubAgent(f, provider)

	// An observed call uses a standing approval, and would wait only once that is used up.
	f.Vote("ann", f.AskPending("asked", "claude.Write", `{}`), api.ApprovalDecision{Verdict: api.VoteApprove, Standing: new(api.StandingTerms)})
	f.CLI("observe", "--tenant", "acme", "--for", "1h")
	for i, want := range []string{"true false", "true false", "false true"} {
		observed := f.Ask(i, "claude.Write", `{}`)
		testkit.Equal(t, "covered, and would wait", fmt.Sprint(observed.Standing, observed.Would != nil), want)
	}
}

// checkSum adds 4 to the limit total.
func checkSum(t *testing.T, call func(tool, arguments string) string) {
	testkit.Equal(t, "a call within the sum is denied", strings.Contains(call("Read", `{"n":4}`), "total"), false)
	testkit.Contains(t, call("Read", `{"n":7}`), "The limit total has", "this call's n is 7")
	testkit.Contains(t, call("Read", `{}`), "Send the argument n.")
}

// checkStandingApproval makes an approved call, and two that its standing approval covers.
func checkStandingApproval(f *testkit.MCPFixture, call func(tool, arguments string) string) {
	waits := func(arguments string) bool { return strings.Contains(call("Write", arguments), "approv") }
	testkit.Equal(f.T, "the first call waits", waits(`{"path":"a"}`), true)
	terms := &api.StandingTerms{FixedArguments: []string{"path"}}
	f.Vote("ann", f.AwaitApproval(), api.ApprovalDecision{Verdict: api.VoteApprove, Standing: terms})
	testkit.Equal(f.T, "the approved call waits", waits(`{"path":"a"}`), false)
	testkit.Equal(f.T, "a covered call waits", waits(`{"path":"a","text":"1"}`), false)
	testkit.Equal(f.T, "a call with another path waits", waits(`{"path":"b"}`), true)
	f.Vote("ann", f.AwaitApproval(), testkit.Deny)
	testkit.Equal(f.T, "the last covered call waits", waits(`{"path":"a","text":"2"}`), false)
	testkit.Equal(f.T, "the next call waits", waits(`{"path":"a","text":"3"}`), true)
	f.Vote("ann", f.AwaitApproval(), testkit.Deny)
}

// checkSubAgent calls with a sub-agent's key, whose parent is revoked while the provider answers a model call.
func checkSubAgent(f *testkit.MCPFixture, provider *fakes.Provider) {
	t := f.T
	lead := f.CreateKey(api.Grant{Tenant: "acme", Role: "bot", Agent: "lead"})
	request := api.DelegationRequest{Agent: "helper", RunID: "job", MaxCostUSD: new(2 * api.Dollar), Scopes: []string{
		"model:chat", "tool:files.read", "tool:local",
	}}
	child := testbed.Must(f.As(lead).CreateDelegation(t.Context(), request))
	read := func(key *api.NewKey, n int) string {
		return f.CallMCP(key, "tools/call", "files__read", fmt.Sprintf(`"name":"files__read","arguments":{"n":%d}`, n))
	}
	testkit.Equal(t, "the sub-agent's tools", f.ListMCP(child, "tools/list"), "files__read")
	read(child, 6)
	testkit.Contains(t, read(lead, 6), "The limit total has 4 of 10 left")

	overNATS := f.ConnectNATS(child)
	intent := testkit.Intent("nats", "another", "local")
	permit := testbed.Must(client.NewVerifier(f.URL).Verify(t.Context(), overNATS.Ask(intent).Permit, "local", intent.Arguments))
	testkit.Equal(t, "the permit", fmt.Sprint(permit.RunID, permit.Chain), fmt.Sprintf("job[{%s lead} {%s helper}]", lead.KeyID, child.KeyID))

	provider.SetScript(fakes.Script{Intercept: func(http.ResponseWriter, *http.Request) bool {
		f.Status(f.RootKey, "DELETE /v1/keys/"+lead.KeyID, "")
		return false
	}})
	const chat, hello = "POST /openai/v1/chat/completions", `{"model":"gpt","max_tokens":50000,"messages":[{"role":"user","content":"Hi"}]}`
	response, answer := f.Send(child.Secret, chat, hello)
	testkit.Contains(t, answer, "Hello")
	testkit.Equal(t, "the output that $1.98 pays for", response.Header.Get("Remit-Max-Output-Tokens"), "1980")
	testkit.Equal(t, "the provider's cap", fmt.Sprint(provider.Received()[0].Body["max_tokens"]), "1980")
	testbed.Eventually(t, "the model call is charged its real cost", func() bool {
		budget := testbed.Must(f.Root().Budgets(t.Context(), "job", client.Page{})).Items[0]
		return fmt.Sprint(budget.Name, " ", budget.SpentUSD, " ", budget.HeldUSD) == "run-cost 0.02 0.01"
	})

	testkit.Equal(t, "the model proxy after the parent's end", f.Status(child.Secret, chat, hello), http.StatusUnauthorized)
	testkit.Equal(t, "/mcp after the parent's end", f.Status(child.Secret, "POST /mcp", "{}", testkit.MCPHeaders()...), http.StatusUnauthorized)
	testbed.Eventually(t, "the sub-agent is disconnected from NATS", overNATS.IsClosed)
}
