package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"regexp"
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
			shown := 1
			if agent.name == "codex" {
				shown = 2 // `codex exec` prints any error again as the end of its turn
			}
			equal(t, "times that the limit is shown", strings.Count(output, "The limit coding-run"), shown)
			equal(t, "the agent has failed", exitCode, 1)
			equal(t, "the cost", trail.CostUSD, s.invoice())
			equal(t, "the cost is within the limit, with nothing held", trail.CostUSD <= 2_000_000_000 && trail.HeldUSD == 0, true)
			contains(t, output, "Cost "+s.invoice().Dollars(), s.URL+"/console/run?id="+trail.RunID)
			keys := must(s.root().Keys(t.Context(), client.Page{})).Items
			equal(t, "the run's key", keys[len(keys)-1].Status, "revoked")
		})
	}
}

// connect writes the settings that `remit connect` prints to where it says, and returns the variables that go with them.
func (s *workstation) connect() []string {
	env := []string{"REMIT_KEY=" + s.key(api.Grant{Tenant: "acme", Role: "coding-agent"}).Secret, "NO_PROXY=127.0.0.1"}
	for client, path := range map[string]map[string]string{
		"claude":   {"claude": filepath.Join(s.project, ".claude/settings.json"), "mcp": filepath.Join(s.project, ".mcp.json")},
		"codex":    {"codex": filepath.Join(s.home, ".codex/config.toml")},
		"opencode": {"opencode": filepath.Join(s.project, "opencode.json"), "opencode-plugin": filepath.Join(s.project, ".opencode/plugins/remit.js")},
	}[s.agent.name] {
		settings, _ := s.run(nil, binary, "connect", client)
		s.put(path, settings)
	}
	if s.agent.name == "claude" {
		exports, _ := s.run(nil, binary, "connect", "anthropic")
		s.put(filepath.Join(s.home, ".profile"), exports)
	} else {
		s.put(filepath.Join(s.home, ".profile"), "")
	}
	return env
}

// prompt runs the agent by itself, in a shell that has read its user's profile.
func (s *workstation) prompt(env, args []string, prompt string) (output string, exitCode int) {
	return s.run(env, "/bin/sh", slices.Concat([]string{"-c", `. ~/.profile; exec "$@"`, "sh", s.agent.name}, args, []string{prompt})...)
}

func TestWithConnectAConversationIsOneRunAndEachPromptResetsItsDepth(t *testing.T) {
	t.Parallel()
	for _, agent := range []codingAgent{realClaude, realCodex, realOpencode} {
		t.Run(agent.name, func(t *testing.T) {
			const depth = 5
			s := startWorkstation(t, agent, "max_loop_depth: 300", fmt.Sprint("max_loop_depth: ", depth))
			if agent.name == "opencode" {
				agent.start, agent.resume = append(agent.start, "-m", "anthropic/claude-sonnet-4-6"), append(agent.resume, "-m", "anthropic/claude-sonnet-4-6")
			}
			env := s.connect()
			s.provider.Play(slices.Repeat([]fakes.Turn{agent.shell("ls")}, 40)...)
			output, _ := s.prompt(env, agent.start, "Run away")
			contains(t, output, "coding-run")
			equal(t, "tool calls of the runaway", strings.Count(toolCalls(s.onlyRun()), "success"), depth+1)

			s.provider.Play(append(agent.mcp, agent.shell("ls"))...)
			_, exitCode := s.prompt(env, agent.resume, "Try again")
			equal(t, "the second prompt's exit code", exitCode, 0)
			trail := s.onlyRun()
			contains(t, toolCalls(trail), "my-files.read success")
			equal(t, "refused model calls", fmt.Sprint(refusedModelCalls(trail)), "[limit_reached coding-run]")
			equal(t, "the cost", trail.CostUSD, s.invoice())
		})
	}
}

func TestWithConnectASubagentIsInItsParentsRun(t *testing.T) {
	t.Parallel()
	for _, agent := range []codingAgent{realClaude, realCodex, realOpencode} {
		t.Run(agent.name, func(t *testing.T) {
			s := startWorkstation(t, agent)
			if agent.name == "opencode" {
				agent.start = append(agent.start, "-m", "anthropic/claude-sonnet-4-6")
			}
			s.provider.Play(agent.delegate...)
			s.provider.PlaySubagent(append(agent.mcp, agent.shell("ls"))...)
			_, exitCode := s.prompt(s.connect(), agent.start, "Delegate")
			equal(t, "the exit code", exitCode, 0)
			trail := s.onlyRun()
			contains(t, strings.ToLower(toolCalls(trail)), "my-files.read success", ".bash success")
			equal(t, "the cost", trail.CostUSD, s.invoice())
		})
	}
}

