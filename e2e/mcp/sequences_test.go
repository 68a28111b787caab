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

const (
	prerequisiteMissing = "prerequisite_missing"
	requiresARead       = "requires: [{after: files.read, same: {path: file}, within: 15m}]"
)

func TestAToolRunsOnlyAfterTheCallThatItRequires(t *testing.T) {
	f := testkit.StartMCP(t)
	f.Pin("new", requiresARead)
	f.AppendPolicy(`  - {<<: *plain, tool_id: claude.Read}
  - {<<: *plain, tool_id: claude.Edit, requires: [{after: claude.Read, same: {file_path: file_path}}]}
  - {<<: *plain, tool_id: publish, risk_tier: irreversible_write, summary: s, editable_arguments: [path], ` + requiresARead + `}`)
	call := func(name, arguments string) string { return f.Call(name, arguments, "Remit-Run-Id", "run") }
	runs := func(name, arguments string) bool {
		before := f.UpstreamCalls()
		call(name, arguments)
		return f.UpstreamCalls() > before
	}

	// Over MCP, a call that follows its prerequisite at once is never too early.
	testkit.Contains(t, call("files__new", `{"path":"canary-0"}`), "whose file equals this call's path. Call files.read (over MCP, files__read)")
	for n := range 5 {
		call("files__read", fmt.Sprintf(`{"file":"canary-%d"}`, n))
		testkit.Equal(t, "the call after a read runs", runs("files__new", fmt.Sprintf(`{"path":"canary-%d"}`, n)), true)
	}

	// The same holds for /v1/calls, and for hooks.
	for _, step := range [][2]string{{"files.read", `{"file":17}`}, {"files.new", `{"path":"17"}`}} {
		body := fmt.Sprintf(`{"intent_id":%q,"run_id":"run","tool":%[1]q,"arguments":%s}`, step[0], step[1])
		_, answer := f.Send(f.Agent.Secret, "POST /v1/calls", body)
		testkit.Contains(t, answer, `"outcome":"success"`)
	}
	const file = `{"file_path":"/canary"}`
	f.Hook("PreToolUse", "read", "Read", file)
	testkit.Contains(t, f.Hook("PreToolUse", "early", "Edit", file), `"deny"`, "Call claude.Read first")
	f.Hook("PostToolUse", "read", "Read", file)
	testkit.Equal(t, "an edit after a read is denied", strings.Contains(f.Hook("PreToolUse", "edit", "Edit", file), "deny"), false)

	setAnswer(f, func(w http.ResponseWriter, call fakes.MCPRequest) { call.Reply(w, `{"content":[],"isError":true}`) })
	call("files__read", `{"file":"unreadable"}`)
	testkit.Equal(t, "the call after a failed read runs", runs("files__new", `{"path":"unreadable"}`), false)

	// What a run has done outlasts a restart. An approver's edit is matched in place of the agent's arguments.
	f.Restart()
	testkit.Equal(t, "nobody is asked", f.Ask("unread", "publish", `{"path":"x"}`).Reason, prerequisiteMissing)
	for edited, want := range map[string]api.Reason{"canary-2": "", "unreadable": prerequisiteMissing} {
		id := fmt.Sprint("edited-", len(edited))
		f.Vote("ann", f.AskPending(id, "publish", `{"path":"canary-1"}`), testkit.ApproveWith(`{"path":"`+edited+`"}`))
		testkit.Equal(t, "the edit to "+edited, f.AwaitDecision(id).Reason, want)
	}

	explain := func(more ...string) string {
		return f.CLI(append([]string{"explain", "files.new", "--key", f.Agent.KeyID}, more...)...)
	}
	testkit.Contains(t, explain(), "tools[files.new].requires[0]", "Decision: deny "+prerequisiteMissing)
	testkit.Contains(t, explain("--run", "run"), "unknown", "Decision: allow")
	testkit.Contains(t, explain("--run", "run", "--arguments", `{"path":"y"}`), "Decision: deny "+prerequisiteMissing)
	own := testbed.Must(f.As(f.Agent).Explain(t.Context(), api.ExplainRequest{Tool: "files.new"}))
	testkit.Equal(t, "the agent's own question", own.Reason, prerequisiteMissing)

	// A replay compares the digests that the log has, and guesses no others.
	testkit.Contains(t, f.Replay(f.Policy, client.Span{}), " 0 changed, 0 unknown")
	otherPair := strings.Replace(f.Policy, "file_path: file_path", "old: file_path", 1)
	testkit.Contains(t, f.Replay(otherPair, client.Span{}), " 0 changed, 1 unknown; 1 claude.Edit allow>unknown from edit")
	otherTool := strings.Replace(f.Policy, "after: claude.Read", "after: local", 1)
	testkit.Contains(t, f.Replay(otherTool, client.Span{}), " 1 changed, 0 unknown; 1 claude.Edit allow>deny "+prerequisiteMissing)

	f.CLI("observe", "--tenant", "acme", "--for", "1h")
	testkit.Equal(t, "an observed call", f.Ask("observed", "files.new", `{"path":"z"}`).Would.Reason, prerequisiteMissing)
	testkit.Contains(t, f.CLI("policy", "suggest", "--json"), prerequisiteMissing)
	testkit.Equal(t, "a compared value is on disk", f.OnDisk("canary-4"), false)
}
