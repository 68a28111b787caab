package runner

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/events"
)

// Decide is a rule: it returns the events that a command causes, or refuses it. It must not change the state.
// The events are stored all or not at all, unless they are larger than one commit. Then a crash can keep only the first ones.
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
// It is for outcomes that the service learns of by observing the log. A refusal waits as that of Do does.
func (r *Runner[S]) DoUntil(ctx context.Context, decide Decide[S], met func(state S) bool) error {
	life, err := r.lock()
	if err != nil {
		return err
	}
	if err := life.decide(decide); err != nil {
		return life.unlockOnceDurable(ctx, err)
	}
	return life.unlockAndWait(ctx, func() bool { return met(life.state) })
}

// Until is DoUntil without a rule.
func (r *Runner[S]) Until(ctx context.Context, met func(state S) bool) error {
	life, err := r.lock()
	if err != nil {
		return err
	}
	return life.unlockAndWait(ctx, func() bool { return met(life.state) })
}

// Peek shows the state as it is, which may be behind the log, or ahead of it by events that will be lost.
func (r *Runner[S]) Peek(look func(state S, now time.Time) error) error {
	life, err := r.lock()
	if err != nil {
		return err
	}
	defer life.mu.Unlock()
	now, _ := life.now()
	return look(life.state, now)
}

// CatchUp returns once the state has observed every commit that the log held when it was called.
func (r *Runner[S]) CatchUp(ctx context.Context) error {
	last, err := r.journal.Last(ctx, r.config.Follows)
	if err != nil {
		return unavailable(r.journal)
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
		return nil, unavailable(r.journal)
	}
	life.mu.Lock()
	if life.ended {
		life.mu.Unlock()
		return nil, unavailable(r.journal)
	}
	return life, nil
}
