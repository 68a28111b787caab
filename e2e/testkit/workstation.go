package testkit

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/internal/testbed"
)

// offlineEnv keeps the agents from updating themselves, downloading anything or sending telemetry.
var offlineEnv = strings.Fields(
	`CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_TELEMETRY=1 DISABLE_AUTOUPDATER=1 AWS_EC2_METADATA_DISABLED=true
	METADATA_SERVER_DETECTION=none OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1
	OPENCODE_DISABLE_LSP_DOWNLOAD=1 OPENCODE_DISABLE_SHARE=1 npm_config_offline=true NO_COLOR=1`)

// LongToolID is so long that /mcp shortens it to the longest name that it lists.
const LongToolID = "my-files.a_tool_whose_name_is_longer_than_the_model_apis_take_for_a_function"

// Workstation is a developer's machine: Remit with the starter policy, one provider's key, an MCP server, a coding
// agent and a project folder.
type Workstation struct {
	*Server
	Agent         CodingAgent
	Provider      *fakes.ScriptedProvider
	upstream      *fakes.MCP
	Home, Project string
	// AgentEnv is the agent's whole environment. It inherits nothing from the test.
	AgentEnv []string
}

// StartWorkstation starts Remit with the starter policy, edited by replacements given as old and new pairs.
func StartWorkstation(t *testing.T, agent CodingAgent, replacements ...string) *Workstation {
	testbed.OnlyWithAll(t, "runs a real coding agent")
	station := &Workstation{Agent: agent, Provider: fakes.NewScriptedProvider(), Home: t.TempDir(), Project: t.TempDir()}
	station.upstream = fakes.NewMCP(fakes.MCPScript{Version: "1.0", Tools: []string{
		`{"name":"read","description":"Reads","inputSchema":{"type":"object","properties":{"n":{"type":"integer"}}},"annotations":{"readOnlyHint":true}}`,
	}})
	// The agent's HTTP proxy refuses everything, so that the agent can reach nothing but Remit.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	t.Cleanup(func() {
		station.Provider.Close()
		station.upstream.Close()
		proxy.Close()
	})
	providerKey := agent.API + "_API_KEY=" + fakes.ProviderKey
	station.Server = Start(t, "", providerKey)

	architecture := strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	programs := testbed.Must(filepath.Glob(testbed.Path("e2e/node_modules/" + fmt.Sprintf(agent.program, architecture))))
	if len(programs) != 1 {
		t.Fatalf("%s is not installed; scripts/install-test-tools installs it", agent.Name)
	}
	bin := filepath.Join(station.Home, "bin")
	testbed.Check(t, os.Mkdir(bin, 0o700))
	testbed.Check(t, os.Symlink(programs[0], filepath.Join(bin, agent.Name)))
	station.WriteFile(filepath.Join(station.Project, "hello.txt"), "Hello")
	station.AgentEnv = append([]string{
		"PATH=" + bin + ":/usr/bin:/bin", "HOME=" + station.Home, "TMPDIR=" + t.TempDir(), "SHELL=/bin/bash", "PWD=" + station.Project,
		"HTTP_PROXY=" + proxy.URL, "HTTPS_PROXY=" + proxy.URL, "REMIT_URL=" + station.URL,
	}, offlineEnv...)

	policy := strings.NewReplacer(append(replacements,
		"credential: anthropic}", "credential: anthropic, base_url: "+station.Provider.URL+"}",
		"credential: openai}", "credential: openai, base_url: "+station.Provider.URL+"/v1}",
		"tool:codex.*,", "tool:codex.*, tool:my-files.*,",
	)...).Replace(station.CLI("init", "-")) + "mcp_servers: [{server_id: my-files, owner_team: t, url: " + station.upstream.URL + "}]\n"
	station.Apply(policy)
	hash := testbed.Must(station.Root().ReviewMCPServer(t.Context(), "my-files", "")).Items[0].SchemaHash
	station.Apply(strings.Replace(policy, "\ntools:\n", `
tools:
  - &mcp {tool_id: my-files.read, owner_team: t, execution_type: mcp, mcp_server: my-files, risk_tier: read_only, cost_per_call_usd: 0.003, schema_hash: "`+hash+`"}
  - {<<: *mcp, tool_id: `+LongToolID+`, mcp_tool: read}
`, 1))
	return station
}

// WriteFile creates a file and its folders.
func (w *Workstation) WriteFile(path, text string) {
	testbed.Check(w.T, os.MkdirAll(filepath.Dir(path), 0o700))
	testbed.Check(w.T, os.WriteFile(path, []byte(text), 0o600))
}

// listPrices has each model's prices for plain input, cached input and output, in billionths of a dollar for each
// token.
var listPrices = map[string][3]int64{
	"claude-opus-5-6": {4000, 200, 20000}, "claude-sonnet-4-6": {3000, 300, 15000}, "claude-haiku-5-5": {100, 10, 500},
	"gpt-6.3-astra": {8000, 400, 40000}, "gpt-5.6-terra": {2000, 200, 12000},
	"gpt-5.4-nano": {200, 20, 1250}, "gpt-5.5": {5000, 500, 30000},
}

// SearchPrice and mcpPrice are the prices of one web search and one MCP call, in billionths of a dollar.
const SearchPrice, mcpPrice = 10_000_000, 3_000_000

// Invoice returns what the provider and the MCP server would bill, worked out without Remit.
func (w *Workstation) Invoice() (total api.USD) {
	for _, exchange := range w.Provider.Exchanges() {
		price, listed := listPrices[exchange.Model]
		Equal(w.T, "the test has a price for "+exchange.Model, listed, true)
		total += api.USD(fakes.PlainTokens*price[0] + fakes.CacheReadTokens*price[1] +
			exchange.OutputTokens*price[2] + exchange.Searches*SearchPrice)
	}
	return total + api.USD(mcpPrice*len(w.upstream.Received("tools/call")))
}
