package projection

import (
	"slices"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// keyRow is a row of key_rows: a key and its scopes as they were at one registry version. The latest version wins, and
// among rows of one version, such as those of renewals, the last. A forgotten key keeps its last row.
type keyRow struct {
	*catalog.Key
	version uint64
	scopes  []string
}

func (b *batch) addKeys(registry *catalog.Catalog, keys ...*catalog.Key) {
	for _, key := range keys {
		b.keys = append(b.keys, keyRow{Key: key, version: registry.Version, scopes: registry.Scopes(key)})
	}
}

// foldRegistry folds an event that belongs to no call into the registry, and adds a row for each key that it changes.
func (b *batch) foldRegistry(event events.Event, registry *catalog.Catalog) error {
	before := registry.Snapshot
	if err := registry.Fold(event); err != nil {
		return err
	}
	switch data := event.Data.(type) {
	case *events.KeyCreated:
		b.addKeys(registry, registry.Key(data.KeyID))
	case *events.KeyRenewed: // A renewal also extends the keys that descend from the key.
		if key := registry.Key(data.KeyID); key != nil && key.IsRenewable() {
			hasEnded := func(key *catalog.Key) bool { return key.HasEnded(event.Time) }
			b.addKeys(registry, key)
			b.addKeys(registry, slices.DeleteFunc(registry.DelegatedBy(data.KeyID), hasEnded)...)
		}
	case *events.KeyRevoked:
		if key := registry.Key(data.KeyID); key != nil {
			b.addKeys(registry, key)
		}
		if data.AncestorKeyID == "" { // A key's sub-agents end with it, even if their own revocations never follow.
			isRecorded := func(key *catalog.Key) bool { return key.RevokedVersion != 0 }
			b.addKeys(registry, slices.DeleteFunc(registry.DelegatedBy(data.KeyID), isRecorded)...)
		}
	case *events.KeyConfirmed:
		b.addKeys(registry, registry.Key(data.KeyID))
	case *events.LogRecovered: // A recovery can suspend any key.
		b.addKeys(registry, registry.KeysAfter("")...)
	case *events.PolicyApplied: // A policy changes a key's scopes through its role, and ends the keys of a changed identity rule.
		for _, key := range registry.KeysAfter("") {
			if !slices.Equal(before.Scopes(key), registry.Scopes(key)) || key.ExpiresAt.Equal(event.Time) {
				b.addKeys(registry, key)
			}
		}
	}
	return nil
}
