package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/internal/testbed"
)

func (d *depot) calls() int { return len(d.files.Taken("tools/call")) }

func (d *depot) answer(answer func(http.ResponseWriter, fakes.MCPRequest)) {
	d.files.Change(func(s *fakes.MCPScript) { s.Answer = answer })
}

func TestEachKeyIsShownAndGivenOnlyItsOwnTools(t *testing.T) {
	d := startDepot(t)
	d.add(`  - {<<: *plain, tool_id: crm.find, execution_type: internal_api, server_url: "` + d.files.URL + `", allowed_users: [ann]}`)
	reader := d.key(api.Grant{Tenant: "acme", Role: "reader"})
	equal(t, "the bot's tools", d.listed(d.agent, "tools/list"), "files__read files__write")
	equal(t, "its tools when it names ann", d.listed(d.agent, "tools/list", "Remit-User", "ann"), "files__read files__write")
	backend := d.key(api.Grant{Tenant: "acme", Role: d.agent.Role, Scopes: []string{"assert:user"}})
	equal(t, "a backend's tools for ann", d.listed(backend, "tools/list", "Remit-User", "ann"), "files__read files__write crm__find")
	equal(t, "the reader's tools", d.listed(reader, "tools/list"), "files__read")
	contains(t, d.rpc(reader, "tools/list", "", ""), `"cacheScope":"private"`, `"maximum":9007199254740993`, `"annotations":{"destructiveHint":true}`)

	unknown := d.call("nothing", "{}")
	contains(t, unknown, "-32602", "unknown tool")
	for _, name := range []string{"files__delete", "files__new", "files.read", "read", "local", "crm__find", strings.Repeat("x", 200)} {
		equal(t, "calling "+name, d.call(name, "{}"), unknown)
	}
	equal(t, "calls that arrived", d.calls(), 0)
	equal(t, "on the record", d.sql("SELECT reason FROM remit.tool_calls WHERE tool = 'files.delete'"), "tool_blocked")
	equal(t, "denials", d.sql("SELECT count() FROM remit.tool_calls WHERE decision = 'deny'"), "8")
	equal(t, "with no key", d.status("", "POST /mcp", "{}"), http.StatusUnauthorized)
}

