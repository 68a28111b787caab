package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
)

// codingAgent is a real agent, and the way that its model calls each kind of tool.
type codingAgent struct {
	name string
	// program is its binary in node_modules, with %s for the machine's architecture.
	program string
	// api is the provider whose key its user has.
	api string
	// start gives the arguments for a new conversation, and resume those for a further prompt of the last one.
	start, resume []string
	shell, read   func(string) fakes.Turn
	write         func(path, text string) fakes.Turn
	// mcp calls the tool my-files.read.
	mcp []fakes.Turn
	// delegate starts a subagent, and waits for it.
	delegate []fakes.Turn
}

type arguments = map[string]any

func toolTurn(tool string, input arguments) fakes.Turn { return fakes.Turn{Tool: tool, Input: input} }

// codexTurn calls a tool from JavaScript, as Codex's models do.
func codexTurn(tool string, input any) fakes.Turn {
	return fakes.Turn{Tool: "exec", Input: fmt.Sprintf("text(await tools.%s(%s))", tool, must(json.Marshal(input)))}
}

func addFilePatch(path, text string) string {
	return "*** Begin Patch\n*** Add File: " + path + "\n+" + text + "\n*** End Patch"
}

var (
	claudeArguments = []string{"--permission-mode=default", "--allowedTools=Bash,Read,Write,WebSearch,mcp__remit", "-p"}
	codexArguments  = []string{"exec", "--skip-git-repo-check", "-s", "danger-full-access", "--disable", "plugins", "-c", "analytics.enabled=false"}

	realClaude = codingAgent{
		name: "claude", program: "@anthropic-ai/claude-code-linux-%s/claude", api: "ANTHROPIC",
		start: claudeArguments, resume: append([]string{"--continue"}, claudeArguments...),
		shell: func(command string) fakes.Turn { return toolTurn("Bash", arguments{"command": command}) },
		read:  func(path string) fakes.Turn { return toolTurn("Read", arguments{"file_path": path}) },
		write: func(path, text string) fakes.Turn {
			return toolTurn("Write", arguments{"file_path": path, "content": text})
		},
		mcp: []fakes.Turn{
			toolTurn("ToolSearch", arguments{"query": "select:mcp__remit__my-files__read"}), toolTurn("mcp__remit__my-files__read", arguments{"n": 7}),
		},
		delegate: []fakes.Turn{toolTurn("Agent", arguments{"description": "Look", "prompt": fakes.SubagentTask, "run_in_background": false})},
	}
	realCodex = codingAgent{
		name: "codex", program: "@openai/codex-linux-%s/vendor/*/bin/codex", api: "OPENAI",
		start: codexArguments, resume: slices.Concat(codexArguments, []string{"resume", "--last"}),
		shell: func(command string) fakes.Turn { return codexTurn("exec_command", arguments{"cmd": command}) },
		read:  func(path string) fakes.Turn { return codexTurn("view_image", arguments{"path": path}) },
		write: func(path, text string) fakes.Turn { return codexTurn("apply_patch", addFilePatch(path, text)) },
		mcp:   []fakes.Turn{codexTurn("mcp__remit__my_files__read", arguments{"n": 7})},
		delegate: []fakes.Turn{
			{Namespace: "collaboration", Tool: "spawn_agent", Input: arguments{"task_name": "look", "message": fakes.SubagentTask}},
			{Namespace: "collaboration", Tool: "wait_agent", Input: arguments{}},
		},
	}
	realOpencode = codingAgent{
		name: "opencode", program: "opencode-linux-%s/bin/opencode", api: "ANTHROPIC",
		start: []string{"run"}, resume: []string{"run", "--continue"},
		shell: func(command string) fakes.Turn {
			return toolTurn("bash", arguments{"command": command, "description": "Run it"})
		},
		read: func(path string) fakes.Turn { return toolTurn("read", arguments{"filePath": path}) },
		write: func(path, text string) fakes.Turn {
			return toolTurn("write", arguments{"filePath": path, "content": text})
		},
		mcp:      []fakes.Turn{toolTurn("remit_my-files__read", arguments{"n": 7})},
		delegate: []fakes.Turn{toolTurn("task", arguments{"description": "Look", "prompt": fakes.SubagentTask, "subagent_type": "general"})},
	}
)

