package mcp_test

import (
	"bufio"
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// importProject is a folder in which a user runs `remit mcp import`, with an empty home and environment.
type importProject struct {
	t         *testing.T
	dir, home string
	env       []string
}

func newImportProject(t *testing.T, env ...string) *importProject {
	return &importProject{t: t, dir: t.TempDir(), home: t.TempDir(), env: env}
}

func (p *importProject) run(args ...string) (output string, err error) {
	command := exec.CommandContext(p.t.Context(), testkit.Binary, args...)
	command.Dir = p.dir
	command.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.home, "REMIT_URL=http://127.0.0.1:0"}, p.env...)
	printed, err := command.CombinedOutput()
	return string(printed), err
}

func (p *importProject) mustRun(args ...string) string {
	p.t.Helper()
	output, err := p.run(args...)
	if err != nil {
		p.t.Fatalf("remit %q: %v: %s", args, err, output)
	}
	return output
}

func (p *importProject) write(name, text string) {
	path := filepath.Join(p.dir, name)
	testbed.Check(p.t, cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
}

func (p *importProject) read(name string) string {
	return string(testbed.Must(os.ReadFile(filepath.Join(p.dir, name))))
}

func realServer(name string) string {
	return testbed.Must(filepath.EvalSymlinks(testbed.Path("e2e/node_modules/@modelcontextprotocol/server-" + name + "/dist/index.js")))
}

// startEverythingOverHTTP returns the origin of the real server-everything, behind a proxy that demands three secrets.
func startEverythingOverHTTP(t *testing.T) string {
	server := exec.Command("node", "--import", testbed.Path("e2e/mcp/testdata/on_loopback.js"), realServer("everything"), "streamableHttp")
	server.Env = []string{}
	lines := bufio.NewScanner(testbed.Must(server.StdoutPipe()))
	testbed.Check(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	for lines.Scan() && !strings.HasPrefix(lines.Text(), "port ") {
		continue
	}
	upstream := testbed.Must(url.Parse("http://127.0.0.1:" + strings.TrimPrefix(lines.Text(), "port ") + "/mcp"))
	go func() {
		for lines.Scan() { // The server logs each request, and would block on a full pipe.
			continue
		}
	}()
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL = upstream }}
	proxy := httptest.NewServer(harness.BufferRequests(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RequestURI() != "/s3cret-path/mcp?key=s3cret-query" || r.Header.Get("X-Api-Key") != "s3cret-header" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	})))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestImportedServersWorkAtOnceAndKeepTheirData(t *testing.T) {
	testbed.OnlyWithAll(t, "needs Node.js and the MCP packages")
	testbed.NeedBubblewrap(t)
	t.Parallel()
	remote := startEverythingOverHTTP(t)
	s := testkit.NewServer(t, testkit.NoEngine)
	s.Restart()
	p := newImportProject(t, "REMIT_URL="+s.URL, "REMIT_DATA="+s.Data, "DEMO_TOKEN=s3cret-variable")
	p.write("policy.yaml", `version: 1 # ours
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles: [{name: bot, scopes: ["tool:*"]}]
approvers: [{user: ann}]
approval_policies: [{name: default, approvers: [ann], when: "has(arguments.content)"}]
`)
	p.mustRun("apply")
	p.write("policy.yaml", p.read("policy.yaml")+"retention_policies: [{name: unapplied, keep: 1d}]\n")
	p.write("docs/note.txt", "hello")
	p.write(".mcp.json", fmt.Sprintf(`{"mcpServers": {
		// "old": {"env": {"KEY": "s3cret-comment"}},
		"My Files": {"command": "node", "args": [%q, "./docs"], "disabledTools": ["move_file"]},
		"memory": {"command": "node", "args": [%q]},
		"demo": {"command": "node", "args": [%q, "stdio"], "env": {"A_TOKEN": "${DEMO_TOKEN}", "B": "s3cret-literal"}},
		"remote": {"type": "http", "url": "%s/s3cret-path/mcp?key=s3cret-query", "headers": {"X-Api-Key": "s3cret-header"}},
		"broken": {"command": "node", "args": ["-e", "console.error(process.env.KEY)"], "env": {"KEY": "s3cret-echoed"}},
	}}`, realServer("filesystem"), realServer("memory"), realServer("everything"), remote))

	output, err := p.run("mcp", "import", ".mcp.json")
	t.Log(output)
	testkit.Equal(t, "the exit", fmt.Sprint(err), "exit status 1")
	testkit.Contains(t, output, "My-Files: running in a sandbox: node ", "broken: failed: ", "[redacted]", "the role bot has the scope tool:*",
		"REMIT_SECRET_MCP_DEMO_A_TOKEN is not set", "REMIT_SECRET_MCP_REMOTE_API_KEY", `"Bearer ${REMIT_KEY}"`, `"broken": {`)
	settings := string(testbed.Must(os.ReadFile(filepath.Join(s.Data, "settings.yaml"))))
	policy, inForce := p.read("policy.yaml"), p.mustRun("policy")
	if all := output + settings + policy + inForce; strings.Contains(all, "s3cret") || strings.Contains(inForce, "unapplied") {
		t.Fatalf("a secret was written, or another edit was applied:\n%s", all)
	}
	testkit.Contains(t, policy, "# ours", `summary: "Write File: path {path}, content {content}", visible_arguments: [path, content]}`)

	bot := s.NewBot()
	call := func(key *api.NewKey, tool, arguments string) string {
		return s.CallMCP(key, "tools/call", tool, `"name":"`+tool+`","arguments":`+arguments, "Remit-Wait", "0s")
	}
	testkit.Contains(t, call(bot, "My-Files__read_text_file", `{"path":"note.txt"}`), "hello")
	testkit.Contains(t, call(bot, "My-Files__write_file", `{"path":"a.txt","content":"x"}`), "Repeat")
	call(bot, "My-Files__create_directory", `{"path":"made"}`)
	testbed.Must(os.Stat(filepath.Join(p.dir, "docs", "made")))
	testkit.Equal(t, "a disabled tool is listed", strings.Contains(s.ListMCP(bot, "tools/list"), "move_file"), false)
	call(bot, "memory__create_entities", `{"entities":[{"name":"Remembered","entityType":"t","observations":[]}]}`)

	testkit.Contains(t, p.mustRun("mcp", "import", ".mcp.json", "--only", "memory,demo,remote"), "demo: unchanged", "policy.yaml is unchanged")
	testkit.Equal(t, "the policy after a second import", p.read("policy.yaml"), policy)

	s.Env = append(s.Env, "REMIT_SECRET_MCP_DEMO_A_TOKEN=s3cret-variable", "REMIT_SECRET_MCP_DEMO_B=s3cret-literal",
		"REMIT_SECRET_MCP_REMOTE_PATH=s3cret-path", "REMIT_SECRET_MCP_REMOTE_KEY=s3cret-query", "REMIT_SECRET_MCP_REMOTE_API_KEY=s3cret-header")
	s.Restart()
	testkit.Contains(t, call(bot, "remote__echo", `{"message":"hi"}`), "Echo: hi")
	testkit.Contains(t, call(bot, "demo__get-env", "{}"), `A_TOKEN\": \"[redacted]`, `B\": \"[redacted]`)
	testkit.Contains(t, call(bot, "memory__read_graph", "{}"), "Remembered")
	testkit.Contains(t, call(s.CreateKey(api.Grant{Tenant: "globex", Role: "bot"}), "memory__read_graph", "{}"), `"entities":[]`)

	changed := strings.Replace(settings, "./docs", "./docs/made", 1)
	testbed.Check(t, os.WriteFile(filepath.Join(s.Data, "settings.yaml"), []byte(changed), 0o600))
	testbed.Eventually(t, "the changed command is in use", func() bool {
		return strings.Contains(call(bot, "My-Files__list_allowed_directories", "{}"), "docs/made")
	})
}

func TestAnImportNeedsNoRunningRemitAndNoPolicy(t *testing.T) {
	t.Parallel()
	upstream := fakes.NewMCP(fakes.MCPScript{Version: "1.0", Tools: []string{testkit.ToolDefinition("write")}})
	defer upstream.Close()
	p := newImportProject(t)
	p.write(".codex/config.toml", fmt.Sprintf("model = 'm'\n[mcp_servers.files]\nurl = %q\n", upstream.URL))

	testkit.Contains(t, p.mustRun("mcp", "import", ".codex/config.toml", "--dry-run"), "nothing was changed", "tool_id: files.write")
	testkit.Equal(t, "files after a dry run", len(testbed.Must(os.ReadDir(p.dir))), 1)
	output := p.mustRun("mcp", "import", ".codex/config.toml", "--approver", "ann")
	testkit.Contains(t, output, "run: remit apply -f policy.yaml", "asks ann", "model = 'm'", "[mcp_servers.remit]")
	testkit.Contains(t, p.read("policy.yaml"), "version: 1", "{name: default, approvers: [ann]}", "risk_tier: irreversible_write")
}
