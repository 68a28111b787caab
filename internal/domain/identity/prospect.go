package identity

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// EntitlementOf returns what a rule gives to whoever matches it. Only a token can tell the rest, so the subject is a
// placeholder, and a person has no name, and no group but the rule's.
func EntitlementOf(provider *policy.IdentityProvider, rule *policy.IdentityRule) Entitlement {
	subject := api.Subject{Issuer: provider.Issuer, ID: "(anyone who matches)"}
	entitled := Entitlement{Grant: grantOf(rule)}
	if rule.IsForWorkloads() {
		entitled.Identity.Workload = subject
		return entitled
	}
	entitled.Identity.Person = subject
	if rule.Group != "" {
		entitled.Identity.Groups = []string{rule.Group}
	}
	return entitled
}
