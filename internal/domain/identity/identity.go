// Package identity decides which key the holder of an identity provider's token gets. It is pure: whoever calls it has
// already verified the token's signature, issuer, audience and times.
package identity

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Entitlement is what the policy gives to the holder of one token, or of a person's and a workload's together.
type Entitlement struct {
	Grant    api.Grant
	Identity api.Identity
	// RuleHashes has the policy.IdentityProvider.RuleHash of each rule that matched.
	RuleHashes []string
	// Lifetime is the longest that a secret may last.
	Lifetime time.Duration
}

// Entitle applies the policy's rules to a token's claims. The actor is nil, or has the claims of a workload that acts
// for the subject, who must then be a person. The error is an *api.Problem.
func Entitle(rules *policy.Policy, subject, actor Claims) (Entitlement, error) {
	own, err := entitleOne(rules, subject)
	if err != nil || actor == nil {
		return own, err
	}
	workload, err := entitleOne(rules, actor)
	switch {
	case err != nil:
		return Entitlement{}, err
	case own.Grant.User == "":
		return Entitlement{}, api.CodeForbidden.Problemf("with an actor token, the subject token must be a person's")
	case workload.Grant.User != "":
		return Entitlement{}, api.CodeForbidden.Problemf("the actor token must be a workload's, whose rule has an agent or a service_account")
	case own.Grant.Tenant != workload.Grant.Tenant:
		return Entitlement{}, api.CodeForbidden.Problemf("the person and the workload belong to different tenants")
	}
	return workload.ActingFor(own), nil
}

// ActingFor returns what a workload with the entitlement e gets when it acts for a person.
func (e Entitlement) ActingFor(person Entitlement) Entitlement {
	e.Grant.User = person.Grant.User
	e.Grant.Workspace = cmp.Or(e.Grant.Workspace, person.Grant.Workspace)
	e.Identity.Person = person.Identity.Person
	e.Identity.PersonRole = person.Grant.Role
	e.Identity.PersonTeam = person.Grant.Team
	e.Identity.PersonScopes = person.Grant.Scopes
	e.RuleHashes = slices.Concat(e.RuleHashes, person.RuleHashes)
	e.Lifetime = min(e.Lifetime, person.Lifetime)
	return e
}

func entitleOne(rules *policy.Policy, claims Claims) (Entitlement, error) {
	provider := rules.IdentityProvider(claims.Subject().Issuer)
	if provider == nil {
		return Entitlement{}, api.CodeForbidden.Problemf("the policy has no identity provider with the token's issuer")
	}
	groups, err := claims.groups(provider)
	if err != nil {
		return Entitlement{}, err
	}
	at := slices.IndexFunc(provider.Rules, func(rule policy.IdentityRule) bool { return matches(rules, &rule, claims, groups) })
	if at < 0 {
		return Entitlement{}, api.CodeForbidden.Problemf("no rule of the identity provider %s matches the token, which has the claims %.300s",
			provider.Name, strings.Join(slices.Sorted(maps.Keys(claims)), ", "))
	}
	rule := &provider.Rules[at]
	entitled := Entitlement{
		Grant:      grantOf(rule),
		RuleHashes: []string{provider.RuleHash(rule)},
		Lifetime:   provider.KeyLifetime(),
	}
	if role := rules.Roles[rule.Role]; role != nil && role.MaxKeyTTL > 0 {
		entitled.Lifetime = min(entitled.Lifetime, time.Duration(role.MaxKeyTTL))
	}
	if rule.IsForWorkloads() {
		entitled.Identity.Workload = claims.Subject()
		return entitled, nil
	}

	user, err := claims.user(provider)
	if err != nil {
		return Entitlement{}, err
	}
	entitled.Grant.User = user
	entitled.Identity.Person = claims.Subject()
	named := slices.DeleteFunc(groups, func(group string) bool { return !rules.NamesGroup(group) })
	slices.Sort(named)
	entitled.Identity.Groups = slices.Compact(named)
	return entitled, ident.Check("the user's name", user)
}

func matches(rules *policy.Policy, rule *policy.IdentityRule, claims Claims, groups []string) bool {
	if rule.Group != "" && !slices.Contains(groups, rule.Group) {
		return false
	}
	if rule.When == "" {
		return rule.Group != ""
	}
	when, err := rules.ClaimsExpression(rule.When)
	return err == nil && when.Holds(claims)
}

func grantOf(rule *policy.IdentityRule) api.Grant {
	return api.Grant{
		Tenant: rule.Tenant, Role: rule.Role, Scopes: rule.Scopes,
		Agent: rule.Agent, ServiceAccount: rule.ServiceAccount, Team: rule.Team, Workspace: rule.Workspace,
	}
}
