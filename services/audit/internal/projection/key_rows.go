package projection

import (
	"slices"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// keyRow is a key with what it holds at a registry version.
type keyRow struct {
	*catalog.Key
	version uint64
	scopes  []string
}

func (b *batch) addKeys(registry *catalog.Catalog, keys ...*catalog.Key) {
	for _, key := range keys {
		b.keys = append(b.keys, keyRow{key, registry.Version, registry.Scopes(key)})
	}
}

// addChange folds an event that is about no call, and adds the keys that it changes.
func (b *batch) addChange(event events.Event, registry *catalog.Catalog) error {
	before := registry.Snapshot
	if err := registry.Fold(event); err != nil {
		return err
	}
	switch data := event.Data.(type) {
	case *events.KeyCreated:
		b.addKeys(registry, registry.Key(data.KeyID))
	case *events.KeyRevoked:
		if key := registry.Key(data.KeyID); key != nil {
			b.addKeys(registry, key)
		}
	case *events.KeyConfirmed:
		b.addKeys(registry, registry.Key(data.KeyID))
	case *events.LogRecovered:
		b.addKeys(registry, registry.KeysAfter("")...)
	case *events.PolicyApplied:
		for _, key := range registry.KeysAfter("") {
			if !slices.Equal(before.Scopes(key), registry.Scopes(key)) {
				b.addKeys(registry, key)
			}
		}
	}
	return nil
}
