package identity

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// EntitlementOf returns what a rule gives to whoever matches it. It lacks what only a token can tell: the subject, a
// person's name, and their groups other than the rule's.
func EntitlementOf(provider *policy.IdentityProvider, rule *policy.IdentityRule) Entitlement {
	entitled := Entitlement{Grant: grantOf(rule)}
	if rule.IsForWorkloads() {
		entitled.Identity.Workload = api.Subject{Issuer: provider.Issuer}
		return entitled
	}
	entitled.Identity.Person = api.Subject{Issuer: provider.Issuer}
	if rule.Group != "" {
		entitled.Identity.Groups = []string{rule.Group}
	}
	return entitled
}
