package agents_test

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
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// opencodeWithOpenAI is opencode with an OpenAI model, with which it edits files by patches.
func opencodeWithOpenAI() testkit.CodingAgent {
	agent := testkit.Opencode
	agent.API = "OPENAI"
	agent.Write = func(path, text string) fakes.Turn {
		return testkit.ToolTurn("apply_patch", testkit.Arguments{"patchText": testkit.AddFilePatch(path, text)})
	}
	return agent
}

func TestACodingAgentWorksThroughExecAsOneRunAtTheExactCost(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		agent              testkit.CodingAgent
		shell, read, write string
		// capped makes --max-cost stop the run, and not the policy's limit.
		capped bool
	}{
		"claude":          {testkit.Claude, "claude.Bash", "claude.Read", "claude.Write", true},
		"codex":           {testkit.Codex, "codex.Bash", "codex.view_image", "codex.apply_patch", false},
		"opencode":        {testkit.Opencode, "opencode.bash", "opencode.read", "opencode.write", false},
		"opencode-openai": {opencodeWithOpenAI(), "opencode.bash", "opencode.read", "opencode.apply_patch", false},
	} {
		t.Run(name, func(t *testing.T) {
			agent := test.agent
			edits, flags := []string{"max_cost_usd: 50, max_loop_depth", "max_cost_usd: 2, max_loop_depth"}, []string{}
			if test.capped {
				edits, flags = nil, []string{"--max-cost", "2"}
			}
			w := testkit.StartWorkstation(t, agent, edits...)
			go decideApprovals(w, map[string]api.ApprovalDecision{"approved": testkit.Approve})
			rootKeyFile := filepath.Join(w.Data, "admin.key")
			last := agent.Shell("pwd")
			last.Longest = true
			w.Provider.Play(slices.Concat([]fakes.Turn{
				agent.Shell("grep -r Hello ."), agent.Write(filepath.Join(w.Project, "new.txt"), "New"),
				agent.Read(rootKeyFile), agent.Shell("cat " + rootKeyFile), agent.Write(filepath.Join(w.Data, "x"), "x"),
				agent.Shell("ls; rm -rf hello.txt"), agent.Shell("env > approved"),
			}, agent.MCP, slices.Repeat([]fakes.Turn{last}, 10))...)

			output, exitCode := execAgent(w, "Tidy up", flags...)

			trail := onlyRun(w)
			calls, _, _ := strings.Cut(toolCalls(trail), "\nmy-files.read success\n")
			testkit.Equal(t, "the calls before the one over MCP", calls, strings.Join([]string{
				test.shell + " success", test.write + " success",
				test.read + " condition_failed", test.shell + " condition_failed", test.write + " condition_failed",
				test.shell + " approval_denied", test.shell + " success admin",
			}, "\n"))
			testkit.Equal(t, "the files",
				fmt.Sprint(projectHas(w, "new.txt"), projectHas(w, "hello.txt"), projectHas(w, "approved")), "true true true")
			exchanges := w.Provider.Exchanges()
			conversation := exchanges[len(exchanges)-1].Body
			testkit.Contains(t, conversation, "hello.txt:Hello", "closed to agents", "approval_denied")
			agentsEnv, _ := os.ReadFile(filepath.Join(w.Project, "approved"))
			for _, secret := range []string{w.RootKey, fakes.ProviderKey} {
				testkit.Equal(t, "the agent has seen a secret", strings.Contains(conversation+string(agentsEnv), secret), false)
			}

			limit := "coding-run"
			if test.capped {
				limit = trail.Calls[0].KeyID + ":max_cost_usd"
				testkit.Contains(t, output, "Spent "+w.Invoice().Dollars()+" of the cap of $2.00. The cap stopped 1 call")
			}
			testkit.Equal(t, "refused model calls", fmt.Sprint(refusedModelCalls(trail)), "[limit_reached "+limit+"]")
			shown := 1
			if agent.Name == "codex" {
				shown = 2 // `codex exec` prints any error again as the end of its turn
			}
			testkit.Equal(t, "times that the limit is shown", strings.Count(output, "The limit "+limit), shown)
			testkit.Equal(t, "the agent has failed", exitCode, 1)
			testkit.Equal(t, "the cost", trail.CostUSD, w.Invoice())
			testkit.Equal(t, "the cost is within the limit, with nothing held", trail.CostUSD <= 2_000_000_000 && trail.HeldUSD == 0, true)
			testkit.Contains(t, output, "Cost "+w.Invoice().Dollars(), w.URL+"/console/run?id="+trail.RunID)
			keys := testbed.Must(w.Root().Keys(t.Context(), client.Page{})).Items
			testkit.Equal(t, "the run's key", keys[len(keys)-1].Status, "revoked")
		})
	}
}

