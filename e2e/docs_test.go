package e2e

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
	"github.com/remit-gateway/remit/e2e/harness"
)

const nextStep = "--- next step ---\n"

// walk runs shell blocks in one shell and an empty folder, and returns what each printed. It stops what they leave running.
func walk(t *testing.T, blocks ...string) []string {
	t.Helper()
	// The other tests take ports of 127.0.0.1, so this one stays free until Remit listens on it.
	listener := must(net.Listen("tcp", "127.0.0.2:0"))
	address, bin := listener.Addr().String(), t.TempDir()
	must(0, cmp.Or(listener.Close(), os.Symlink(binary, filepath.Join(bin, "remit"))))
	script := "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n" + strings.Join(blocks, "echo "+nextStep)

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", strings.ReplaceAll(script, "localhost:7420", address))
	shell.Dir, shell.SysProcAttr = t.TempDir(), &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	shell.Env = harness.Environment("PATH="+bin+":"+os.Getenv("PATH"), "no_proxy=*", "REMIT_URL=http://"+address,
		"REMIT_LISTEN="+address, "REMIT_NATS_LISTEN=127.0.0.1:0", "REMIT_CLICKHOUSE_LISTEN=127.0.0.1:0")
	output, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v, after:\n%s", err, output)
	}
	return strings.Split(string(output), nextStep)
}

// shows checks that lines were printed in this order. An ellipsis stands for any text, and spaces for any number of them.
func shows(t *testing.T, printed, lines string) {
	t.Helper()
	var patterns []string
	for line := range strings.Lines(lines) {
		patterns = append(patterns, strings.NewReplacer("…", ".*", " ", " +").Replace(regexp.QuoteMeta(strings.Join(strings.Fields(line), " "))))
	}
	if !regexp.MustCompile("(?m)^" + strings.Join(patterns, "$(?s:.*)^") + "$").MatchString(printed) {
		t.Errorf("the page shows:\n%sbut this was printed:\n%s", lines, printed)
	}
}

func TestDocsTheREADMERuns(t *testing.T) {
	t.Parallel()
	block := readPage("README.md").code("sh")[1]
	// The tests of installing cover these two.
	block, installs := strings.CutPrefix(block, "scripts/install-clickhouse\ngo install ./cmd/remit\n")
	if !installs {
		t.Fatalf("this is not the block that installs and runs Remit:\n%s", block)
	}
	contains(t, walk(t, block)[0], `"decision":"allow"`, "1 allowed, 0 denied")
}

func TestDocsGettingStartedPrintsWhatItShows(t *testing.T) {
	t.Parallel()
	started := readPage("docs/getting-started.md")
	printed, step := walk(t, started.code("sh")...), -1
	for _, s := range started.snippets() {
		if s.language == "sh" {
			step++
		} else {
			shows(t, printed[step], s.code)
		}
	}
	equal(t, "steps", len(printed), step+1)
}

// surroundings are the sections of a policy that a snippet may refer to without having them.
var surroundings = []string{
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
	w, tried := start(t, ""), 0
	for _, p := range manual() {
		for _, policy := range p.code("yaml") {
			if tried++; strings.HasPrefix(policy, "mcp_commands:") {
				settings := filepath.Join(t.TempDir(), "settings.yaml")
				must(0, os.WriteFile(settings, []byte(policy), 0o600))
				start(t, "", noEngine, "REMIT_CONFIG="+settings)
				continue
			}
			for _, section := range surroundings {
				if name, _, _ := strings.Cut(section, ":"); !strings.Contains("\n"+policy, "\n"+name+":") {
					policy += section + "\n"
				}
			}
			// A dry run makes every check, and leaves Remit no address of an example to call.
			if _, stderr, err := w.try(policy, "apply", "-f", "-", "--dry-run"); err != nil {
				t.Errorf("%s: %s", p.path, stderr)
			}
		}
		// The published queries are run, on data, by a test of their own. The rest needs rights that no user of the embedded engine has.
		if p.path != "docs/queries.md" {
			for _, sql := range p.code("sql") {
				tried++
				w.sql("EXPLAIN AST " + sql)
			}
		}
	}
	equal(t, "some snippets were found", tried > 10, true)
}

