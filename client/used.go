package client

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
)

// UsedPermits remembers which permits have been used.
type UsedPermits interface {
	// Use records a permit's ID at least until it expires, and reports whether this was its first use, atomically.
	Use(ctx context.Context, permit *api.Permit) (first bool, err error)
}

// maxRemembered is over 60,000 calls a second.
const maxRemembered = 4_000_000

// memory is UsedPermits for one process. It takes a permit from before its own start as used,
// since the process before it may have accepted that one.
type memory struct {
	now     func() time.Time
	started int64

	mu      sync.Mutex
	expiry  map[string]int64
	sweptAt int64
}

func newMemory(now func() time.Time) *memory {
	return &memory{now: now, started: now().Unix(), expiry: map[string]int64{}}
}

func (m *memory) Use(_ context.Context, permit *api.Permit) (bool, error) {
	const sweepSeconds = 10
	m.mu.Lock()
	defer m.mu.Unlock()
	if now := m.now().Unix(); now-m.sweptAt >= sweepSeconds {
		maps.DeleteFunc(m.expiry, func(_ string, expiry int64) bool { return expiry <= now })
		m.sweptAt = now
	}
	// One that expired before the last sweep may have been swept out since the caller looked at the clock.
	if _, used := m.expiry[permit.ID]; used || permit.IssuedAt < m.started || permit.ExpiresAt <= m.sweptAt {
		return false, nil
	}
	if len(m.expiry) >= maxRemembered {
		return false, errors.New("too many permits are current")
	}
	m.expiry[permit.ID] = permit.ExpiresAt
	return true, nil
}
