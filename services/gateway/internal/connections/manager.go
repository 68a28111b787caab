// Package connections lets people connect their own accounts at MCP servers with auth: oauth_user, and gives the MCP
// proxy their access tokens.
//
// The registry stores the tokens, and says which gateway may refresh them. Package mcpauth speaks to the servers.
//
//	link.go       says whom a link is for
//	pages.go      leads a browser from a link, through signing in and consenting, to a connection
//	discovery.go  caches what is known of each server's authorization server
//	tokens.go     gives out one connection's access token, and refresh.go renews it
//	api.go        lists and ends connections
//	destroy.go    has the tokens of closed connections destroyed, and revokes them
package connections

import (
	"net/http"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/services/gateway/internal/browser"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/mcpauth"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// Config is what a Manager needs.
type Config struct {
	Registry *edge.Registry
	Client   *edge.Client
	// SignIn is nil if people cannot sign in with a browser. Then nobody can connect.
	SignIn *browser.SignIn
	// Getenv reads the variables that hold the credentials of OAuth clients.
	Getenv func(variable string) string
}

// Manager makes, uses and ends connections. It is safe for concurrent use.
type Manager struct {
	Config
	pages     pages
	discovery discovery
	// refreshing is read-locked by every refresh, from sending the refresh token until the outcome is stored.
	refreshing sync.RWMutex
}

// New returns a manager. Its owner must run Maintain beside it, and call Close at the end.
func New(config Config) *Manager {
	m := &Manager{Config: config, discovery: newDiscovery()}
	if config.SignIn != nil {
		m.pages = newPages(m)
	}
	return m
}

// Close waits for the refreshes that are under way, whose new tokens would otherwise be lost, and lets no more begin.
func (m *Manager) Close() {
	finished := make(chan struct{})
	go func() {
		m.refreshing.Lock()
		close(finished)
	}()
	select {
	case <-finished:
	case <-time.After(mcpauth.Timeout):
	}
}

// Find returns a holder's connection as this gateway knows it now, or nil.
func (m *Manager) Find(holder api.ConnectionHolder) (found *catalog.Connection, err error) {
	err = m.Registry.Peek(func(registry *catalog.Catalog, now time.Time) error {
		found = registry.ConnectionOf(holder, now)
		return nil
	})
	return found, err
}

// Routes declares the pages. Package httpapi declares the operations of api.go.
func (m *Manager) Routes() []router.Route {
	page := func(pattern, name, summary string, serve func(*router.Exchange) error) router.Route {
		return router.Route{
			Pattern: pattern, Name: name, Summary: summary, Public: true, WriteProblem: browser.WriteProblem,
			Handler: router.Handler{Media: browser.MediaHTML, Serve: m.ifSignIn(serve)},
		}
	}
	return []router.Route{
		page("GET /connect/{id}", "connect", "Follow a link to connect an account at an MCP server, in a browser.", m.serveLink),
		page("POST /connect/{id}", "consentToConnect", "Submit the page that asks whether to connect an account.", m.serveConsent),
		page("GET /connect/{id}/callback", "finishConnecting", "Return from an MCP server's authorization server.", m.serveCallback),
		{
			Pattern: "GET /connect/{id}/client.json",
			Name:    "getClientDocument",
			Summary: "Get the client metadata document by which an MCP server's authorization server knows Remit.",
			Public:  true,
			Handler: router.Handler{Reply: mcpauth.Document{}, Serve: m.ifSignIn(m.serveDocument)},
		},
	}
}

// NoSignIn says why nobody can connect while Config.SignIn is nil.
const NoSignIn = "people cannot sign in, because Remit lacks one of the settings public_url, oidc_issuer and oidc_client_id"

func (m *Manager) ifSignIn(serve func(*router.Exchange) error) func(*router.Exchange) error {
	return func(x *router.Exchange) error {
		if m.SignIn == nil {
			return browser.ErrNotConfigured
		}
		if x.Method == http.MethodHead { // A program that previews links must start nothing.
			return nil
		}
		return serve(x)
	}
}
