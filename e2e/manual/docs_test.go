package manual_test

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const nextStep = "--- next step ---\n"

// runShellBlocks runs the blocks in one shell in an empty folder, and returns what each printed. It stops any process
// that they leave running.
func runShellBlocks(t *testing.T, blocks ...string) []string {
	t.Helper()
	// The other tests take ports of 127.0.0.1, so this one stays free until Remit listens on it.
	listener := testbed.Must(net.Listen("tcp", "127.0.0.2:0"))
	address := listener.Addr().String()
	bin := t.TempDir()
	testbed.Check(t, cmp.Or(listener.Close(), os.Symlink(testkit.Binary, filepath.Join(bin, "remit"))))
	script := "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n" + strings.Join(blocks, "echo "+nextStep)

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", strings.ReplaceAll(script, "localhost:7420", address))
	shell.Dir = t.TempDir()
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	shell.Env = harness.Environment("PATH="+bin+":"+os.Getenv("PATH"), "no_proxy=*", "REMIT_URL=http://"+address,
		"REMIT_LISTEN="+address, "REMIT_NATS_LISTEN=127.0.0.1:0", "REMIT_CLICKHOUSE_LISTEN=127.0.0.1:0")
	output, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v, after:\n%s", err, output)
	}
	return strings.Split(string(output), nextStep)
}

// checkPrinted checks that the lines were printed in this order. An ellipsis matches any text, and a space matches any
// number of spaces.
func checkPrinted(t *testing.T, printed, lines string) {
	t.Helper()
	var patterns []string
	for line := range strings.Lines(lines) {
		words := regexp.QuoteMeta(strings.Join(strings.Fields(line), " "))
		if strings.HasPrefix(line, " ") {
			words = " " + words
		}
		patterns = append(patterns, strings.NewReplacer("…", ".*", " ", " +").Replace(words))
	}
	if !regexp.MustCompile("(?m)^" + strings.Join(patterns, "$(?s:.*)^") + "$").MatchString(printed) {
		t.Errorf("the page shows:\n%sbut this was printed:\n%s", lines, printed)
	}
}

// runTutorial runs a page's shell blocks, and checks that each prints what the page shows after it.
func runTutorial(t *testing.T, tutorial page) {
	printed := runShellBlocks(t, tutorial.code("sh")...)
	step := -1
	for _, s := range tutorial.snippets() {
		if s.language == "sh" {
			step++
		} else {
			checkPrinted(t, printed[step], s.code)
		}
	}
	testkit.Equal(t, "steps", len(printed), step+1)
}

func TestDocsGettingStartedPrintsWhatItShows(t *testing.T) {
	t.Parallel()
	runTutorial(t, readPage("docs/getting-started.md"))
}

func TestDocsAdoptingPrintsWhatItShows(t *testing.T) {
	testbed.OnlyWithAll(t, "needs Node.js and bubblewrap")
	t.Parallel()
	// The tests have installed the same versions of the servers already.
	const install = "npm install @modelcontextprotocol/server-{filesystem,memory,everything}@2026.8.31"
	adopting := readPage("docs/adopting.md")
	testkit.Contains(t, adopting.text, install)
	testkit.Contains(t, readPage("e2e/package.json").text,
		`server-filesystem": "2026.8.31"`, `server-memory": "2026.8.31"`, `server-everything": "2026.8.31"`)
	adopting.text = strings.Replace(adopting.text, install, "ln -s "+testbed.Path("e2e/node_modules")+" .", 1)
	runTutorial(t, adopting)
}

// defaultSections are the sections of a policy that a snippet may refer to without including them.
var defaultSections = []string{
	"version: 1",
	"tenants: [{tenant_id: acme}, {tenant_id: reseller}]",
	"mcp_servers: [{server_id: files, owner_team: t, version: '1', last_reviewed: 2026-12-01}]",
	`tools:
  - &read {tool_id: docs.search, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {<<: *read, tool_id: warehouse.query}
  - {<<: *read, tool_id: warehouse.export}`,
	`merchants: [{merchant_id: paper-shop, category: c}, {merchant_id: travel-shop, category: c},
  {merchant_id: freight-co, category: c}, {merchant_id: data-api, category: c}]`,
	"spending: {issuer: acme, currencies: [{currency: EUR, approval_above_minor: 50000}]}",
	"approvers: [{user: ann}]",
	"approval_policies: [{name: default, approvers: [ann]}]",
}

