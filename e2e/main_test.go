// Package e2e tests the built binary from outside, with real NATS and real ClickHouse.
package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/internal/testbed"
)

// binary runs commands that end at once, and serverBinary those that stay. Only that is given the race detector, under which
// each of the many commands would take four times as long to start. The tests themselves are built without it too,
// which spares a second build of the providers' large SDKs.
var binary, serverBinary string

// unoptimised is for a test that compiles Remit once more, which then takes less time.
const unoptimised = "-gcflags=" + module + "/...=-N -l -dwarf=false"

// probeArgument makes this binary an MCP server.
const probeArgument = "be-probe"

func TestMain(m *testing.M) {
	harness.BecomeChild()
	if slices.Contains(os.Args, probeArgument) {
		_ = probeServer().Run(context.Background(), new(mcp.StdioTransport))
		return
	}
	flag.StringVar(&binary, "binary", "", "test the binary at this absolute path, and build none")
	flag.StringVar(&serverBinary, "server-binary", "", "run servers from the binary at this absolute path")
	if flag.Parse(); binary == "" {
		dir := must(os.MkdirTemp("", "remit-e2e-"))
		defer os.RemoveAll(dir)
		binary = build(dir)
	}
	serverBinary = cmp.Or(serverBinary, binary)
	m.Run()
}

func build(dir string, flags ...string) (program string) {
	program = filepath.Join(dir, "remit")
	command := exec.Command("go", slices.Concat([]string{"build", "-o", program}, flags, []string{module + "/cmd/remit"})...)
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, output))
	}
	return program
}

func must[T any](value T, err error) T { return testbed.Must(value, err) }

const basePolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles: [{name: bot, scopes: [model:chat, tool:search, tool:ticket, tool:quiet]}]
models: [{model_id: small, api: openai, max_output_tokens: 1000, usd_per_million: {input: 1, output: 2}}]
tools:
  - {tool_id: search, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0.01,
     conditions: [{require: "!has(arguments.limit) || arguments.limit <= 100"}]}
  - {tool_id: ticket, owner_team: support, execution_type: internal_api, risk_tier: reversible_write, max_cost_per_call_usd: 10,
     rollback_owner: t, default_timeout_ms: 100, input_schema: {additionalProperties: false, properties: {subject: {type: string, maxLength: 20}}}}
  - {tool_id: quiet, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, logging: forbidden}
  - {tool_id: other, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
`

// noEngine is for a test that does not read from ClickHouse.
const noEngine = "REMIT_CLICKHOUSE_LIBRARY=/nonexistent"

// world is a running Remit with basePolicy and some limits.
type world struct {
	t *testing.T
	*harness.Remit
	// program runs its commands.
	program string
	address atomic.Pointer[url.URL]
}

func start(t *testing.T, limits string, env ...string) *world {
	t.Helper()
	w := stopped(t, env...)
	w.restart()
	w.apply(basePolicy + "limits: [" + limits + "]")
	return w
}

func stopped(t *testing.T, env ...string) *world {
	w := &world{t: t, program: binary, Remit: &harness.Remit{Binary: serverBinary, Data: t.TempDir(), Env: env}}
	t.Cleanup(func() {
		w.checkLog()
		if err := w.Stop(); err != nil || strings.Contains(w.Output(), "DATA RACE") || t.Failed() {
			t.Errorf("remit up ended with %v, and printed:\n%s", err, w.Output())
		}
	})
	return w
}

func (w *world) restart() {
	w.t.Helper()
	if err := cmp.Or(w.Stop(), w.Start()); err != nil {
		w.t.Fatal(err)
	}
	w.address.Store(must(url.Parse(w.URL)))
}

// steadyAddress leads to Remit across its restarts, and adds headers, which come in pairs.
func (w *world) steadyAddress(headers ...string) string {
	proxy := httptest.NewServer(&httputil.ReverseProxy{Transport: withHeaders(headers), ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(w.address.Load())
		r.Out.Host = r.In.Host
	}})
	w.t.Cleanup(proxy.Close)
	return proxy.URL
}

func (w *world) root() *client.Client { return client.New(w.URL, w.RootKey) }

func (w *world) as(key *api.NewKey) *client.Client { return client.New(w.URL, key.Secret) }

func (w *world) apply(policy string) {
	w.t.Helper()
	if _, err := w.root().ApplyPolicy(w.t.Context(), []byte(policy), client.ApplyOptions{}); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) key(grant api.Grant) *api.NewKey {
	return must(w.root().CreateKey(w.t.Context(), api.KeyRequest{Grant: grant}))
}

func (w *world) bot() *api.NewKey { return w.key(api.Grant{Tenant: "acme", Role: "bot"}) }

type reply struct {
	StatusCode int
	Header     http.Header
}

// send makes a request as it is written. Headers come in pairs.
func (w *world) send(secret, request, body string, headers ...string) (reply, string) {
	method, path, _ := strings.Cut(request, " ")
	sent := must(http.NewRequestWithContext(w.t.Context(), method, w.URL+path, strings.NewReader(body)))
	sent.Header.Set("Authorization", "Bearer "+secret)
	for pair := range slices.Chunk(headers, 2) {
		sent.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(sent)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return reply{response.StatusCode, response.Header}, string(must(io.ReadAll(response.Body)))
}

func (w *world) status(secret, request, body string, headers ...string) int {
	response, _ := w.send(secret, request, body, headers...)
	return response.StatusCode
}

// try runs a command of the binary with the root key, and returns what it printed to each stream.
func (w *world) try(stdin string, args ...string) (stdout, stderr string, err error) {
	var out, errs bytes.Buffer
	command := exec.CommandContext(w.t.Context(), w.program, args...)
	command.Dir = w.Dir
	command.Env = harness.Environment("REMIT_URL="+cmp.Or(w.URL, "http://127.0.0.1:0"), "REMIT_KEY="+w.RootKey)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &out, &errs
	err = command.Run()
	return out.String(), errs.String(), err
}

func (w *world) cli(args ...string) string {
	w.t.Helper()
	stdout, stderr, err := w.try("", args...)
	if err != nil {
		w.t.Fatalf("remit %q: %v: %s", args, err, stderr)
	}
	return stdout
}

// sql returns a result's rows, joined by spaces, with commas between their values.
func (w *world) sql(query string) string {
	w.t.Helper()
	return strings.NewReplacer("\t", ",", "\n", " ").Replace(strings.TrimSuffix(w.cli("query", query, "--format", "TSV"), "\n"))
}

func decode[T any](text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(fmt.Sprintf("%v in %.200s", err, text))
	}
	return value
}

func intent(id any, run, tool string) api.Intent {
	return api.Intent{IntentID: fmt.Sprint(id), RunID: run, Tool: tool}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v; want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from: %.1000s", part, text)
		}
	}
}
