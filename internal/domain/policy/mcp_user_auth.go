package policy

import (
	"cmp"
	"slices"

	"github.com/remit-gateway/remit/api"
)

// IsPerUser reports whether Remit calls the server with each person's own account.
func (s *MCPServer) IsPerUser() bool { return s.Auth == AuthOAuthUser }

// OAuthOrigins returns the only origins at which Remit may reach a per-user server's authorization server: that of its
// oauth_issuer, or else of its url, and that of its token_url. A server's metadata cannot add to them.
func (s *MCPServer) OAuthOrigins() []string {
	origins := []string{origin(cmp.Or(s.OAuthIssuer, s.URL))}
	if s.TokenURL != "" {
		origins = append(origins, origin(s.TokenURL))
	}
	return slices.Compact(origins)
}

// IsAtOAuthOrigin reports whether an address is at one of the server's OAuthOrigins.
func (s *MCPServer) IsAtOAuthOrigin(address string) bool {
	return slices.Contains(s.OAuthOrigins(), origin(address))
}

// SameOrigin reports whether two addresses have the same scheme, host and port.
func SameOrigin(a, b string) bool { return origin(a) == origin(b) }

// ConnectionTarget returns a digest of what a person consents to when they connect their account at a server: where the
// tokens come from, where they go, and what they allow. It returns "" unless the policy has such a server with
// auth: oauth_user.
func (p *Policy) ConnectionTarget(serverID string) string {
	server := p.MCPServers[serverID]
	if server == nil || !server.IsPerUser() {
		return ""
	}
	return hashOf([]any{server.URL, server.OAuthIssuer, server.TokenURL, server.Credential, slices.Sorted(slices.Values(server.OAuthScopes))})
}

// addPerUserServer binds people's tokens as if they were one more credential, and the client's secret, if there is one.
func (all *Bindings) addPerUserServer(server *MCPServer) {
	users := []string{"users of " + server.ServerID}
	all.add(users, api.UseTokensSentTo, origin(server.URL))
	for _, target := range server.OAuthOrigins() {
		all.add(users, api.UseGetsTokensAt, target)
		all.add(variablesOf(server.Credential, false, nil), api.UseGetsTokensAt, target)
	}
}
