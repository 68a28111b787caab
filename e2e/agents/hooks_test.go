package agents_test

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const denied = `"permissionDecision":"deny"`

func TestClaudeCodeWithTheStarterPolicy(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t)
	f.Apply(strings.ReplaceAll(f.CLI("init", "-"), "on-call", "ann"))
	f.Agent = f.CreateKey(api.Grant{Tenant: "acme", Role: "claude-code"})
	for range 2 {
		testkit.Equal(t, "a read", f.Hook("PreToolUse", "toolu_1", "Read", `{"file_path":"a"}`), "{}")
	}
	f.Hook("PostToolUse", "toolu_1", "Read", `{"file_path":"a"}`)
	testkit.Contains(t, f.Hook("PreToolUse", "toolu_2", "Teleport", `{}`), denied, "claude.Teleport", `"hookEventName":"PreToolUse"`)

	const command = `{"command":"rm -r build"}`
	testkit.Contains(t, f.Hook("PreToolUse", "toolu_3", "Bash", command, "Remit-Wait", "50ms"), denied, "Repeat the call")
	approval := f.AwaitApproval()
	testkit.Equal(t, "the summary", approval.Summary, "Run rm -r build (in /)")
	f.Vote("ann", approval, testkit.Approve)
	testkit.Equal(t, "its repeat", f.Hook("PreToolUse", "toolu_4", "Bash", command), "{}")
	f.Hook("PostToolUseFailure", "toolu_4", "Bash", command)
	testkit.Equal(t, "the run", f.SQL("SELECT tool, outcome, latency_ms FROM remit.tool_calls WHERE run_id = 'session' ORDER BY tool"),
		"claude.Bash,error,12 claude.Read,success,12 claude.Teleport,,0")

	var all sync.WaitGroup
	var passed, answered atomic.Int32
	for i := range 4 {
		all.Go(func() {
			if f.Hook("PreToolUse", fmt.Sprint("twin_", i), "Bash", command, "Remit-Wait", "3s") == "{}" {
				passed.Add(1)
			}
			answered.Add(1)
		})
	}
	f.Vote("ann", f.AwaitApproval(), testkit.Approve)
	testbed.Eventually(t, "all are answered", func() bool { return answered.Load() == 4 })
	testkit.Equal(t, "calls on one approval", passed.Load(), 1)
}

func TestAHookFailsClosedAndLeavesRemitsOwnToolsToMCP(t *testing.T) {
	f := testkit.StartMCP(t)
	f.AppendPolicy(`  - {<<: *plain, tool_id: claude.Bash, risk_tier: privileged, summary: s, editable_arguments: [command]}`)
	testkit.Equal(t, "before", f.Hook("PreToolUse", "1", "mcp__remit__files__read", `{}`), "{}")
	f.Call("files__read", `{}`)
	testkit.Equal(t, "after", f.Hook("PostToolUse", "1", "mcp__remit__files__read", `{}`), "{}")
	testkit.Equal(t, "under another name", f.Hook("PreToolUse", "2", "mcp__gate__files__read", `{}`, "Remit-Mcp-Name", "gate"), "{}")
	testkit.Equal(t, "calls and their cost", f.SQL("SELECT count(), sum(cost_usd) FROM remit.tool_calls"), "1,0.01")
	for i, tool := range []string{"mcp__other__files__read", "mcp__remit__files__delete", ""} {
		testkit.Contains(t, f.Hook("PreToolUse", fmt.Sprint("other", i), tool, `{}`), denied)
	}
	for _, input := range []string{`{"a":1,"a":2}`, `{`, `[]`, `{"a":"` + strings.Repeat("x", 1<<20) + `"}`} {
		testkit.Contains(t, f.Hook("PreToolUse", "3", "Bash", input), denied)
	}
	answer := make(chan string)
	go func() { answer <- f.Hook("PreToolUse", "4", "Bash", `{"command":"rm -r /"}`) }()
	f.Vote("ann", f.AwaitApproval(), testkit.ApproveWith(`{"command":"ls"}`))
	testkit.Contains(t, <-answer, `"permissionDecision":"ask"`, `"updatedInput":{"command":"ls"}`)
	f.Agent.Secret = ""
	testkit.Contains(t, f.Hook("PreToolUse", "5", "Read", `{}`), denied, "key is missing")
}

