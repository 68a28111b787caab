package policy

import (
	"cmp"
	"time"
)

// DefaultIdentityKeyTTL is how long a key from an identity provider's token lasts, unless the policy says otherwise.
const DefaultIdentityKeyTTL = 15 * time.Minute

// IdentityProvider is an issuer of JWTs that Remit trusts to say who a workload or a person is. Only the root key can
// add one.
type IdentityProvider struct {
	// A name for messages and records.
	Name string `json:"name"`
	// The iss claim of the provider's tokens. Remit finds the provider's keys by OpenID discovery at this address. For
	// JWT-SVIDs it may be their trust domain, such as spiffe://example.org, with the bundle's address as jwks_url.
	Issuer string `json:"issuer"`
	// Where the provider's keys are, if it has no discovery.
	JWKSURL string `json:"jwks_url,omitempty"`
	// The certificates, in PEM, of the only authorities to trust when fetching the provider's keys. The default is the
	// system's.
	CACert string `json:"ca_cert,omitempty"`
	// The name of a bearer token that is needed to fetch the provider's keys, never the token itself: cluster means the
	// environment variable REMIT_SECRET_CLUSTER.
	Credential string `json:"credential,omitempty"`
	// The aud claim that a token needs to be exchanged for a key. If left out, people can only sign in through a browser.
	Audience string `json:"audience,omitempty"`
	// The claim that has a person's user name. The default is email, which the provider must have verified.
	UserClaim string `json:"user_claim,omitempty"`
	// The claim that lists a person's groups, or a path to it such as realm_access.roles. The default is groups.
	GroupsClaim string `json:"groups_claim,omitempty"`
	// How long a key lasts before the provider must vouch for its holder again. The default is 15m.
	KeyTTL Duration `json:"key_ttl,omitzero"`
	// Who gets which key. The first rule that matches decides, and a token that matches none is refused.
	Rules []IdentityRule `json:"rules"`
}

// IdentityRule gives a key to the holders of the tokens that it matches. A rule with an agent or a service_account is
// for workloads, and any other is for people.
type IdentityRule struct {
	// A CEL expression over claims, such as claims.sub == "system:serviceaccount:support:bot".
	When string `json:"when,omitempty"`
	// A group that the person must be in. A rule needs when, group or both.
	Group string `json:"group,omitempty"`

	// The key's tenant. Leave it out only for operators of all tenants.
	Tenant string `json:"tenant,omitempty"`
	// The key's role.
	Role string `json:"role,omitempty"`
	// Scopes in addition to the role's, such as admin:audit.
	Scopes []string `json:"scopes,omitempty"`
	// The workload's agent, as id or id@version.
	Agent string `json:"agent,omitempty"`
	// The workload's service account.
	ServiceAccount string `json:"service_account,omitempty"`
	// The key's team.
	Team string `json:"team,omitempty"`
	// The key's workspace.
	Workspace string `json:"workspace,omitempty"`
}

// IsForWorkloads reports whether the rule gives keys to workloads, and not to people.
func (r *IdentityRule) IsForWorkloads() bool { return r.Agent != "" || r.ServiceAccount != "" }

// KeyLifetime returns KeyTTL, or its default.
func (p *IdentityProvider) KeyLifetime() time.Duration {
	return cmp.Or(time.Duration(p.KeyTTL), DefaultIdentityKeyTTL)
}

// RuleHash returns a digest that changes when one of the provider's rules does, or the way in which its tokens are
// verified and read. A key records the digest of its rule, and ends when the policy no longer has that.
func (p *IdentityProvider) RuleHash(rule *IdentityRule) string {
	return hashOf([]any{p.Issuer, p.JWKSURL, p.Audience, p.UserClaim, p.GroupsClaim, rule})
}

// IdentityProvider returns the provider with this issuer, or nil.
func (p *Policy) IdentityProvider(issuer string) *IdentityProvider {
	for i := range p.Document.IdentityProviders {
		if provider := &p.Document.IdentityProviders[i]; provider.Issuer == issuer {
			return provider
		}
	}
	return nil
}

// NamesGroup reports whether a rule or an approval policy refers to a group. Only such groups are recorded with a key.
func (p *Policy) NamesGroup(group string) bool {
	for _, provider := range p.Document.IdentityProviders {
		for _, rule := range provider.Rules {
			if rule.Group == group {
				return true
			}
		}
	}
	return p.hasApproverGroup(group)
}
