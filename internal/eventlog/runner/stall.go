package runner

import (
	"context"
	"time"
)

// StallTimeout is how long one rule or fold may hold the state before the instance counts as stalled.
const StallTimeout = 5 * time.Second

// probe asks for the lock again and again, and notes since when it has waited.
func (l *life[S]) probe(ctx context.Context) error {
	for ticks := time.Tick(5 * tick); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
		l.probedAt.Store(new(l.config.Clock().Uptime))
		l.mu.Lock()
		l.probedAt.Store(nil)
		l.mu.Unlock()
	}
}

// Stalled reports whether the state has been locked for longer than StallTimeout, so that nothing can be decided or read.
func (r *Runner[S]) Stalled() bool {
	life := r.current.Load()
	if life == nil {
		return false
	}
	since := life.probedAt.Load()
	return since != nil && r.config.Clock().Uptime-*since > StallTimeout
}
