package modelproxy

import (
	"context"
	"fmt"
	"time"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// idleTimer cancels a request to a provider when no bytes have arrived for too long.
type idleTimer struct {
	timer   *time.Timer
	timeout time.Duration
}

// withIdleTimeout returns the context for a request to a provider. It ends after policy.ProxiedModelTimeout in all, or
// after ModelIdle without a write to the timer. In both cases its cause is a context.DeadlineExceeded.
func (p *Proxy) withIdleTimeout(parent context.Context) (context.Context, *idleTimer, context.CancelFunc) {
	overall, cancelOverall := context.WithTimeout(parent, policy.ProxiedModelTimeout)
	ctx, cancel := context.WithCancelCause(overall)
	idle := &idleTimer{timeout: p.ModelIdle, timer: time.AfterFunc(p.ModelIdle, func() {
		cancel(fmt.Errorf("nothing came for %s, the setting model_idle: %w", p.ModelIdle, context.DeadlineExceeded))
	})}
	return ctx, idle, func() {
		idle.timer.Stop()
		cancelOverall()
	}
}

// Write restarts the timer. Pass the response's body through io.TeeReader to it.
func (t *idleTimer) Write(data []byte) (int, error) {
	t.timer.Reset(t.timeout)
	return len(data), nil
}