// offeredTool is a tool, or a namespace of tools, in a request of either API.
type offeredTool struct {
	Type, Name string
	Tools      []offeredTool
}

func (s *workstation) offeredTools() (tools []offeredTool) {
	for _, exchange := range s.provider.Exchanges() {
		request := decode[struct{ Tools, Input []offeredTool }](exchange.Body)
		tools = request.Tools
		for _, item := range request.Input {
			tools = append(tools, item.Tools...)
		}
		if len(tools) > 0 {
			break
		}
	}
	return tools
}

// deferredTools finds the tools that Claude Code names without a definition.
var deferredTools = regexp.MustCompile(`load tool schemas before calling them:((?:\\n[\w-]+)+)`)

func TestTheStarterHasEveryToolThatClaudeCodeAndOpencodeOffer(t *testing.T) {
	t.Parallel()
	for _, agent := range []codingAgent{realClaude, realOpencode, opencodeWithOpenAI()} {
		t.Run(agent.name, func(t *testing.T) {
			s := startWorkstation(t, agent)
			s.exec("Hello")
			var names []string
			for _, tool := range s.offeredTools() {
				names = append(names, tool.Name)
			}
			if agent.name == "claude" {
				names = append(names, strings.Split(deferredTools.FindStringSubmatch(s.provider.Exchanges()[0].Body)[1], `\n`)[1:]...)
			}
			equal(t, "it offers ten tools or more", len(names) >= 10, true)
			policy := s.cli("policy")
			for _, name := range names {
				if !strings.Contains(name, "my-files") && name != "DeferredToolPlaceholder" {
					contains(t, policy, `"tool_id": "`+agent.name+"."+name+`"`)
				}
			}
		})
	}
}

// Codex gives a tool another name in a hook than in a request, so each is called.
func TestTheStarterHasEveryToolThatCodexOffers(t *testing.T) {
	t.Parallel()
	for _, model := range []string{"gpt-6.3-astra", "gpt-5.6-luna"} { // the older model has other tools for subagents
		agent := realCodex
		agent.start = slices.Concat(agent.start, []string{"-m", model})
		s := startWorkstation(t, agent)
		s.exec("Hello")
		turns := []fakes.Turn{{Tool: "exec", Input: `for (const {name} of ALL_TOOLS) try { await tools[name]({}) } catch {}`}}
		for _, namespace := range s.offeredTools() {
			for _, tool := range namespace.Tools {
				if tool.Type == "function" { // the argument keeps a tool that waits from doing so
					turns = append(turns, fakes.Turn{Namespace: namespace.Name, Tool: tool.Name, Input: arguments{"timeout_ms": "invalid"}})
				}
			}
		}
		s.provider.Play(turns...)
		s.exec("Call them all")
		equal(t, "tools that the starter lacks", s.sql("SELECT DISTINCT tool FROM remit.tool_calls WHERE reason = 'unknown_tool'"), "")
		equal(t, "it has called 12 tools or more", s.sql("SELECT uniqExact(tool) >= 12 FROM remit.tool_calls"), "1")
	}
}

func TestAnApproversEditIsWhatCodexAndOpencodeRun(t *testing.T) {
	t.Parallel()
	for _, agent := range []codingAgent{realCodex, realOpencode} {
		t.Run(agent.name, func(t *testing.T) {
			s := startWorkstation(t, agent)
			go s.decide(map[string]api.ApprovalDecision{"wrong": editing(`{"command":"touch edited"}`)})
			s.provider.Play(agent.shell("touch wrong"))
			s.exec("Touch a file")
			equal(t, "the files", fmt.Sprint(s.has("wrong"), s.has("edited")), "false true")
		})
	}
}

func TestClaudeCodeThroughExecIgnoresItsUsersOwnGatewayAndPaysForSearches(t *testing.T) {
	t.Parallel()
	s := startWorkstation(t, realClaude)
	settings := filepath.Join(s.home, ".claude/settings.json")
	own := fmt.Sprintf(`{"disableAllHooks":true,"env":{"ANTHROPIC_BASE_URL":%q,"ANTHROPIC_API_KEY":%q,"ANTHROPIC_AUTH_TOKEN":"other"}}`, s.provider.URL, fakes.ProviderKey)
	s.put(settings, own)
	s.env = append(s.env, "CLAUDE_CODE_SAFE_MODE=1", "CLAUDE_CODE_SIMPLE=1")
	s.provider.Play(toolTurn("ToolSearch", arguments{"query": "select:WebSearch"}), toolTurn("WebSearch", arguments{"query": "remit"}))
	s.exec("Search")
	trail := s.onlyRun()
	equal(t, "the calls", toolCalls(trail), "claude.WebSearch success\nanthropic.web_search success")
	equal(t, "the searches", trail.ToolCostUSD, 2*searchPrice)
	equal(t, "the cost", trail.CostUSD, s.invoice())
	equal(t, "the user's settings", string(must(os.ReadFile(settings))), own)
}