// connectAgent writes the settings that `remit connect` prints to where it says, and returns the variables that go with them.
func connectAgent(w *testkit.Workstation) []string {
	env := []string{"REMIT_KEY=" + w.CreateKey(api.Grant{Tenant: "acme", Role: "coding-agent"}).Secret, "NO_PROXY=127.0.0.1"}
	for client, path := range map[string]map[string]string{
		"claude": {"claude": filepath.Join(w.Project, ".claude/settings.json"), "mcp": filepath.Join(w.Project, ".mcp.json")},
		"codex":  {"codex": filepath.Join(w.Home, ".codex/config.toml")},
		"opencode": {"opencode": filepath.Join(w.Project, "opencode.json"),
			"opencode-plugin": filepath.Join(w.Project, ".opencode/plugins/remit.js")},
	}[w.Agent.Name] {
		settings, _ := runInProject(w, nil, testkit.Binary, "connect", client)
		w.WriteFile(path, settings)
	}
	if w.Agent.Name == "claude" {
		exports, _ := runInProject(w, nil, testkit.Binary, "connect", "anthropic")
		w.WriteFile(filepath.Join(w.Home, ".profile"), exports)
	} else {
		w.WriteFile(filepath.Join(w.Home, ".profile"), "")
	}
	return env
}

// promptAgent runs the agent by itself, in a shell that has read its user's profile.
func promptAgent(w *testkit.Workstation, env, args []string, promptAgent string) (output string, exitCode int) {
	return runInProject(w, env, "/bin/sh",
		slices.Concat([]string{"-c", `. ~/.profile; exec "$@"`, "sh", w.Agent.Name}, args, []string{promptAgent})...)
}

func TestWithConnectAConversationIsOneRunAndEachPromptResetsItsDepth(t *testing.T) {
	t.Parallel()
	for _, agent := range []testkit.CodingAgent{testkit.Claude, testkit.Codex, testkit.Opencode} {
		t.Run(agent.Name, func(t *testing.T) {
			const depth = 5
			w := testkit.StartWorkstation(t, agent, "max_loop_depth: 300", fmt.Sprint("max_loop_depth: ", depth))
			if agent.Name == "opencode" {
				// Without a title, opencode asks a model for one in the background, which could be after the limit is reached.
				agent.Start = append(agent.Start, "-m", "anthropic/claude-sonnet-4-6", "--title", "Runaway")
				agent.Resume = append(agent.Resume, "-m", "anthropic/claude-sonnet-4-6")
			}
			env := connectAgent(w)
			w.Provider.Play(slices.Repeat([]fakes.Turn{agent.Shell("ls")}, 40)...)
			output, _ := promptAgent(w, env, agent.Start, "Run away")
			testkit.Contains(t, output, "coding-run")
			testkit.Equal(t, "tool calls of the runaway", strings.Count(toolCalls(onlyRun(w)), "success"), depth+1)

			w.Provider.Play(append(agent.MCP, agent.Shell("ls"))...)
			_, exitCode := promptAgent(w, env, agent.Resume, "Try again")
			testkit.Equal(t, "the second prompt's exit code", exitCode, 0)
			trail := onlyRun(w)
			testkit.Contains(t, toolCalls(trail), "my-files.read success")
			testkit.Equal(t, "refused model calls", fmt.Sprint(refusedModelCalls(trail)), "[limit_reached coding-run]")
			testkit.Equal(t, "the cost", trail.CostUSD, w.Invoice())
			for _, call := range trail.Calls {
				t.Log(call.Model+call.Tool, call.Decision)
			}
		})
	}
}

func TestWithConnectASubagentIsInItsParentsRun(t *testing.T) {
	t.Parallel()
	for _, agent := range []testkit.CodingAgent{testkit.Claude, testkit.Codex, testkit.Opencode} {
		t.Run(agent.Name, func(t *testing.T) {
			w := testkit.StartWorkstation(t, agent)
			if agent.Name == "opencode" {
				agent.Start = append(agent.Start, "-m", "anthropic/claude-sonnet-4-6")
			}
			w.Provider.Play(agent.Delegate...)
			w.Provider.PlaySubagent(append(agent.MCP, agent.Shell("ls"))...)
			_, exitCode := promptAgent(w, connectAgent(w), agent.Start, "Delegate")
			testkit.Equal(t, "the exit code", exitCode, 0)
			trail := onlyRun(w)
			testkit.Contains(t, strings.ToLower(toolCalls(trail)), "my-files.read success", ".bash success")
			testkit.Equal(t, "the cost", trail.CostUSD, w.Invoice())
		})
	}
}