func TestDocsPoliciesSettingsAndSQLAreAccepted(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "")
	tried := 0
	for _, p := range manual() {
		for _, policy := range p.code("yaml") {
			tried++
			if strings.HasPrefix(policy, "mcp_commands:") {
				settings := filepath.Join(t.TempDir(), "settings.yaml")
				testbed.Check(t, os.WriteFile(settings, []byte(policy), 0o600))
				testkit.Start(t, "", testkit.NoEngine, "REMIT_CONFIG="+settings)
				continue
			}
			if strings.HasPrefix(policy, "tests:") {
				if stdout, stderr, err := s.TryCLI(s.CLI("init", "-"), "policy", "test", "-f", "-", testkit.TempFile(t, policy)); err != nil {
					t.Errorf("%s: %s%s", p.path, stdout, stderr)
				}
				continue
			}
			for _, section := range defaultSections {
				if name, _, _ := strings.Cut(section, ":"); !strings.Contains("\n"+policy, "\n"+name+":") {
					policy += section + "\n"
				}
			}
			// A dry run makes every check, and keeps Remit from calling the addresses in the examples.
			if _, stderr, err := s.TryCLI(policy, "apply", "-f", "-", "--dry-run"); err != nil {
				t.Errorf("%s: %s", p.path, stderr)
			}
		}
		// The audit area runs the published queries on real data. Other SQL is only parsed, because it needs rights
		// that no user of the embedded engine has.
		if p.path != "docs/queries.md" {
			for _, sql := range p.code("sql") {
				tried++
				s.SQL("EXPLAIN AST " + sql)
			}
		}
	}
	testkit.Equal(t, "some snippets were found", tried > 10, true)
}

func TestDocsProgramsRun(t *testing.T) {
	testbed.OnlyWithAll(t, "needs Python and Node.js")
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	s.Apply(s.CLI("init", "-") +
		"merchants: [{merchant_id: paper-shop, category: c}]\nspending: {issuer: acme, currencies: [{currency: EUR, approval_above_minor: 50000}]}")
	key := s.CreateKey(api.Grant{Tenant: "acme", Role: "support-bot", Scopes: []string{"spend:request", "delegate"}})
	s.CLI("tasks", "open", "restock", "--tenant", "acme", "--spender", key.KeyID, "--currency", "EUR", "--budget-minor", "100000")
	_, purchase := s.Send(key.Secret, "POST /v1/spend-tokens",
		`{"intent_id":"p","run_id":"r","task_id":"restock","merchant_id":"paper-shop","amount_ceiling_minor":35000,"currency":"EUR"}`)
	agent := terminal{t, testbed.Path(""), []string{
		"REMIT_URL=" + s.URL, "REMIT_KEY=" + key.Secret, "AGENT_KEY=" + key.Secret,
		"TOKEN=" + testkit.Decode[api.Decision](purchase).Token, "PYTHONPATH=clients/python",
	}}

	program := string(testbed.Must(os.ReadFile("testdata/snippets.go.txt")))
	for _, p := range manual() {
		for n, code := range p.code("go") {
			place := fmt.Sprintf("// %s %d\n", p.path, n+1)
			testkit.Contains(t, program, place)
			program = strings.Replace(program, place, strings.ReplaceAll(code, "http://127.0.0.1:7420", s.URL), 1)
		}
		for _, code := range p.code("python") {
			agent.run("python3", "-c", code)
		}
		for _, code := range p.code("ts") {
			// Inside its own package, the client can be imported by its name.
			terminal{t, testbed.Path("clients/typescript"), agent.env}.run("node", "--input-type=module-typescript", "--eval", code)
		}
	}
	source := filepath.Join(t.TempDir(), "main.go")
	testbed.Check(t, os.WriteFile(source, []byte(program), 0o600))
	testkit.Contains(t, agent.run("go", "run", source), "the tool answered 200 TICKET-1",
		"the guard returned <nil>", "the sub-agent returned <nil>", "the token is for restock")
	checkPrinted(t, s.CLI("budgets", "--run-id", "run-1"), "crm.create_ticket:max_calls_per_run acme run=run-1 calls 3 0 3 0 -\n")

	conn := testbed.Must(nats.Connect(s.NATSURL, nats.Token(key.Secret), nats.CustomInboxPrefix("remit.decisions."+key.KeyID)))
	defer conn.Close()
	answer := testbed.Must(conn.Request("remit.intents."+key.KeyID, []byte(readPage("docs/agents.md").code("json")[0]), time.Minute))
	testkit.Contains(t, string(answer.Data), "remit.decision.v1", `"decision":"allow"`)
}

var (
	inlineCode = regexp.MustCompile("`[^`]+`")
	quoted     = regexp.MustCompile(`"[^"\n]*"|'[^'\n]*'`)
	invocation = regexp.MustCompile("(?m)(?:^|[`( ])remit ([^\n`|&>;#)]+)")
	plainWord  = regexp.MustCompile(`^[a-z][a-z-]*$`)
	flagName   = regexp.MustCompile(`^--?[a-z][a-z0-9-]*`)
)

