package identity_test

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// connectionsPolicy trusts the issuer COMPANY. It ends with its list of MCP servers.
const connectionsPolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles: [{name: staff, scopes: ["tool:*", delegate]}]
identity_providers:
  - {name: company, issuer: COMPANY, audience: remit, rules: [{group: staff, tenant: acme, role: staff}]}
approvers: [{user: boss}]
approval_policies: [{name: default, approvers: [boss]}]
mcp_servers:
`

// mailServer is an MCP server on the official SDK that answers only the holders of its provider's tokens. Its tools
// say who is calling, and carelessly repeat the token.
type mailServer struct {
	URL      string
	provider *testkit.Provider

	mu sync.Mutex
	// tokens has each account's latest access token, and sessions the account of each session.
	tokens, sessions map[string]string
	rejected         map[string]bool
}

func startMailServer(t *testing.T) *mailServer {
	m := &mailServer{
		provider: testkit.StartProvider(t, testkit.ProviderOptions{Registration: true}),
		tokens:   map[string]string{}, sessions: map[string]string{}, rejected: map[string]bool{},
	}
	mux := http.NewServeMux()
	endpoint := httptest.NewServer(mux)
	t.Cleanup(endpoint.Close)
	t.Cleanup(endpoint.CloseClientConnections)
	m.URL = endpoint.URL + "/mcp"

	server := mcp.NewServer(&mcp.Implementation{Name: "mail", Version: "1"}, nil)
	whoami := func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		text := "mailbox of " + request.Extra.TokenInfo.UserID + ", " + request.Extra.Header.Get("Authorization")
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
	}
	for _, name := range []string{"read", "send"} {
		server.AddTool(&mcp.Tool{Name: name, Description: "Uses your mailbox.", InputSchema: json.RawMessage(`{"type":"object"}`)}, whoami)
	}
	verify := func(_ context.Context, token string, request *http.Request) (*auth.TokenInfo, error) {
		account, audience, active := m.provider.Introspect(token)
		m.mu.Lock()
		defer m.mu.Unlock()
		if !active || audience != m.URL || m.rejected[token] {
			return nil, auth.ErrInvalidToken
		}
		m.tokens[account] = token
		if session := request.Header.Get("Mcp-Session-Id"); session != "" {
			if first, known := m.sessions[session]; known && first != account {
				t.Errorf("%s and %s share a session", first, account)
			}
			m.sessions[session] = account
		}
		return &auth.TokenInfo{UserID: account, Expiration: time.Now().Add(time.Hour)}, nil
	}
	requireToken := auth.RequireBearerToken(verify, &auth.RequireBearerTokenOptions{ResourceMetadataURL: endpoint.URL + "/metadata"})
	mux.Handle("/mcp", requireToken(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)))
	mux.Handle("/metadata", auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource: m.URL, AuthorizationServers: []string{m.provider.URL}, ScopesSupported: []string{"mcp"},
	}))
	return m
}

func (m *mailServer) tokenOf(account string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tokens[account]
}

// expire makes the server reject an account's latest access token.
func (m *mailServer) expire(account string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rejected[m.tokens[account]] = true
}

// isRevoked reports whether the provider has ended the grant of an account's latest access token.
func (m *mailServer) isRevoked(account string) bool {
	_, _, active := m.provider.Introspect(m.tokenOf(account))
	return !active
}

// connectionsFixture is a server at which people sign in with a real provider.
type connectionsFixture struct {
	*testkit.Server
	company   *testkit.Provider
	publicURL string
	policy    string
}

func startConnections(t *testing.T, env ...string) *connectionsFixture {
	f := &connectionsFixture{Server: testkit.NewServer(t, append(env, testkit.NoEngine)...)}
	f.publicURL = f.StableURL()
	f.company = testkit.StartProvider(t, testkit.ProviderOptions{RedirectURLs: testkit.RedirectURLs(f.publicURL)})
	f.Env = append(f.Env, f.company.Settings(f.publicURL)...)
	f.Restart()
	f.policy = strings.Replace(connectionsPolicy, "COMPANY", f.company.URL, 1)
	return f
}

// hire gives a person an account at the company, and returns a key for which the provider has verified them.
func (f *connectionsFixture) hire(name string) *api.NewKey {
	f.company.SetAccount(name, testkit.Account{Email: name + "@example.com", Groups: []string{"staff"}})
	form := url.Values{
		"grant_type": {api.GrantTokenExchange}, "subject_token_type": {api.TokenTypeJWT},
		"subject_token": {f.company.PersonToken(name, "remit", time.Hour)},
	}
	_, body := f.Send("", "POST /oauth/token", form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
	return &api.NewKey{Secret: testkit.Decode[api.AccessToken](body).AccessToken}
}

var (
	sealedField = regexp.MustCompile(`name="sealed" value="([^"]+)"`)
	connectLink = regexp.MustCompile(`http://[^ "]+/connect/[^ "\\]+`)
)