// offeredTool is a tool, or a namespace of tools, in a request of either API.
type offeredTool struct {
	Type, Name string
	Tools      []offeredTool
}

func offeredTools(w *testkit.Workstation) (tools []offeredTool) {
	for _, exchange := range w.Provider.Exchanges() {
		request := testkit.Decode[struct{ Tools, Input []offeredTool }](exchange.Body)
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

// deferredTools matches the list of tools that Claude Code names without sending their definitions.
var deferredTools = regexp.MustCompile(`load tool schemas before calling them:((?:\\n[\w-]+)+)`)

func TestTheStarterHasEveryToolThatClaudeCodeAndOpencodeOffer(t *testing.T) {
	t.Parallel()
	for _, agent := range []testkit.CodingAgent{testkit.Claude, testkit.Opencode, opencodeWithOpenAI()} {
		t.Run(agent.Name, func(t *testing.T) {
			w := testkit.StartWorkstation(t, agent)
			execAgent(w, "Hello")
			var names []string
			for _, tool := range offeredTools(w) {
				names = append(names, tool.Name)
			}
			if agent.Name == "claude" {
				names = append(names, strings.Split(deferredTools.FindStringSubmatch(w.Provider.Exchanges()[0].Body)[1], `\n`)[1:]...)
			}
			testkit.Equal(t, "it offers ten tools or more", len(names) >= 10, true)
			policy := w.CLI("policy")
			for _, name := range names {
				if !strings.Contains(name, "my-files") && name != "DeferredToolPlaceholder" {
					testkit.Contains(t, policy, `"tool_id": "`+agent.Name+"."+name+`"`)
				}
			}
		})
	}
}

// Codex names a tool differently in a hook than in a model request, so this test has it call each one.
func TestTheStarterHasEveryToolThatCodexOffers(t *testing.T) {
	t.Parallel()
	for _, model := range []string{"gpt-6.3-astra", "gpt-5.6-luna"} { // the older model has other tools for subagents
		agent := testkit.Codex
		agent.Start = slices.Concat(agent.Start, []string{"-m", model})
		w := testkit.StartWorkstation(t, agent)
		execAgent(w, "Hello")
		turns := []fakes.Turn{{Tool: "exec", Input: `for (const {name} of ALL_TOOLS) try { await tools[name]({}) } catch {}`}}
		for _, namespace := range offeredTools(w) {
			for _, tool := range namespace.Tools {
				if tool.Type == "function" { // the argument keeps a tool that waits from doing so
					turns = append(turns,
						fakes.Turn{Namespace: namespace.Name, Tool: tool.Name, Input: testkit.Arguments{"timeout_ms": "invalid"}})
				}
			}
		}
		w.Provider.Play(turns...)
		execAgent(w, "Call them all")
		testkit.Equal(t, "tools that the starter lacks",
			w.SQL("SELECT DISTINCT tool FROM remit.tool_calls WHERE reason = 'unknown_tool'"), "")
		testkit.Equal(t, "it has called 12 tools or more", w.SQL("SELECT uniqExact(tool) >= 12 FROM remit.tool_calls"), "1")
	}
}

func TestAnApproversEditIsWhatCodexAndOpencodeRun(t *testing.T) {
	t.Parallel()
	for _, agent := range []testkit.CodingAgent{testkit.Codex, testkit.Opencode} {
		t.Run(agent.Name, func(t *testing.T) {
			w := testkit.StartWorkstation(t, agent)
			go decideApprovals(w, map[string]api.ApprovalDecision{"wrong": testkit.ApproveWith(`{"command":"touch edited"}`)})
			w.Provider.Play(agent.Shell("touch wrong"))
			execAgent(w, "Touch a file")
			testkit.Equal(t, "the files", fmt.Sprint(projectHas(w, "wrong"), projectHas(w, "edited")), "false true")
		})
	}
}

func TestClaudeCodeThroughExecIgnoresItsUsersOwnGatewayAndPaysForSearches(t *testing.T) {
	t.Parallel()
	w := testkit.StartWorkstation(t, testkit.Claude)
	settings := filepath.Join(w.Home, ".claude/settings.json")
	own := fmt.Sprintf(`{"disableAllHooks":true,"env":{"ANTHROPIC_BASE_URL":%q,"ANTHROPIC_API_KEY":%q,"ANTHROPIC_AUTH_TOKEN":"other"}}`,
		w.Provider.URL, fakes.ProviderKey)
	w.WriteFile(settings, own)
	w.AgentEnv = append(w.AgentEnv, "CLAUDE_CODE_SAFE_MODE=1", "CLAUDE_CODE_SIMPLE=1")
	w.Provider.Play(testkit.ToolTurn("ToolSearch", testkit.Arguments{"query": "select:WebSearch"}),
		testkit.ToolTurn("WebSearch", testkit.Arguments{"query": "remit"}))
	execAgent(w, "Search")
	trail := onlyRun(w)
	testkit.Equal(t, "the calls", toolCalls(trail), "claude.WebSearch success\nanthropic.web_search success")
	testkit.Equal(t, "the searches", trail.ToolCostUSD, 2*testkit.SearchPrice)
	testkit.Equal(t, "the cost", trail.CostUSD, w.Invoice())
	testkit.Equal(t, "the user's settings", string(testbed.Must(os.ReadFile(settings))), own)
}

func TestAnAgentsOwnToolsStopWhenRemitCannotBeReached(t *testing.T) {
	t.Parallel()
	for _, agent := range []testkit.CodingAgent{testkit.Claude, testkit.Codex, testkit.Opencode} {
		t.Run(agent.Name, func(t *testing.T) {
			station := testkit.StartWorkstation(t, agent)
			// This proxy forwards everything to Remit, except that it drops the connection of a hook.
			toRemit := httputil.NewSingleHostReverseProxy(station.Address.Load())
			noHooks := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.HasPrefix(r.URL.Path, "/hooks/") {
					panic(http.ErrAbortHandler)
				}
				toRemit.ServeHTTP(w, r)
			}))
			defer noHooks.Close()
			station.AgentEnv = append(station.AgentEnv, "REMIT_URL="+noHooks.URL)
			station.Provider.Play(agent.Write(filepath.Join(station.Project, "new.txt"), "New"))
			_, exitCode := execAgent(station, "Write")
			testkit.Equal(t, "the exit code", exitCode, 0)
			testkit.Equal(t, "the file was written", projectHas(station, "new.txt"), false)
		})
	}
}

