package runner

import (
	"context"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/eventlog/clock"
)

// correctionTimeout is how long a service that has seen the clock jump waits for the registry to record a correction.
// None comes if the registry was stopped or saw no jump. After the timeout, a jump ahead counts as time that has
// passed.
const correctionTimeout = 10 * time.Second

// ErrClock is the answer between a jump of the clock and its correction.
var ErrClock = api.CodeUnavailable.Problemf("the clock has jumped, and the registry has yet to record it; retry shortly, with the same id if there is one")

// errCorrected ends a generation when the log has a clock correction that the state was built without.
var errCorrected = errors.New("the clock has been corrected")

// now returns the time for a rule. It is in whole milliseconds, as events store it, and never earlier than any event in
// the log. If clockOK is false, the clock has jumped and nothing may be decided. The lock must be held.
func (g *generation[S]) now() (now time.Time, clockOK bool) {
	reading := g.config.Clock()
	now = g.watch.Read(reading)
	if g.watch.Jump != 0 && !g.config.CorrectsClock && g.watch.SinceJump() > correctionTimeout {
		g.watch = clock.NewWatch(reading, 0)
		now = reading.Time
	}
	now = now.UTC().Truncate(time.Millisecond)
	if g.latest.After(now) {
		now = g.latest
	}
	return now, g.watch.Jump == 0 && now.Sub(reading.Time) <= clock.MaxStepBack
}

func (g *generation[S]) advance(to time.Time) {
	if to.After(g.latest) {
		g.latest = to
	}
}

// expectReversal pauses decisions if the clock was set back, and then forward again while Remit was stopped. They
// resume when the registry records that.
func (g *generation[S]) expectReversal() {
	reading := g.config.Clock()
	if step := g.corrections.Undone(g.latest, reading); step != 0 {
		g.watch = clock.NewWatch(reading, step)
	}
}

// awaitClock returns once the clock agrees with the log.
func (r *Runner[S]) awaitClock(ctx context.Context) error {
	for ticks := time.Tick(tick); ; {
		if gen, err := r.lock(); err == nil {
			_, clockOK := gen.now()
			gen.mu.Unlock()
			if clockOK {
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

// Corrections returns the clock corrections that the current state was built with.
func (r *Runner[S]) Corrections() clock.Corrections {
	if gen := r.current.Load(); gen != nil {
		return gen.corrections
	}
	return nil
}

// Now reads the clock, for uses that are not recorded. Rules must use the time that they are given.
func (r *Runner[S]) Now() time.Time { return r.config.Clock().Time.UTC().Truncate(time.Millisecond) }
