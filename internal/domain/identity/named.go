package identity

import (
	"cmp"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// IsNamed reports whether a provider vouches that a person has the user name which a key states. The policy need not
// give the person a key. If it does not list the provider, the name is the person's verified email address.
func (c Claims) IsNamed(rules *policy.Policy, user string) bool {
	provider := cmp.Or(rules.IdentityProvider(c.Subject().Issuer), new(policy.IdentityProvider))
	if provider.NamesByEmail() {
		user = strings.ToLower(user)
	}
	name, err := c.user(provider)
	return err == nil && name == user
}
