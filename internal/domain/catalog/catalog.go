package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Snapshot is the registry at one version, without its keys. It is immutable, so it can be used outside a runner's
// lock.
type Snapshot struct {
	Version uint64
	Policy  *policy.Policy
	// PolicyVersion is the version at which Policy was applied.
	PolicyVersion uint64
	// Freezes are those in force, oldest first.
	Freezes []*Freeze
	// LossVersion is the version at which the log was last recovered after losing commits, or 0 if it never lost any.
	LossVersion uint64
}

// Catalog is the fold of the registry's events. It is not safe for concurrent use.
type Catalog struct {
	Snapshot

	// rulesVersion is the last version that changed the policy, or a freeze that can reach every tenant.
	rulesVersion uint64
	// freezeVersions holds, for each tenant, the last version that changed a freeze of that tenant alone.
	freezeVersions map[string]uint64
	// lostAt is the time of the recovery at LossVersion.
	lostAt time.Time
	// chunks collects the text of a policy until policy.applied activates it.
	chunks []byte
	// connections are people's connections to MCP servers.
	connections connections

	keyIndex
	// revokedUsers holds the last revocation of each user. It is never forgotten, because nothing limits the age of an
	// identity provider's token, or of a user's connection.
	revokedUsers map[tenantUser]Cutoff
}

// New returns the catalog of an empty log, whose policy allows nothing.
func New() *Catalog {
	return &Catalog{
		Snapshot:       Snapshot{Policy: policy.New(&policy.Document{Version: 1})},
		connections:    newConnections(),
		freezeVersions: map[string]uint64{},
		keyIndex:       new(keyIndex).copy(),
		revokedUsers:   map[tenantUser]Cutoff{},
	}
}

// Clone returns a copy that can fold further events without affecting the original.
func (c *Catalog) Clone() *Catalog {
	clone := *c
	clone.Freezes = slices.Clone(c.Freezes)
	clone.freezeVersions = maps.Clone(c.freezeVersions)
	clone.connections = c.connections.clone()
	clone.chunks = slices.Clone(c.chunks)
	clone.keyIndex = c.copy()
	clone.revokedUsers = maps.Clone(c.revokedUsers)
	return &clone
}

// Observe folds a commit of the registry, and ignores any other.
func (c *Catalog) Observe(commit *events.Commit) error {
	if commit.Subject != events.Registry.Subject() {
		return nil
	}
	return commit.Each(c.Fold)
}

// Fold folds an event of the registry, and ignores any other. It fails only for a policy that cannot be loaded.
func (c *Catalog) Fold(event events.Event) error {
	defer c.foldConnections(event)
	switch data := event.Data.(type) {
	case *events.PolicyChunk:
		if data.Index == 0 {
			c.chunks = nil
		}
		c.chunks = append(c.chunks, data.Text...)
	case *events.PolicyApplied:
		return c.activate(data, event.Time)
	case *events.KeyCreated:
		c.addKey(data, event.Time)
	case *events.KeyRenewed:
		c.renewKey(data, event.Time)
	case *events.KeyClaimed:
		c.update(data.KeyID, func(key *Key) { key.ClaimedBy = data.Person })
	case *events.SessionEnded:
		c.endSecrets(data.SecretSHA256s)
	case *events.KeyRevoked:
		c.revokeKey(data)
	case *events.UserRevoked:
		c.revokeUser(data, event.Time)
	case *events.KeysForgotten:
		c.forget(data.KeyIDs)
	case *events.LogRecovered:
		c.suspendKeys(data, event.Time)
	case *events.KeyConfirmed:
		c.confirmKey(data)
	case *events.KeySignedOut:
		c.foldSignOut(data, event.Time)
	case *events.FreezeSet:
		c.noteFreezeChange(data.Version, data.Tenant, data.VoidsTenantOnly)
		// Appending in place is safe, because an earlier Snapshot never reads past its own length.
		c.Freezes = append(c.Freezes, c.newFreeze(data, event.Time))
	case *events.FreezeLifted:
		c.noteFreezeChange(data.Version, data.Tenant, data.VoidsTenantOnly)
		c.Freezes = slices.DeleteFunc(slices.Clone(c.Freezes), func(freeze *Freeze) bool { return freeze.FreezeID == data.FreezeID })
	}
	return nil
}

// activate puts in force the policy whose chunks have been collected.
func (c *Catalog) activate(applied *events.PolicyApplied, now time.Time) error {
	if sum := sha256.Sum256(c.chunks); hex.EncodeToString(sum[:]) != applied.SHA256 {
		return fmt.Errorf("the policy of registry version %d does not match its hash", applied.Version)
	}
	loaded, err := policy.Load(c.chunks)
	if err != nil {
		return err
	}
	c.Policy = loaded
	c.chunks = nil
	c.Version, c.PolicyVersion, c.rulesVersion = applied.Version, applied.Version, applied.Version
	for _, key := range c.KeysWithoutRules(loaded) {
		c.cutShort(key, now)
	}
	return nil
}

// Voids reports whether the registry has changed, since a call was judged, in a way that could alter the judgement.
// Every service that asks at the judgement's position in the log gets the same answer. A new key, another key's
// revocation and another tenant's freeze void nothing, so that none of them can delay decisions.
func (c *Catalog) Voids(call *events.Call) bool {
	key := c.Key(call.KeyID)
	if key == nil || key.isRevoked() {
		return true
	}
	return call.RegistryVersion < c.rulesVersion || call.RegistryVersion < c.freezeVersions[key.Tenant]
}
