package client

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit-gateway/remit/api"
)

// KeyCacheLifetime is how long a [Verifier] trusts the public keys that it has fetched. It is therefore also how long
// the verifier may still accept a retired key.
const KeyCacheLifetime = 30 * time.Second

// fetchInterval is the minimum time between two fetches, so that forged key ids cannot make a verifier flood Remit.
const fetchInterval = 250 * time.Millisecond

// keySet caches Remit's public keys.
type keySet struct {
	fetch  func(context.Context) (*api.JWKS, error)
	cached atomic.Pointer[fetchedKeys]

	mu        sync.Mutex
	fetchedAt time.Time // when the last fetch began
	failure   error     // the result of the last fetch
}

// fetchedKeys is the result of one fetch.
type fetchedKeys struct {
	byID map[string]ed25519.PublicKey
	// asOf is the verifier's time before the fetch began.
	asOf time.Time
}

// fresh returns a key, or nil if it is unknown or was fetched too long ago.
func (f *fetchedKeys) fresh(id string, now time.Time) ed25519.PublicKey {
	if f == nil || now.Sub(f.asOf).Abs() >= KeyCacheLifetime {
		return nil
	}
	return f.byID[id]
}

// find returns the key with an id, or ErrBadPermit if Remit has none. If the cache has no fresh copy, it uses a fetch
// that began after this call did, so that a permit signed just after a rotation is never rejected.
func (s *keySet) find(ctx context.Context, id string, now time.Time) (ed25519.PublicKey, error) {
	if key := s.cached.Load().fresh(id, now); key != nil {
		return key, nil
	}
	asked := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if key := s.cached.Load().fresh(id, now); key != nil {
		return key, nil
	}
	if !s.fetchedAt.After(asked) {
		time.Sleep(time.Until(s.fetchedAt.Add(fetchInterval)))
		s.fetchedAt = time.Now()
		s.failure = s.refresh(ctx, now)
	}
	if s.failure != nil {
		return nil, fmt.Errorf("fetch Remit's keys: %w", s.failure)
	}
	if key := s.cached.Load().byID[id]; key != nil {
		return key, nil
	}
	return nil, ErrBadPermit
}

// refresh fetches the keys and replaces the cache. It ignores the cancellation of ctx, because other callers share the
// result.
func (s *keySet) refresh(ctx context.Context, now time.Time) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), attemptTimeout)
	defer cancel()
	set, err := s.fetch(ctx)
	if err != nil {
		return err
	}
	fetched := &fetchedKeys{byID: map[string]ed25519.PublicKey{}, asOf: now}
	for _, key := range set.Keys {
		if public, err := base64.RawURLEncoding.DecodeString(key.X); err == nil && len(public) == ed25519.PublicKeySize {
			fetched.byID[key.KeyID] = public
		}
	}
	s.cached.Store(fetched)
	return nil
}
