package client

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
)

// fetchInterval is the least time between two fetches, so that forged key ids cannot flood Remit.
const fetchInterval = 250 * time.Millisecond

// keySet caches Remit's public keys.
type keySet struct {
	fetch func(context.Context) (*api.JWKS, error)
	keys  sync.Map // of ed25519.PublicKey, by id

	mu        sync.Mutex
	fetchedAt time.Time // when the last fetch began
	failure   error
}

// find returns a key. For an id that it does not know, it waits for a fetch that began after it was asked,
// so a permit is never refused for being signed just after a rotation.
func (s *keySet) find(ctx context.Context, id string) (any, error) {
	if key, known := s.keys.Load(id); known {
		return key, nil
	}
	asked := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.fetchedAt.After(asked) {
		time.Sleep(time.Until(s.fetchedAt.Add(fetchInterval)))
		s.fetchedAt = time.Now()
		s.failure = s.refresh(ctx)
	}
	if key, known := s.keys.Load(id); known {
		return key, nil
	} else if s.failure != nil {
		return nil, fmt.Errorf("fetch Remit's keys: %w", s.failure)
	}
	return nil, ErrBadPermit
}

func (s *keySet) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), attemptTimeout) // others are waiting for it too
	defer cancel()
	set, err := s.fetch(ctx)
	if err != nil {
		return err
	}
	for _, key := range set.Keys {
		if public, err := base64.RawURLEncoding.DecodeString(key.X); err == nil && len(public) == ed25519.PublicKeySize {
			s.keys.Store(key.KeyID, ed25519.PublicKey(public))
		}
	}
	return nil
}
