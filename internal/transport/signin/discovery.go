package signin

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/remit-gateway/remit/internal/domain/identity"
)

const (
	// discoveryLifetime is how long the provider's configuration and keys are used before they are fetched again.
	discoveryLifetime = 5 * time.Minute
	// discoveryRetry is how long a failure is remembered, so that strangers cannot make Remit flood the provider.
	discoveryRetry = time.Second
	// discoveryTimeout limits the fetch, for which other sign-ins wait.
	discoveryTimeout = 5 * time.Second
)

// configuration is a provider's discovery document.
type configuration struct {
	provider *oidc.Provider
	metadata
}

// metadata has the fields of the discovery document that the library does not read.
type metadata struct {
	Issuer      string   `json:"issuer"`
	Scopes      []string `json:"scopes_supported"`
	AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
	// GraphHost is set only by Microsoft Entra ID, in each of its clouds.
	GraphHost string `json:"msgraph_host"`
}

type discoveryCache struct {
	mu      sync.Mutex
	found   *configuration
	err     error
	expires time.Time
}

// discover returns the provider's configuration.
func (p *Provider) discover(ctx context.Context) (*configuration, error) {
	cache := &p.discovery
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if time.Now().Before(cache.expires) {
		return cache.found, cache.err
	}
	cache.found, cache.err = fetchConfiguration(ctx, p.settings.Issuer)
	cache.expires = time.Now().Add(discoveryLifetime)
	if cache.err != nil {
		cache.expires = time.Now().Add(discoveryRetry)
	}
	return cache.found, cache.err
}

// fetchConfiguration ignores the context's cancellation, because other callers share the result.
func fetchConfiguration(ctx context.Context, issuer string) (*configuration, error) {
	ctx, cancel := context.WithTimeout(oidc.ClientContext(context.WithoutCancel(ctx), httpClient), discoveryTimeout)
	defer cancel()
	provider, err := oidc.NewProvider(ctx, issuer)
	if err != nil {
		return nil, unavailable(err.Error())
	}
	found := &configuration{provider: provider}
	if err := provider.Claims(&found.metadata); err != nil {
		return nil, unavailable(err.Error())
	}
	return found, nil
}

// client returns Remit's side of the flow. The way to send the secret is always stated, because the library otherwise
// finds it by sending a refused code or refresh token a second time.
func (p *Provider) client(found *configuration) *oauth2.Config {
	config := &oauth2.Config{
		ClientID: p.settings.ClientID, RedirectURL: p.settings.RedirectURL, Endpoint: found.provider.Endpoint(), Scopes: found.scopes(),
	}
	if p.settings.ClientSecret != nil {
		config.ClientSecret = p.settings.ClientSecret()
	}
	config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	acceptsBasic := len(found.AuthMethods) == 0 || slices.Contains(found.AuthMethods, "client_secret_basic")
	if config.ClientSecret != "" && acceptsBasic {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
	}
	return config
}

// scopes returns what to ask for. Providers refuse a scope that they do not know, so the optional ones are asked for
// only if the provider lists them.
func (m *metadata) scopes() []string {
	scopes := []string{oidc.ScopeOpenID, oidc.ScopeEmail}
	for _, optional := range []string{oidc.ScopeProfile, "groups", oidc.ScopeOfflineAccess} {
		if slices.Contains(m.Scopes, optional) {
			scopes = append(scopes, optional)
		}
	}
	return scopes
}

// offlineOptions returns the parameters that the provider needs before it gives a refresh token.
func (m *metadata) offlineOptions() []oauth2.AuthCodeOption {
	consent := oauth2.SetAuthURLParam("prompt", "consent")
	switch {
	case m.Issuer == identity.GoogleIssuer:
		return []oauth2.AuthCodeOption{oauth2.AccessTypeOffline, consent}
	case m.GraphHost != "":
		// Entra ID needs no prompt. With one, it turns away people who may not consent, even if an administrator has.
		return nil
	case slices.Contains(m.Scopes, oidc.ScopeOfflineAccess):
		return []oauth2.AuthCodeOption{consent} // OpenID Connect Core, section 11
	default:
		return nil
	}
}
