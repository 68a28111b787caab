package registry

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// admitToConsole finds the key with which a person uses the console.
//
// A rule that makes them an operator comes first, so that no tenant can draw them in by creating a key with their
// address. Otherwise they get the key that an operator made with --sign-in, so that a rule which gives everybody an
// agent's role locks no operator out.
func (s *state) admitToConsole(visitor commands.ConsoleVisitor, now time.Time) ([]events.Data, commands.ConsoleAccess, error) {
	entitled, ruleErr := identity.Entitle(s.Policy, visitor.Claims, nil)
	if ruleErr == nil && s.isPersonAndOperator(&entitled) {
		return s.admitByRule(visitor, now)
	}
	email := visitor.Claims.VerifiedEmail()
	if key := s.SignInKey(email, now); email != "" && key != nil {
		return s.admitWithSignInKey(key, visitor.Claims)
	}

	var reason any = ruleErr
	hasRules := s.Policy.IdentityProvider(visitor.Claims.Subject().Issuer) != nil
	switch {
	case ruleErr == nil:
		reason = "the first rule that matches them gives no admin or approval scope to a person"
	case !hasRules && email == "":
		reason = "the identity provider has not sent the claim email with email_verified as true"
	case !hasRules:
		reason = "the policy has no rules for this identity provider"
	}
	return nil, commands.ConsoleAccess{}, api.CodeForbidden.Problemf("%s has no access yet: %v. An operator gives it with a rule "+
		"under identity_providers, or with remit key create --sign-in --user", cmp.Or(email, "this account"), reason)
}

func (s *state) isPersonAndOperator(entitled *identity.Entitlement) bool {
	scopes := s.Scopes(&catalog.Key{KeyCreated: &events.KeyCreated{Grant: entitled.Grant}})
	return entitled.Identity.Person != api.Subject{} && slices.ContainsFunc(scopes, scope.IsOperator)
}

func (s *state) admitByRule(visitor commands.ConsoleVisitor, now time.Time) ([]events.Data, commands.ConsoleAccess, error) {
	// Revocations are compared with the start of the session, and not with the provider's latest token.
	claims := maps.Clone(visitor.Claims)
	claims["auth_time"] = float64(visitor.SignedInAt.UnixMilli()) / 1000
	caused, key, err := s.issueKey(commands.KeyIssue{Subject: claims, SecretSHA256: visitor.SecretSHA256, ForConsole: true}, now)
	if err != nil {
		return nil, commands.ConsoleAccess{}, err
	}
	return caused, commands.ConsoleAccess{KeyID: key.KeyID, Tenant: key.Tenant, LifetimeMS: key.ExpiresAt.Sub(now).Milliseconds()}, nil
}

// admitWithSignInKey gives a key's user name to the first subject who signs in with it, and refuses any other.
func (s *state) admitWithSignInKey(key *catalog.Key, claims identity.Claims) ([]events.Data, commands.ConsoleAccess, error) {
	claimed := &events.KeyClaimed{KeyID: key.KeyID, Tenant: key.Tenant, User: key.User, Person: claims.Subject()}
	if err := cmp.Or(checkSubject(claimed.Person), s.names.check(nameClaim(claimed))); err != nil {
		return nil, commands.ConsoleAccess{}, err
	}
	lifetime := policy.DefaultIdentityKeyTTL
	if provider := s.Policy.IdentityProvider(claimed.Person.Issuer); provider != nil {
		lifetime = provider.KeyLifetime()
	}
	access := commands.ConsoleAccess{KeyID: key.KeyID, Tenant: key.Tenant, Email: claims.VerifiedEmail(), LifetimeMS: lifetime.Milliseconds()}
	if key.ClaimedBy == claimed.Person {
		return nil, access, nil
	}
	return []events.Data{claimed}, access, nil
}

// nameClaim returns a claimed key in the form that userNames takes.
func nameClaim(claimed *events.KeyClaimed) *events.KeyCreated {
	return &events.KeyCreated{Grant: api.Grant{Tenant: claimed.Tenant, User: claimed.User}, Identity: api.Identity{Person: claimed.Person}}
}
