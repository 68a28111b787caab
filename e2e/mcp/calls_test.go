package mcp_test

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
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func setAnswer(f *testkit.MCPFixture, setAnswer func(http.ResponseWriter, fakes.MCPRequest)) {
	f.Upstream.Change(func(s *fakes.MCPScript) { s.Respond = setAnswer })
}

func TestEachKeyIsShownAndGivenOnlyItsOwnTools(t *testing.T) {
	f := testkit.StartMCP(t)
	f.AppendPolicy(`  - {<<: *plain, tool_id: crm.find, execution_type: internal_api, server_url: "` +
		f.Upstream.URL + `", allowed_users: [ann]}`)
	reader := f.CreateKey(api.Grant{Tenant: "acme", Role: "reader"})
	testkit.Equal(t, "the bot's tools", f.ListMCP(f.Agent, "tools/list"), "files__read files__write")
	testkit.Equal(t, "its tools when it names ann", f.ListMCP(f.Agent, "tools/list", "Remit-User", "ann"), "files__read files__write")
	backend := f.CreateKey(api.Grant{Tenant: "acme", Role: f.Agent.Role, Scopes: []string{"assert:user"}})
	testkit.Equal(t, "a backend's tools for ann",
		f.ListMCP(backend, "tools/list", "Remit-User", "ann"), "files__read files__write crm__find")
	testkit.Equal(t, "the reader's tools", f.ListMCP(reader, "tools/list"), "files__read")
	testkit.Contains(t, f.CallMCP(reader, "tools/list", "", ""), `"cacheScope":"private"`,
		`"maximum":9007199254740993`, `"annotations":{"destructiveHint":true}`)

	unknown := f.Call("nothing", "{}")
	testkit.Contains(t, unknown, "-32602", "unknown tool")
	for _, name := range []string{"files__delete", "files__new", "files.read", "read", "local", "crm__find", strings.Repeat("x", 200)} {
		testkit.Equal(t, "calling "+name, f.Call(name, "{}"), unknown)
	}
	testkit.Equal(t, "calls that arrived", f.UpstreamCalls(), 0)
	testkit.Equal(t, "on the record", f.SQL("SELECT reason FROM remit.tool_calls WHERE tool = 'files.delete'"), "tool_blocked")
	testkit.Equal(t, "denials", f.SQL("SELECT count() FROM remit.tool_calls WHERE decision = 'deny'"), "8")
	testkit.Equal(t, "with no key", f.Status("", "POST /mcp", "{}"), http.StatusUnauthorized)
}

func TestACallPassesUnchangedAndIsCompleted(t *testing.T) {
	f := testkit.StartMCP(t)
	const exact = `"structuredContent":{"z":9007199254740993,"a":1.10,"<":"\u00e9"}`
	setAnswer(f, func(w http.ResponseWriter, call fakes.MCPRequest) {
		fakes.Stream(w,
			fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":1,"total":2}}`,
				call.Params.Meta["progressToken"]))
		call.Reply(w, `{"content":[],`+exact+`,"future":[1],"_meta":{"n":9007199254740995}}`)
	})
	verifier := client.NewVerifier(f.URL)
	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	testkit.Contains(t,
		f.Call("files__read", `{"n":9007199254740993}`, "Remit-Run-Id", "r", "Remit-Agent", "bot@2", "Cookie", "c=1", "Traceparent", trace),
		`"progressToken":"p"`, `"total":2`, `"content":[]`, exact, `"future":[1]`, `"n":9007199254740995`, `"resultType":"complete"`)
	taken := f.Upstream.Received("tools/call")[0]
	testkit.Equal(t, "what arrived", taken.Params.Name+string(taken.Params.Arguments)+taken.Header.Get("Traceparent"),
		`read{"n":9007199254740993}`+trace)
	if _, err := verifier.Verify(t.Context(), taken.Header.Get(api.PermitHeader), "files.read", taken.Params.Arguments); err != nil {
		t.Errorf("its permit: %v", err)
	}
	for _, request := range f.Upstream.Received("*") {
		testkit.Equal(t, "the caller's key and cookie upstream", request.Header.Get("Authorization")+request.Header.Get("Cookie"), "")
	}

	setAnswer(f, func(w http.ResponseWriter, call fakes.MCPRequest) { call.Reply(w, `{"content":[],"isError":true}`) })
	testkit.Contains(t, f.Call("files__read", "{}", "Remit-Run-Id", "r"), `"isError":true`)
	setAnswer(f, func(w http.ResponseWriter, call fakes.MCPRequest) {
		fakes.Stream(w, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":7,"message":"no disk"}}`, call.ID))
	})
	testkit.Contains(t, f.Call("files__read", "{}", "Remit-Run-Id", "r"), `"code":7,"message":"no disk"`)
	testkit.Contains(t, f.Call("files__read", `{"n":0}`, "Remit-Run-Id", "r"), "condition_failed", `"isError":true`)
	testkit.Equal(t, "the run", f.SQL("SELECT agent, outcome, cost_usd FROM remit.tool_calls WHERE run_id = 'r' ORDER BY call_id"),
		"bot,success,0.01 ,error,0.01 ,error,0.01 ,,0")
}