func TestAnMCPToolWithALongNameIsLeftToMCPByEachAgentsHook(t *testing.T) {
	t.Parallel()
	for _, agent := range []testkit.CodingAgent{testkit.Claude, testkit.Codex, testkit.Opencode} {
		t.Run(agent.Name, func(t *testing.T) {
			w := testkit.StartWorkstation(t, agent)
			listed := regexp.MustCompile(`my-files__a_\S+`).FindString(w.ListMCP(
				w.CreateKey(api.Grant{Tenant: "acme", Role: "coding-agent"}), "tools/list"))
			w.Provider.Play(map[string][]fakes.Turn{
				"claude": {testkit.ToolTurn("ToolSearch", testkit.Arguments{"query": "select:mcp__remit__" + listed}),
					testkit.ToolTurn("mcp__remit__"+listed, testkit.Arguments{})},
				"codex":    {{Tool: "exec", Input: `await tools[ALL_TOOLS.find(tool => tool.name.includes("my_files__a_")).name]({})`}},
				"opencode": {testkit.ToolTurn("remit_"+listed, testkit.Arguments{})},
			}[agent.Name]...)
			execAgent(w, "Call it")
			testkit.Equal(t, "the calls", toolCalls(onlyRun(w)), testkit.LongToolID+" success")
		})
	}
}

func TestACommandIsJudgedInTheFolderThatItRunsIn(t *testing.T) {
	t.Parallel()
	const command = "cat remit-data/admin.key"
	for _, test := range []struct {
		agent testkit.CodingAgent
		turns []fakes.Turn
	}{
		{testkit.Claude, []fakes.Turn{testkit.Claude.Shell("cd server"), testkit.Claude.Shell(command)}},
		{testkit.Codex, []fakes.Turn{testkit.CodexTurn("exec_command", testkit.Arguments{"cmd": command, "workdir": "server"})}},
		{testkit.Opencode,
			[]fakes.Turn{testkit.ToolTurn("bash", testkit.Arguments{"command": command, "workdir": "server", "description": "Read it"})}},
	} {
		t.Run(test.agent.Name, func(t *testing.T) {
			w := testkit.StartWorkstation(t, test.agent)
			moved := filepath.Join(w.Project, "server", "remit-data")
			testbed.Check(t, cmp.Or(w.Stop(), os.Mkdir(filepath.Dir(moved), 0o700), os.Rename(w.Data, moved)))
			w.Data = moved
			w.Restart()
			w.AgentEnv = append(w.AgentEnv, "REMIT_URL="+w.URL)
			w.Provider.Play(test.turns...)
			execAgent(w, "Read the key")
			testkit.Contains(t, toolCalls(onlyRun(w)), "ash condition_failed")
		})
	}
}
