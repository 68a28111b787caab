package signing

import (
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
)

// Keys is the part of a service's state that tracks the signing keys. The zero value has none.
type Keys struct {
	// created is every key, oldest first.
	created []*events.SigningKeyCreated
	// retired holds the ids of the keys whose signatures are no longer valid.
	retired map[string]bool
	// unrecorded holds the ids of keys that a recovery has retired, and whose retirement is not yet in the log.
	unrecorded []string
}

// Observe folds SigningKeyCreated, SigningKeyRetired and LogRecovered, in the order of the log.
//
// A loss of commits or of signing keys retires every key at once, because that is the only way for tools that verify
// offline to learn of the loss. Due then returns an event for each key, and Current is nil until a new key is created.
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
		for _, key := range k.Valid() {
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

// Due returns the next retirement that still has to be recorded after a recovery, or nil.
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

// Valid lists the keys that are not retired, newest first.
func (k *Keys) Valid() (valid []*events.SigningKeyCreated) {
	for _, key := range slices.Backward(k.created) {
		if !k.retired[key.KeyID] {
			valid = append(valid, key)
		}
	}
	return valid
}

// JWKS returns the public keys that are not retired.
func (k *Keys) JWKS() (set api.JWKS) {
	for _, key := range k.Valid() {
		set.Keys = append(set.Keys, api.JWK{KeyID: key.KeyID, KeyType: "OKP", Curve: "Ed25519", Algorithm: "EdDSA", Use: "sig", X: key.PublicKey})
	}
	return set
}
