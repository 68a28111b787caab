package policyfile

import (
	"crypto/x509"
	"encoding/pem"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

const (
	//remit:limit Policies | count | Identity providers
	maxIdentityProviders = 1000
	// maxIdentityRules bounds the work of one exchange, which tries a provider's rules in turn.
	//remit:limit Policies | count | Rules of an identity provider
	maxIdentityRules = 2000
	//remit:limit Policies | count | Scopes in an identity provider's rule
	maxRuleScopes = 1000
	// maxIssuerBytes limits an issuer, which is recorded with each call.
	//remit:limit Policies | bytes | An identity provider's issuer
	maxIssuerBytes = 512
	//remit:limit Policies | duration | An identity provider's key_ttl
	maxKeyTTL = 24 * time.Hour
)

var trustDomain = regexp.MustCompile(`^spiffe://[a-z0-9._-]+$`)

func (c *checker) checkIdentityProviders() {
	const section = "identity_providers"
	providers := c.Document.IdentityProviders
	if len(providers) > maxIdentityProviders {
		c.rejectf(section, "has more than %d entries", maxIdentityProviders)
		return
	}
	unique(c, section, "name", providers, func(p policy.IdentityProvider) string { return p.Name })
	byIssuer := map[string]fieldPath{}
	each(section, providers, func(at fieldPath, provider *policy.IdentityProvider) {
		if first, listed := byIssuer[provider.Issuer]; listed {
			c.addf(at.field("issuer"), "is listed twice; give the entry at %s all its rules", c.position(c.lineOf(first)))
		} else {
			byIssuer[provider.Issuer] = at
		}
		c.checkIssuer(at, provider)
		c.checkKeySource(at, provider)
		if ttl := time.Duration(provider.KeyTTL); c.isWritten(at.field("key_ttl")) && (ttl < time.Second || ttl > maxKeyTTL) {
			c.addf(at.field("key_ttl"), "must be from 1s to %s", policy.Duration(maxKeyTTL))
		}
		c.checkIdentityRules(at, provider)
	})
}

func (c *checker) checkIssuer(at fieldPath, provider *policy.IdentityProvider) {
	here, issuer := at.field("issuer"), provider.Issuer
	switch {
	case issuer == "" || len(issuer) > maxIssuerBytes:
		c.addf(here, "must be the iss claim of the provider's tokens, of at most %d bytes", maxIssuerBytes)
	case strings.HasPrefix(issuer, policy.SPIFFEPrefix):
		if !trustDomain.MatchString(issuer) {
			c.addf(here, "must be a trust domain in lower case and without a path, such as spiffe://example.org")
		}
		c.require(at, "jwks_url", provider.JWKSURL != "", true, "a SPIFFE trust domain, as the address of its bundle")
	case strings.ContainsAny(issuer, "?#"):
		c.addf(here, "must not have a query or a fragment")
	case provider.JWKSURL == "":
		c.checkKeysURL(here, issuer, publicURL)
	case strings.Contains(issuer, "://"):
		// With jwks_url the issuer is only compared, and never fetched. So it may be any text, but it must hold no password.
		c.checkURL(here, issuer, publicURL)
	}
}

// checkKeySource checks how a provider's keys are fetched.
func (c *checker) checkKeySource(at fieldPath, provider *policy.IdentityProvider) {
	if provider.JWKSURL != "" && policy.AddressCredential(provider.JWKSURL) == "" {
		c.checkKeysURL(at.field("jwks_url"), withoutPartsOf(provider.Issuer, provider.JWKSURL), keysURL)
	}
	if provider.CACert != "" && !isOnlyCertificates(provider.CACert) {
		c.addf(at.field("ca_cert"), "must be the text of one or more certificates in PEM, and neither a file's name nor a private key")
	}
}

func (c *checker) checkKeysURL(at fieldPath, address string, rule urlRule) {
	if !policy.IsSecureURL(address) {
		c.addf(at, "must be a URL that starts with https://, or with http:// on this machine, since whoever can change the keys can be anybody")
		return
	}
	c.checkURL(at, address, rule)
}

// withoutPartsOf returns an address without the segments of its path that an issuer has too. Those are in every token,
// and so are no secrets.
func withoutPartsOf(issuer, address string) string {
	const beforePath = 3 // the scheme, an empty part, and the host
	public, parts := strings.Split(issuer, "/"), strings.Split(address, "/")
	for i := beforePath; i < len(parts); i++ {
		if slices.Contains(public, parts[i]) {
			parts[i] = ""
		}
	}
	return strings.Join(parts, "/")
}

func isOnlyCertificates(text string) bool {
	count := 0
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err != nil || block.Type != "CERTIFICATE" {
			return false
		}
		count++
	}
	return count > 0 && count == strings.Count(text, "-----BEGIN") // Decode skips a block that is damaged
}

