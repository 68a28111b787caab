package runner

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/events"
)

// Decide is a rule. It returns the events that a command causes, or an error that refuses the command. It must not
// change the state. Its events are stored atomically, unless together they are larger than one commit; then a crash can
// keep only the first of them.
type Decide[S State] func(state S, now time.Time) ([]events.Data, error)

// Do runs a rule, and returns once its events and all earlier events are durable. A refusal waits too, because it may
// depend on an event that is still in flight.
func (r *Runner[S]) Do(ctx context.Context, decide Decide[S]) error {
	gen, err := r.lock()
	if err != nil {
		return err
	}
	return gen.unlockOnceDurable(ctx, gen.decide(decide))
}

// DoEach runs several rules as Do does, and stops at the first refusal. Each rule sees the events of those before it.
// They all run under one lock, so together they should take no more than a few milliseconds.
func (r *Runner[S]) DoEach(ctx context.Context, rules int, decide func(index int, state S, now time.Time) ([]events.Data, error)) (refusal error) {
	gen, err := r.lock()
	if err != nil {
		return err
	}
	for i := 0; i < rules && refusal == nil; i++ {
		refusal = gen.decide(func(state S, now time.Time) ([]events.Data, error) { return decide(i, state, now) })
	}
	return gen.unlockOnceDurable(ctx, refusal)
}

// DoUntil runs a rule, and then waits until the state meets a condition, which is checked after every commit. Use it
// when the outcome comes from another service's event. A refusal returns as it does from Do.
func (r *Runner[S]) DoUntil(ctx context.Context, decide Decide[S], met func(state S) bool) error {
	gen, err := r.lock()
	if err != nil {
		return err
	}
	if err := gen.decide(decide); err != nil {
		return gen.unlockOnceDurable(ctx, err)
	}
	return gen.unlockAndWait(ctx, func() bool { return met(gen.state) })
}

// Until waits until the state meets a condition, which is checked after every commit.
func (r *Runner[S]) Until(ctx context.Context, met func(state S) bool) error {
	gen, err := r.lock()
	if err != nil {
		return err
	}
	return gen.unlockAndWait(ctx, func() bool { return met(gen.state) })
}

// Peek calls a function with the state, without waiting. The state may be behind the log, or hold events that will
// never be committed, so no answer to a caller may depend on it alone.
func (r *Runner[S]) Peek(query func(state S, now time.Time) error) error {
	gen, err := r.lock()
	if err != nil {
		return err
	}
	defer gen.mu.Unlock()
	now, _ := gen.now()
	return query(gen.state, now)
}

// CatchUp returns once the state has observed every commit that the log held when it was called.
func (r *Runner[S]) CatchUp(ctx context.Context) error {
	last, err := r.journal.Last(ctx, r.config.Follows)
	if err != nil {
		return unavailable(r.journal)
	}
	gen, err := r.lock()
	if err != nil {
		return err
	}
	return gen.unlockAndWait(ctx, func() bool { return gen.readTo >= last })
}

// Record catches up with the end of the log, and then runs a rule as Do does.
func (r *Runner[S]) Record(ctx context.Context, decide Decide[S]) error {
	if err := r.CatchUp(ctx); err != nil {
		return err
	}
	return r.Do(ctx, decide)
}

// Change is like Record, for a rule that also returns a result.
func Change[S State, Result any](
	ctx context.Context, r *Runner[S], rule func(state S, now time.Time) ([]events.Data, Result, error),
) (result Result, err error) {
	err = r.Record(ctx, func(state S, now time.Time) (caused []events.Data, err error) {
		caused, result, err = rule(state, now)
		return caused, err
	})
	return result, err
}

// Read runs a query on a state that has caught up with the log, and returns once everything that the query saw is
// durable.
func Read[S State, Result any](ctx context.Context, r *Runner[S], query func(state S, now time.Time) (Result, error)) (Result, error) {
	return Change(ctx, r, func(state S, now time.Time) ([]events.Data, Result, error) {
		result, err := query(state, now)
		return nil, result, err
	})
}

// lock returns the current generation with its lock held, or an error while the state is being rebuilt.
func (r *Runner[S]) lock() (*generation[S], error) {
	gen := r.current.Load()
	if gen == nil {
		return nil, unavailable(r.journal)
	}
	gen.mu.Lock()
	if gen.ended {
		gen.mu.Unlock()
		return nil, unavailable(r.journal)
	}
	return gen, nil
}
