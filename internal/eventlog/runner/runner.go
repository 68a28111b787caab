// Package runner runs a service's pure rules against the log: it replays, tails, commits, fences and keeps time.
//
// A service's own events are applied the moment they are decided, so that the next decision sees them, and are
// committed in groups: each commit holds all that was decided while the one before was in flight. If a commit
// fails, the state is dropped and rebuilt from the log. Nothing learnt from it may leave the service until Do or
// DoUntil has returned.
//
// A runner only reads until it is told to lead. Two that lead at once are slow, and still safe: the fence stops one.
package runner

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/clock"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

// State is a fold over the log, and a pointer to what package snapshot can store. The runner never calls its methods concurrently.
type State interface {
	// Observe folds each commit that the service follows, its own included, in the order of the log.
	// An error means that the log cannot be understood, and stops the service.
	Observe(commit *events.Commit) error
}

// Writer is a State that has a subject of its own.
type Writer interface {
	State
	// Apply folds one of the service's own events, before Observe sees it. It comes sooner, relative to other
	// writers' commits, when it is decided than when it is replayed, and must have the same effect either way.
	Apply(event events.Event) error
	// Due returns the next event that the state calls for by itself, or nil. Reactions to other services and
	// timers are both found here, so a restart neither skips nor repeats one. It must not change the state.
	Due(now time.Time) events.Data
}

// Config describes a service to its runner.
type Config[S State] struct {
	// Service names the subject that is written, if S is a Writer.
	Service events.Service
	// Follows is journal.Everything or one writer's subject. It must include the service's own.
	Follows string
	// New returns the state of an empty log.
	New func() S
	// Clock is clock.System if nil. The times that one state is given never go back, whatever the clock does.
	Clock clock.Source
	// CorrectsClock is set for the one service that records the clock's jumps, and that all others follow.
	CorrectsClock bool
	Snapshots     Snapshots
}

// ErrUnavailable is the answer while the state is being rebuilt, or when a commit could not be confirmed.
var ErrUnavailable = api.CodeUnavailable.Problemf("nothing could be recorded just now; retry, with the same id if there is one")

// unavailable is ErrUnavailable, unless the cause is known.
func unavailable(log *journal.Journal) error {
	if log.Full() {
		return journal.ErrFull
	}
	return ErrUnavailable
}

// ErrOverloaded is the answer while too much is waiting to be committed.
var ErrOverloaded = api.CodeOverloaded.Problemf("too much is waiting to be recorded; retry shortly, with the same id if there is one")

// Runner runs one service. It is safe for concurrent use.
type Runner[S State] struct {
	config   Config[S]
	journal  *journal.Journal
	keeper   *keeper
	current  atomic.Pointer[life[S]]
	standing standing
}

// standing is what outlasts a life.
type standing struct {
	leads    atomic.Bool
	position atomic.Uint64
}

// New returns a runner, which answers ErrUnavailable until Run has replayed the log.
func New[S State](log *journal.Journal, config Config[S]) *Runner[S] {
	if config.Clock == nil {
		config.Clock = clock.System
	}
	return &Runner[S]{config: config, journal: log, keeper: newKeeper(config)}
}

// Run works until the context ends, or the log turns out to be damaged.
func (r *Runner[S]) Run(ctx context.Context) error {
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond), backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0))
	err := backoff.RetryNotify(func() error {
		err := r.live(ctx)
		for errors.Is(err, errCorrected) {
			err = r.live(ctx)
		}
		if _, damaged := errors.AsType[*events.Damage](err); damaged {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(pauses, ctx), func(err error, _ time.Duration) {
		telemetry.Rebuilds.WithLabelValues(string(r.config.Service)).Inc()
		slog.Warn("rebuilding from the log", "service", r.config.Service, "cause", err)
	})
	if ctx.Err() == nil {
		return err
	}
	return nil
}

// live builds a state, and works with it until something fails.
func (r *Runner[S]) live(ctx context.Context) error {
	life, err := r.build(ctx, &r.standing)
	if err != nil {
		return err
	}
	if life.unsaved >= r.config.Snapshots.Every && !life.resumed {
		life.save(r.keeper) // while nobody waits for it
	}
	group, running := errgroup.WithContext(ctx)
	running, life.fail = context.WithCancelCause(running)
	defer life.fail(nil)
	life.live = true
	if life.writer != nil && !r.config.CorrectsClock {
		life.awaitUndoing()
	}
	telemetry.ClockCorrections.WithLabelValues().Set(float64(len(life.corrections)))
	r.current.Store(life)

	group.Go(func() error {
		return r.journal.Read(running, r.config.Follows, life.from, journal.Forever, life.observe)
	})
	group.Go(func() error { return r.keepSnapshots(running, life) })
	group.Go(func() error { return life.probe(running) })
	if life.writer != nil {
		group.Go(func() error { return life.write(running) })
	}
	if r.config.CorrectsClock {
		group.Go(func() error { return life.keepClock(running) })
	}
	<-running.Done()
	r.current.Store(nil)
	sound := life.end()
	if err = group.Wait(); ctx.Err() != nil && sound && life.isSettled() && life.unsaved > 0 {
		life.save(r.keeper)
	}
	return err
}

// Lead lets the service write, once it has read all that the instance before it wrote, and its clock agrees with the log.
func (r *Runner[S]) Lead(ctx context.Context) error {
	for ticks := time.Tick(tick); ; {
		first := r.current.Load()
		err := r.lead(ctx)
		if err == nil {
			return nil
		}
		r.standing.leads.Store(false)
		if first != nil && first == r.current.Load() && !first.hasEnded() {
			return err
		}
		select { // the state is being rebuilt, as after a correction of the clock
		case <-ticks:
		case <-ctx.Done():
			return err
		}
	}
}

func (r *Runner[S]) lead(ctx context.Context) error {
	if err := r.CatchUp(ctx); err != nil {
		return err
	}
	life, err := r.lock()
	if err != nil {
		return err
	}
	life.mu.Unlock()
	if r.config.CorrectsClock {
		if err := life.takeOverClock(ctx); err != nil {
			return unavailable(r.journal)
		}
	}
	r.standing.leads.Store(true)
	if life.writer == nil {
		return nil
	}
	return r.awaitClock(ctx)
}

// Follow ends Lead, and returns once what has been decided is in the log and has been read back, or the context ends.
func (r *Runner[S]) Follow(ctx context.Context) {
	r.standing.leads.Store(false)
	if life, err := r.lock(); err == nil {
		_ = life.unlockAndWait(ctx, life.isSettled)
	}
}

// Service is the one that is run.
func (r *Runner[S]) Service() events.Service { return r.config.Service }

// Position is the last that has been read.
func (r *Runner[S]) Position() uint64 { return r.standing.position.Load() }

// Ready reports whether the runner has a state to decide with.
func (r *Runner[S]) Ready() bool { return r.current.Load() != nil && !r.Stalled() }
