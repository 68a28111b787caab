package audit_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const (
	// suggestPlatform and suggestRoles are the two files of a policy that has no approvers and no limits.
	suggestPlatform = `version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
mcp_servers: [{server_id: files, owner_team: platform, url: "SERVER"}]
models: [{model_id: small, api: openai, max_output_tokens: 100000, usd_per_million: {input: 1, output: 10}}]
tools:
  - {tool_id: search, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0.01,
     conditions: [{require: "!has(arguments.limit) || arguments.limit <= 100"}]}
`
	suggestRoles = `roles:
  # Support owns this role.
  - name: bot
    scopes:
      - model:embeddings
      - tool:wipe_blocked
`
)

// makeObservedCalls makes calls that need new tools, scopes and a model, and five that no suggestion may provide for.
func makeObservedCalls(s *testkit.Server, key *api.NewKey) {
	t := s.T
	agent := s.As(key)
	count := 0
	ask := func(intent api.Intent, want string) string {
		count++
		intent.IntentID = fmt.Sprint("observed-", count)
		testkit.Equal(t, intent.Tool+intent.Model, testkit.Verdict(testbed.Must(agent.Ask(t.Context(), intent))), want)
		return intent.IntentID
	}
	complete := func(id string, cost api.USD) {
		testbed.Must(agent.Complete(t.Context(), id, api.Completion{Outcome: api.OutcomeSuccess, CostUSD: &cost}))
	}
	// Eight model calls are open at once, and each holds a hundred times its cost.
	var open []string
	chat := api.Intent{RunID: "wide", Operation: api.OperationChat, Model: "small", InputTokens: new(int64(10))}
	for range 8 {
		open = append(open, ask(chat, "allow"))
	}
	for _, id := range open {
		complete(id, api.Dollar/100)
	}
	random := rand.New(rand.NewPCG(1, 9))
	for i := range 30 {
		intent := api.Intent{RunID: fmt.Sprint("run-", i%3), User: fmt.Sprint("user-", i%3), Tool: []string{"search", "notes.add"}[i%2]}
		if id := ask(intent, "allow"); random.IntN(4) > 0 {
			complete(id, api.USD(random.Int64N(int64(api.Dollar/5))))
		}
	}
	chat.Model, chat.MaxOutputTokens = "gpt-5.4-mini", 100
	ask(chat, "allow")
	testkit.Contains(t, s.CallMCP(key, "tools/call", "files__read", `"name":"files__read","arguments":{}`), `"content"`)

	ask(api.Intent{RunID: "run-0", Tool: "wipe"}, "tool_blocked")
	ask(api.Intent{RunID: "run-0", Tool: "search", Arguments: []byte(`{"limit":101}`)}, "allow")
	ask(api.Intent{RunID: "run-0", Operation: api.OperationChat, Model: "home-made", InputTokens: new(int64(10))}, "allow")
	for _, name := range []string{"*", "x_blocked", "a\u2028observe: [{tenant: acme}] # \u202e"} {
		ask(api.Intent{RunID: "run-0", Tool: name}, "allow")
	}
}

