package oauth

import (
	"net/http"
	"net/url"
	"time"

	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/seal"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
	"github.com/remit-gateway/remit/services/gateway/internal/browser"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
	"github.com/remit-gateway/remit/services/gateway/internal/tokenexchange"
)

const (
	mcpPath       = "/mcp"
	authorizePath = "/oauth/authorize"
	consentPath   = "/oauth/consent"
	tokenPath     = "/oauth/token" //nolint:gosec // it is no credential
	revokePath    = "/oauth/revoke"
	registerPath  = "/oauth/register"
	resourcePath  = "/.well-known/oauth-protected-resource"
	serverPath    = "/.well-known/oauth-authorization-server"
)

// Config holds the server's dependencies.
type Config struct {
	Registry *edge.Registry
	Client   *edge.Client
	// SignIn is nil if people cannot sign in. The server then only exchanges tokens.
	SignIn *browser.SignIn
	// Exchanger serves the token exchange, which shares the token endpoint.
	Exchanger *tokenexchange.Handler
	// Key seals registrations, codes and refresh tokens. All gateways have the same.
	Key [32]byte
	// Offline is set if clients' metadata documents must not be fetched.
	Offline bool
}

// Server is the authorization server. It is safe for concurrent use.
type Server struct {
	op.UnimplementedServer
	config Config
	// library routes a request to the methods of op.Server.
	library http.Handler

	clients        *clients
	flow           browser.Flow[request]
	consents       browser.Bound[consent]
	codes          seal.Sealer[code]
	refreshTokens  seal.Sealer[grant]
	providerTokens seal.Sealer[string]
}

// New returns a server.
func New(config Config) *Server {
	s := &Server{
		config:         config,
		clients:        newClients(config.Key, config.Offline || needsProxy()),
		codes:          seal.New[code](config.Key, "oauth code"),
		refreshTokens:  seal.New[grant](config.Key, "oauth refresh token"),
		providerTokens: seal.New[string](config.Key, "oauth provider token"),
	}
	endpoints := op.Endpoints{Authorization: op.NewEndpoint(authorizePath), Token: op.NewEndpoint(tokenPath), Revocation: op.NewEndpoint(revokePath)}
	s.library = op.RegisterServer(s, endpoints, op.WithServerCORSOptions(nil))
	if config.SignIn != nil {
		s.flow = browser.NewFlow(config.SignIn, "authorize", s.askConsent)
		s.consents = browser.NewBound[consent](config.SignIn, "consent")
	}
	return s
}

// Routes declares the server's operations. None needs a key.
func (s *Server) Routes() []router.Route {
	page := func(serve func(*router.Exchange) error) router.Handler {
		return router.Handler{Media: browser.MediaHTML, Serve: s.ifEnabled(serve)}
	}
	data := func(serve func(*router.Exchange) error) router.Handler {
		return router.Handler{Media: router.MediaJSON, Serve: s.ifEnabled(serve)}
	}
	routes := []router.Route{
		{
			Pattern: "GET " + resourcePath, Name: "oauthResource", Handler: data(s.describeResource("")),
			Summary: "Say which authorization server gives keys for the API (RFC 9728).",
		},
		{
			Pattern: "GET " + resourcePath + mcpPath, Name: "oauthMCPResource", Handler: data(s.describeResource(mcpPath)),
			Summary: "Say which authorization server gives keys for /mcp (RFC 9728).",
		},
		{
			Pattern: "GET " + serverPath, Name: "oauthServer", Handler: data(s.describeServer),
			Summary: "Describe the authorization server (RFC 8414).",
		},
		{
			Pattern: "POST " + registerPath, Name: "oauthRegister", Handler: data(s.serveRegister), Status: http.StatusCreated,
			Summary: "Register an OAuth client (RFC 7591).", WriteProblem: tokenexchange.WriteProblem,
		},
		{
			Pattern: "GET " + authorizePath, Name: "oauthAuthorize", Handler: page(s.serveAuthorize),
			Summary: "Have a person sign in, in their browser.", WriteProblem: browser.WriteProblem,
		},
		{
			Pattern: "POST " + consentPath, Name: "oauthConsent", Handler: page(s.serveConsent),
			Summary: "Take a person's answer from the consent page.", WriteProblem: browser.WriteProblem,
		},
		{
			Pattern: "POST " + tokenPath, Name: "exchangeToken", Handler: router.Handler{Reply: api.AccessToken{}, Serve: s.serveToken},
			Summary: "Exchange an identity provider's JWT (RFC 8693), an authorization code or a refresh token for a short-lived key.",
			Body:    api.TokenExchange{}, WriteProblem: tokenexchange.WriteProblem,
		},
		{
			Pattern: "POST " + revokePath, Name: "oauthRevoke", Handler: router.Handler{Media: router.MediaJSON, Serve: s.serveRevoke},
			Summary: "End the session of a refresh token or an access token (RFC 7009).", WriteProblem: tokenexchange.WriteProblem,
		},
	}
	for i := range routes {
		routes[i].Public = true
	}
	return routes
}

// issuer is also the resource that stands for the whole API.
func (s *Server) issuer() string { return s.config.SignIn.URL("") }

// ifEnabled serves a route only if the settings name a provider, and the policy has rules for it. Settings alone may
// be meant for the console.
func (s *Server) ifEnabled(serve func(*router.Exchange) error) func(*router.Exchange) error {
	return func(x *router.Exchange) error {
		if s.config.SignIn == nil {
			return browser.ErrNotConfigured
		}
		rules, err := s.currentPolicy(x)
		if err != nil {
			return err
		}
		if rules.IdentityProvider(s.config.SignIn.Issuer()) == nil {
			return api.CodeNotFound.Problemf("signing in is not set up; the policy needs an entry under identity_providers whose issuer is oidc_issuer")
		}
		return serve(x)
	}
}

// currentPolicy catches up with the log, so that a policy binds at every gateway as soon as it is applied.
func (s *Server) currentPolicy(x *router.Exchange) (*policy.Policy, error) {
	return runner.Read(x.Context(), s.config.Registry.Runner, func(registry *catalog.Catalog, _ time.Time) (*policy.Policy, error) {
		return registry.Policy, nil
	})
}

// passToLibrary gives the library a request whose parameters have been read. The library logs every refusal, which
// would let a stranger flood the process's log, so its warnings are dropped.
func (s *Server) passToLibrary(w http.ResponseWriter, r *http.Request, form url.Values) {
	r = r.WithContext(telemetry.WithoutWarnings(r.Context()))
	r.Form, r.PostForm = form, form
	router.SetSecurityHeaders(w.Header())
	s.library.ServeHTTP(w, r)
}

// grantError turns the failure of a command into an OAuth error. A client discards its tokens on invalid_grant, so that
// is only for a session which has ended.
func grantError(err error) error {
	problem := bus.ProblemOf(tokenPath, err)
	if problem.Code == api.CodeUnauthorized {
		return oidc.ErrInvalidGrant().WithDescription("%s", problem.Detail)
	}
	status := http.StatusServiceUnavailable
	if problem.Code == api.CodeOverloaded {
		status = http.StatusTooManyRequests
	}
	return op.NewStatusError(&oidc.Error{ErrorType: "temporarily_unavailable", Description: problem.Detail}, status)
}
