// Package runner connects a service's pure rules to the log. Every service that has state runs one Runner. It folds the
// log into the service's State, runs rules against that state, and appends their events through package journal.
//
// A rule's events are applied to the state as soon as they are decided, so that the next rule sees them. They are
// committed in groups: each commit holds everything that was decided while the previous commit was in flight. The state
// can therefore be ahead of the log, and nothing read from it may leave the service until Do or DoUntil has returned.
//
// When a commit fails, the state holds events that the log may never have. The runner then gives every waiting caller
// ErrUnavailable, drops the state, and builds a new one from the snapshot and the log (see Run). A caller who retries
// with the same id gets the first outcome if the commit did land, and a new decision if it did not.
//
// A runner only reads until Lead is called. If two instances lead at once, the journal's fence rejects the appends of
// one.
//
//	runner.go            starting, rebuilding, leading and following
//	do.go                what a service calls: Do, Record, Read and their variants
//	generation.go        one build of the state, and folding commits into it
//	write.go, batch.go   applying decided events, and committing them
//	wait.go              callers who wait for a commit
//	snapshots.go         loading and saving snapshots
//	clock*.go            the time that rules are given, and jumps of the clock
//	stall.go             detecting a rule that does not return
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

// State is what a service has learned from the log. It must be a pointer to something that package snapshot can store.
// The runner never calls its methods concurrently.
type State interface {
	// Observe folds each commit that the service follows, its own included, in the order of the log.
	// An error means that the log cannot be understood, and stops the service.
	Observe(commit *events.Commit) error
}

// Writer is the State of a service that also appends events.
type Writer interface {
	State
	// Apply folds one of the service's own events, before Observe sees its commit. A live instance applies an event
	// when it is decided, and a replay applies it at its position in the log, which may be after other services'
	// commits. The effect must be the same in both orders.
	Apply(event events.Event) error
	// Due returns the next event that the state needs without any command, or nil. Timers and reactions to other
	// services' events both come from here, so a restart neither skips nor repeats one. It must not change the state.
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
	// CorrectsClock is set for the one service that records jumps of the clock. Every other service must follow its
	// subject.
	CorrectsClock bool
	Snapshots     Snapshots
}

// ErrUnavailable is the answer while the state is being rebuilt, or when a commit could not be confirmed.
var ErrUnavailable = api.CodeUnavailable.Problemf("nothing could be recorded just now; retry, with the same id if there is one")

// unavailable returns journal.ErrFull if the disk is full, and otherwise ErrUnavailable.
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
	config      Config[S]
	journal     *journal.Journal
	snapshotter *snapshotter
	current     atomic.Pointer[generation[S]]
	status      status
}

// status is the part of a runner's state that is kept when the service's state is rebuilt.
type status struct {
	leads    atomic.Bool
	position atomic.Uint64
}

// New returns a runner, which answers ErrUnavailable until Run has replayed the log.
func New[S State](log *journal.Journal, config Config[S]) *Runner[S] {
	if config.Clock == nil {
		config.Clock = clock.System
	}
	return &Runner[S]{config: config, journal: log, snapshotter: newSnapshotter(config)}
}

// Run builds the state and keeps it up to date. After a failed commit or read it drops the state and builds it again.
// It returns nil when the context ends, and an *events.Damage if the log is damaged.
func (r *Runner[S]) Run(ctx context.Context) error {
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond), backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0))
	err := backoff.RetryNotify(func() error {
		err := r.runGeneration(ctx)
		for errors.Is(err, errCorrected) {
			err = r.runGeneration(ctx)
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

// runGeneration builds a state, and works with it until something fails or the context ends.
func (r *Runner[S]) runGeneration(ctx context.Context) error {
	gen, err := r.build(ctx, &r.status)
	if err != nil {
		return err
	}
	if gen.unsaved >= r.config.Snapshots.Every && !gen.resumed {
		gen.save(r.snapshotter) // no caller is waiting for the state yet
	}
	group, running := errgroup.WithContext(ctx)
	running, gen.fail = context.WithCancelCause(running)
	defer gen.fail(nil)
	gen.live = true
	if gen.writer != nil && !r.config.CorrectsClock {
		gen.expectReversal()
	}
	telemetry.ClockCorrections.WithLabelValues().Set(float64(len(gen.corrections)))
	r.current.Store(gen)

	group.Go(func() error {
		return r.journal.Read(running, r.config.Follows, gen.from, journal.Forever, gen.observe)
	})
	group.Go(func() error { return r.saveSnapshots(running, gen) })
	group.Go(func() error { return gen.probe(running) })
	if gen.writer != nil {
		group.Go(func() error { return gen.write(running) })
	}
	if r.config.CorrectsClock {
		group.Go(func() error { return gen.watchClock(running) })
	}
	<-running.Done()
	r.current.Store(nil)
	valid := gen.end()
	err = group.Wait()
	if ctx.Err() != nil && valid && gen.isReadBack() && gen.unsaved > 0 {
		gen.save(r.snapshotter)
	}
	return err
}

// Lead lets the service write. It first reads everything that the previous active instance wrote, and returns once the
// clock agrees with the log.
func (r *Runner[S]) Lead(ctx context.Context) error {
	for ticks := time.Tick(tick); ; {
		first := r.current.Load()
		err := r.lead(ctx)
		if err == nil {
			return nil
		}
		r.status.leads.Store(false)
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
	gen, err := r.lock()
	if err != nil {
		return err
	}
	gen.mu.Unlock()
	if r.config.CorrectsClock {
		if err := gen.takeOverClock(ctx); err != nil {
			return unavailable(r.journal)
		}
	}
	r.status.leads.Store(true)
	if gen.writer == nil {
		return nil
	}
	return r.awaitClock(ctx)
}

// Follow stops the service from writing. It returns once everything that was decided has been committed and read back,
// or the context ends.
func (r *Runner[S]) Follow(ctx context.Context) {
	r.status.leads.Store(false)
	if gen, err := r.lock(); err == nil {
		_ = gen.unlockAndWait(ctx, gen.isReadBack)
	}
}

// Service returns the name of the service.
func (r *Runner[S]) Service() events.Service { return r.config.Service }

// Position returns the last position of the log that has been read.
func (r *Runner[S]) Position() uint64 { return r.status.position.Load() }

// Ready reports whether the runner has a state to decide with.
func (r *Runner[S]) Ready() bool { return r.current.Load() != nil && !r.Stalled() }
