package registry

import (
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// maxUserNames limits the names that belong to a subject. Each takes about 100 bytes.
//
//remit:limit Keys and freezes | count | People whom identity providers have vouched for, until they are revoked | Another gets 429
const maxUserNames = 1_000_000

// userNames records whose each user name is: the first issuer and subject that got a key under it. Approver lists,
// allowed_users and limits go by name, so whoever is later given the same email address must not inherit them.
type userNames struct {
	// owners holds at most one owner for each tenant, by the digest of the canonical name.
	owners map[digest][]nameOwner
	count  fair.Count
}

// nameOwner is the subject who has a name in a tenant. An operator without a tenant has it in all of them.
type nameOwner struct {
	tenant  string
	subject digest
}

// claimOf returns the name that a key uses, and for whom. It reports false for a key without a verified person.
func claimOf(key *events.KeyCreated) (name digest, claimant nameOwner, isPerson bool) {
	person := key.Identity.Person
	if person == (api.Subject{}) {
		return name, claimant, false
	}
	return digestOf(api.CanonicalUser(key.User)), nameOwner{key.Tenant, digestOf(person.Issuer, person.ID)}, true
}

// check refuses a key whose user name belongs to someone else.
func (n *userNames) check(key *events.KeyCreated) error {
	name, claimant, isPerson := claimOf(key)
	isRival := func(owner nameOwner) bool {
		return owner.subject != claimant.subject && (owner.tenant == claimant.tenant || owner.tenant == "" || claimant.tenant == "")
	}
	switch owners := n.owners[name]; {
	case !isPerson || slices.Contains(owners, claimant):
		return nil
	case slices.ContainsFunc(owners, isRival):
		return api.CodeForbidden.Problemf("the name %s belongs to another account, of this identity provider or another; "+
			"if that account is gone, an operator can free the name with remit key revoke --user", key.User)
	case !n.count.Admits(key.Tenant, maxUserNames):
		return api.CodeOverloaded.Problemf("Remit knows %d people already; an operator can remove those who have left "+
			"with remit key revoke --user", maxUserNames)
	default:
		return nil
	}
}

// bind gives a new key's user name to its person.
func (n *userNames) bind(key *events.KeyCreated) {
	name, claimant, isPerson := claimOf(key)
	if isPerson && !slices.Contains(n.owners[name], claimant) {
		n.owners[name] = append(n.owners[name], claimant)
		n.count.Add(key.Tenant, 1)
	}
}

// release frees a revoked user's name.
func (n *userNames) release(revoked *events.UserRevoked) {
	name := digestOf(api.CanonicalUser(revoked.User))
	var kept []nameOwner
	for _, owner := range n.owners[name] {
		if revoked.Covers(owner.tenant, revoked.User) {
			n.count.Add(owner.tenant, -1)
		} else {
			kept = append(kept, owner)
		}
	}
	if kept == nil {
		delete(n.owners, name)
	} else {
		n.owners[name] = kept
	}
}
