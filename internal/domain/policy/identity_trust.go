package policy

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// SPIFFEPrefix starts a SPIFFE ID, and the issuer that stands for a SPIFFE trust domain.
const SPIFFEPrefix = "spiffe://"

// IsSecureURL reports whether nobody on the network can change what an address serves: it is https, or http on this
// machine.
func IsSecureURL(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" {
		return false
	}
	ip, _ := netip.ParseAddr(parsed.Hostname())
	return parsed.Scheme == "https" || (parsed.Scheme == "http" && (ip.IsLoopback() || parsed.Hostname() == "localhost"))
}

// KeysURL returns the first address that is asked for the provider's keys: jwks_url, or else its discovery document.
func (p *IdentityProvider) KeysURL() string {
	return cmp.Or(p.JWKSURL, strings.TrimSuffix(p.Issuer, "/")+"/.well-known/openid-configuration")
}

// SecretVariableFor returns the environment variable that has the bearer token for a request to an address, or "" if
// the request gets none. Only the origin that the policy names gets it, wherever a discovery document points.
func (p *IdentityProvider) SecretVariableFor(address string) string {
	if origin(address) != origin(p.KeysURL()) {
		return ""
	}
	return secretVariableFor(p.Credential, false, "")
}

// TrustHash returns a digest of the settings that decide which tokens are genuine.
func (p *IdentityProvider) TrustHash() string {
	return hashOf([]string{p.Issuer, p.JWKSURL, p.Audience, p.CACert, p.Credential})
}

// addProvider adds the bindings of an identity provider. Whoever may apply a policy usually has a token of a trusted
// issuer too, so everything that decides which key a token gets is bound.
func (all *Bindings) addProvider(provider *IdentityProvider, roles []Role) {
	issuer := []string{provider.Issuer}
	all.add(variablesOf(provider.Credential, false, nil), api.UseSentTo, origin(provider.KeysURL()))
	all.addAddress("identity_providers.jwks_url", provider.JWKSURL, false, nil)

	digest := hashOf([]any{provider.TrustHash(), provider.UserClaim, provider.GroupsClaim, provider.KeyLifetime().String()})
	all.add(issuer, api.UseTrustedWithKeysAt, fmt.Sprintf("%s (%s)", origin(provider.KeysURL()), digest))

	// A rule's digest covers the rules before it. The first match decides, so removing or moving a narrow rule would
	// hand its tokens to a later one, which may give more.
	named := map[string]bool{}
	for i := range provider.Rules {
		rule := &provider.Rules[i]
		digest = hashOf([]any{digest, rule})
		all.add(issuer, api.UseGivesKeysBy, fmt.Sprintf("rule %d (%s)", i+1, digest))
		named[rule.Role] = true
	}
	for _, role := range roles {
		for _, held := range role.Scopes {
			if named[role.Name] && (scope.IsOperator(held) || held == scope.AssertUser) {
				all.add(issuer, api.UseGivesScope, held+" by the role "+role.Name)
			}
		}
	}
}