func (c *checker) checkIdentityRules(at fieldPath, provider *policy.IdentityProvider) {
	if len(provider.Rules) > maxIdentityRules {
		c.rejectf(at.field("rules"), "has more than %d entries; one condition can match many subjects", maxIdentityRules)
		return
	}
	each(at.field("rules"), provider.Rules, func(here fieldPath, rule *policy.IdentityRule) {
		c.require(at, "audience", provider.Audience != "", rule.IsForWorkloads(), "exchanging a workload's tokens")
		c.checkRuleNames(here, rule)
		if rule.When == "" && rule.Group == "" {
			c.addf(here, "needs when or group, to say whose tokens it is for")
		} else if _, err := c.ClaimsExpression(rule.When); rule.When != "" && err != nil {
			c.addf(here.field("when"), "is not a valid condition on claims: %v", err)
		}
		c.checkRuleGrant(here, rule)
	})
}

// checkRuleNames checks the names that a rule gives to its keys. A field that is written but empty is an error, since
// an unset variable in a template would otherwise widen the rule: to all tenants, for one.
func (c *checker) checkRuleNames(at fieldPath, rule *policy.IdentityRule) {
	for _, field := range []struct {
		name, value string
		isID        bool
	}{
		{"when", rule.When, false}, {"group", rule.Group, false}, {"tenant", rule.Tenant, false}, {"role", rule.Role, false},
		{"agent", rule.Agent, true}, {"service_account", rule.ServiceAccount, true},
		{"team", rule.Team, true}, {"workspace", rule.Workspace, true},
	} {
		here := at.field(field.name)
		if field.value == "" && c.isWritten(here) {
			c.rejectf(here, "is empty; give it a value, or leave it out")
		} else if reason := ident.InvalidReason(field.value); field.isID && reason != "" {
			c.rejectf(here, "%s", reason)
		}
	}
	if strings.HasPrefix(rule.Agent, "@") {
		c.addf(at.field("agent"), "must be an id, or id@version")
	}
}

// checkRuleGrant holds a rule to what `remit key create` requires of a key.
func (c *checker) checkRuleGrant(at fieldPath, rule *policy.IdentityRule) {
	checkReference(c, at.field("tenant"), rule.Tenant, "tenants", c.Tenants)
	checkReference(c, at.field("role"), rule.Role, "roles", c.Roles)
	c.checkScopes(at.field("scopes"), rule.Scopes, rule.Role)
	scopes := scopesOfRule(c.Policy, rule)
	raising := slices.IndexFunc(scopes, scope.RaisesLimits)
	switch {
	case rule.Role != "" && c.Roles[rule.Role] == nil: // this has been reported
	case rule.Role == "" && len(rule.Scopes) == 0:
		c.addf(at, "needs a role or scopes")
	case len(rule.Scopes) > maxRuleScopes:
		c.addf(at.field("scopes"), "has more than %d entries; a role can hold more", maxRuleScopes)
	case rule.Tenant == "" && !slices.ContainsFunc(scopes, scope.IsOperator):
		c.addf(at.field("tenant"), "is required for keys that make calls")
	case rule.Agent != "" && raising >= 0:
		c.addf(at.field("agent"), "cannot have %s, with which an agent could raise its own limits", scopes[raising])
	}
}

func scopesOfRule(rules *policy.Policy, rule *policy.IdentityRule) []string {
	if role := rules.Roles[rule.Role]; role != nil {
		return slices.Concat(role.Scopes, rule.Scopes)
	}
	return rule.Scopes
}
