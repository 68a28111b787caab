package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
)

func TestACodingAgentWorksThroughExecAsOneRunAtTheExactCost(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		agent              codingAgent
		shell, read, write string
	}{
		"claude":          {realClaude, "claude.Bash", "claude.Read", "claude.Write"},
		"codex":           {realCodex, "codex.Bash", "codex.view_image", "codex.apply_patch"},
		"opencode":        {realOpencode, "opencode.bash", "opencode.read", "opencode.write"},
		"opencode-openai": {opencodeWithOpenAI(), "opencode.bash", "opencode.read", "opencode.apply_patch"},
	} {
		t.Run(name, func(t *testing.T) {
			agent := test.agent
			s := startWorkstation(t, agent, "max_cost_usd: 50, max_loop_depth", "max_cost_usd: 2, max_loop_depth")
			go s.decide(map[string]api.ApprovalDecision{"approved": approve})
			rootKeyFile, last := filepath.Join(s.Data, "admin.key"), agent.shell("pwd")
			last.Longest = true
			s.provider.Play(slices.Concat([]fakes.Turn{
				agent.shell("grep -r Hello ."), agent.write(filepath.Join(s.project, "new.txt"), "New"),
				agent.read(rootKeyFile), agent.shell("cat " + rootKeyFile), agent.write(filepath.Join(s.Data, "x"), "x"),
				agent.shell("ls; rm -rf hello.txt"), agent.shell("env > approved"),
			}, agent.mcp, slices.Repeat([]fakes.Turn{last}, 10))...)

			output, exitCode := s.exec("Tidy up")

			trail := s.onlyRun()
			calls, _, _ := strings.Cut(toolCalls(trail), "\nmy-files.read success\n")
			equal(t, "the calls before the one over MCP", calls, strings.Join([]string{
				test.shell + " success", test.write + " success",
				test.read + " condition_failed", test.shell + " condition_failed", test.write + " condition_failed",
				test.shell + " approval_denied", test.shell + " success admin",
			}, "\n"))
			equal(t, "the files", fmt.Sprint(s.has("new.txt"), s.has("hello.txt"), s.has("approved")), "true true true")
			exchanges := s.provider.Exchanges()
			conversation := exchanges[len(exchanges)-1].Body
			contains(t, conversation, "hello.txt:Hello", "closed to agents", "approval_denied")
			agentsEnv, _ := os.ReadFile(filepath.Join(s.project, "approved"))
			for _, secret := range []string{s.RootKey, fakes.ProviderKey} {
				equal(t, "the agent has seen a secret", strings.Contains(conversation+string(agentsEnv), secret), false)
			}

			equal(t, "refused model calls", fmt.Sprint(refusedModelCalls(trail)), "[limit_reached coding-run]")
			contains(t, output, "coding-run")
			equal(t, "the agent has failed", exitCode, 1)
			equal(t, "the cost", trail.CostUSD, s.invoice())
			equal(t, "the cost is within the limit, with nothing held", trail.CostUSD <= 2_000_000_000 && trail.HeldUSD == 0, true)
			contains(t, output, "Cost "+s.invoice().Dollars(), s.URL+"/console/run?id="+trail.RunID)
			keys := must(s.root().Keys(t.Context(), client.Page{})).Items
			equal(t, "the run's key", keys[len(keys)-1].Status, "revoked")
		})
	}
}