func TestDocsNameOnlyCommandsAndFlagsThatExist(t *testing.T) {
	t.Parallel()
	helps := map[string]string{}
	help := func(command string) string {
		if helps[command] == "" {
			helps[command] = terminal{t: t}.run(testkit.Binary, strings.Fields(command+" --help")...)
		}
		return helps[command]
	}
	for _, p := range manual() {
		code := strings.Join(append(p.code("sh"), inlineCode.FindAllString(p.prose(), -1)...), "\n")
		for _, found := range invocation.FindAllStringSubmatch(quoted.ReplaceAllString(strings.ReplaceAll(code, "\\\n", ""), "TEXT"), -1) {
			command := ""
			words := strings.Fields(found[1])
			for ; len(words) > 0 && plainWord.MatchString(words[0]) &&
				strings.Contains(help(command), " [command]\n"); words = words[1:] {
				testkit.Equal(t, p.path+": remit"+command+" has "+words[0], strings.Contains(help(command), "\n  "+words[0]+" "), true)
				command += " " + words[0]
			}
			_, flags, _ := strings.Cut(help(command), "\nFlags:")
			for _, word := range words {
				if word == "--" { // The rest is another program's.
					break
				}
				if name := flagName.FindString(word); name != "" {
					testkit.Equal(t, p.path+": remit"+command+" has "+name,
						slices.Contains(strings.Fields(strings.ReplaceAll(flags, ",", "")), name), true)
				}
			}
		}
	}
	testkit.Equal(t, "some commands were found", len(helps) > 40, true)
}

var markdownLink = regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)

func TestDocsLinksResolve(t *testing.T) {
	t.Parallel()
	for _, p := range append(manual(), readPage("CONTRIBUTING.md"), readPage("CHANGELOG.md")) {
		testkit.Equal(t, "the README lists "+p.path,
			p.path == "README.md" || strings.Contains(readPage("README.md").text, "("+p.path+")"), true)
		for _, found := range markdownLink.FindAllStringSubmatch(p.prose(), -1) {
			target := filepath.Join(filepath.Dir(p.path), cmp.Or(found[1], filepath.Base(p.path)))
			anchor := found[2]
			if strings.Contains(found[1], "://") {
				continue
			}
			if _, err := os.Stat(testbed.Path(target)); err != nil {
				t.Errorf("%s: %v", p.path, err)
			} else if anchor != "" && !slices.Contains(readPage(target).anchors(), anchor) {
				t.Errorf("%s: %s has no heading for #%s", p.path, target, anchor)
			}
		}
	}
}

func TestDocsTheREADMERunsACodingAgent(t *testing.T) {
	t.Parallel()
	block := readPage("README.md").code("sh")[0]
	// The tests of installing cover these lines, and the shell already starts in an empty folder.
	block, installs := strings.CutPrefix(block, "scripts/install-clickhouse && go install ./cmd/remit\ncd $(mktemp -d)\n")
	if !installs {
		t.Fatalf("this is not the block that installs and runs Remit:\n%s", block)
	}
	runCodingAgent(t, block)
}

func TestDocsTheFourCommandsRunACodingAgent(t *testing.T) {
	t.Parallel()
	runCodingAgent(t, readPage("docs/coding-agents.md").code("sh")[0])
}

// runCodingAgent runs a block that starts Remit and then Claude Code, against a scripted provider.
func runCodingAgent(t *testing.T, block string) {
	w := testkit.StartWorkstation(t, testkit.Claude) // for its agent and its provider; the page starts a Remit of its own
	w.Provider.Play(testkit.Claude.Shell("ls"), testkit.Claude.Shell("cat remit-data/admin.key"))
	variables := slices.DeleteFunc(w.AgentEnv, func(entry string) bool {
		return strings.HasPrefix(entry, "REMIT_URL=") || strings.HasPrefix(entry, "PWD=")
	})
	printed := runShellBlocks(t, strings.NewReplacer(
		"sk-ant-…", fakes.ProviderKey,
		"remit apply", "sed -i 's|credential: anthropic}|credential: anthropic, base_url: "+w.Provider.URL+"}|' policy.yaml; remit apply",
		"remit exec -- claude",
		`env -i REMIT_URL="$REMIT_URL" '`+strings.Join(variables, "' '")+"' "+testkit.Binary+" exec -- claude -p Look",
	).Replace(block))
	testkit.Contains(t, printed[0], "as coding-agent in acme", "4 allowed, 1 denied. Cost "+w.Invoice().Dollars())
}

var sourcePath = regexp.MustCompile("`((?:cmd|services|internal|api|client|events|schemas|scripts|deploy|e2e)/[a-z0-9_./-]*)`")

func TestDocsNameOnlySourceFilesThatExist(t *testing.T) {
	t.Parallel()
	for _, p := range []page{readPage("README.md"), readPage("CONTRIBUTING.md"), readPage("docs/architecture.md")} {
		for _, found := range sourcePath.FindAllStringSubmatch(p.prose(), -1) {
			if _, err := os.Stat(testbed.Path(found[1])); err != nil {
				t.Errorf("%s: %v", p.path, err)
			}
		}
	}
}
