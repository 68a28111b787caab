package testkit

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// MailServer is an MCP server on the official SDK that answers only the holders of its provider's tokens. Its tools
// say who is calling, and carelessly repeat the token.
type MailServer struct {
	URL      string
	Provider *Provider

	mu sync.Mutex
	// tokens has each account's latest access token, and sessions the account of each session.
	tokens, sessions map[string]string
	rejected         map[string]bool
}

// StartMailServer runs a server and its provider until the test ends.
func StartMailServer(t *testing.T) *MailServer {
	m := &MailServer{
		Provider: StartProvider(t, ProviderOptions{Registration: true}),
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
		account, audience, active := m.Provider.Introspect(token)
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
		Resource: m.URL, AuthorizationServers: []string{m.Provider.URL}, ScopesSupported: []string{"mcp"},
	}))
	return m
}

// TokenOf returns an account's latest access token.
func (m *MailServer) TokenOf(account string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tokens[account]
}

// Expire makes the server reject an account's latest access token.
func (m *MailServer) Expire(account string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rejected[m.tokens[account]] = true
}

// IsRevoked reports whether the provider has ended the grant of an account's latest access token.
func (m *MailServer) IsRevoked(account string) bool {
	_, _, active := m.Provider.Introspect(m.TokenOf(account))
	return !active
}

// Connect follows a link to its end, as a person of the company whose account at this server is their name and "-mail".
func (m *MailServer) Connect(t *testing.T, company *Provider, link, name string) {
	t.Helper()
	m.Provider.SetAccount(name+"-mail", Account{})
	browser := NewBrowser("").HTTP
	next, page := company.ConsentToConnect(browser, link, name)
	if next != "" {
		_, page = m.Provider.Login(browser, next, name+"-mail")
	}
	Contains(t, page, "Your account at mail is connected")
}