func TestACallPassesUnchangedAndIsCompleted(t *testing.T) {
	d := startDepot(t)
	const exact = `"structuredContent":{"z":9007199254740993,"a":1.10,"<":"\u00e9"}`
	d.answer(func(w http.ResponseWriter, call fakes.MCPRequest) {
		fakes.Stream(w, fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":1,"total":2}}`, call.Params.Meta["progressToken"]))
		call.Reply(w, `{"content":[],`+exact+`,"future":[1],"_meta":{"n":9007199254740995}}`)
	})
	verifier := client.NewVerifier(d.URL)
	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	contains(t, d.call("files__read", `{"n":9007199254740993}`, "Remit-Run-Id", "r", "Remit-Agent", "bot@2", "Cookie", "c=1", "Traceparent", trace),
		`"progressToken":"p"`, `"total":2`, `"content":[]`, exact, `"future":[1]`, `"n":9007199254740995`, `"resultType":"complete"`)
	taken := d.files.Taken("tools/call")[0]
	equal(t, "what arrived", taken.Params.Name+string(taken.Params.Arguments)+taken.Header.Get("Traceparent"), `read{"n":9007199254740993}`+trace)
	if _, err := verifier.Verify(t.Context(), taken.Header.Get(api.PermitHeader), "files.read", taken.Params.Arguments); err != nil {
		t.Errorf("its permit: %v", err)
	}
	for _, request := range d.files.Taken("*") {
		equal(t, "the caller's key and cookie upstream", request.Header.Get("Authorization")+request.Header.Get("Cookie"), "")
	}

	d.answer(func(w http.ResponseWriter, call fakes.MCPRequest) { call.Reply(w, `{"content":[],"isError":true}`) })
	contains(t, d.call("files__read", "{}", "Remit-Run-Id", "r"), `"isError":true`)
	d.answer(func(w http.ResponseWriter, call fakes.MCPRequest) {
		fakes.Stream(w, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":7,"message":"no disk"}}`, call.ID))
	})
	contains(t, d.call("files__read", "{}", "Remit-Run-Id", "r"), `"code":7,"message":"no disk"`)
	contains(t, d.call("files__read", `{"n":0}`, "Remit-Run-Id", "r"), "condition_failed", `"isError":true`)
	equal(t, "the run", d.sql("SELECT agent, outcome, cost_usd FROM remit.tool_calls WHERE run_id = 'r' ORDER BY call_id"), "bot,success,0.01 ,error,0.01 ,error,0.01 ,,0")
}

func TestNothingGetsPastPolicy(t *testing.T) {
	d := startDepot(t, noEngine)
	message := func(params string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{` + params + `}}`
	}
	read := message(`"name":"files__read"`)
	for body, want := range map[string]string{
		"[" + read + "," + message(`"name":"files__delete"`) + "]": "batches are not taken",
		" [" + read + "]": "batches are not taken",
		read + read:       "one JSON-RPC message",
		message(`"name":"files__read","name":"files__delete"`):                                 "no key twice",
		message(`"name":"files__read","arguments":{"n":1,"\u006e":0}`):                         "no key twice",
		message(`"name":"files__read","arguments":{"n":1,"N":0}`):                              "differ only in letter case",
		message(`"name":"files__read","arguments":{"N":0}`):                                    "invalid_arguments",
		message(`"name":"files__read","arguments":[1]`):                                        "must be a JSON object",
		message(`"name":"files__delete","Name":"files__read"`):                                 "unknown tool",
		message(`"name":"files__read","arguments":{"n":"` + strings.Repeat("x", 1<<20) + `"}`): "larger than 1 MiB",
		strings.Replace(read, `"id":1,`, "", 1):                                                "missing id",
		strings.Replace(read, "tools/call", "foo/bar", 1):                                      "unsupported",
	} {
		_, answer := d.send(d.agent.Secret, "POST /mcp", body, mcpHeaders("Mcp-Name", "files__read")...)
		contains(t, answer, want)
	}
	contains(t, d.call("files__delete", "{}", "Mcp-Name", "files__read"), "-32020")
	contains(t, d.call("files__read", "{}", "Mcp-Method", "tools/list"), "-32020")
	contains(t, d.rpc(d.agent, "foo/bar", "", ""), "-32601")
	contains(t, d.rpc(d.agent, "tools/call", "files__write", `"name":"files__write","requestState":"made-up"`), "-32602")
	contains(t, d.call("files__read", "{}", "Origin", "https://evil.example"), "another host")
	equal(t, "what arrived", d.calls()+len(d.files.Taken("foo/bar")), 0)

	session, other := d.session(legacy, nil), d.bot()
	equal(t, "another key in a session", d.status(other.Secret, "POST /mcp", read, mcpHeaders("Mcp-Session-Id", session.ID())...), http.StatusForbidden)
	freeze := must(d.root().Freeze(t.Context(), api.FreezeRequest{FreezeTarget: api.FreezeTarget{MCPServer: "files"}, Reason: "r"}))
	contains(t, textOf(t.Context(), session, "files__read", "{}"), freeze.FreezeID)
	must(d.root().RevokeKey(t.Context(), d.agent.KeyID))
	contains(t, textOf(t.Context(), session, "files__read", "{}"), "Unauthorized")
	equal(t, "what arrived", d.calls(), 0)
}

func TestARepeatJoinsItsApprovalAndRunsOnce(t *testing.T) {
	d := startDepot(t)
	now := []string{"Remit-Wait", "0s"}
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			contains(t, d.call("files__write", `{"path":"a","n":1}`, now...), "has not run", "Repeat the call", `"isError":true`)
		})
	}
	all.Wait()
	approval := d.waiting()
	equal(t, "the summary", approval.Summary, "Write a")
	equal(t, "approving", d.say("ann", approval, approve), "granted")
	d.Kill()
	d.restart()
	equal(t, "calls after a click alone", d.calls(), 0)

	// Another session, and so another run, with the keys in another order.
	equal(t, "the repeat", textOf(t.Context(), d.session(legacy, nil), "files__write", `{"n":1,"path":"a"}`), `{"n":1,"path":"a"}`)
	contains(t, d.call("files__write", `{"path":"a","n":1}`, now...), "has not run")
	equal(t, "calls", d.calls(), 1)
	equal(t, "denying the next", d.say("ann", d.waiting(), deny), "denied")
	testbed.Eventually(t, "its repeat is denied", func() bool {
		return strings.Contains(d.call("files__write", `{"path":"a","n":1}`, now...), "approval_denied")
	})
	equal(t, "approvals", d.sql("SELECT count() FROM remit.approvals"), "2")
	contains(t, d.cli("payloads", "show", approval.CallID), `"a"`)

	contains(t, d.call("files__write", `{"path":"b"}`, "Remit-Wait", "0s", "Remit-Run-Id", "one"), "has not run")
	equal(t, "approving", d.say("ann", d.waiting(), approve), "granted")
	contains(t, d.call("files__write", `{"path":"b"}`, "Remit-Wait", "0s", "Remit-Run-Id", "two"), "has not run")
	contains(t, d.call("files__write", `{"path":"c"}`, "Remit-Wait", "0s", "Remit-Run-Id", "one"), "has not run")
	equal(t, "calls by another run or with other arguments", d.calls(), 1)
}

func TestHeldCallsShareOneRunWithTheApprovedArguments(t *testing.T) {
	d := startDepot(t, noEngine)
	var held atomic.Int32
	var all sync.WaitGroup
	for _, revision := range []string{modern, legacy, modern, legacy} {
		session := d.session(revision, &mcp.ClientOptions{ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { held.Add(1) }})
		all.Go(func() {
			result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Meta: mcp.Meta{"progressToken": 1}, Name: "files__write", Arguments: map[string]string{"path": "a"}}))
			equal(t, "the result", result.Content[0].(*mcp.TextContent).Text, `{"path":"b"}`)
			contains(t, result.Content[1].(*mcp.TextContent).Text, "changed the arguments")
		})
	}
	testbed.Eventually(t, "all are held", func() bool { return held.Load() >= 4 })
	equal(t, "editing", d.say("ann", d.waiting(), editing(`{"path":"b"}`)), "granted")
	all.Wait()
	equal(t, "calls", d.calls(), 1)
}

func TestAModelCanAnswerAnApprover(t *testing.T) {
	d := startDepot(t, noEngine)
	answered := make(chan string)
	go func() { answered <- d.call("files__write", `{"path":"a"}`) }()
	approval := d.waiting()
	d.say("ann", approval, api.ApprovalDecision{Verdict: api.VoteAsk, Comment: "Why?"})
	contains(t, <-answered, "Why?", api.AnswerArgument)
	go func() { answered <- d.call("files__write", `{"path":"a","remit_answer":"To fix it"}`) }()
	testbed.Eventually(t, "it is answered", func() bool { return d.approval(approval.ApprovalID).Questions[0].Answer == "To fix it" })
	d.say("ann", approval, approve)
	contains(t, <-answered, `{\"path\":\"a\"}`)
}

func TestNothingRunsForAClientThatHasGone(t *testing.T) {
	d := startDepot(t, noEngine)
	// In the older revisions, a client that only drops its connection has cancelled nothing.
	body := `{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"files__write","arguments":{"path":"a"},"_meta":{"progressToken":1}}}`
	sender := withHeaders(mcpHeaders("Authorization", "Bearer "+d.agent.Secret, "Mcp-Session-Id", d.session(legacy, nil).ID()))
	response := must(sender.RoundTrip(must(http.NewRequest(http.MethodPost, d.URL+"/mcp", strings.NewReader(body))))) //nolint:bodyclose // it is
	must(io.ReadFull(response.Body, make([]byte, 1)))
	_ = response.Body.Close()
	approval := d.waiting()
	contains(t, d.call("files__read", "{}"), "content")
	equal(t, "approving", d.say("ann", approval, approve), "granted")
	contains(t, d.call("files__read", "{}"), "content")
	equal(t, "calls, both of them reads", d.calls(), 2)
	contains(t, d.call("files__write", `{"path":"a"}`, "Remit-Wait", "0s"), `{\"path\":\"a\"}`)
}

func TestACancelledCallIsCancelledUpstream(t *testing.T) {
	d := startDepot(t)
	release := make(chan struct{})
	defer close(release)
	d.answer(func(http.ResponseWriter, fakes.MCPRequest) { <-release })
	for i, revision := range []string{modern, legacy} {
		ctx, cancel := context.WithCancel(t.Context())
		go textOf(ctx, d.session(revision, nil), "files__read", "{}")
		testbed.Eventually(t, "it runs", func() bool { return d.calls() == i+1 })
		cancel()
		testbed.Eventually(t, "the server is told", func() bool { return len(d.files.Taken("notifications/cancelled")) == i+1 })
	}
	testbed.Eventually(t, "both are charged", func() bool { return d.sql("SELECT outcome, cost_usd FROM remit.tool_calls") == "error,0.01 error,0.01" })
}

func TestALostAnswerIsNeverSentAgain(t *testing.T) {
	d := startDepot(t, noEngine)
	d.answer(func(http.ResponseWriter, fakes.MCPRequest) { panic(http.ErrAbortHandler) })
	contains(t, d.call("files__read", "{}", "Remit-Run-Id", "r"), "outcome is unknown", "outcome_unknown", `"isError":true`)
	equal(t, "calls", d.calls(), 1)
	contains(t, d.cli("budgets", "--run", "r", "--tenant", "acme", "--json"), `"held_usd": "0.01"`)
	d.answer(func(w http.ResponseWriter, call fakes.MCPRequest) {
		call.Reply(w, `{"content":[{"type":"text","text":"`+strings.Repeat("x", 16<<20)+`"}]}`)
	})
	contains(t, d.call("files__read", "{}"), "larger than 16 MiB")
	equal(t, "calls", d.calls(), 2)
}

func TestStdioClientsReachRemitAcrossItsRestart(t *testing.T) {
	d := startDepot(t, noEngine)
	front := d.steadyAddress()
	for _, revision := range []string{modern, legacy} {
		bridge := exec.Command(serverBinary, "mcp", "stdio", "--wait", "0s")
		bridge.Env = harness.Environment("REMIT_URL="+front, "REMIT_KEY="+d.agent.Secret)
		var changes atomic.Int32
		session := connectTo(t, &mcp.CommandTransport{Command: bridge}, revision, &mcp.ClientOptions{
			ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changes.Add(1) },
		})
		equal(t, "tools", len(must(session.ListTools(t.Context(), nil)).Tools), 2)
		testbed.Eventually(t, "it is told of a new policy", func() bool {
			d.add(fmt.Sprintf("  - {<<: *plain, tool_id: local%d}", len(d.policy)))
			return changes.Load() > 0
		})
		contains(t, textOf(t.Context(), session, "files__write", `{"path":"`+revision+`"}`), "has not run")
		d.say("ann", d.waiting(), approve)
		d.restart()
		equal(t, "the repeat", textOf(t.Context(), session, "files__write", `{"path":"`+revision+`"}`), `{"path":"`+revision+`"}`)
		contains(t, textOf(t.Context(), session, "files__delete", "{}"), "unknown tool")
	}
}
