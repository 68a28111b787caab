package mcp_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// observedFixture has an agent whose role may call only files.read, and whose calls are observed.
type observedFixture struct {
	*testkit.MCPFixture
	nats *testkit.NATSAgent
	// permit is the last one that the internal_api tool has been sent.
	permit atomic.Value
	calls  int
	until  string
}

func startObserved(t *testing.T) *observedFixture {
	f := &observedFixture{MCPFixture: testkit.StartMCP(t, testkit.NoEngine, "REMIT_MCP_RECHECK=1ms"), until: "until: END"}
	tool := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.permit.Store(r.Header.Get(api.PermitHeader))
		_, _ = io.WriteString(w, "{}")
	}))
	t.Cleanup(tool.Close)
	f.Upstream.Change(func(script *fakes.MCPScript) {
		for _, name := range []string{"pay", "root", "theirs", "changed", "capped", "stopped", "drop"} {
			script.Tools = append(script.Tools, testkit.ToolDefinition(name))
		}
		script.Tools = append(script.Tools, `{"name":"look.up","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`)
	})
	f.Pin("pay", "risk_tier: financial, summary: Pay")
	f.Pin("root", "risk_tier: privileged, summary: Root")
	f.Pin("theirs", "allowed_tenants: [globex]")
	f.Pin("changed", "")
	f.Pin("capped", "")
	f.AppendPolicy(fmt.Sprintf(`  - {<<: *plain, tool_id: crm.find, execution_type: internal_api, server_url: %q, input_schema: {type: object}}
  - {<<: *plain, tool_id: claude.capped}
  - {<<: *plain, tool_id: claude.pay, risk_tier: financial, summary: Pay}
  - {<<: *plain, tool_id: claude.root, risk_tier: privileged, summary: Root}
  - {<<: *plain, tool_id: claude.theirs, allowed_tenants: [globex]}`, tool.URL))
	f.Upstream.Change(func(script *fakes.MCPScript) {
		script.Tools[7] = strings.Replace(script.Tools[7], "Does it", "Does more", 1)
	})
	f.EditPolicy("[tool:files.read]", "[tool:files.read, tool:files.delete_blocked, tool:files.drop_blocked, tool:claude.drop_blocked]")
	f.EditPolicy("limits: [", "limits: [{name: few, tools: [files.capped, claude.capped], per: [tenant], window: 1d, max_calls: 1}, ")
	f.Agent = f.CreateKey(api.Grant{Tenant: "acme", Role: "reader"})
	f.nats = f.ConnectNATS(f.Agent)
	f.Policy += "observe: [{tenant: acme, role: reader, until: END}]\n"
	return f
}

func (f *observedFixture) observeFor(duration time.Duration) {
	until := "until: " + time.Now().Add(duration).UTC().Format(time.RFC3339Nano)
	f.EditPolicy(f.until, until)
	f.until = until
}

func (f *observedFixture) nextID() string {
	f.calls++
	return fmt.Sprint("call-", f.calls)
}

func (f *observedFixture) viaCalls(id, tool string) string {
	_, body := f.Send(f.Agent.Secret, "POST /v1/calls", fmt.Sprintf(`{"intent_id":%q,"run_id":"r","tool":%q}`, id, tool))
	return body
}

func (f *observedFixture) viaHook(tool string) string {
	response, body := f.Send(f.Agent.Secret, "POST /hooks/claude",
		fmt.Sprintf(`{"hook_event_name":"PreToolUse","session_id":"chat","tool_use_id":%q,"tool_name":%q,"tool_input":{}}`, f.nextID(), tool))
	return strings.TrimSpace(response.Header.Get(api.WouldHeader) + " " + body)
}

func (f *observedFixture) log() string {
	export := testbed.Must(f.Root().ExportLog(f.T.Context()))
	defer export.Close()
	return string(testbed.Must(io.ReadAll(export)))
}

