package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
)

// hook sends what Claude Code would, and returns the answer.
func (o *office) hook(event, id, tool, input string, headers ...string) string {
	response, answer := o.send(o.agent.Secret, "POST /hooks/claude", fmt.Sprintf(`{"session_id":"session","transcript_path":"/t","cwd":"/","permission_mode":"default",
		"hook_event_name":%q,"tool_use_id":%q,"tool_name":%q,"tool_input":%s,"tool_response":{},"duration_ms":12,"error":"failed"}`, event, id, tool, input), headers...)
	equal(o.t, "the status", response.StatusCode, http.StatusOK)
	return answer
}

const denied = `"permissionDecision":"deny"`

func TestClaudeCodeWithTheStarterPolicy(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.apply(strings.ReplaceAll(o.cli("init", "-"), "on-call", "ann"))
	o.agent = o.key(api.Grant{Tenant: "acme", Role: "claude-code"})
	for range 2 {
		equal(t, "a read", o.hook("PreToolUse", "toolu_1", "Read", `{"file_path":"a"}`), "{}")
	}
	o.hook("PostToolUse", "toolu_1", "Read", `{"file_path":"a"}`)
	contains(t, o.hook("PreToolUse", "toolu_2", "Teleport", `{}`), denied, "claude.Teleport", `"hookEventName":"PreToolUse"`)

	const command = `{"command":"rm -r build"}`
	contains(t, o.hook("PreToolUse", "toolu_3", "Bash", command, "Remit-Wait", "50ms"), denied, "Repeat the call")
	approval := o.waiting()
	equal(t, "the summary", approval.Summary, "Run rm -r build (in /)")
	o.say("ann", approval, approve)
	equal(t, "its repeat", o.hook("PreToolUse", "toolu_4", "Bash", command), "{}")
	o.hook("PostToolUseFailure", "toolu_4", "Bash", command)
	equal(t, "the run", o.sql("SELECT tool, outcome, latency_ms FROM remit.tool_calls WHERE run_id = 'session' ORDER BY tool"), "claude.Bash,error,12 claude.Read,success,12 claude.Teleport,,0")

	var all sync.WaitGroup
	var passed, answered atomic.Int32
	for i := range 4 {
		all.Go(func() {
			if o.hook("PreToolUse", fmt.Sprint("twin_", i), "Bash", command, "Remit-Wait", "3s") == "{}" {
				passed.Add(1)
			}
			answered.Add(1)
		})
	}
	o.say("ann", o.waiting(), approve)
	testbed.Eventually(t, "all are answered", func() bool { return answered.Load() == 4 })
	equal(t, "calls on one approval", passed.Load(), 1)
}

func TestAHookFailsClosedAndLeavesRemitsOwnToolsToMCP(t *testing.T) {
	d := startDepot(t)
	d.add(`  - {<<: *plain, tool_id: claude.Bash, risk_tier: privileged, summary: s, editable_arguments: [command]}`)
	equal(t, "before", d.hook("PreToolUse", "1", "mcp__remit__files__read", `{}`), "{}")
	d.call("files__read", `{}`)
	equal(t, "after", d.hook("PostToolUse", "1", "mcp__remit__files__read", `{}`), "{}")
	equal(t, "under another name", d.hook("PreToolUse", "2", "mcp__gate__files__read", `{}`, "Remit-Mcp-Name", "gate"), "{}")
	equal(t, "calls and their cost", d.sql("SELECT count(), sum(cost_usd) FROM remit.tool_calls"), "1,0.01")
	for i, tool := range []string{"mcp__other__files__read", "mcp__remit__files__delete", ""} {
		contains(t, d.hook("PreToolUse", fmt.Sprint("other", i), tool, `{}`), denied)
	}
	for _, input := range []string{`{"a":1,"a":2}`, `{`, `[]`, `{"a":"` + strings.Repeat("x", 1<<20) + `"}`} {
		contains(t, d.hook("PreToolUse", "3", "Bash", input), denied)
	}
	answer := make(chan string)
	go func() { answer <- d.hook("PreToolUse", "4", "Bash", `{"command":"rm -r /"}`) }()
	d.say("ann", d.waiting(), editing(`{"command":"ls"}`))
	contains(t, <-answer, `"permissionDecision":"ask"`, `"updatedInput":{"command":"ls"}`)
	d.agent.Secret = ""
	contains(t, d.hook("PreToolUse", "5", "Read", `{}`), denied, "key is missing")
}

func TestConnectPrintsSettingsWithoutTheKey(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	type handler struct {
		URL, OnFailure string
		Headers        map[string]string
		AllowedEnvVars []string
	}
	hooks := decode[struct {
		Hooks map[string][]struct{ Hooks []handler }
	}](w.cli("connect", "claude")).Hooks
	equal(t, "before a tool", fmt.Sprint(hooks["PreToolUse"][0].Hooks), "[{"+w.URL+"/hooks/claude block map[Authorization:Bearer $REMIT_KEY] [REMIT_KEY]}]")
	equal(t, "events", len(hooks), 3)
	all := w.cli("connect")
	contains(t, all, w.URL+"/mcp", `"stdio"`, "OPENAI_BASE_URL='"+w.URL+"/openai/v1'", "ANTHROPIC_BASE_URL='"+w.URL+"/anthropic'")
	equal(t, "the key is printed", strings.Contains(all, w.RootKey), false)
}
