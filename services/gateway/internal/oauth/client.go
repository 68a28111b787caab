package oauth

import (
	"context"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/secrets/seal"
)

const (
	// cliClientID is the client of `remit login`, and the only one that gets keys for the whole API.
	cliClientID = "remit-cli"
	// registeredPrefix starts the id of a client that has registered. The rest is its sealed registration.
	registeredPrefix = "remit_client_"
)

// registration is all that Remit knows of a client. The client asserted it, so it grants nothing.
type registration struct {
	Name      string   `json:"n,omitempty"`
	Redirects []string `json:"r"`
	// SecretSHA256 is set if the client asked for a secret, which it must then send.
	SecretSHA256 string `json:"s,omitempty"`
}

// client implements op.Client.
type client struct {
	id string
	registration
}

// clients finds clients by their ids, and stores none.
type clients struct {
	registrations seal.Sealer[registration]
	// documents is nil if the gateway cannot reach the internet. Clients then register instead.
	documents *documents
}

func newClients(key [32]byte, offline bool) *clients {
	c := &clients{registrations: seal.New[registration](key, "oauth client")}
	if !offline {
		c.documents = newDocuments(newPublicClient())
	}
	return c
}

// find returns a client with its redirect addresses, for which it may have to fetch the client's document.
func (c *clients) find(ctx context.Context, id string) (*client, error) {
	if !isDocumentURL(id) {
		return c.identify(id)
	}
	if c.documents == nil {
		return nil, oidc.ErrInvalidClient().WithDescription("this gateway fetches no metadata documents; the client must register")
	}
	described, err := c.documents.get(ctx, id)
	return &client{id, described}, err
}

// identify returns what the id itself says of a client. That is enough after the person has consented, so a refresh does
// not depend on the site that serves a client's document.
func (c *clients) identify(id string) (*client, error) {
	if id == cliClientID {
		return &client{id, registration{Name: "The remit command", Redirects: []string{"http://127.0.0.1/callback"}}}, nil
	}
	if isDocumentURL(id) {
		return &client{id: id}, nil
	}
	sealed, hasPrefix := strings.CutPrefix(id, registeredPrefix)
	registered, genuine := c.registrations.Open(sealed, time.Now())
	if !hasPrefix || !genuine {
		return nil, oidc.ErrInvalidClient().WithDescription("the client is not registered; remove Remit from it, and add it again")
	}
	return &client{id, registered}, nil
}

// VerifyClient implements op.Server. It authenticates the caller of the token and revocation endpoints.
func (s *Server) VerifyClient(_ context.Context, r *op.Request[op.ClientCredentials]) (op.Client, error) {
	found, err := s.clients.identify(r.Data.ClientID)
	if err == nil && !found.acceptsSecret(r.Data.ClientSecret) {
		err = oidc.ErrInvalidClient().WithDescription("the client's secret is missing or wrong")
	}
	if err != nil {
		return nil, op.NewStatusError(err, http.StatusUnauthorized)
	}
	return found, nil
}

func (c *client) acceptsSecret(secret string) bool {
	if c.SecretSHA256 == "" {
		return secret == ""
	}
	return subtle.ConstantTimeCompare([]byte(ident.HashSecret(secret)), []byte(c.SecretSHA256)) == 1
}

// digestOf stands for a client's id, which can be long, in cookies and tokens.
func digestOf(clientID string) string { return ident.Derive("client_", clientID) }

// documentHost returns the site that vouches for the client's name and addresses, or "" if none does.
func (c *client) documentHost() string {
	address, err := url.Parse(c.id)
	if err != nil || !isDocumentURL(c.id) {
		return ""
	}
	return address.Host
}

// The methods of op.Client. Every client counts as a native one, because few say what they are. The library then
// accepts private schemes, and any port on loopback (RFC 8252).

func (c *client) GetID() string                       { return c.id }
func (c *client) RedirectURIs() []string              { return c.Redirects }
func (c *client) ApplicationType() op.ApplicationType { return op.ApplicationTypeNative }
func (c *client) ResponseTypes() []oidc.ResponseType  { return responseTypes }
func (c *client) GrantTypes() []oidc.GrantType        { return grantTypes }
func (c *client) AccessTokenType() op.AccessTokenType { return op.AccessTokenTypeBearer }

func (c *client) AuthMethod() oidc.AuthMethod {
	if c.SecretSHA256 == "" {
		return oidc.AuthMethodNone
	}
	return oidc.AuthMethodBasic
}

// These are for parts of OpenID Connect that Remit does not offer.

func (c *client) PostLogoutRedirectURIs() []string                             { return nil }
func (c *client) LoginURL(string) string                                       { return "" }
func (c *client) IDTokenLifetime() time.Duration                               { return 0 }
func (c *client) DevMode() bool                                                { return false }
func (c *client) RestrictAdditionalIdTokenScopes() func([]string) []string     { return nil } //nolint:revive // the library's name
func (c *client) RestrictAdditionalAccessTokenScopes() func([]string) []string { return nil }
func (c *client) IsScopeAllowed(string) bool                                   { return false }
func (c *client) IDTokenUserinfoClaimsAssertion() bool                         { return false }
func (c *client) ClockSkew() time.Duration                                     { return 0 }
