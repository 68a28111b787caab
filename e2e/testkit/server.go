package testkit

import (
	"bytes"
	"cmp"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/internal/testbed"
)

// BasePolicy has two tenants, the role bot, one model and four tools. It ends with its list of tools, so a test can
// append more tools or further sections.
const BasePolicy = `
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

// NoEngine is a setting that starts Remit without the embedded ClickHouse engine. It saves time and memory in a test
// that reads no analytics.
const NoEngine = "REMIT_CLICKHOUSE_LIBRARY=/nonexistent"

// Server is one `remit up` process that belongs to a test. Its methods fail the test or panic when a step that should
// work does not.
type Server struct {
	T *testing.T
	*harness.Remit
	// Program is the binary that runs commands against the server.
	Program string
	// Address is where the server listens now. It changes with every restart.
	Address atomic.Pointer[url.URL]
}

// Start runs a server with BasePolicy and the given limits, which are the items of a YAML list. Each of env is a
// NAME=value setting.
func Start(t *testing.T, limits string, env ...string) *Server {
	t.Helper()
	s := NewServer(t, env...)
	s.Restart()
	s.Apply(BasePolicy + "limits: [" + limits + "]")
	return s
}

// NewServer returns a server that has not been started. When the test ends, the server's log is validated against the
// event schemas, and the test fails if the server does not stop cleanly or has reported a data race.
func NewServer(t *testing.T, env ...string) *Server {
	s := &Server{T: t, Program: Binary, Remit: &harness.Remit{Binary: ServerBinary, Data: t.TempDir(), Env: env}}
	t.Cleanup(func() {
		s.CheckEventSchemas()
		if err := s.Stop(); err != nil || strings.Contains(s.Output(), "DATA RACE") || t.Failed() {
			t.Errorf("remit up ended with %v, and printed:\n%s", err, s.Output())
		}
	})
	return s
}

// Restart stops the server if it is running, and starts it on the same data folder with new ports.
func (s *Server) Restart() {
	s.T.Helper()
	if err := cmp.Or(s.Stop(), s.Start()); err != nil {
		s.T.Fatal(err)
	}
	s.Address.Store(testbed.Must(url.Parse(s.URL)))
}

// StableURL starts a reverse proxy that follows the server across restarts, and returns its URL. The proxy adds the
// headers, given as name and value pairs, to each request.
func (s *Server) StableURL(headers ...string) string {
	proxy := httptest.NewServer(harness.BufferRequests(&httputil.ReverseProxy{
		Transport: HeaderTransport(headers),
		ErrorLog:  log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(s.Address.Load())
			r.Out.Host = r.In.Host
		},
	}))
	s.T.Cleanup(proxy.Close)
	return proxy.URL
}

// Root returns a client with the root key.
func (s *Server) Root() *client.Client { return client.New(s.URL, s.RootKey) }

// As returns a client with the given key.
func (s *Server) As(key *api.NewKey) *client.Client { return client.New(s.URL, key.Secret) }

// Apply replaces the policy.
func (s *Server) Apply(policy string) {
	s.T.Helper()
	if _, err := s.Root().ApplyPolicy(s.T.Context(), []byte(policy), client.ApplyOptions{}); err != nil {
		s.T.Fatal(err)
	}
}

// CreateKey creates a key with the root key's authority.
func (s *Server) CreateKey(grant api.Grant) *api.NewKey {
	return testbed.Must(s.Root().CreateKey(s.T.Context(), api.KeyRequest{Grant: grant}))
}

// NewBot creates a key with the role bot in the tenant acme.
func (s *Server) NewBot() *api.NewKey { return s.CreateKey(api.Grant{Tenant: "acme", Role: "bot"}) }

// Response is the status and headers of an HTTP response.
type Response struct {
	StatusCode int
	Header     http.Header
}

// Send makes a raw HTTP request, such as "GET /v1/keys", and returns the response and its body. Headers are name and
// value pairs.
func (s *Server) Send(secret, request, body string, headers ...string) (Response, string) {
	method, path, _ := strings.Cut(request, " ")
	sent := testbed.Must(http.NewRequestWithContext(s.T.Context(), method, s.URL+path, strings.NewReader(body)))
	sent.Header.Set("Authorization", "Bearer "+secret)
	for pair := range slices.Chunk(headers, 2) {
		sent.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(sent)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return Response{response.StatusCode, response.Header}, string(testbed.Must(io.ReadAll(response.Body)))
}

// Status is Send for a test that needs only the status code.
func (s *Server) Status(secret, request, body string, headers ...string) int {
	response, _ := s.Send(secret, request, body, headers...)
	return response.StatusCode
}

// HeaderTransport is an HTTP transport that sets headers, given as name and value pairs, on each request.
type HeaderTransport []string

func (h HeaderTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for pair := range slices.Chunk(h, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	return http.DefaultTransport.RoundTrip(request)
}

// LastKey returns the most recently created key.
func (s *Server) LastKey() api.Key {
	keys := testbed.Must(s.Root().Keys(s.T.Context(), client.Page{})).Items
	return keys[len(keys)-1]
}

// OnDisk reports whether any file in the data folder contains the text.
func (s *Server) OnDisk(text string) (found bool) {
	data := os.DirFS(s.Data)
	_ = fs.WalkDir(data, ".", func(path string, _ fs.DirEntry, _ error) error {
		content, _ := fs.ReadFile(data, path)
		found = found || bytes.Contains(content, []byte(text))
		return nil
	})
	return found
}

// OutageMessage is what Remit logs when it loses ClickHouse.
const OutageMessage = "ClickHouse is unavailable; decisions go on"

// AcceptUnsafeNATS is a setting that makes Remit use a NATS server which cannot show that it syncs every write. Tests
// need it for external servers that have no system account.
const AcceptUnsafeNATS = "REMIT_NATS_ACCEPT_UNSAFE=true"