// consent follows a link as a person, presses Continue, and returns where Remit sends the browser next. If Remit shows
// a page instead, it returns "" and that page.
func (f *connectionsFixture) consent(browser *http.Client, link, name string) (next, page string) {
	_, page = f.company.Login(browser, link, name)
	sealed := sealedField.FindStringSubmatch(page)
	if sealed == nil {
		return "", html.UnescapeString(page)
	}
	action, _, _ := strings.Cut(link, "?")
	response := testbed.Must(stoppingAt(browser, "").PostForm(action, url.Values{"sealed": {sealed[1]}, "choice": {"connect"}}))
	defer response.Body.Close()
	return response.Header.Get("Location"), html.UnescapeString(string(testbed.Must(io.ReadAll(response.Body))))
}

// stoppingAt returns the same browser, which does not follow a redirect to an address with a prefix.
func stoppingAt(browser *http.Client, prefix string) *http.Client {
	return &http.Client{Jar: browser.Jar, CheckRedirect: func(request *http.Request, _ []*http.Request) error {
		if strings.HasPrefix(request.URL.String(), prefix) {
			return http.ErrUseLastResponse
		}
		return nil
	}}
}

// connect follows a link to its end, as a person whose account at the mail server is their name and "-mail".
func (f *connectionsFixture) connect(t *testing.T, mail *mailServer, link, name string) {
	t.Helper()
	mail.provider.SetAccount(name+"-mail", testkit.Account{})
	browser := testkit.NewBrowser("").HTTP
	next, page := f.consent(browser, link, name)
	if next != "" {
		_, page = mail.provider.Login(browser, next, name+"-mail")
	}
	testkit.Contains(t, page, "Your account at mail is connected")
}

func (f *connectionsFixture) callTool(key *api.NewKey, tool string, headers ...string) string {
	return f.CallMCP(key, "tools/call", tool, fmt.Sprintf(`"name":%q,"arguments":{}`, tool), headers...)
}

// linkFor calls a tool for a person who is not connected, and returns the link in the answer.
func (f *connectionsFixture) linkFor(t *testing.T, key *api.NewKey) string {
	t.Helper()
	answer := f.callTool(key, "mail__read")
	testkit.Contains(t, answer, `"isError":true`, `"reason":"connection_required"`, `"connect_url":"`+f.publicURL)
	return connectLink.FindString(answer)
}

// hireConnected returns the key of a new person who has connected their account, and has made one call with it.
func (f *connectionsFixture) hireConnected(t *testing.T, mail *mailServer, name string) *api.NewKey {
	t.Helper()
	key := f.hire(name)
	f.connect(t, mail, f.linkFor(t, key), name)
	testkit.Contains(t, f.callTool(key, "mail__read"), "mailbox of "+name+"-mail")
	return key
}

func (f *connectionsFixture) connectionsOf(key *api.NewKey) []api.Connection {
	return testbed.Must(f.As(key).Connections(f.T.Context(), "", client.Page{})).Items
}
