package policyfile

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/secretlike"
)

var (
	headerName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
	// reservedHeader matches the headers that HTTP, MCP or Remit itself sets on a request to a server.
	reservedHeader = regexp.MustCompile(`(?i)^(host|accept|connection|transfer-encoding|traceparent|(content|mcp|remit)-.*)$`)
)

// checkServerURLs checks a server's addresses. Those of a server to which people sign in pass through their browsers.
func (c *checker) checkServerURLs(at fieldPath, server *policy.MCPServer) {
	if !server.IsPerUser() {
		c.checkURL(at.field("url"), server.URL, serverURL)
		c.checkURL(at.field("token_url"), server.TokenURL, tokenURL)
		return
	}
	c.checkPerUserURL(at.field("url"), server.URL)
	c.checkPerUserURL(at.field("token_url"), server.TokenURL)
	c.checkPerUserURL(at.field("oauth_issuer"), server.OAuthIssuer)
}

// checkServerSecrets checks a server's headers, and that they and its url refer only to its own credentials. Only those
// are bound to the server.
func (c *checker) checkServerSecrets(at fieldPath, server *policy.MCPServer) {
	checkListed := func(at fieldPath, text string) {
		for _, name := range policy.SecretsIn(text) {
			if !slices.Contains(server.Credentials, name) {
				c.addf(at, "refers to a secret that is not among the server's credentials; list its name there")
			}
		}
	}
	checkListed(at.field("url"), server.URL)
	c.require(at, "url", server.URL != "", len(server.Headers) > 0, "a server with headers")
	for _, name := range slices.Sorted(maps.Keys(server.Headers)) {
		value := server.Headers[name]
		at := at.field("headers").field(name)
		checkListed(at, value)
		isAuthorization := strings.EqualFold(name, "Authorization")
		switch {
		case !headerName.MatchString(name) || strings.ContainsFunc(value, unicode.IsControl):
			c.addf(at, "is not a valid header")
		case reservedHeader.MatchString(name):
			c.addf(at, "is a header that Remit sets itself")
		case isAuthorization && (server.Auth == policy.AuthBearer || server.Auth == policy.AuthOAuth || server.IsPerUser()):
			c.addf(at, "cannot be combined with auth: %s", server.Auth)
		case (isAuthorization || (secretlike.Name(name) && secretlike.Value(value))) && policy.SecretsIn(value) == nil:
			c.addf(at, "must refer to a credential as ${secret:NAME}, because an applied policy can never be erased")
		}
	}
}
