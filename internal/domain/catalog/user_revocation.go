package catalog

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// Cutoff is the registry version and the time of a revocation. It is zero if there has been none.
type Cutoff struct {
	Version uint64
	At      time.Time
}

// Later returns the later of two cutoffs.
func (c Cutoff) Later(other Cutoff) Cutoff {
	if other.Version > c.Version {
		return other
	}
	return c
}

// tenantUser is a user's canonical name in a tenant, or in all of them if tenant is "".
type tenantUser struct{ tenant, user string }

func (c *Catalog) revokeUser(revoked *events.UserRevoked, now time.Time) {
	c.Version = revoked.Version
	c.revokedUsers[tenantUser{revoked.Tenant, api.CanonicalUser(revoked.User)}] = Cutoff{revoked.Version, now}
}

// UserRevocation returns the last revocation of all the keys that a user has in a tenant.
func (c *Catalog) UserRevocation(tenant, user string) Cutoff {
	user = api.CanonicalUser(user)
	return c.revokedUsers[tenantUser{tenant, user}].Later(c.revokedUsers[tenantUser{"", user}])
}

// HasRevokedUser reports whether the catalog holds an earlier revocation that this one would replace.
func (c *Catalog) HasRevokedUser(revoked *events.UserRevoked) bool {
	_, found := c.revokedUsers[tenantUser{revoked.Tenant, api.CanonicalUser(revoked.User)}]
	return found
}

// UserRevokedSince reports whether a user has been revoked in a tenant at or after a time, such as the start of a session.
func (c *Catalog) UserRevokedSince(tenant, user string, since time.Time) bool {
	last := c.UserRevocation(tenant, user)
	return last.Version != 0 && !last.At.Before(since)
}

// CheckUserRevocation authorizes the revocation of a user, and returns its event. An operator who is confined to a tenant
// revokes the user only there.
func (c *Catalog) CheckUserRevocation(keyID string, asked Revocation, now time.Time) (*events.UserRevoked, error) {
	operator, err := c.Authorize(keyID, Need{Scope: scope.AdminKeys}, now)
	if err != nil {
		return nil, err
	}
	tenant, err := VisibleTenant(operator.Tenant, asked.Tenant)
	if err := cmp.Or(err, ident.Require("user", asked.User)); err != nil {
		return nil, err
	}
	if tenant != operator.Tenant && !c.Policy.Tenants[tenant] {
		return nil, ErrNoSuchTenant
	}
	revision := events.Revision{Version: c.Version + 1, By: operator.Actor()}
	return &events.UserRevoked{Revision: revision, User: asked.User, Tenant: tenant}, nil
}

// KeysOfUser returns the keys that the revocation of a user ends, oldest first: those that state the user and, unless
// keepChildren is set, their descendants. A sub-agent's key states its parent's user. Keys that are already revoked are
// left out, and so are root keys, whose user is only a label.
func (c *Catalog) KeysOfUser(revoked *events.UserRevoked, keepChildren bool) (keys []*Key) {
	inFamily := map[string]bool{}
	for _, key := range c.keys {
		descends := !keepChildren && inFamily[key.By.KeyID]
		if key.Root || (!descends && !revoked.Covers(key.Tenant, key.User)) {
			continue
		}
		inFamily[key.KeyID] = true
		if key.RevokedVersion == 0 {
			keys = append(keys, key)
		}
	}
	return keys
}
