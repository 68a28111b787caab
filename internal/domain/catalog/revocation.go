package catalog

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// Revocation is a request to revoke a key and, unless KeepChildren is set, all of its descendants: the keys that it
// created, the keys that those created, and so on. The keys that it delegated end even with KeepChildren.
type Revocation struct {
	KeyID        string `json:"key_id"`
	KeepChildren bool   `json:"keep_children"`
	DryRun       bool   `json:"dry_run"`
	// AsAncestor asks with the authority of a key that has delegated this one, and never with an operator's.
	AsAncestor bool `json:"as_ancestor,omitzero"`
	// User is set instead of KeyID to revoke every key that states this user. Tenant then confines that to one tenant.
	User   string `json:"user,omitempty"`
	Tenant string `json:"tenant,omitempty"`
}

// CheckRevocation authorizes a revocation. It returns the key that asks and the key to revoke, or the *api.Problem to
// answer with. Any key may revoke those that it has delegated.
func (c *Catalog) CheckRevocation(keyID string, asked Revocation, now time.Time) (operator, target *Key, err error) {
	operator, err = c.ActiveKey(keyID, now)
	target = c.Key(asked.KeyID)
	switch {
	case err != nil:
		return nil, nil, err
	case target != nil && target.DescendsFrom(keyID):
		return operator, target, nil
	case asked.AsAncestor:
		return nil, nil, api.CodeNotFound.Problemf("this key has delegated no key with this id")
	}
	if _, err := c.Authorize(keyID, Need{Scope: scope.AdminKeys}, now); err != nil {
		return nil, nil, err
	}
	switch {
	case target == nil || !operator.Sees(target.Tenant):
		return nil, nil, api.CodeNotFound.Problemf("there is no key with this id; one that has expired may have been forgotten")
	case target.Root && target.RevokedVersion == 0:
		return nil, nil, api.CodeForbidden.Problemf("the root key is replaced, not revoked: delete admin.key and restart Remit")
	case target.Root && !operator.Root:
		return nil, nil, api.CodeForbidden.Problemf("only the root key can end the keys that an earlier root key made")
	}
	return operator, target, nil
}

// KeysToRevoke returns the keys that a revocation ends: the target, and then its descendants, oldest first. Keys that are
// already revoked are left out, but their descendants are not, so a key cannot protect its descendants by revoking the
// keys in between.
func (c *Catalog) KeysToRevoke(target *Key, keepChildren bool) []*Key {
	target = c.Key(target.KeyID)
	if target == nil { // it has been forgotten since the revocation began
		return nil
	}
	family := []*Key{target}
	if keepChildren || target.IsDelegated() { // a delegated key can create only delegated keys
		family = append(family, c.DelegatedBy(target.KeyID)...)
	} else {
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

// Targets is what a revocation would end.
type Targets struct {
	KeyIDs map[string]bool
	// User is set if the revocation is of a user. It then also ends what their forgotten keys have left behind.
	User *events.UserRevoked
}

// WouldRevoke returns what a revocation would end, or the *api.Problem to answer with.
func (c *Catalog) WouldRevoke(keyID string, asked Revocation, now time.Time) (Targets, error) {
	targets := Targets{KeyIDs: map[string]bool{}}
	var keys []*Key
	if asked.User != "" {
		revoked, err := c.CheckUserRevocation(keyID, asked, now)
		if err != nil {
			return targets, err
		}
		targets.User = revoked
		keys = c.KeysOfUser(revoked, asked.KeepChildren)
	} else {
		_, target, err := c.CheckRevocation(keyID, asked, now)
		if err != nil {
			return targets, err
		}
		keys = c.KeysToRevoke(target, asked.KeepChildren)
	}
	for _, key := range keys {
		targets.KeyIDs[key.KeyID] = true
	}
	return targets, nil
}

// IsVoided reports whether a key has been revoked together with its tokens and votes. A revoked key that could vote is
// never forgotten. Any other is, so whoever keeps something else of a key must note its revocation when that happens.
func (c *Catalog) IsVoided(keyID string) bool {
	key := c.Key(keyID)
	return key != nil && key.voided
}

// VoidsGrant reports whether an approval's grant depends on the vote of a key that IsVoided. The grant may be nil.
func (c *Catalog) VoidsGrant(grant *events.Grant) bool {
	return grant != nil && slices.ContainsFunc(grant.KeyIDs, c.IsVoided)
}

func (c *Catalog) revokeKey(event *events.KeyRevoked) {
	c.Version = event.Version
	c.update(event.KeyID, func(key *Key) {
		key.RevokedVersion = event.Version
		key.voided = event.VoidsTokensAndVotes
	})
	if key := c.Key(event.KeyID); key != nil && !key.orphaned {
		c.orphanDescendants(event.KeyID)
	}
}
