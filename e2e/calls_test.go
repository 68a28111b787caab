package e2e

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
	"github.com/remit-gateway/remit/internal/testbed"
)

// counter is an internal API behind Remit, with a tool for each way that it can behave.
type counter struct {
	*depot
	taken atomic.Int32
}

func startCounter(t *testing.T, env ...string) *counter {
	c, mux := new(counter), http.NewServeMux()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.taken.Add(1)
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	c.depot = startDepot(t, append(env, "REMIT_SECRET_CRM__ACME=crm-secret")...)
	echo := func(w http.ResponseWriter, r *http.Request) {
		equal(t, "the credential", r.Header.Get("Authorization")+r.Header.Get("Cookie"), "Bearer crm-secret")
		w.Header().Set(api.CostHeader, "0.25")
		w.Header().Set(api.RollbackRefHeader, "TICKET-1")
		_, _ = io.Copy(w, r.Body)
	}
	verifier := client.NewVerifier(c.steadyAddress())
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
		"echo": "risk_tier: read_only, description: Echoes", "send": "risk_tier: privileged, summary: s, editable_arguments: [to]", "fail": "", "move": "", "flood": "", "drop": "", "hang": "",
		"slow": "default_timeout_ms: 500", "gone": "server_url: http://127.0.0.1:0",
	} {
		entries += fmt.Sprintf("  - {<<: [{%s}, {server_url: %q, risk_tier: read_only}], tool_id: crm.%s, owner_team: t, rollback_owner: t, execution_type: internal_api,"+
			" max_cost_per_call_usd: 1, credential: crm, credential_per_tenant: true}\n", fields, server.URL+"/"+name, name)
	}
	c.add(entries)
	return c
}

// post returns the answer, and says of it: decision, reason, outcome, result.
func (c *counter) post(id, tool, arguments string) (api.Decision, string) {
	_, body := c.send(c.agent.Secret, "POST /v1/calls", fmt.Sprintf(`{"intent_id":%q,"run_id":"r","tool":%q,"arguments":%s}`, id, tool, arguments), "Cookie", "c=1")
	answer := decode[api.Decision](body)
	equal(c.t, "a permit for the caller", answer.Permit, "")
	return answer, fmt.Sprintf("%s,%s,%s,%s", answer.Decision, answer.Reason, answer.Outcome, answer.Result)
}

func (c *counter) says(id, tool, arguments, want string) {
	c.t.Helper()
	_, said := c.post(id, tool, arguments)
	equal(c.t, tool, said, want)
}

func TestRemitCarriesOutACallOnce(t *testing.T) {
	c := startCounter(t)
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() { c.says("1", "crm.echo", `{"n":9007199254740993}`, `allow,,success,{"n":9007199254740993}`) })
	}
	all.Wait()
	equal(t, "completing it oneself", c.status(c.agent.Secret, "POST /v1/intents/1/complete", `{"outcome":"not_run"}`), http.StatusForbidden)
	equal(t, "asking for its permit", c.status(c.agent.Secret, "POST /v1/intents", `{"intent_id":"1","run_id":"r","tool":"crm.echo","arguments":{"n":9007199254740993}}`), http.StatusConflict)
	c.restart()
	c.says("1", "crm.echo", `{"n":9007199254740993}`, "allow,,success,")
	equal(t, "requests", c.taken.Load(), 1)

	c.says("2", "files.read", `{}`, `allow,,success,{"content":[{"type":"text","text":"{}"}]}`)
	c.says("3", "crm.fail", `{}`, `allow,,error,"bad Bearer [redacted]\n"`)
	c.says("4", "crm.move", `{}`, "allow,,error,")
	c.says("5", "crm.flood", `{}`, "allow,,error,")
	c.says("6", "crm.gone", `{}`, "allow,,not_run,")
	c.says("7", "local", `{}`, "deny,unknown_tool,,")
	c.says("8", "files.delete", `{}`, "deny,tool_blocked,,")
	equal(t, "requests", c.taken.Load(), 4)
	equal(t, "what was charged", c.sql("SELECT cost_usd, estimated FROM remit.tool_calls WHERE decision = 'allow' ORDER BY intent_id"), "0.25,false 0.01,false 1,true 1,true 1,true 0,false")
	contains(t, c.cli("runs", "show", "r", "--json"), "TICKET-1")

	contains(t, c.rpc(c.agent, "tools/list", "", ""), `{"annotations":{"destructiveHint":false,"readOnlyHint":true},"description":"Echoes","inputSchema":{"properties":{},"type":"object"},"name":"crm__echo"}`)
	contains(t, c.call("crm__echo", `{"n":9007199254740993}`), `"structuredContent":{"n":9007199254740993}`, `"isError":false`)
	contains(t, c.call("crm__fail", `{}`), "answered 409", `"isError":true`)
}

func TestACallWhoseOutcomeIsUnknownIsNotResent(t *testing.T) {
	c := startCounter(t, noEngine)
	c.says("1", "crm.drop", `{}`, "allow,outcome_unknown,,")
	c.says("1", "crm.drop", `{}`, "deny,outcome_unknown,,")
	c.says("2", "crm.slow", `{}`, "allow,outcome_unknown,timeout,")
	agent := c.as(c.agent)
	go agent.Invoke(t.Context(), intent(3, "r", "crm.hang")) //nolint:errcheck // Remit is killed under it
	testbed.Eventually(t, "it has arrived", func() bool { return c.taken.Load() == 3 })
	c.Kill()
	c.restart()
	c.says("1", "crm.drop", `{}`, "deny,outcome_unknown,,")
	c.says("2", "crm.slow", `{}`, "deny,outcome_unknown,timeout,")
	c.says("3", "crm.hang", `{}`, "deny,outcome_unknown,,")
	equal(t, "requests", c.taken.Load(), 3)
	contains(t, c.cli("budgets", "--run", "r", "--tenant", "acme", "--json"), `"held_usd": "2"`, `"spent_usd": "1"`)
}

func TestAnApprovedCallRunsOnlyWhenItIsSentAgain(t *testing.T) {
	c := startCounter(t, noEngine)
	approved := func(id string) {
		c.says(id, "crm.send", `{"to":"a"}`, "pending,approval_required,,")
		c.say("ann", c.waiting(), editing(`{"to":"b"}`))
		if waited := c.wait(id); waited.Decision != api.Allow || waited.Permit != "" || !strings.Contains(waited.Message, "Send the same call again") {
			t.Errorf("waiting gave %+v", waited)
		}
	}
	approved("1")
	c.restart()
	equal(t, "requests after a click and a wait", c.taken.Load(), 0)
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() { c.says("1", "crm.send", `{"to":"a"}`, `allow,,success,{"to":"b"}`) })
	}
	all.Wait()

	approved("2")
	c.add("  - {<<: *plain, tool_id: another}")
	c.says("2", "crm.send", `{"to":"a"}`, "allow,,not_run,")

	all.Go(func() {
		equal(t, "invoking", must(c.as(c.agent).Invoke(t.Context(), intent(3, "r", "crm.send"))).Outcome, api.OutcomeSuccess)
	})
	c.say("ann", c.waiting(), approve)
	all.Wait()
	equal(t, "requests", c.taken.Load(), 2)
}