func TestNothingGetsPastPolicy(t *testing.T) {
	f := testkit.StartMCP(t, testkit.NoEngine)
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
		_, answer := f.Send(f.Agent.Secret, "POST /mcp", body, testkit.MCPHeaders("Mcp-Name", "files__read")...)
		testkit.Contains(t, answer, want)
	}
	testkit.Contains(t, f.Call("files__delete", "{}", "Mcp-Name", "files__read"), "-32020")
	testkit.Contains(t, f.Call("files__read", "{}", "Mcp-Method", "tools/list"), "-32020")
	testkit.Contains(t, f.CallMCP(f.Agent, "foo/bar", "", ""), "-32601")
	testkit.Contains(t, f.CallMCP(f.Agent, "tools/call", "files__write", `"name":"files__write","requestState":"made-up"`), "-32602")
	testkit.Contains(t, f.Call("files__read", "{}", "Origin", "https://evil.example"), "another host")
	testkit.Equal(t, "what arrived", f.UpstreamCalls()+len(f.Upstream.Received("foo/bar")), 0)

	session := openSession(f.ApprovalFixture, testkit.LegacyMCP, nil)
	other := f.NewBot()
	testkit.Equal(t, "another key in a session",
		f.Status(other.Secret, "POST /mcp", read, testkit.MCPHeaders("Mcp-Session-Id", session.ID())...), http.StatusForbidden)
	freeze := testbed.Must(f.Root().Freeze(t.Context(), api.FreezeRequest{FreezeTarget: api.FreezeTarget{MCPServer: "files"}, Reason: "r"}))
	testkit.Contains(t, callForText(t.Context(), session, "files__read", "{}"), freeze.FreezeID)
	testbed.Must(f.Root().RevokeKey(t.Context(), f.Agent.KeyID))
	testkit.Contains(t, callForText(t.Context(), session, "files__read", "{}"), "Unauthorized")
	testkit.Equal(t, "what arrived", f.UpstreamCalls(), 0)
}

func TestARepeatJoinsItsApprovalAndRunsOnce(t *testing.T) {
	f := testkit.StartMCP(t)
	now := []string{"Remit-Wait", "0s"}
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			testkit.Contains(t, f.Call("files__write", `{"path":"a","n":1}`, now...), "has not run", "Repeat the call", `"isError":true`)
		})
	}
	all.Wait()
	approval := f.AwaitApproval()
	testkit.Equal(t, "the summary", approval.Summary, "Write a")
	testkit.Equal(t, "approving", f.Vote("ann", approval, testkit.Approve), "granted")
	f.Kill()
	f.Restart()
	testkit.Equal(t, "calls after a click alone", f.UpstreamCalls(), 0)

	// Another session, and so another run, with the keys in another order.
	testkit.Equal(t, "the repeat", callForText(t.Context(), openSession(f.ApprovalFixture, testkit.LegacyMCP, nil),
		"files__write", `{"n":1,"path":"a"}`), `{"n":1,"path":"a"}`)
	testkit.Contains(t, f.Call("files__write", `{"path":"a","n":1}`, now...), "has not run")
	testkit.Equal(t, "calls", f.UpstreamCalls(), 1)
	testkit.Equal(t, "denying the next", f.Vote("ann", f.AwaitApproval(), testkit.Deny), "denied")
	testbed.Eventually(t, "its repeat is denied", func() bool {
		return strings.Contains(f.Call("files__write", `{"path":"a","n":1}`, now...), "approval_denied")
	})
	testkit.Equal(t, "approvals", f.SQL("SELECT count() FROM remit.approvals"), "2")
	testkit.Contains(t, f.CLI("payloads", "show", approval.CallID), `"a"`)

	testkit.Contains(t, f.Call("files__write", `{"path":"b"}`, "Remit-Wait", "0s", "Remit-Run-Id", "one"), "has not run")
	testkit.Equal(t, "approving", f.Vote("ann", f.AwaitApproval(), testkit.Approve), "granted")
	testkit.Contains(t, f.Call("files__write", `{"path":"b"}`, "Remit-Wait", "0s", "Remit-Run-Id", "two"), "has not run")
	testkit.Contains(t, f.Call("files__write", `{"path":"c"}`, "Remit-Wait", "0s", "Remit-Run-Id", "one"), "has not run")
	testkit.Equal(t, "calls by another run or with other arguments", f.UpstreamCalls(), 1)
}