// opencodeWithOpenAI edits files with patches.
func opencodeWithOpenAI() codingAgent {
	agent := realOpencode
	agent.api = "OPENAI"
	agent.write = func(path, text string) fakes.Turn {
		return toolTurn("apply_patch", arguments{"patchText": addFilePatch(path, text)})
	}
	return agent
}

// offline keeps the agents from updating themselves, fetching anything or reporting on their use.
var offline = strings.Fields(`CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_TELEMETRY=1 DISABLE_AUTOUPDATER=1 AWS_EC2_METADATA_DISABLED=true
	METADATA_SERVER_DETECTION=none OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1
	OPENCODE_DISABLE_LSP_DOWNLOAD=1 OPENCODE_DISABLE_SHARE=1 npm_config_offline=true NO_COLOR=1`)

// longToolID is listed under the longest name that /mcp gives.
const longToolID = "my-files.a_tool_whose_name_is_longer_than_the_model_apis_take_for_a_function"

// workstation is a user's machine: Remit with the starter policy, one provider's key, an MCP server, an agent and a project.
type workstation struct {
	*world
	agent         codingAgent
	provider      *fakes.ScriptedProvider
	files         *fakes.MCP
	home, project string
	env           []string
}

// startWorkstation applies the starter after pairs of replacements.
func startWorkstation(t *testing.T, agent codingAgent, replacements ...string) *workstation {
	s := &workstation{agent: agent, provider: fakes.NewScriptedProvider(), home: t.TempDir(), project: t.TempDir()}
	s.files = fakes.NewMCP(fakes.MCPScript{Version: "1.0", Tools: []string{
		`{"name":"read","description":"Reads","inputSchema":{"type":"object","properties":{"n":{"type":"integer"}}},"annotations":{"readOnlyHint":true}}`,
	}})
	// Whatever an agent sends anywhere but to Remit ends here.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	t.Cleanup(func() { s.provider.Close(); s.files.Close(); proxy.Close() })
	providerKey := agent.api + "_API_KEY=" + fakes.ProviderKey
	s.world = start(t, "", providerKey)

	architecture := strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	programs := must(filepath.Glob(must(filepath.Abs("../node_modules/" + fmt.Sprintf(agent.program, architecture)))))
	if len(programs) != 1 {
		t.Fatalf("%s is not installed; scripts/install-clients installs it", agent.name)
	}
	bin := filepath.Join(s.home, "bin")
	must(0, os.Mkdir(bin, 0o700))
	must(0, os.Symlink(programs[0], filepath.Join(bin, agent.name)))
	s.put(filepath.Join(s.project, "hello.txt"), "Hello")
	s.env = append([]string{
		"PATH=" + bin + ":/usr/bin:/bin", "HOME=" + s.home, "TMPDIR=" + t.TempDir(), "SHELL=/bin/bash", "PWD=" + s.project,
		"HTTP_PROXY=" + proxy.URL, "HTTPS_PROXY=" + proxy.URL, "REMIT_URL=" + s.URL,
	}, offline...)

	policy := strings.NewReplacer(append(replacements,
		"credential: anthropic}", "credential: anthropic, base_url: "+s.provider.URL+"}",
		"credential: openai}", "credential: openai, base_url: "+s.provider.URL+"/v1}",
		"tool:codex.*,", "tool:codex.*, tool:my-files.*,",
	)...).Replace(s.cli("init", "-")) + "mcp_servers: [{server_id: my-files, owner_team: t, url: " + s.files.URL + "}]\n"
	s.apply(policy)
	hash := must(s.root().ReviewMCPServer(t.Context(), "my-files", "")).Items[0].SchemaHash
	s.apply(strings.Replace(policy, "\ntools:\n", `
tools:
  - &mcp {tool_id: my-files.read, owner_team: t, execution_type: mcp, mcp_server: my-files, risk_tier: read_only, cost_per_call_usd: 0.003, schema_hash: "`+hash+`"}
  - {<<: *mcp, tool_id: `+longToolID+`, mcp_tool: read}
`, 1))
	return s
}

func (s *workstation) put(path, text string) {
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	must(0, os.WriteFile(path, []byte(text), 0o600))
}