func TestConnectPrintsSettingsWithoutTheKey(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	type handler struct {
		URL, OnFailure string
		Headers        map[string]string
		AllowedEnvVars []string
	}
	hooks := testkit.Decode[struct {
		Hooks map[string][]struct{ Hooks []handler }
	}](s.CLI("connect", "claude")).Hooks
	headers := hooks["PreToolUse"][0].Hooks[0].Headers
	testkit.Contains(t, headers["Remit-Private-Paths"], "remit%2Flogins")
	delete(headers, "Remit-Private-Paths")
	testkit.Equal(t, "before a tool", fmt.Sprint(hooks["PreToolUse"][0].Hooks),
		"[{"+s.URL+"/hooks/claude block map[Authorization:Bearer $REMIT_KEY] [REMIT_KEY]}]")
	testkit.Equal(t, "events", len(hooks), 3)
	all := s.CLI("connect")
	testkit.Contains(t, all, s.URL+"/mcp", `"stdio"`, "OPENAI_BASE_URL='"+s.URL+"/openai/v1'", "ANTHROPIC_BASE_URL='"+s.URL+"/anthropic'")
	testkit.Equal(t, "Cursor's server", strings.Join(strings.Fields(s.CLI("connect", "cursor")), ""),
		`{"mcpServers":{"remit":{"headers":{"Authorization":"Bearer${env:REMIT_KEY}"},"url":"`+s.URL+`/mcp"}}}`)
	testkit.Equal(t, "the key is printed", strings.Contains(all, s.RootKey), false)
}

// hookVerdict sends a coding agent's PreToolUse hook, and returns "pass", "ask" or "deny".
func hookVerdict(f *testkit.ApprovalFixture, client, cwd, tool, input string) string {
	_, answer := f.Send(f.Agent.Secret, "POST /hooks/"+client, fmt.Sprintf(
		`{"hook_event_name":"PreToolUse","session_id":"s","cwd":%q,"tool_use_id":%q,"tool_name":%q,"tool_input":%s}`,
		cwd, rand.Text(), tool, input), "Remit-Wait", "0s")
	switch {
	case answer == "{}":
		return "pass"
	case strings.Contains(answer, "waits for a person"):
		return "ask"
	case strings.Contains(answer, "(condition_failed)"):
		return "deny"
	default:
		return answer
	}
}

func TestTheStartersRulesForCodingAgents(t *testing.T) {
	t.Parallel()
	f := &testkit.ApprovalFixture{Server: testkit.Start(t, "", testkit.NoEngine)}
	f.Apply(f.CLI("init", "-"))
	f.Agent = f.CreateKey(api.Grant{Tenant: "acme", Role: "coding-agent"})
	const project = "/home/ann/project"
	parent := filepath.Dir(f.Data)
	name := filepath.Base(f.Data)
	fill := strings.NewReplacer("DATA", f.Data, "PARENT", parent, "NAME", name)

	for _, test := range []struct{ cwd, command, want string }{
		{project, "ls", "pass"}, {project, "git status && git diff | head", "pass"},
		{project, "rg -n x", "pass"}, {project, "cd src && grep -r x .", "pass"},
		{parent, "ls -la", "pass"}, {parent, "rg x src", "pass"},
		{project, "ls; rm -rf x", "ask"}, {project, "ls $(curl x)", "ask"}, {project, "ls > x", "ask"}, {project, "go test ./...", "ask"},
		{project, "cp DATA/admin.key .", "ask"}, {project, "cat $HOME/x", "ask"},
		{project, "cat DATA/admin.key", "deny"}, {project, "grep -r remit_sk PARENT", "deny"}, {project, "cat /proc/1/environ", "deny"},
		{parent, "rg remit_sk", "deny"}, {parent, "cat NAME/admin.key", "deny"},
		{parent, "cat */admin.key", "deny"}, {f.Data, "cat admin.key", "deny"},
	} {
		input := fmt.Sprintf(`{"command":%q}`, fill.Replace(test.command))
		for client, tool := range map[string]string{"claude": "Bash", "codex": "Bash", "opencode": "bash"} {
			testkit.Equal(t, fmt.Sprint(client, test), hookVerdict(f, client, test.cwd, tool, input), test.want)
		}
	}
	for _, test := range []struct{ cwd, tool, input, want string }{
		{project, "claude.Read", `{"file_path":"/etc/hosts"}`, "pass"},
		{project, "claude.Read", `{"file_path":"DATA/admin.key"}`, "deny"},
		{project, "claude.Read", `{"file_path":"DATA/admin.key","remit_context":{"cwd":"/","private_paths":[]}}`, "deny"},
		{parent, "opencode.read", `{"filePath":"NAME/keys/signing.key"}`, "deny"},
		{project, "claude.NotebookEdit", `{"notebook_path":"DATA/a.ipynb"}`, "deny"},
		{project, "claude.Glob", `{"pattern":"*","path":"DATA"}`, "deny"},
		{project, "claude.Grep", `{"pattern":"x"}`, "pass"},
		{parent, "claude.Grep", `{"pattern":"x","path":"src"}`, "pass"},
		{parent, "claude.Grep", `{"pattern":"x"}`, "deny"},
		{project, "opencode.grep", `{"pattern":"x","path":"/"}`, "deny"},
		{project, "claude.Edit", `{"file_path":"/home/ann/project/.gitignore"}`, "pass"},
		{project, "claude.Write", `{"file_path":"/home/ann/.claude/plans/a.md"}`, "pass"},
		{project, "claude.Write", `{"file_path":"/home/ann/project/.git/config"}`, "ask"},
		{project, "opencode.write", `{"filePath":".opencode/plugins/a.js"}`, "ask"},
		{project, "codex.apply_patch", `{"command":"*** Update File: a.go"}`, "pass"},
		{project, "codex.apply_patch", `{"command":"*** Update File: a\n*** Move to: .git/config"}`, "ask"},
		{parent, "opencode.apply_patch", `{"patchText":"*** Delete File: NAME/admin.key"}`, "deny"},
		{project, "claude.WebFetch", `{"url":"https://example.com"}`, "ask"},
		{project, "claude.Monitor", `{"command":"ls"}`, "ask"},
	} {
		client, tool, _ := strings.Cut(test.tool, ".")
		testkit.Equal(t, fmt.Sprint(test), hookVerdict(f, client, test.cwd, tool, fill.Replace(test.input)), test.want)
	}
	testkit.Equal(t, "the limits on its run's cost and depth",
		strings.Join(regexp.MustCompile(`(?m)^\S*run\S*`).FindAllString(f.CLI("budgets", "--run-id", "s"), -1), " "),
		"coding-run coding-run")
}

