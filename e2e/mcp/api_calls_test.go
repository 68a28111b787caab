package mcp_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// apiFixture is an internal HTTP API behind Remit, with one tool for each way that an API can behave.
type apiFixture struct {
	*testkit.MCPFixture
	// requests counts the requests that have reached the API.
	requests atomic.Int32
}

func startAPI(t *testing.T, env ...string) *apiFixture {
	f := new(apiFixture)
	mux := http.NewServeMux()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.requests.Add(1)
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	f.MCPFixture = testkit.StartMCP(t, append(env, "REMIT_SECRET_CRM__ACME=crm-secret")...)
	echo := func(w http.ResponseWriter, r *http.Request) {
		testkit.Equal(t, "the credential", r.Header.Get("Authorization")+r.Header.Get("Cookie"), "Bearer crm-secret")
		w.Header().Set(api.CostHeader, "0.25")
		w.Header().Set(api.RollbackRefHeader, "TICKET-1")
		_, _ = io.Copy(w, r.Body)
	}
	verifier := client.NewVerifier(f.StableURL())
	mux.Handle("POST /echo", verifier.Require("crm.echo", http.HandlerFunc(echo)))
	mux.Handle("POST /send", verifier.Require("crm.send", http.HandlerFunc(echo)))
	mux.HandleFunc("/fail", func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "bad "+r.Header.Get("Authorization"), http.StatusConflict)
	})
	mux.Handle("/move", http.RedirectHandler("/echo", http.StatusTemporaryRedirect))
	mux.HandleFunc("/flood", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 16<<20+1)) })
	mux.HandleFunc("/drop", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	hang := func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}
	mux.HandleFunc("/slow", hang)
	mux.HandleFunc("/hang", hang)
	entries := ""
	for name, fields := range map[string]string{
		"echo": "risk_tier: read_only, description: Echoes", "send": "risk_tier: privileged, summary: s, editable_arguments: [to]",
		"fail": "", "move": "", "flood": "", "drop": "", "hang": "",
		"slow": "default_timeout_ms: 500", "gone": "server_url: http://127.0.0.1:0",
	} {
		entries += fmt.Sprintf(
			"  - {<<: [{%s}, {server_url: %q, risk_tier: read_only}], tool_id: crm.%s, owner_team: t, rollback_owner: t,"+
				" execution_type: internal_api, max_cost_per_call_usd: 1, credential: crm, credential_per_tenant: true}\n", fields, server.URL+"/"+name, name)
	}
	f.AppendPolicy(entries)
	return f
}

// post has Remit carry out a call. It returns the response, and its decision, reason, outcome and result joined by
// commas.
func (f *apiFixture) post(id, tool, arguments string) (api.Decision, string) {
	_, body := f.Send(f.Agent.Secret, "POST /v1/calls",
		fmt.Sprintf(`{"intent_id":%q,"run_id":"r","tool":%q,"arguments":%s}`, id, tool, arguments), "Cookie", "c=1")
	answer := testkit.Decode[api.Decision](body)
	testkit.Equal(f.T, "a permit for the caller", answer.Permit, "")
	return answer, fmt.Sprintf("%s,%s,%s,%s", answer.Decision, answer.Reason, answer.Outcome, answer.Result)
}

func (f *apiFixture) expect(id, tool, arguments, want string) {
	f.T.Helper()
	_, got := f.post(id, tool, arguments)
	testkit.Equal(f.T, tool, got, want)
}

