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

// unlockAndWait releases the lock, and returns once met has been true under it.
// When it has returned, met is never called again.
func (l *life[S]) unlockAndWait(ctx context.Context, met func() bool) error {
	if l.ended {
		l.mu.Unlock()
		return unavailable(l.journal)
	}
	if met() {
		l.mu.Unlock()
		return nil
	}
	w := &waiter{met: met, done: make(chan error, 1)}
	l.waiters = append(l.waiters, w)
	l.mu.Unlock()

	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiters = slices.DeleteFunc(l.waiters, func(other *waiter) bool { return other == w })
		return unavailable(l.journal)
	}
}

// unlockOnceDurable releases the lock, and returns a rule's refusal, if any, once all that has been decided is durable.
func (l *life[S]) unlockOnceDurable(ctx context.Context, refusal error) error {
	decided := l.decided
	if err := l.unlockAndWait(ctx, func() bool { return l.durable >= decided }); err != nil {
		return err
	}
	return refusal
}

// release wakes those whose condition is met. The lock must be held.
func (l *life[S]) release() {
	if l.ended {
		return
	}
	l.waiters = slices.DeleteFunc(l.waiters, func(w *waiter) bool {
		met := w.met()
		if met {
			w.done <- nil
		}
		return met
	})
}

// end reports whether the state was still sound.
func (l *life[S]) end() (sound bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	sound, l.ended = !l.ended, true
	l.turnAway()
	return sound
}

// turnAway tells all who wait that they should ask again. The lock must be held.
func (l *life[S]) turnAway() {
	for _, w := range l.waiters {
		w.done <- unavailable(l.journal)
	}
	l.waiters = nil
}
