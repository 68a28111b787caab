package runner

import (
	"context"
	"slices"
)

// waiter is a caller that is waiting for the state to meet a condition.
type waiter struct {
	met  func() bool
	done chan error
}

// unlockAndWait releases the lock, and returns once met is true. It calls met only with the lock held, and never after
// returning.
func (g *generation[S]) unlockAndWait(ctx context.Context, met func() bool) error {
	if g.ended {
		g.mu.Unlock()
		return unavailable(g.journal)
	}
	if met() {
		g.mu.Unlock()
		return nil
	}
	w := &waiter{met: met, done: make(chan error, 1)}
	g.waiters = append(g.waiters, w)
	g.mu.Unlock()

	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
		g.mu.Lock()
		defer g.mu.Unlock()
		g.waiters = slices.DeleteFunc(g.waiters, func(other *waiter) bool { return other == w })
		return unavailable(g.journal)
	}
}

// unlockOnceDurable releases the lock, and waits until every event decided so far is durable. It then returns the
// refusal, which may be nil.
func (g *generation[S]) unlockOnceDurable(ctx context.Context, refusal error) error {
	decided := g.decided
	if err := g.unlockAndWait(ctx, func() bool { return g.durable >= decided }); err != nil {
		return err
	}
	return refusal
}

// wakeWaiters wakes the callers whose condition is met. The lock must be held.
func (g *generation[S]) wakeWaiters() {
	if g.ended {
		return
	}
	g.waiters = slices.DeleteFunc(g.waiters, func(w *waiter) bool {
		met := w.met()
		if met {
			w.done <- nil
		}
		return met
	})
}

// end stops the generation and fails its waiting callers. It reports whether the state was still valid, and so fit for
// a snapshot.
func (g *generation[S]) end() (valid bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	valid = !g.ended
	g.ended = true
	g.failWaiters()
	return valid
}

// failWaiters gives every waiting caller an error that asks for a retry. The lock must be held.
func (g *generation[S]) failWaiters() {
	for _, w := range g.waiters {
		w.done <- unavailable(g.journal)
	}
	g.waiters = nil
}
