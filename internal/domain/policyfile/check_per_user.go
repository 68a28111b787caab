package policyfile

import (
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// checkPerUserServer checks the fields that concern auth: oauth_user.
func (c *checker) checkPerUserServer(at fieldPath, server *policy.MCPServer) {
	if !server.IsPerUser() {
		if server.OAuthIssuer != "" {
			c.addf(at.field("oauth_issuer"), "is used only with auth: oauth_user")
		}
		return
	}
	c.require(at, "url", server.URL != "", true, "auth: oauth_user")
	if server.CredentialPerTenant {
		c.addf(at.field("credential_per_tenant"), "cannot be combined with auth: oauth_user, where each person has their own tokens")
	}
	if strings.Trim(server.ServerID, ".") == "" {
		c.addf(at.field("server_id"), "must be more than dots with auth: oauth_user, because it is part of a link")
	}
}

// checkPerUserURL checks an optional address at which people's tokens are used.
func (c *checker) checkPerUserURL(at fieldPath, address string) {
	switch {
	case address == "":
	case policy.SecretsIn(address) != nil:
		c.addf(at, "cannot refer to a secret with auth: oauth_user, because people's browsers see it")
	case c.checkURL(at, address, publicURL) != nil && !policy.IsSecureURL(address):
		c.addf(at, "must start with https:// with auth: oauth_user, unless it is on this machine")
	}
}