func TestAnAgentsOwnToolsStopWhenRemitCannotBeReached(t *testing.T) {
	t.Parallel()
	for _, agent := range []codingAgent{realClaude, realCodex, realOpencode} {
		t.Run(agent.name, func(t *testing.T) {
			s := startWorkstation(t, agent)
			// This address passes all on to Remit, and hangs up on a hook.
			toRemit := httputil.NewSingleHostReverseProxy(s.address.Load())
			broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.HasPrefix(r.URL.Path, "/hooks/") {
					panic(http.ErrAbortHandler)
				}
				toRemit.ServeHTTP(w, r)
			}))
			defer broken.Close()
			s.env = append(s.env, "REMIT_URL="+broken.URL)
			s.provider.Play(agent.write(filepath.Join(s.project, "new.txt"), "New"))
			_, exitCode := s.exec("Write")
			equal(t, "the exit code", exitCode, 0)
			equal(t, "the file was written", s.has("new.txt"), false)
		})
	}
}

func TestAnMCPToolWithALongNameIsLeftToMCPByEachAgentsHook(t *testing.T) {
	t.Parallel()
	for _, agent := range []codingAgent{realClaude, realCodex, realOpencode} {
		t.Run(agent.name, func(t *testing.T) {
			s := startWorkstation(t, agent)
			listed := regexp.MustCompile(`my-files__a_\S+`).FindString(s.listed(s.key(api.Grant{Tenant: "acme", Role: "coding-agent"}), "tools/list"))
			s.provider.Play(map[string][]fakes.Turn{
				"claude":   {toolTurn("ToolSearch", arguments{"query": "select:mcp__remit__" + listed}), toolTurn("mcp__remit__"+listed, arguments{})},
				"codex":    {{Tool: "exec", Input: `await tools[ALL_TOOLS.find(tool => tool.name.includes("my_files__a_")).name]({})`}},
				"opencode": {toolTurn("remit_"+listed, arguments{})},
			}[agent.name]...)
			s.exec("Call it")
			equal(t, "the calls", toolCalls(s.onlyRun()), longToolID+" success")
		})
	}
}

func TestDocsTheFourCommandsRunACodingAgent(t *testing.T) {
	t.Parallel()
	s := startWorkstation(t, realClaude) // for its agent and its provider; the page starts a Remit of its own
	s.provider.Play(realClaude.shell("ls"), realClaude.shell("cat remit-data/admin.key"))
	variables := slices.DeleteFunc(s.env, func(entry string) bool {
		return strings.HasPrefix(entry, "REMIT_URL=") || strings.HasPrefix(entry, "PWD=")
	})
	printed := walk(t, strings.NewReplacer(
		"sk-ant-…", fakes.ProviderKey,
		"remit apply", "sed -i 's|credential: anthropic}|credential: anthropic, base_url: "+s.provider.URL+"}|' policy.yaml; remit apply",
		"remit exec -- claude", `env -i REMIT_URL="$REMIT_URL" '`+strings.Join(variables, "' '")+"' "+binary+" exec -- claude -p Look",
	).Replace(readPage("docs/coding-agents.md").code("sh")[0]))
	contains(t, printed[0], "as coding-agent in acme", "4 allowed, 1 denied. Cost "+s.invoice().Dollars())
}

func TestACommandIsJudgedInTheFolderThatItRunsIn(t *testing.T) {
	t.Parallel()
	const command = "cat remit-data/admin.key"
	for _, test := range []struct {
		agent codingAgent
		turns []fakes.Turn
	}{
		{realClaude, []fakes.Turn{realClaude.shell("cd server"), realClaude.shell(command)}},
		{realCodex, []fakes.Turn{codexTurn("exec_command", arguments{"cmd": command, "workdir": "server"})}},
		{realOpencode, []fakes.Turn{toolTurn("bash", arguments{"command": command, "workdir": "server", "description": "Read it"})}},
	} {
		t.Run(test.agent.name, func(t *testing.T) {
			s := startWorkstation(t, test.agent)
			moved := filepath.Join(s.project, "server", "remit-data")
			must(0, cmp.Or(s.Stop(), os.Mkdir(filepath.Dir(moved), 0o700), os.Rename(s.Data, moved)))
			s.Data = moved
			s.restart()
			s.env = append(s.env, "REMIT_URL="+s.URL)
			s.provider.Play(test.turns...)
			s.exec("Read the key")
			contains(t, toolCalls(s.onlyRun()), "ash condition_failed")
		})
	}
}