func TestObservingOnEveryWayToATool(t *testing.T) {
	f := startObserved(t)
	freeze := func(tool string) (string, string, error) {
		return f.TryCLI("", "freeze", "--tool", tool, "--reason", "r")
	}
	_, refusal, _ := freeze("files.stopped")
	testkit.Contains(t, refusal, `there is no tool "files.stopped"`)
	testkit.Equal(t, "the tools before", f.ListMCP(f.Agent, "tools/list"), "files__read")

	f.observeFor(time.Hour)
	testkit.Equal(t, "the tools", f.ListMCP(f.Agent, "tools/list"),
		"files__read files__write files__capped crm__find files__new files__stopped files__look_up")
	testkit.Equal(t, "another tenant's tools", f.ListMCP(f.CreateKey(api.Grant{Tenant: "globex", Role: "reader"}), "tools/list"), "files__read")
	for _, tool := range []string{"files.stopped", "claude.stopped"} {
		printed, _, _ := freeze(tool)
		testkit.Contains(t, printed, "Frozen", "If it is mistyped")
	}
	_, refusal, _ = freeze("Files__write")
	testkit.Contains(t, refusal, "the policy has it as files.write")

	checkWhatObservingLetsThrough(t, f)
	checkWhatObservingNeverSoftens(t, f)
	checkObservingSurvivesRestarts(t, f)
	checkObservingEnds(t, f)
}

func checkWhatObservingLetsThrough(t *testing.T, f *observedFixture) {
	const unknown = `"would":{"decision":"deny","reason":"unknown_tool"`
	testkit.Equal(t, "the hook before a call to /mcp", f.viaHook("mcp__remit__files__look_up"), "{}")
	for range 2 {
		testkit.Contains(t, f.Call("files__look_up", "{}"), api.DecisionMeta, unknown)
	}
	testkit.Equal(t, "calls that ran", f.UpstreamCalls(), 2)
	testkit.Equal(t, "the name that the server got", f.Upstream.Received("tools/call")[0].Params.Name, "look.up")
	testkit.Equal(t, "calls in the log", strings.Count(f.log(), `"remit.intent.cleared.v1"`), 2)
	testkit.Contains(t, f.log(), `"run_id":"chat"`,
		`"unreviewed":{"server":"files","name":"look.up","schema_hash":"`+f.ReviewTool("look.up").SchemaHash+`","read_only_hint":true}`)

	testkit.Equal(t, "an allowed call is marked", strings.Contains(f.Call("files__read", "{}"), "would"), false)
	testkit.Contains(t, f.Call("files__write", `{"path":"a"}`), `"reason":"missing_scope"`, `"text":"{\"path\":\"a\"}"`)
	testkit.Contains(t, f.viaCalls("first", "files.new"), `"outcome":"success"`, unknown)
	testkit.Contains(t, f.viaCalls(f.nextID(), "files.absent"), `"decision":"deny"`, "has no unreviewed tool")
	testkit.Contains(t, f.Call("crm__find", "{}"), `"reason":"missing_scope"`, `"isError":false`)
	header, _, _ := strings.Cut(f.permit.Load().(string), ".")
	testkit.Contains(t, string(testbed.Must(base64.RawURLEncoding.DecodeString(header))), api.ObservedPermitType)

	testkit.Contains(t, f.viaHook("New"), `deny; reason=unknown_tool {"systemMessage":"Remit is only observing.`)
	testkit.Equal(t, "over NATS", f.nats.Ask(testkit.Intent(f.nextID(), "r", "new")).Would.Reason, api.ReasonUnknownTool)
	testkit.Contains(t, f.Call("files__capped", "{}"), `"would":{`) // this uses up its limit
}