func (s *workstation) has(name string) bool {
	_, err := os.Stat(filepath.Join(s.project, name))
	return err == nil
}

// run runs a command in the project, and returns all that it printed.
func (s *workstation) run(env []string, program string, args ...string) (output string, exitCode int) {
	ctx, cancel := context.WithTimeout(s.t.Context(), 4*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env, command.SysProcAttr = s.project, slices.Concat(env, s.env), &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	printed, _ := command.CombinedOutput()
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Logf("%s printed:\n%s", s.agent.name, printed)
		}
	})
	return string(printed), command.ProcessState.ExitCode()
}

// exec gives the agent a prompt through `remit exec`, as a user who has a provider's key and has set no key of Remit's.
func (s *workstation) exec(prompt string) (output string, exitCode int) {
	args := append([]string{"exec", "--", s.agent.name}, s.agent.start...)
	return s.run([]string{"REMIT_DATA=" + s.Data, s.agent.api + "_API_KEY=" + fakes.ProviderKey}, binary, append(args, prompt)...)
}

// decide answers each approval with the root key until the test ends, by the first word of its summary that has a decision.
func (s *workstation) decide(decisions map[string]api.ApprovalDecision) {
	for ctx := s.t.Context(); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		pending, err := s.root().Approvals(ctx, api.ApprovalPending, client.Page{})
		if err != nil {
			return
		}
		for _, approval := range pending.Items {
			decision := deny
			for word, given := range decisions {
				if strings.Contains(approval.Summary, " "+word+" ") {
					decision = given
				}
			}
			decision.ArgumentsSHA256 = approval.ArgumentsSHA256
			_, _ = s.root().DecideApproval(ctx, approval.ApprovalID, decision) // a failure shows in what the agent was able to do
		}
	}
}

// onlyRun returns the one run that Remit has.
func (s *workstation) onlyRun() *api.Trail {
	s.t.Helper()
	runs := must(s.root().Runs(s.t.Context(), false, client.Page{})).Items
	if len(runs) != 1 {
		s.t.Fatalf("there are %d runs: %+v", len(runs), runs)
	}
	return must(s.root().Run(s.t.Context(), runs[0].RunID, client.Page{Limit: api.MaxPageSize}))
}

// listPrices are those of plain input, cached input and output, in billionths of a dollar a token.
var listPrices = map[string][3]int64{
	"claude-opus-5-6": {4000, 200, 20000}, "claude-sonnet-4-6": {3000, 300, 15000}, "claude-haiku-5-5": {100, 10, 500},
	"gpt-6.3-astra": {8000, 400, 40000}, "gpt-5.6-terra": {2000, 200, 12000}, "gpt-5.4-nano": {200, 20, 1250}, "gpt-5.5": {5000, 500, 30000},
}

const searchPrice, mcpPrice = 10_000_000, 3_000_000

// invoice is what the provider and the MCP server would bill.
func (s *workstation) invoice() (total api.USD) {
	for _, exchange := range s.provider.Exchanges() {
		price, listed := listPrices[exchange.Model]
		equal(s.t, "the test has a price for "+exchange.Model, listed, true)
		total += api.USD(fakes.PlainTokens*price[0] + fakes.CacheReadTokens*price[1] + exchange.OutputTokens*price[2] + exchange.Searches*searchPrice)
	}
	return total + api.USD(mcpPrice*len(s.files.Taken("tools/call")))
}

// toolCalls describes a run's calls of tools, one on a line. It leaves out Claude Code's loading of a tool's definition.
func toolCalls(trail *api.Trail) string {
	var lines []string
	for _, call := range trail.Calls {
		if call.Tool != "" && call.Tool != "claude.ToolSearch" {
			lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(call.Tool, " ", call.Outcome, " ", call.Reason, " ", strings.Join(call.ApprovedBy, ","))), " "))
		}
	}
	return strings.Join(lines, "\n")
}

func refusedModelCalls(trail *api.Trail) (limits []string) {
	for _, call := range trail.Calls {
		if call.Tool == "" && call.Decision != api.Allow {
			limits = append(limits, string(call.Reason)+" "+call.Limit)
		}
	}
	return limits
}
