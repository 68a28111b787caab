package catalog

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// ActiveKey returns the key with this id if it is active, and otherwise ErrBadKey.
func (c *Catalog) ActiveKey(id string, now time.Time) (*Key, error) {
	key := c.Key(id)
	if key == nil || key.Status(now) != Active {
		return nil, ErrBadKey
	}
	return key, nil
}

// ScopesOf returns a grant's own scopes together with its role's. If its role has been removed from the policy, the
// grant has no scopes at all, because the role's blocks and conditions are gone too.
func (s Snapshot) ScopesOf(grant *api.Grant) scope.Set {
	if grant.Role == "" {
		return grant.Scopes
	}
	role := s.Policy.Roles[grant.Role]
	switch {
	case role == nil:
		return nil
	case len(grant.Scopes) == 0:
		return role.Scopes
	default:
		return slices.Concat(role.Scopes, grant.Scopes)
	}
}

// Scopes returns the scopes that a key has at this version. The root key has all of them. A delegated key has
// those that it was given, as far as its parent has them at this version.
func (s Snapshot) Scopes(key *Key) scope.Set {
	scopes, _ := s.ScopesAndRestrictions(key)
	return scopes
}

// Need is what an operation requires of the key that asks for it.
type Need struct {
	// Scope is an operator scope, or "" for none.
	Scope string
	// Global is set for an operation that concerns every tenant, and so needs a key that is not confined to one.
	Global bool
}

// Authorize returns the key with this id if it is active and meets the need. Otherwise it returns the *api.Problem to
// answer with.
func (c *Catalog) Authorize(keyID string, need Need, now time.Time) (*Key, error) {
	key, err := c.ActiveKey(keyID, now)
	switch {
	case err != nil:
		return nil, err
	case need.Scope != "" && !c.Scopes(key).Has(need.Scope):
		return nil, api.CodeForbidden.Problemf("this needs a key with the scope %s", need.Scope)
	case key.Agent != "" && scope.RaisesLimits(need.Scope):
		return nil, api.CodeForbidden.Problemf("an agent's key cannot use %s, whatever its role says", need.Scope)
	case need.Global && key.Tenant != "":
		return nil, api.CodeForbidden.Problemf("this concerns every tenant, and needs a key that is not confined to one")
	}
	return key, nil
}

// Allows reports whether a key may use an operator scope. An agent's key never may if the scope could raise its limits.
func (c *Catalog) Allows(key *Key, operatorScope string) bool {
	return c.Scopes(key).Has(operatorScope) && (key.Agent == "" || !scope.RaisesLimits(operatorScope))
}

// OverseesSpending reports whether a key may read all the tasks, tokens and exceptions of the tenants that it sees.
func (c *Catalog) OverseesSpending(key *Key) bool {
	return c.Allows(key, scope.AdminTasks) || c.Allows(key, scope.AdminReconcile) || c.Allows(key, scope.AdminAudit)
}

// AuthorizeSpendingList authorizes a listing of tasks, tokens or exceptions. It returns the tenant that the listing covers,
// as VisibleTenant does.
func (c *Catalog) AuthorizeSpendingList(keyID, asked string, now time.Time) (tenant string, err error) {
	key, err := c.ActiveKey(keyID, now)
	if err != nil {
		return "", err
	}
	if !c.OverseesSpending(key) {
		return "", api.CodeForbidden.Problemf("this needs a key with the scope %s, %s or %s",
			scope.AdminTasks, scope.AdminReconcile, scope.AdminAudit)
	}
	return VisibleTenant(key.Tenant, asked)
}

// ErrNoSuchTenant answers a key that asks about a tenant other than its own.
var ErrNoSuchTenant = api.CodeNotFound.Problemf("there is no such tenant")

// VisibleTenant returns the tenant that a listing covers, given the key's tenant and the one that was asked for. In
// both arguments and in the result, "" means all tenants.
func VisibleTenant(keyTenant, asked string) (string, error) {
	if keyTenant != "" && asked != "" && asked != keyTenant {
		return "", ErrNoSuchTenant
	}
	return cmp.Or(keyTenant, asked), nil
}