func TestRemitCarriesOutACallOnce(t *testing.T) {
	f := startAPI(t)
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() { f.expect("1", "crm.echo", `{"n":9007199254740993}`, `allow,,success,{"n":9007199254740993}`) })
	}
	all.Wait()
	testkit.Equal(t, "completing it oneself",
		f.Status(f.Agent.Secret, "POST /v1/intents/1/complete", `{"outcome":"not_run"}`), http.StatusForbidden)
	testkit.Equal(t, "asking for its permit", f.Status(f.Agent.Secret, "POST /v1/intents",
		`{"intent_id":"1","run_id":"r","tool":"crm.echo","arguments":{"n":9007199254740993}}`), http.StatusConflict)
	f.Restart()
	f.expect("1", "crm.echo", `{"n":9007199254740993}`, "allow,,success,")
	testkit.Equal(t, "requests", f.requests.Load(), 1)

	f.expect("2", "files.read", `{}`, `allow,,success,{"content":[{"type":"text","text":"{}"}]}`)
	f.expect("3", "crm.fail", `{}`, `allow,,error,"bad Bearer [redacted]\n"`)
	f.expect("4", "crm.move", `{}`, "allow,,error,")
	f.expect("5", "crm.flood", `{}`, "allow,,error,")
	f.expect("6", "crm.gone", `{}`, "allow,,not_run,")
	f.expect("7", "local", `{}`, "deny,unknown_tool,,")
	f.expect("8", "files.delete", `{}`, "deny,tool_blocked,,")
	testkit.Equal(t, "requests", f.requests.Load(), 4)
	testkit.Equal(t, "what was charged",
		f.SQL("SELECT cost_usd, estimated FROM remit.tool_calls WHERE decision = 'allow' ORDER BY intent_id"),
		"0.25,false 0.01,false 1,true 1,true 1,true 0,false")
	testkit.Contains(t, f.CLI("runs", "show", "r", "--json"), "TICKET-1")

	testkit.Contains(t, f.CallMCP(f.Agent, "tools/list", "", ""),
		`{"annotations":{"destructiveHint":false,"readOnlyHint":true},"description":"Echoes","inputSchema":{"properties":{},"type":"object"},"name":"crm__echo"}`)
	testkit.Contains(t, f.Call("crm__echo", `{"n":9007199254740993}`), `"structuredContent":{"n":9007199254740993}`, `"isError":false`)
	testkit.Contains(t, f.Call("crm__fail", `{}`), "answered 409", `"isError":true`)
}

func TestACallWhoseOutcomeIsUnknownIsNotResent(t *testing.T) {
	f := startAPI(t, testkit.NoEngine)
	f.expect("1", "crm.drop", `{}`, "allow,outcome_unknown,,")
	f.expect("1", "crm.drop", `{}`, "deny,outcome_unknown,,")
	f.expect("2", "crm.slow", `{}`, "allow,outcome_unknown,timeout,")
	agent := f.As(f.Agent)
	go agent.Invoke(t.Context(), testkit.Intent(3, "r", "crm.hang")) //nolint:errcheck // Remit is killed under it
	testbed.Eventually(t, "it has arrived", func() bool { return f.requests.Load() == 3 })
	f.Kill()
	f.Restart()
	f.expect("1", "crm.drop", `{}`, "deny,outcome_unknown,,")
	f.expect("2", "crm.slow", `{}`, "deny,outcome_unknown,timeout,")
	f.expect("3", "crm.hang", `{}`, "deny,outcome_unknown,,")
	testkit.Equal(t, "requests", f.requests.Load(), 3)
	testkit.Contains(t, f.CLI("budgets", "--run", "r", "--tenant", "acme", "--json"), `"held_usd": "2"`, `"spent_usd": "1"`)
}

func TestAnApprovedCallRunsOnlyWhenItIsSentAgain(t *testing.T) {
	f := startAPI(t, testkit.NoEngine)
	approved := func(id string) {
		f.expect(id, "crm.send", `{"to":"a"}`, "pending,approval_required,,")
		f.Vote("ann", f.AwaitApproval(), testkit.ApproveWith(`{"to":"b"}`))
		if waited := f.AwaitDecision(id); waited.Decision != api.Allow || waited.Permit != "" ||
			!strings.Contains(waited.Message, "Send the same call again") {
			t.Errorf("waiting gave %+v", waited)
		}
	}
	approved("1")
	f.Restart()
	testkit.Equal(t, "requests after a click and a wait", f.requests.Load(), 0)
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() { f.expect("1", "crm.send", `{"to":"a"}`, `allow,,success,{"to":"b"}`) })
	}
	all.Wait()

	approved("2")
	f.AppendPolicy("  - {<<: *plain, tool_id: another}")
	f.expect("2", "crm.send", `{"to":"a"}`, "allow,,not_run,")

	all.Go(func() {
		testkit.Equal(t, "invoking",
			testbed.Must(f.As(f.Agent).Invoke(t.Context(), testkit.Intent(3, "r", "crm.send"))).Outcome, api.OutcomeSuccess)
	})
	f.Vote("ann", f.AwaitApproval(), testkit.Approve)
	all.Wait()
	testkit.Equal(t, "requests", f.requests.Load(), 2)
}