func TestHeldCallsShareOneRunWithTheApprovedArguments(t *testing.T) {
	f := testkit.StartMCP(t, testkit.NoEngine)
	var held atomic.Int32
	var all sync.WaitGroup
	for _, revision := range []string{testkit.ModernMCP, testkit.LegacyMCP, testkit.ModernMCP, testkit.LegacyMCP} {
		session := openSession(f.ApprovalFixture, revision,
			&mcp.ClientOptions{ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { held.Add(1) }})
		all.Go(func() {
			result := testbed.Must(session.CallTool(t.Context(),
				&mcp.CallToolParams{Meta: mcp.Meta{"progressToken": 1}, Name: "files__write", Arguments: map[string]string{"path": "a"}}))
			testkit.Equal(t, "the result", result.Content[0].(*mcp.TextContent).Text, `{"path":"b"}`)
			testkit.Contains(t, result.Content[1].(*mcp.TextContent).Text, "changed the arguments")
		})
	}
	testbed.Eventually(t, "all are held", func() bool { return held.Load() >= 4 })
	testkit.Equal(t, "editing", f.Vote("ann", f.AwaitApproval(), testkit.ApproveWith(`{"path":"b"}`)), "granted")
	all.Wait()
	testkit.Equal(t, "calls", f.UpstreamCalls(), 1)
}

func TestAModelCanAnswerAnApprover(t *testing.T) {
	f := testkit.StartMCP(t, testkit.NoEngine)
	answered := make(chan string)
	go func() { answered <- f.Call("files__write", `{"path":"a"}`) }()
	approval := f.AwaitApproval()
	f.Vote("ann", approval, api.ApprovalDecision{Verdict: api.VoteAsk, Comment: "Why?"})
	testkit.Contains(t, <-answered, "Why?", api.AnswerArgument)
	go func() { answered <- f.Call("files__write", `{"path":"a","remit_answer":"To fix it"}`) }()
	testbed.Eventually(t, "it is answered", func() bool { return f.Approval(approval.ApprovalID).Questions[0].Answer == "To fix it" })
	f.Vote("ann", approval, testkit.Approve)
	testkit.Contains(t, <-answered, `{\"path\":\"a\"}`)
}

func TestNothingRunsForAClientThatHasGone(t *testing.T) {
	f := testkit.StartMCP(t, testkit.NoEngine)
	// In the older revisions, a client that only drops its connection has cancelled nothing.
	body := `{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"files__write","arguments":{"path":"a"},"_meta":{"progressToken":1}}}`
	sender := testkit.HeaderTransport(testkit.MCPHeaders("Authorization", "Bearer "+f.Agent.Secret,
		"Mcp-Session-Id", openSession(f.ApprovalFixture, testkit.LegacyMCP, nil).ID()))
	request := testbed.Must(http.NewRequest(http.MethodPost, f.URL+"/mcp", strings.NewReader(body)))
	response := testbed.Must(sender.RoundTrip(request)) //nolint:bodyclose // it is closed below
	testbed.Must(io.ReadFull(response.Body, make([]byte, 1)))
	_ = response.Body.Close()
	approval := f.AwaitApproval()
	testkit.Contains(t, f.Call("files__read", "{}"), "content")
	testkit.Equal(t, "approving", f.Vote("ann", approval, testkit.Approve), "granted")
	testkit.Contains(t, f.Call("files__read", "{}"), "content")
	testkit.Equal(t, "calls, both of them reads", f.UpstreamCalls(), 2)
	testkit.Contains(t, f.Call("files__write", `{"path":"a"}`, "Remit-Wait", "0s"), `{\"path\":\"a\"}`)
}

