package catalog

import (
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// topScopes returns the scopes of a key that is not delegated, and the set in which to look for its restrictions. A
// workload that acts for a person has what both have at this version, with the restrictions of either. It has no
// operator scope, because those are for people to use themselves, and no assert:user, because its user is settled.
func (s Snapshot) topScopes(key *events.KeyCreated) (scopes, restrictions scope.Set) {
	own := s.ScopesOf(&key.Grant)
	if !key.Identity.ActsForPerson() {
		return own, own
	}
	persons := s.ScopesOf(&api.Grant{Role: key.Identity.PersonRole, Scopes: key.Identity.PersonScopes})
	isWithheld := func(held string) bool { return scope.IsOperator(held) || held == scope.AssertUser }
	return slices.DeleteFunc(own.Narrow(persons), isWithheld), slices.Concat(own, persons)
}
