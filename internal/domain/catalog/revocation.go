package catalog

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// Revocation asks for the end of a key and, unless KeepChildren is set, of all the keys that came from it.
type Revocation struct {
	KeyID        string `json:"key_id"`
	KeepChildren bool   `json:"keep_children"`
	DryRun       bool   `json:"dry_run"`
}

// CheckRevocation returns the operator who asks for a revocation and its target, or the *api.Problem to answer with.
func (c *Catalog) CheckRevocation(keyID string, asked Revocation, now time.Time) (operator, target *Key, err error) {
	operator, err = c.Authorize(keyID, Need{Scope: scope.AdminKeys}, now)
	if err != nil {
		return nil, nil, err
	}
	target = c.Key(asked.KeyID)
	switch {
	case target == nil || !operator.Sees(target.Tenant):
		return nil, nil, api.CodeNotFound.Problemf("there is no key with this id")
	case target.Root && target.RevokedVersion == 0:
		return nil, nil, api.CodeForbidden.Problemf("the root key is replaced, not revoked: delete admin.key and restart Remit")
	case target.Root && !operator.Root:
		return nil, nil, api.CodeForbidden.Problemf("only the root key can end the keys that an earlier root key made")
	}
	return operator, target, nil
}

// EndingWith returns the keys that revoking a key ends: itself and then, oldest first, all that came from it. It leaves out those that are
// revoked already, but follows them, so that a key cannot shield its descendants by revoking the keys in between.
func (c *Catalog) EndingWith(target *Key, keepChildren bool) []*Key {
	family := []*Key{c.Key(target.KeyID)}
	if !keepChildren {
		inFamily := map[string]bool{target.KeyID: true}
		for _, key := range c.KeysAfter(target.KeyID) {
			if inFamily[key.By.KeyID] {
				inFamily[key.KeyID] = true
				family = append(family, key)
			}
		}
	}
	return slices.DeleteFunc(family, func(key *Key) bool { return key.RevokedVersion != 0 })
}

// WouldRevoke returns the ids of the keys that a revocation would end, or the *api.Problem to answer with.
func (c *Catalog) WouldRevoke(keyID string, asked Revocation, now time.Time) (map[string]bool, error) {
	_, target, err := c.CheckRevocation(keyID, asked, now)
	if err != nil {
		return nil, err
	}
	ids := map[string]bool{}
	for _, key := range c.EndingWith(target, asked.KeepChildren) {
		ids[key.KeyID] = true
	}
	return ids, nil
}

// IsVoided reports whether a key's tokens and votes have been ended by its revocation.
func (c *Catalog) IsVoided(keyID string) bool {
	key := c.Key(keyID)
	return key != nil && key.voided
}

// VoidsGrant reports whether a grant, which may be nil, rests on the vote of a key that has been revoked.
func (c *Catalog) VoidsGrant(grant *events.Grant) bool {
	return grant != nil && slices.ContainsFunc(grant.KeyIDs, c.IsVoided)
}
