package catalog

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// IsDelegated reports whether the key is a sub-agent's, which its parent created with the scope delegate.
func (k *Key) IsDelegated() bool { return len(k.ancestors) > 0 }

// Level returns 1 for a key that an operator created, 2 for its sub-agents, and so on.
func (k *Key) Level() int { return len(k.ancestors) + 1 }

// Top returns the key at the top of the key's chain as it was created, or the key itself if it is not delegated. Rules
// that grant something to a key or to its agent, or that count for each of them, look at this one.
func (k *Key) Top() *events.KeyCreated {
	if k.IsDelegated() {
		return k.ancestors[0]
	}
	return k.KeyCreated
}

// BranchCreatedAt returns when the top key made the delegation from which a delegated key descends.
func (k *Key) BranchCreatedAt() time.Time { return k.branchCreatedAt }

// DescendsFrom reports whether the key was delegated by the key with this id, directly or through others.
func (k *Key) DescendsFrom(keyID string) bool { return k.chain.HasAncestor(keyID) }

// delegatedScopes returns what each delegation in a key's chain leaves of the scopes that the top key has now. It also
// returns the scopes of all the levels together.
func (s Snapshot) delegatedScopes(key *Key) (left, ofAllLevels scope.Set) {
	left, ofTop := s.topScopes(key.Top())
	ofAllLevels = slices.Clone(ofTop)
	for _, level := range append(slices.Clip(key.ancestors[1:]), key.KeyCreated) {
		left = left.Narrow(level.Scopes)
		ofAllLevels = append(ofAllLevels, level.Scopes...)
	}
	return left, ofAllLevels
}

// ScopesAndRestrictions returns the key's scopes, and the set in which to look for its _blocked and _requires_approval
// scopes. The second set must never grant anything. It differs for a delegated key and for one that acts for a person,
// which keep their ancestors' and the person's restrictions on a tool that they reach through its required_scopes.
func (s Snapshot) ScopesAndRestrictions(key *Key) (scopes, restrictions scope.Set) {
	switch {
	case key.Root:
		return scope.All, scope.All
	case key.IsDelegated():
		return s.delegatedScopes(key)
	case key.Audience == api.AudienceMCP: // a model can reach an MCP client's secret, so it never acts as an operator
		scopes, restrictions = s.topScopes(key.KeyCreated)
		return slices.DeleteFunc(slices.Clone(scopes), scope.IsOperator), restrictions
	default:
		return s.topScopes(key.KeyCreated)
	}
}

// DelegatedBy returns the keys that a key has delegated, directly or through others, whatever their status. A parent
// comes before its children.
func (c *Catalog) DelegatedBy(keyID string) (keys []*Key) {
	for next := slices.Clone(c.children[keyID]); len(next) > 0; next = next[1:] {
		keys = append(keys, c.Key(next[0]))
		next = append(next, c.children[next[0]]...)
	}
	slices.SortFunc(keys, func(a, b *Key) int { return cmp.Compare(a.place, b.place) })
	return keys
}

// linkToParent completes a delegated key that is about to be added.
func (c *Catalog) linkToParent(key *Key) {
	parent := c.Key(key.ParentKeyID)
	if parent == nil {
		key.orphaned = true
		return
	}
	key.lapsesAt = parent.lapsesAt
	switch {
	case parent.IsRenewable():
		key.lapsesAt = parent.ExpiresAt
	case !parent.ExpiresAt.IsZero() && key.ExpiresAt.After(parent.ExpiresAt):
		// A correction of the clock can move the parent's expiry and leave the child's.
		key.KeyCreated = key.expiringAt(parent.ExpiresAt)
	}
	subAgent, _, _ := strings.Cut(key.Agent, "@")
	key.ancestors = append(slices.Clip(parent.ancestors), parent.KeyCreated)
	key.branchCreatedAt = cmp.Or(parent.branchCreatedAt, key.CreatedAt)
	key.chain = parent.chain.Extend(parent.KeyID, subAgent)
}

// orphanDescendants ends the keys that a revoked key has delegated. Their own revocations follow in the log, but that
// may take several commits, or be interrupted.
func (c *Catalog) orphanDescendants(keyID string) {
	for _, key := range c.DelegatedBy(keyID) {
		c.update(key.KeyID, func(orphan *Key) { orphan.orphaned = true })
	}
}