func TestDocsProgramsRun(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	w.apply(w.cli("init", "-") + "merchants: [{merchant_id: paper-shop, category: c}]\nspending: {issuer: acme, currencies: [{currency: EUR, approval_above_minor: 50000}]}")
	key := w.key(api.Grant{Tenant: "acme", Role: "support-bot", Scopes: []string{"spend:request"}})
	w.cli("tasks", "open", "restock", "--tenant", "acme", "--spender", key.KeyID, "--currency", "EUR", "--budget-minor", "100000")
	_, purchase := w.send(key.Secret, "POST /v1/spend-tokens",
		`{"intent_id":"p","run_id":"r","task_id":"restock","merchant_id":"paper-shop","amount_ceiling_minor":35000,"currency":"EUR"}`)
	agent := terminal{t, "..", []string{
		"REMIT_URL=" + w.URL, "REMIT_KEY=" + key.Secret, "AGENT_KEY=" + key.Secret, "TOKEN=" + decode[api.Decision](purchase).Token, "PYTHONPATH=clients/python",
	}}

	program := string(must(os.ReadFile("testdata/snippets.go.txt")))
	for _, p := range manual() {
		for n, code := range p.code("go") {
			place := fmt.Sprintf("// %s %d\n", p.path, n+1)
			contains(t, program, place)
			program = strings.Replace(program, place, strings.ReplaceAll(code, "http://127.0.0.1:7420", w.URL), 1)
		}
		for _, code := range p.code("python") {
			agent.run("python3", "-c", code)
		}
		for _, code := range p.code("ts") {
			agent.run("node", "--input-type=module-typescript", "--eval", code)
		}
	}
	source := filepath.Join(t.TempDir(), "main.go")
	must(0, os.WriteFile(source, []byte(program), 0o600))
	contains(t, agent.run("go", "run", source), "the tool answered 200 TICKET-1", "the guard returned <nil>", "the token is for restock")
	shows(t, w.cli("budgets", "--run-id", "run-1"), "crm.create_ticket:max_calls_per_run acme run=run-1 calls 3 0 3 0 -\n")

	conn := must(nats.Connect(w.NATSURL, nats.Token(key.Secret), nats.CustomInboxPrefix("remit.decisions."+key.KeyID)))
	defer conn.Close()
	answer := must(conn.Request("remit.intents."+key.KeyID, []byte(readPage("docs/agents.md").code("json")[0]), time.Minute))
	contains(t, string(answer.Data), "remit.decision.v1", `"decision":"allow"`)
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
			helps[command] = terminal{t: t}.run(binary, strings.Fields(command+" --help")...)
		}
		return helps[command]
	}
	for _, p := range manual() {
		code := strings.Join(append(p.code("sh"), inlineCode.FindAllString(p.prose(), -1)...), "\n")
		for _, found := range invocation.FindAllStringSubmatch(quoted.ReplaceAllString(strings.ReplaceAll(code, "\\\n", ""), "TEXT"), -1) {
			command, words := "", strings.Fields(found[1])
			for ; len(words) > 0 && plainWord.MatchString(words[0]) && strings.Contains(help(command), "Available Commands:"); words = words[1:] {
				equal(t, p.path+": remit"+command+" has "+words[0], strings.Contains(help(command), "\n  "+words[0]+" "), true)
				command += " " + words[0]
			}
			_, flags, _ := strings.Cut(help(command), "\nFlags:")
			for _, word := range words {
				if name := flagName.FindString(word); name != "" {
					equal(t, p.path+": remit"+command+" has "+name, slices.Contains(strings.Fields(strings.ReplaceAll(flags, ",", "")), name), true)
				}
			}
		}
	}
	equal(t, "some commands were found", len(helps) > 40, true)
}

var markdownLink = regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)

func TestDocsLinksResolve(t *testing.T) {
	t.Parallel()
	for _, p := range manual() {
		equal(t, "the README lists "+p.path, p.path == "README.md" || strings.Contains(readPage("README.md").text, "("+p.path+")"), true)
		for _, found := range markdownLink.FindAllStringSubmatch(p.prose(), -1) {
			target, anchor := filepath.Join(filepath.Dir(p.path), cmp.Or(found[1], filepath.Base(p.path))), found[2]
			if strings.Contains(found[1], "://") {
				continue
			}
			if _, err := os.Stat(filepath.Join("..", target)); err != nil {
				t.Errorf("%s: %v", p.path, err)
			} else if anchor != "" && !slices.Contains(readPage(target).anchors(), anchor) {
				t.Errorf("%s: %s has no heading for #%s", p.path, target, anchor)
			}
		}
	}
}
