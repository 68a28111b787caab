package client

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
)

// UsedPermits records which permits have been used, so that a [Verifier] accepts each only once. Implement it over a
// shared store for a tool that has several replicas. An implementation must be safe for concurrent use.
type UsedPermits interface {
	// Use atomically records the permit's ID, and reports whether this is its first use. The record must be kept at
	// least until the permit expires.
	Use(ctx context.Context, permit *api.Permit) (first bool, err error)
}

// maxUsedPermits limits the unexpired permits that a memoryStore holds. It allows over 60,000 calls a second.
const maxUsedPermits = 4_000_000

// sweepSeconds is the minimum time between two removals of expired permits.
const sweepSeconds = 10

// memoryStore is the default UsedPermits, for a single process. It treats a permit that was issued before its own start
// as used, because an earlier process may have accepted it. All its times are Unix seconds.
type memoryStore struct {
	now     func() time.Time
	started int64

	mu      sync.Mutex
	expiry  map[string]int64 // by permit id
	sweptAt int64
}

func newMemoryStore(now func() time.Time) *memoryStore {
	return &memoryStore{now: now, started: now().Unix(), expiry: map[string]int64{}}
}

func (m *memoryStore) Use(_ context.Context, permit *api.Permit) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now := m.now().Unix(); now-m.sweptAt >= sweepSeconds {
		maps.DeleteFunc(m.expiry, func(_ string, expiry int64) bool { return expiry <= now })
		m.sweptAt = now
	}
	// A permit that expired before the last sweep counts as used, because its record may have been removed after the
	// caller checked the expiry.
	if _, used := m.expiry[permit.ID]; used || permit.IssuedAt < m.started || permit.ExpiresAt <= m.sweptAt {
		return false, nil
	}
	if len(m.expiry) >= maxUsedPermits {
		return false, errors.New("too many permits are current")
	}
	m.expiry[permit.ID] = permit.ExpiresAt
	return true, nil
}