func checkWhatObservingNeverSoftens(t *testing.T, f *observedFixture) {
	ran := f.UpstreamCalls()
	for tool, reason := range map[string]string{
		"pay": "missing_scope", "root": "missing_scope", "theirs": "tenant_not_allowed", "drop": "tool_blocked",
		"stopped": "frozen", "capped": "limit_reached",
	} {
		testkit.Contains(t, f.viaCalls(f.nextID(), "files."+tool), `"decision":"deny","reason":"`+reason)
		testkit.Contains(t, f.viaHook(tool), `"permissionDecision":"deny"`, reason)
		testkit.Equal(t, tool+" over NATS", testkit.Verdict(f.nats.Ask(testkit.Intent(f.nextID(), "r", "files."+tool))), reason)
		if answer := f.Call("files__"+tool, "{}"); !strings.Contains(answer, `"message":"unknown tool"`) {
			testkit.Contains(t, answer, "Remit denied this call ("+reason)
		}
	}
	testkit.Contains(t, f.Call("files__changed", "{}"), "schema_changed")
	testkit.Contains(t, f.viaCalls(f.nextID(), "files.changed"), `"decision":"deny","reason":"schema_changed"`)

	frozen := testbed.Must(f.Root().Freeze(t.Context(), api.FreezeRequest{FreezeTarget: api.FreezeTarget{MCPServer: "files"}, Reason: "r"}))
	testkit.Contains(t, f.Call("files__new", "{}"), "Remit denied this call (frozen)")
	testbed.Must(f.Root().Unfreeze(t.Context(), frozen.FreezeID))
	f.EditPolicy(`version: "1.0"`, `version: "0.9"`)
	testkit.Contains(t, f.Call("files__new", "{}"), "another version than 0.9")
	f.EditPolicy(`version: "0.9"`, `version: "1.0"`)

	revoked := f.CreateKey(api.Grant{Tenant: "acme", Role: "reader"})
	testbed.Must(f.Root().RevokeKey(t.Context(), revoked.KeyID))
	testkit.Contains(t, f.CallMCP(revoked, "tools/call", "files__new", `"name":"files__new"`), "key")
	testkit.Equal(t, "a bad key", f.Status(revoked.Secret, "POST /v1/calls", `{"intent_id":"i","run_id":"r","tool":"files.new"}`), 401)
	testkit.Equal(t, "calls that ran", f.UpstreamCalls(), ran)
}

func checkObservingSurvivesRestarts(t *testing.T, f *observedFixture) {
	for _, fromLog := range []bool{false, true} {
		testbed.Check(t, f.Stop())
		if fromLog {
			testbed.Check(t, os.RemoveAll(filepath.Join(f.Data, "snapshots")))
		}
		f.Restart()
		testkit.Equal(t, "a snapshot was refused", strings.Contains(f.Output(), "a snapshot is thrown away"), false)
		testkit.Contains(t, f.viaCalls("first", "files.new"), `"replayed":true`, `"would":{`)
		testkit.Contains(t, f.Call("files__new", "{}"), `"would":{`)
		testkit.Contains(t, f.Call("files__capped", "{}"), "limit_reached")
		testkit.Contains(t, f.viaHook("stopped"), "frozen")
	}
}

func checkObservingEnds(t *testing.T, f *observedFixture) {
	// The client lists its tools only when it is told to, as a real one does.
	var listed atomic.Int32
	openSession(f.ApprovalFixture, testkit.LegacyMCP, &mcp.ClientOptions{
		ToolListChangedHandler: func(_ context.Context, request *mcp.ToolListChangedRequest) {
			if list, err := request.Session.ListTools(t.Context(), nil); err == nil {
				listed.Store(int32(len(list.Tools)))
			}
		},
	})
	f.observeFor(3 * time.Second)
	testbed.Eventually(t, "the client learns that only one tool is left", func() bool { return listed.Load() == 1 })
	testkit.Contains(t, f.Call("files__new", "{}"), `"message":"unknown tool"`)
	testkit.Contains(t, f.viaCalls(f.nextID(), "files.write"), `"decision":"deny","reason":"missing_scope"`)
	testkit.Contains(t, f.viaHook("New"), `"permissionDecision":"deny"`)
	testkit.Equal(t, "over NATS", testkit.Verdict(f.ConnectNATS(f.Agent).Ask(testkit.Intent(f.nextID(), "r", "new"))), "unknown_tool")
}