func TestACancelledCallIsCancelledUpstream(t *testing.T) {
	f := testkit.StartMCP(t)
	release := make(chan struct{})
	defer close(release)
	setAnswer(f, func(http.ResponseWriter, fakes.MCPRequest) { <-release })
	for i, revision := range []string{testkit.ModernMCP, testkit.LegacyMCP} {
		ctx, cancel := context.WithCancel(t.Context())
		go callForText(ctx, openSession(f.ApprovalFixture, revision, nil), "files__read", "{}")
		testbed.Eventually(t, "it runs", func() bool { return f.UpstreamCalls() == i+1 })
		cancel()
		testbed.Eventually(t, "the server is notified", func() bool { return len(f.Upstream.Received("notifications/cancelled")) == i+1 })
	}
	testbed.Eventually(t, "both are charged", func() bool {
		return f.SQL("SELECT outcome, cost_usd FROM remit.tool_calls") == "error,0.01 error,0.01"
	})
}

func TestALostAnswerIsNeverSentAgain(t *testing.T) {
	f := testkit.StartMCP(t, testkit.NoEngine)
	setAnswer(f, func(http.ResponseWriter, fakes.MCPRequest) { panic(http.ErrAbortHandler) })
	testkit.Contains(t, f.Call("files__read", "{}", "Remit-Run-Id", "r"), "outcome is unknown", "outcome_unknown", `"isError":true`)
	testkit.Equal(t, "calls", f.UpstreamCalls(), 1)
	testkit.Contains(t, f.CLI("budgets", "--run", "r", "--tenant", "acme", "--json"), `"held_usd": "0.01"`)
	setAnswer(f, func(w http.ResponseWriter, call fakes.MCPRequest) {
		call.Reply(w, `{"content":[{"type":"text","text":"`+strings.Repeat("x", 16<<20)+`"}]}`)
	})
	testkit.Contains(t, f.Call("files__read", "{}"), "larger than 16 MiB")
	testkit.Equal(t, "calls", f.UpstreamCalls(), 2)
}

func TestStdioClientsReachRemitAcrossItsRestart(t *testing.T) {
	f := testkit.StartMCP(t, testkit.NoEngine)
	front := f.StableURL()
	for _, revision := range []string{testkit.ModernMCP, testkit.LegacyMCP} {
		bridge := exec.Command(testkit.ServerBinary, "mcp", "stdio", "--wait", "0s")
		bridge.Env = harness.Environment("REMIT_URL="+front, "REMIT_KEY="+f.Agent.Secret)
		var changes atomic.Int32
		session := connectTo(t, &mcp.CommandTransport{Command: bridge}, revision, &mcp.ClientOptions{
			ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changes.Add(1) },
		})
		testkit.Equal(t, "tools", len(testbed.Must(session.ListTools(t.Context(), nil)).Tools), 2)
		testbed.Eventually(t, "it is notified of a new policy", func() bool {
			f.AppendPolicy(fmt.Sprintf("  - {<<: *plain, tool_id: local%d}", len(f.Policy)))
			return changes.Load() > 0
		})
		testkit.Contains(t, callForText(t.Context(), session, "files__write", `{"path":"`+revision+`"}`), "has not run")
		f.Vote("ann", f.AwaitApproval(), testkit.Approve)
		f.Restart()
		testkit.Equal(t, "the repeat",
			callForText(t.Context(), session, "files__write", `{"path":"`+revision+`"}`), `{"path":"`+revision+`"}`)
		testkit.Contains(t, callForText(t.Context(), session, "files__delete", "{}"), "unknown tool")
	}
}