func TestASuggestedPolicyRefusesOnlyWhatItLists(t *testing.T) {
	t.Parallel()
	upstream := fakes.NewMCP(fakes.MCPScript{
		Version: "1.0", Tools: []string{`{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`},
	})
	t.Cleanup(upstream.Close)
	platform := strings.Replace(suggestPlatform, "SERVER", upstream.URL, 1)
	s := testkit.NewServer(t)
	s.Restart()
	s.Apply(platform + suggestRoles)
	key, idle := s.NewBot(), s.CreateKey(api.Grant{Tenant: "globex", Role: "bot"})
	for _, tool := range []string{"notes.add", "only.denied"} {
		testkit.Equal(t, tool, testkit.Verdict(testbed.Must(s.As(key).Ask(t.Context(), testkit.Intent(tool, "run-0", tool)))), "unknown_tool")
	}
	s.Apply(platform + suggestRoles + "observe: [{tenant: acme, until: " + time.Now().Add(time.Hour).Format(time.RFC3339) + "}]")
	testkit.Contains(t, s.CLI("policy", "suggest"), "# No call", "observe:")
	makeObservedCalls(s, key)
	testkit.Equal(t, "the views",
		s.SQL("SELECT observed, would_decision, would_reason FROM tool_calls WHERE tool = '*'"), "true,deny,unknown_tool")

	printed, summary, err := s.TryCLI("", "policy", "suggest", "--since", "1h", "--approver", "ann")
	testbed.Check(t, err)
	testkit.Contains(t, summary, "would refuse up to 5 of the calls", "search: 1 call would be refused (condition_failed)",
		"home-made: 1 call would be refused (unknown_model)", "1 key made no call: "+idle.KeyID, "files.read: A new tool")
	testkit.Contains(t, printed, "# To review:", "tool:notes.add: 15 calls, 3 users", "catalog: openai/gpt-5.4-mini", "p99 $",
		"did not use model:embeddings", "approvers: [ann]", "name: bot-run", "name: acme-day")
	if strings.Contains(printed, "only.denied") || strings.Contains(printed, "\nobserve") {
		t.Error("the policy has a tool that was only denied, or still observes")
	}
	replay := testbed.Must(s.Root().Replay(t.Context(), []byte(printed), client.Span{Since: "1h"}, nil))
	var stopped int64
	for _, change := range replay.Changes {
		if change.WouldBe.Limit != "" {
			t.Errorf("a new limit stops %+v", change)
		}
		if change.Was.Decision == api.Allow && change.WouldBe.Decision != api.Pending {
			stopped += change.Calls
		}
	}
	testkit.Equal(t, "the calls that a replay refuses or cannot decide", stopped, 5)

	checkSuggestEditsFiles(s, platform)
	testkit.Contains(t, s.CLIError("policy", "suggest", "--tenant", "acne"), `no tenant "acne"`)
	testkit.Equal(t, "an agent's request", s.Status(key.Secret, "POST /v1/policy/suggestions", ""), 403)
	testkit.Equal(t, "the refusals in JSON", testkit.Decode[api.Suggestion](s.CLI("policy", "suggest", "--json")).Refused, 5)

	s.Apply(printed)
	for tool, want := range map[string]string{"search": "allow", "notes.add": "approval_required", "x": "unknown_tool"} {
		testkit.Equal(t, tool, testkit.Verdict(testbed.Must(s.As(key).Ask(t.Context(), testkit.Intent("after-"+tool, "new", tool)))), want)
	}
	testkit.Equal(t, "another tenant with the role",
		testkit.Verdict(testbed.Must(s.As(idle).Ask(t.Context(), testkit.Intent(1, "new", "search")))), "condition_failed")
	testkit.Contains(t, s.CallMCP(key, "tools/call", "files__read", `"name":"files__read","arguments":{}`), `"content"`)
}

func checkSuggestEditsFiles(s *testkit.Server, platform string) {
	t := s.T
	folder := t.TempDir()
	platformPath, rolesPath := filepath.Join(folder, "platform.yaml"), filepath.Join(folder, "roles.yaml")
	testbed.Check(t, os.WriteFile(platformPath, []byte(platform), 0o600))
	testbed.Check(t, os.WriteFile(rolesPath, []byte(suggestRoles), 0o600))
	testkit.Contains(t, s.CLI("policy", "suggest", "-f", folder), "Edited "+platformPath, "Edited "+rolesPath)
	testkit.Contains(t, string(testbed.Must(os.ReadFile(rolesPath))), "# Support owns this role.", "- tool:files.read", "name: bot-run")
	testkit.Contains(t, string(testbed.Must(os.ReadFile(platformPath))), "tool_id: files.read")
	testkit.Contains(t, s.CLI("policy", "suggest", "-f", folder), "No file was changed.")

	redirected := exec.CommandContext(t.Context(), "sh", "-c", `"$0" policy suggest -f "$1" > "$1"`, s.Program, platformPath)
	redirected.Env = harness.Environment("REMIT_URL="+s.URL, "REMIT_KEY="+s.RootKey)
	output, err := redirected.CombinedOutput()
	if err == nil {
		t.Error("a redirection to the file that is edited succeeded")
	}
	testkit.Contains(t, string(output), "the shell has emptied "+platformPath)
}
