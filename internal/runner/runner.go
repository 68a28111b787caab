// Package runner runs a service's pure rules against the log: it replays, tails, commits, fences and keeps time.
//
// A service's own events are applied the moment they are decided, so that the next decision sees them, and are
// committed in groups: each commit holds all that was decided while the one before was in flight. If a commit
// fails, the state is dropped and rebuilt from the log. Nothing learnt from it may leave the service until Do or
// DoUntil has returned.
package runner

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/journal"
)

// State is a fold over the log. The runner never calls its methods concurrently.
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
	// Clock is time.Now if nil. The runner never lets time go back, whatever the clock does.
	Clock func() time.Time
}

// ErrUnavailable is the answer while the state is being rebuilt, or when a commit could not be confirmed.
var ErrUnavailable = api.CodeUnavailable.Problemf("nothing could be recorded just now; retry, with the same id if there is one")

// ErrOverloaded is the answer while too much is waiting to be committed.
var ErrOverloaded = api.CodeOverloaded.Problemf("too much is waiting to be recorded; retry shortly, with the same id if there is one")

// Runner runs one service. It is safe for concurrent use.
type Runner[S State] struct {
	config  Config[S]
	journal *journal.Journal
	current atomic.Pointer[life[S]]
	started chan struct{}
}

// New returns a runner, which answers ErrUnavailable until Run has replayed the log.
func New[S State](log *journal.Journal, config Config[S]) *Runner[S] {
	if config.Clock == nil {
		config.Clock = time.Now
	}
	return &Runner[S]{config: config, journal: log, started: make(chan struct{})}
}

// Run works until the context ends, or the log turns out to be damaged.
func (r *Runner[S]) Run(ctx context.Context) error {
	markStarted := sync.OnceFunc(func() { close(r.started) })
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond), backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0))
	err := backoff.RetryNotify(func() error {
		life := newLife(r.config, r.journal)
		err := life.run(ctx, func() {
			r.current.Store(life)
			markStarted()
		})
		r.current.Store(nil)
		if _, damaged := errors.AsType[*events.Damage](err); damaged {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(pauses, ctx), func(err error, _ time.Duration) {
		slog.Warn("rebuilding from the log", "service", r.config.Service, "cause", err)
	})
	if ctx.Err() == nil {
		return err
	}
	return nil
}

// Started is closed once the log has been replayed for the first time.
func (r *Runner[S]) Started() <-chan struct{} { return r.started }

// Ready reports whether the runner has a state to decide with.
func (r *Runner[S]) Ready() bool { return r.current.Load() != nil }

// Decide is a rule: it returns the events that a command causes, or refuses it. It must not change the state.
type Decide[S State] func(state S, now time.Time) ([]events.Data, error)

// Do runs a rule, and returns once its events, and all that it could have seen, are durable.
// A refusal waits as well, since it may rest on an event that is still in flight.
func (r *Runner[S]) Do(ctx context.Context, decide Decide[S]) error {
	life, err := r.lock()
	if err != nil {
		return err
	}
	return life.unlockOnceDurable(ctx, life.decide(decide))
}

// DoEach is Do for several rules, each of which sees the events of those before it. It stops at the first refusal.
// They run under one lock, and so should be few enough to take a few milliseconds.
func (r *Runner[S]) DoEach(ctx context.Context, rules int, decide func(index int, state S, now time.Time) ([]events.Data, error)) (refusal error) {
	life, err := r.lock()
	if err != nil {
		return err
	}
	for i := 0; i < rules && refusal == nil; i++ {
		refusal = life.decide(func(state S, now time.Time) ([]events.Data, error) { return decide(i, state, now) })
	}
	return life.unlockOnceDurable(ctx, refusal)
}

// DoUntil runs a rule, and then waits for the state to meet a condition, which is tried after every commit.
// It is for outcomes that the service learns of by observing the log.
func (r *Runner[S]) DoUntil(ctx context.Context, decide Decide[S], met func(state S) bool) error {
	life, err := r.lock()
	if err != nil {
		return err
	}
	if err := life.decide(decide); err != nil {
		life.mu.Unlock()
		return err
	}
	return life.unlockAndWait(ctx, func() bool { return met(life.state) })
}

// Until is DoUntil without a rule.
func (r *Runner[S]) Until(ctx context.Context, met func(state S) bool) error {
	return r.DoUntil(ctx, func(S, time.Time) ([]events.Data, error) { return nil, nil }, met)
}

// Now is the clock, for what is not recorded. Rules are given the log's time.
func (r *Runner[S]) Now() time.Time { return r.config.Clock().UTC().Truncate(time.Millisecond) }

// Peek shows the state as it is, which may be behind the log, or ahead of it by events that will be lost.
func (r *Runner[S]) Peek(look func(state S, now time.Time) error) error {
	life, err := r.lock()
	if err != nil {
		return err
	}
	defer life.mu.Unlock()
	return look(life.state, life.now())
}

// CatchUp returns once the state has observed every commit that the log held when it was called.
func (r *Runner[S]) CatchUp(ctx context.Context) error {
	last, err := r.journal.Last(ctx, r.config.Follows)
	if err != nil {
		return ErrUnavailable
	}
	life, err := r.lock()
	if err != nil {
		return err
	}
	return life.unlockAndWait(ctx, func() bool { return life.readTo >= last })
}

// Record catches up, and then runs a rule as Do does.
func (r *Runner[S]) Record(ctx context.Context, decide Decide[S]) error {
	if err := r.CatchUp(ctx); err != nil {
		return err
	}
	return r.Do(ctx, decide)
}

// Change is Record for a rule that has a result.
func Change[S State, Result any](
	ctx context.Context, r *Runner[S], rule func(state S, now time.Time) ([]events.Data, Result, error),
) (result Result, err error) {
	err = r.Record(ctx, func(state S, now time.Time) (caused []events.Data, err error) {
		caused, result, err = rule(state, now)
		return caused, err
	})
	return result, err
}

// Look reads from a state that is both up to date and durable.
func Look[S State, Result any](ctx context.Context, r *Runner[S], look func(state S, now time.Time) (Result, error)) (Result, error) {
	return Change(ctx, r, func(state S, now time.Time) ([]events.Data, Result, error) {
		result, err := look(state, now)
		return nil, result, err
	})
}

func (r *Runner[S]) lock() (*life[S], error) {
	life := r.current.Load()
	if life == nil {
		return nil, ErrUnavailable
	}
	life.mu.Lock()
	if life.ended {
		life.mu.Unlock()
		return nil, ErrUnavailable
	}
	return life, nil
}
