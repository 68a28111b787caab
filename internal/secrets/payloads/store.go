package payloads

import (
	"context"
	"crypto/rand"
	"errors"
	"math/bits"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/internal/eventlog/clock"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// The streams of a Store.
const (
	Stream     = "REMIT_PAYLOADS"
	KeysStream = "REMIT_PAYLOAD_KEYS"
)

// Store holds entries that each have a lifetime.
//
// A message that NATS deletes can stay in its files, and overwriting every entry would be too slow. So each entry is
// sealed under two keys: one for its tenant, and one for the period in which it expires. Overwriting one of those keys
// destroys every entry under it.
type Store struct {
	// Clock decides when entries expire. It is the machine's clock unless it is replaced before the first use.
	Clock clock.Source

	entries, keys *Vault

	mu      sync.Mutex
	sealing map[keyPurpose]string // references into keys
}

// keyPurpose is what a sealing key is for: a tenant, or the period that ends at a time.
type keyPurpose struct {
	tenant string
	until  time.Time
}

// Open finds the store, or creates it.
func Open(ctx context.Context, js jetstream.JetStream, masters keyring.History, replicas int) (*Store, error) {
	entries, entriesErr := OpenVault(ctx, js, Stream, masters, replicas)
	keys, keysErr := OpenVault(ctx, js, KeysStream, masters, replicas)
	return &Store{Clock: clock.System, entries: entries, keys: keys, sealing: map[keyPurpose]string{}}, errors.Join(entriesErr, keysErr)
}

// Put seals content, and returns its reference once it is durable.
func (s *Store) Put(ctx context.Context, owner Owner, content []byte, lifetime time.Duration) (ref string, err error) {
	now := s.Clock().Time
	labelled, secret := label{Owner: owner, Until: now.Add(lifetime)}, ""
	end := periodEnd(labelled.Until, lifetime)
	for _, purpose := range []keyPurpose{{tenant: owner.Tenant}, {until: end}} {
		ref, key, err := s.sealingKey(ctx, purpose, now)
		if err != nil {
			return "", err
		}
		labelled.Keys = append(labelled.Keys, ref)
		secret += string(key)
	}
	// The message lives as long as its period's key, so that an erasure finds everything that could still be decrypted.
	return s.entries.put(ctx, labelled, secret, content, end.Sub(now).Truncate(time.Second)+time.Second)
}

// PutJSON encodes a value as JSON and stores it as Put does.
func (s *Store) PutJSON(ctx context.Context, owner Owner, value any, lifetime time.Duration) (ref string, err error) {
	content, err := Encode(value)
	if err != nil {
		return "", err
	}
	return s.Put(ctx, owner, content, lifetime)
}

// Encode returns the content that PutJSON stores.
func Encode(value any) ([]byte, error) {
	content, err := json.Marshal(value)
	if err != nil {
		return nil, errors.New("a payload cannot be written as JSON") // the encoder's own error may quote it
	}
	return content, nil
}

// periodEnd rounds an expiry up to the end of its period. That adds at most a second, or an eighth of the lifetime.
func periodEnd(until time.Time, lifetime time.Duration) time.Time {
	period := time.Second << bits.Len64(uint64(max(lifetime, 0)/(16*time.Second)))
	return until.Truncate(period).Add(period)
}

// sealingKey returns the key for a purpose, and creates one if there is none. It reads the key from NATS each time, so
// that nothing is sealed under a key that another process has destroyed.
func (s *Store) sealingKey(ctx context.Context, purpose keyPurpose, now time.Time) (ref string, key []byte, err error) {
	s.mu.Lock()
	ref = s.sealing[purpose]
	s.mu.Unlock()
	key, err = s.keys.Get(ctx, ref, sealingKey, "")
	if !errors.Is(err, ErrGone) {
		return ref, key, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if newer := s.sealing[purpose]; newer != ref {
		key, err = s.keys.Get(ctx, newer, sealingKey, "")
		return newer, key, err
	}
	for other := range s.sealing {
		if !other.until.IsZero() && other.until.Before(now) {
			delete(s.sealing, other)
		}
	}
	key = []byte(rand.Text() + rand.Text())
	ref, err = s.keys.put(ctx, label{Owner: Owner{Kind: sealingKey, Tenant: purpose.tenant}, Until: purpose.until}, "", key, 0)
	if err == nil {
		s.sealing[purpose] = ref
	}
	return ref, key, err
}

// Get returns an entry's content. It returns ErrGone if the entry has expired, was erased or has another kind or id, or
// if the reference is empty.
func (s *Store) Get(ctx context.Context, ref string, kind Kind, id string) ([]byte, error) {
	labelled, sealed, err := s.entries.fetch(ctx, ref, kind, id)
	if err != nil {
		return nil, err
	}
	if s.Clock().Time.After(labelled.Until) {
		return nil, ErrGone
	}
	secret := ""
	for _, ref := range labelled.Keys {
		key, err := s.keys.Get(ctx, ref, sealingKey, "")
		if err != nil {
			return nil, err
		}
		secret += string(key)
	}
	content, err := s.entries.open(labelled, secret, sealed)
	if content == nil && err == nil {
		content = []byte{} // Find uses nil for an entry that is gone
	}
	return content, err
}

// Find is like Get, but returns nil and no error for an entry that is gone.
func (s *Store) Find(ctx context.Context, ref string, kind Kind, id string) ([]byte, error) {
	content, err := s.Get(ctx, ref, kind, id)
	if errors.Is(err, ErrGone) {
		return nil, nil
	}
	return content, err
}
