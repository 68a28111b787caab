package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

var errNotItsOwn = errors.New("it is another service's to write")

// decide runs a rule and queues its events. The lock must be held.
func (g *generation[S]) decide(rule Decide[S]) error {
	now, clockOK := g.now()
	if !clockOK {
		return ErrClock
	}
	caused, err := rule(g.state, now)
	switch {
	case err != nil || len(caused) == 0:
		return err
	case !g.status.leads.Load() || g.journal.Full():
		return unavailable(g.journal)
	case g.decided-g.durable >= MaxUncommitted:
		return ErrOverloaded
	}
	checked := make([]events.Event, 0, 4) // few enough to stay on the stack
	for _, data := range caused {
		event, err := events.NewEvent(now, data)
		if err != nil {
			return api.CodeInvalid.Problemf("this cannot be recorded: %v", err)
		}
		checked = append(checked, event)
	}
	for i, event := range checked {
		g.emit(event, i > 0)
	}
	g.emitDue()
	if g.ended {
		return ErrUnavailable
	}
	return nil
}

// emitDue queues the events that the state needs without a command. It uses at most half of MaxUncommitted, which
// leaves room for commands, and is called again after the next commit. The lock must be held.
func (g *generation[S]) emitDue() {
	if g.writer == nil || !g.live || !g.status.leads.Load() {
		return
	}
	for now, clockOK := g.now(); clockOK && !g.ended && g.decided-g.durable < MaxUncommitted/2; {
		data := g.writer.Due(now)
		if data == nil {
			return
		}
		g.emitOwn(data, now)
	}
}

// emitOwn queues an event that no caller asked for. There is no caller to refuse, so the state must keep such events
// within events.MaxDataBytes.
func (g *generation[S]) emitOwn(data events.Data, now time.Time) {
	if event, err := events.NewEvent(now, data); err != nil {
		g.abandon(data, err)
	} else {
		g.emit(event, false)
	}
}

// abandon ends the generation because an event cannot be applied. In the log, that event would stop every replay.
func (g *generation[S]) abandon(data events.Data, cause error) {
	g.ended = true
	g.fail(fmt.Errorf("apply %s: %w", data.Type(), cause))
}

// emit applies an event and queues it. If continues is set, it goes into the same commit as the event before it.
func (g *generation[S]) emit(event events.Event, continues bool) {
	if g.ended {
		return
	}
	err := errNotItsOwn
	if g.config.Service.MayWrite(event.Data) {
		err = g.writer.Apply(event)
	}
	if err != nil {
		g.abandon(event.Data, err)
		return
	}
	g.pending.add(event, continues)
	g.advance(event.Time)
	g.decided++
	g.ahead++
	select {
	case g.wake <- struct{}{}:
	default:
	}
}

// write commits the pending events, one commit at a time, until a commit fails or the context ends. It never waits for
// more events, so a single caller is not delayed. Its error ends the generation.
func (g *generation[S]) write(ctx context.Context) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		g.mu.Lock()
		g.emitDue()
		queued, readTo, after, ended := g.pending, g.readTo, g.head, g.ended
		g.pending = batch{}
		g.mu.Unlock()

		for len(queued.events) > 0 && !ended {
			var err error
			after, queued, err = g.commit(ctx, after, readTo, queued)
			if err != nil {
				return err
			}
		}
		select {
		case <-g.wake:
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// commit appends one commit of the queued events and wakes their callers. It returns the new head and the events that
// remain.
func (g *generation[S]) commit(ctx context.Context, after head, readTo uint64, queued batch) (head, batch, error) {
	commit, rest, err := queued.commit(g.config.Service, after.hash, readTo)
	if err != nil {
		return after, rest, err
	}
	g.mu.Lock()
	g.unobserved = append(g.unobserved, commit.Hash)
	g.mu.Unlock()

	position, err := g.append(ctx, commit, after.position)
	if err != nil {
		return after, rest, fmt.Errorf("append to the log: %w", err)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.head = head{position, commit.Hash}
	g.durable += uint64(len(commit.Stored))
	g.wakeWaiters()
	return g.head, rest, nil
}

// append retries a commit for as long as the disk is full, so that the state need not be rebuilt. Meanwhile it fails
// the waiting callers, so that they do not hang.
func (g *generation[S]) append(ctx context.Context, commit *events.Commit, after uint64) (uint64, error) {
	const fullPause = 250 * time.Millisecond
	for service := string(g.config.Service); ; time.Sleep(fullPause) {
		sent := time.Now()
		position, err := g.journal.Append(ctx, commit, after)
		if err == nil {
			telemetry.CommitSeconds.WithLabelValues(service).Observe(time.Since(sent).Seconds())
			telemetry.Events.WithLabelValues(service).Add(float64(len(commit.Stored)))
		}
		if !errors.Is(err, journal.ErrFull) || ctx.Err() != nil {
			return position, err
		}
		g.mu.Lock()
		g.failWaiters()
		g.mu.Unlock()
	}
}
