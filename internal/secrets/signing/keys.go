package signing

import (
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
)

// Keys is the signing keys as the log tells of them. The zero value has none.
type Keys struct {
	// created is every key, oldest first.
	created []*events.SigningKeyCreated
	// retired holds the ids of the keys whose signatures count for nothing.
	retired map[string]bool
	// unrecorded holds the ids that a loss has retired, and that still need their event.
	unrecorded []string
}

// Observe folds SigningKeyCreated, SigningKeyRetired and LogRecovered, in the order of the log.
//
// A loss of commits or of signing keys retires every key at once, since tools that check a signature offline learn of
// the loss in no other way. Due then yields an event for each key, and Current is nil until a new one is made.
func (k *Keys) Observe(data events.Data) {
	switch data := data.(type) {
	case *events.SigningKeyCreated:
		k.created = append(k.created, data)
	case *events.SigningKeyRetired:
		k.retire(data.KeyID)
		k.Apply(data)
	case *events.LogRecovered:
		if !RetiresKeys(data.LogIsWhole, data.Streams) {
			return
		}
		for _, key := range k.Good() {
			k.retire(key.KeyID)
			k.unrecorded = append(k.unrecorded, key.KeyID)
		}
	}
}

// RetiresKeys reports whether a recovery with these findings retires every signing key.
func RetiresKeys(logIsWhole bool, lostStreams []string) bool {
	return !logIsWhole || slices.Contains(lostStreams, payloads.SigningKeysStream)
}

func (k *Keys) retire(id string) {
	if k.retired == nil {
		k.retired = map[string]bool{}
	}
	k.retired[id] = true
}

// Due returns the next retirement that a loss has left to be recorded, or nil.
func (k *Keys) Due() events.Data {
	if len(k.unrecorded) == 0 {
		return nil
	}
	return &events.SigningKeyRetired{KeyID: k.unrecorded[0]}
}

// Apply notes that a retirement has been recorded, so that Due moves on.
func (k *Keys) Apply(retired *events.SigningKeyRetired) {
	k.unrecorded = slices.DeleteFunc(k.unrecorded, func(id string) bool { return id == retired.KeyID })
}

// Latest returns the newest key, retired or not. It is nil before the first.
func (k *Keys) Latest() *events.SigningKeyCreated {
	if len(k.created) == 0 {
		return nil
	}
	return k.created[len(k.created)-1]
}

// Current returns the key that signs from now on. It is nil before the first key, and while the newest is retired.
func (k *Keys) Current() *events.SigningKeyCreated {
	if latest := k.Latest(); latest != nil && !k.retired[latest.KeyID] {
		return latest
	}
	return nil
}

// IsRetired reports whether a key has been retired.
func (k *Keys) IsRetired(id string) bool { return k.retired[id] }

// Find returns the key with an id, retired or not, or nil.
func (k *Keys) Find(id string) *events.SigningKeyCreated {
	at := slices.IndexFunc(k.created, func(key *events.SigningKeyCreated) bool { return key.KeyID == id })
	if at < 0 {
		return nil
	}
	return k.created[at]
}

// Good lists the keys that are not retired, newest first.
func (k *Keys) Good() (good []*events.SigningKeyCreated) {
	for _, key := range slices.Backward(k.created) {
		if !k.retired[key.KeyID] {
			good = append(good, key)
		}
	}
	return good
}

// JWKS has the public halves of the good keys.
func (k *Keys) JWKS() (set api.JWKS) {
	for _, key := range k.Good() {
		set.Keys = append(set.Keys, api.JWK{KeyID: key.KeyID, KeyType: "OKP", Curve: "Ed25519", Algorithm: "EdDSA", Use: "sig", X: key.PublicKey})
	}
	return set
}