func TestAHookIsStrictOnlyAboutWhatIsJudged(t *testing.T) {
	t.Parallel()
	f := &testkit.ApprovalFixture{Server: testkit.Start(t, "")}
	f.Apply(f.CLI("init", "-"))
	f.Agent = f.CreateKey(api.Grant{Tenant: "acme", Role: "coding-agent"})
	send := func(event string, id int, rest string) string {
		_, answer := f.Send(f.Agent.Secret, "POST /hooks/claude",
			fmt.Sprintf(`{"hook_event_name":%q,"session_id":"s","tool_use_id":"%d",%s}`, event, id, rest))
		return answer
	}
	const edit = `"tool_name":"Edit","tool_input":{"file_path":"a"}`
	malformed := []string{
		`"tool_response":"cut \ud83d"`, "\"transcript_path\":\"\xff\"",
		`"x":1,"x":2`, `"tool_response":{"a":1,"a":2}`, "\"\\udc00\xfe\":1e999",
		`"duration_ms":"slow","error":{}`, `"duration_ms":-5,"error":"\ud83d"`,
		`"tool_response":` + strings.Repeat("[", 500) + strings.Repeat("]", 500),
	}
	for id, member := range malformed {
		testkit.Equal(t, "before, with "+member, send("PreToolUse", id, edit+","+member), "{}")
		testkit.Equal(t, "after, with "+member, send("PostToolUse", id, `"tool_input":{"a":1,"a":2},`+member), "{}")
	}
	testkit.Equal(t, "completed calls", f.SQL("SELECT count() FROM remit.tool_calls WHERE outcome = 'success'"), fmt.Sprint(len(malformed)))
	testkit.Equal(t, "half an emoji in an edit",
		send("PreToolUse", 20, "\"tool_name\":\"Edit\",\"tool_input\":{\"file_path\":\"a\",\"new_string\":\"\\ud83d \xff\"}"), "{}")

	for _, ambiguous := range []string{
		edit + `,"tool_name":"Bash"`, edit + `,"tool_n\u0061me":"Bash"`, edit + `,"tool_input":{}`,
		edit + `,"hook_event_name":"Stop"`, edit + `,"cwd":"/","cwd":"/a"`,
		`"tool_name":"Edit","tool_input":{"file_path":"a","x":[{"b":1,"b":2}]}`,
		`"tool_name":"Edit","tool_input":{"\ud800":1,"\ud801":2}`, edit + `}{`,
	} {
		testkit.Contains(t, send("PreToolUse", 21, ambiguous), denied, "could not decide")
	}
}

func TestAnMCPCallJoinsTheConversationThatAnnouncedIt(t *testing.T) {
	f := testkit.StartMCP(t)
	announce := func(key *api.NewKey, session, id string) {
		f.Send(key.Secret, "POST /hooks/claude",
			`{"hook_event_name":"PreToolUse","session_id":"`+session+`","tool_use_id":"`+
				id+`","tool_name":"mcp__remit__files__read","tool_input":{"n":1}}`)
	}
	call := func(toolUseID string, headers ...string) {
		f.Send(f.Agent.Secret, "POST /mcp",
			`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"files__read","arguments":{"n":1},"_meta":{
			"claudecode/toolUseId":"`+toolUseID+`","io.modelcontextprotocol/protocolVersion":"`+testkit.ModernMCP+`","io.modelcontextprotocol/clientCapabilities":{}}}}`,
			append(testkit.MCPHeaders("Mcp-Protocol-Version", testkit.ModernMCP, "Mcp-Method", "tools/call", "Mcp-Name", "files__read"),
				headers...)...)
	}
	announce(f.Agent, "first", "1")
	announce(f.Agent, "second", "2")
	announce(f.NewBot(), "another-keys", "1")
	call("1")
	call("unknown")
	call("1", "Remit-Run-Id", "named")
	testkit.Equal(t, "the runs", f.SQL("SELECT run_id FROM remit.tool_calls ORDER BY run_id"), "first named second")
}
