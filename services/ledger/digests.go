package ledger

import (
	"slices"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// digestKeys lets the ledger compare digests that were made before and after a replacement of digests.key. It converts
// each to the current key as it folds the log, so the log never needs a new digest under a key that may have leaked.
// The zero value converts nothing.
type digestKeys struct {
	digester *keyring.Digester `snapshot:"-"`
	// generation is that of the current key. It is part of the empty state, so a snapshot from before a replacement is
	// not read, and the log is folded again.
	generation int
}

func newDigestKeys(digester *keyring.Digester) digestKeys {
	if digester == nil {
		return digestKeys{}
	}
	return digestKeys{digester, digester.Generation()}
}

// current returns a digest under the current key, or "" if its own key has been lost.
func (k digestKeys) current(tenant, digest string) string {
	if k.generation == 0 || digest == "" {
		return digest
	}
	return k.digester.Current(tenant, digest)
}

// values returns values with their digests under the current key. One whose key is lost gets the fault events.ValueLost.
func (k digestKeys) values(tenant string, values events.Values) events.Values {
	if k.generation == 0 {
		return values
	}
	converted := slices.Clone(values)
	for i, value := range values {
		converted[i].Digest = k.current(tenant, value.Digest)
		if value.Digest != "" && converted[i].Digest == "" {
			converted[i].Fault = events.ValueLost
		}
	}
	return converted
}

// cleared returns a cleared intent with all of its values under the current key. It does not change the event.
func (k digestKeys) cleared(cleared *events.IntentCleared) *events.IntentCleared {
	if k.generation == 0 || cleared.Values == nil {
		return cleared
	}
	converted := *cleared
	converted.Values = k.values(cleared.Tenant, cleared.Values)
	if cleared.Reduction != nil {
		converted.Reduction = new(*cleared.Reduction)
		converted.Reduction.Values = k.values(cleared.Tenant, cleared.Reduction.Values)
	}
	return &converted
}
