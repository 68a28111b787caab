package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/suggest"
)

// withForgottenKeys adds to the keys in memory those that made some of the calls and have been forgotten since, and their
// ancestors. They are read from the log, as they were created.
func (a *audit) withForgottenKeys(ctx context.Context, keys []*catalog.Key, calls []*suggest.Group) ([]*catalog.Key, error) {
	inMemory := map[string]bool{}
	for _, key := range keys {
		inMemory[key.KeyID] = true
	}
	forgotten := map[string][]string{}
	for _, group := range calls {
		if call := &group.Call; !inMemory[call.KeyID] {
			forgotten[call.Tenant] = append(forgotten[call.Tenant], call.KeyID)
		}
	}
	for _, tenant := range slices.Sorted(maps.Keys(forgotten)) {
		past, err := a.readKeys(ctx, tenant, forgotten[tenant])
		if err != nil {
			return nil, err
		}
		keys = append(keys, slices.DeleteFunc(past, func(key *catalog.Key) bool { return inMemory[key.KeyID] })...)
	}
	return keys, nil
}

// readKeys returns some keys of a tenant and their ancestors, from the events that created them.
func (a *audit) readKeys(ctx context.Context, tenant string, keyIDs []string) ([]*catalog.Key, error) {
	created := map[string]*events.KeyCreated{}
	for len(keyIDs) > 0 {
		found, err := a.readCreations(ctx, tenant, keyIDs)
		if err != nil {
			return nil, err
		}
		keyIDs = nil
		for _, key := range found {
			if created[key.KeyID] == nil && key.ParentKeyID != "" {
				keyIDs = append(keyIDs, key.ParentKeyID)
			}
			created[key.KeyID] = key
		}
	}
	past := catalog.New()
	for _, key := range slices.SortedFunc(maps.Values(created), func(a, b *events.KeyCreated) int { return cmp.Compare(a.Version, b.Version) }) {
		if err := past.Fold(events.Event{Data: key}); err != nil {
			return nil, err
		}
	}
	return past.KeysAfter(""), nil
}

func (a *audit) readCreations(ctx context.Context, tenant string, keyIDs []string) (found []*events.KeyCreated, err error) {
	places, err := a.views.KeyPlaces(ctx, tenant, slices.Compact(slices.Sorted(slices.Values(keyIDs))))
	if err != nil {
		return nil, err
	}
	for _, place := range places {
		commit, err := a.Log.At(ctx, place.Position)
		if err != nil {
			return nil, err
		}
		decoded, err := commit.Events()
		if err != nil {
			return nil, err
		}
		if int(place.Ordinal) >= len(decoded) {
			continue
		}
		if key, isKey := decoded[place.Ordinal].Data.(*events.KeyCreated); isKey && key.Tenant == tenant {
			found = append(found, key)
		}
	}
	return found, nil
}
