package runner

import (
	"context"
	"time"
)

// StallTimeout is how long one rule or fold may hold the state before the instance counts as stalled.
const StallTimeout = 5 * time.Second

// probe takes and releases the lock a few times a second. While it waits, it records since when, for Stalled to read.
func (g *generation[S]) probe(ctx context.Context) error {
	for ticks := time.Tick(5 * tick); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
		g.probedAt.Store(new(g.config.Clock().Uptime))
		g.mu.Lock()
		g.probedAt.Store(nil)
		g.mu.Unlock()
	}
}

// Stalled reports whether the state has been locked for longer than StallTimeout, so that nothing can be decided or read.
func (r *Runner[S]) Stalled() bool {
	gen := r.current.Load()
	if gen == nil {
		return false
	}
	since := gen.probedAt.Load()
	return since != nil && r.config.Clock().Uptime-*since > StallTimeout
}
