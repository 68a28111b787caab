package runner

import (
	"context"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/eventlog/clock"
)

// correctionTimeout is how long a service waits for the correction of a jump that it has seen. The registry may have been
// stopped at the time, or have seen none. The service then takes a jump ahead for time that has passed.
const correctionTimeout = 10 * time.Second

// ErrClock is the answer between a jump of the clock and its correction.
var ErrClock = api.CodeUnavailable.Problemf("the clock has jumped, and the registry has yet to record it; retry shortly, with the same id if there is one")

// errCorrected ends a life whose state was folded without a correction that the log has.
var errCorrected = errors.New("the clock has been corrected")

// now is the log's clock: in whole milliseconds, as events store it, and never before anything in the log.
// It also reports whether the clock agrees with the log, without which nothing may be decided. The lock must be held.
func (l *life[S]) now() (now time.Time, agrees bool) {
	reading := l.config.Clock()
	now = l.watch.Read(reading)
	if l.watch.Jump != 0 && !l.config.CorrectsClock && l.watch.SinceJump() > correctionTimeout {
		l.watch, now = clock.NewWatch(reading, 0), reading.Time
	}
	now = now.UTC().Truncate(time.Millisecond)
	if l.latest.After(now) {
		now = l.latest
	}
	return now, l.watch.Jump == 0 && now.Sub(reading.Time) <= clock.MaxStepBack
}

func (l *life[S]) advance(to time.Time) {
	if to.After(l.latest) {
		l.latest = to
	}
}

// awaitUndoing has a new life decide nothing yet if the registry is about to undo its last correction.
func (l *life[S]) awaitUndoing() {
	reading := l.config.Clock()
	if step := l.corrections.Undone(l.latest, reading); step != 0 {
		l.watch = clock.NewWatch(reading, step)
	}
}

// awaitClock returns once the clock agrees with the log.
func (r *Runner[S]) awaitClock(ctx context.Context) error {
	for ticks := time.Tick(tick); ; {
		if life, err := r.lock(); err == nil {
			_, agrees := life.now()
			life.mu.Unlock()
			if agrees {
				return nil
			}
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return ErrClock
		}
	}
}

// Corrections returns those that the state was folded with.
func (r *Runner[S]) Corrections() clock.Corrections {
	if life := r.current.Load(); life != nil {
		return life.corrections
	}
	return nil
}

// Now is the clock, for what is not recorded. Rules are given the log's time.
func (r *Runner[S]) Now() time.Time { return r.config.Clock().Time.UTC().Truncate(time.Millisecond) }
