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
func (l *life[S]) decide(rule Decide[S]) error {
	now, agrees := l.now()
	if !agrees {
		return ErrClock
	}
	caused, err := rule(l.state, now)
	switch {
	case err != nil || len(caused) == 0:
		return err
	case !l.standing.leads.Load() || l.journal.Full():
		return unavailable(l.journal)
	case l.decided-l.durable >= MaxUncommitted:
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
		l.emit(event, i > 0)
	}
	l.emitDue()
	if l.ended {
		return ErrUnavailable
	}
	return nil
}

// emitDue queues what the state calls for by itself. It leaves room for commands, and goes on after the next commit.
func (l *life[S]) emitDue() {
	if l.writer == nil || !l.live || !l.standing.leads.Load() {
		return
	}
	for now, agrees := l.now(); agrees && !l.ended && l.decided-l.durable < MaxUncommitted/2; {
		data := l.writer.Due(now)
		if data == nil {
			return
		}
		l.emitOwn(data, now)
	}
}

// emitOwn queues an event that no caller has asked for. There is nobody to refuse, so the state must keep these within events.MaxDataBytes.
func (l *life[S]) emitOwn(data events.Data, now time.Time) {
	if event, err := events.NewEvent(now, data); err != nil {
		l.abandon(data, err)
	} else {
		l.emit(event, false)
	}
}

// abandon ends the life over an event that must never reach the log, where it would stop every replay.
func (l *life[S]) abandon(data events.Data, cause error) {
	l.ended = true
	l.fail(fmt.Errorf("apply %s: %w", data.Type(), cause))
}

// emit applies an event and queues it. One that continues a decision goes into the same commit as the event before it.
func (l *life[S]) emit(event events.Event, continues bool) {
	if l.ended {
		return
	}
	err := errNotItsOwn
	if l.config.Service.MayWrite(event.Data) {
		err = l.writer.Apply(event)
	}
	if err != nil {
		l.abandon(event.Data, err)
		return
	}
	l.pending.add(event, continues)
	l.advance(event.Time)
	l.decided, l.ahead = l.decided+1, l.ahead+1
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// write commits whatever is pending, one commit at a time. It never waits for more, so a lone caller is not delayed.
func (l *life[S]) write(ctx context.Context) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		l.mu.Lock()
		l.emitDue()
		queued, readTo, after, ended := l.pending, l.readTo, l.head, l.ended
		l.pending = batch{}
		l.mu.Unlock()

		for len(queued.events) > 0 && !ended {
			var err error
			if after, queued, err = l.commit(ctx, after, readTo, queued); err != nil {
				return err
			}
		}
		select {
		case <-l.wake:
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (l *life[S]) commit(ctx context.Context, after head, readTo uint64, queued batch) (head, batch, error) {
	commit, rest, err := queued.commit(l.config.Service, after.hash, readTo)
	if err != nil {
		return after, rest, err
	}
	l.mu.Lock()
	l.unobserved = append(l.unobserved, commit.Hash)
	l.mu.Unlock()

	position, err := l.append(ctx, commit, after.position)
	if err != nil {
		return after, rest, fmt.Errorf("append to the log: %w", err)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.head = head{position, commit.Hash}
	l.durable += uint64(len(commit.Stored))
	l.release()
	return l.head, rest, nil
}

// append holds on to a commit for as long as the disk is full, so that the state need not be rebuilt.
func (l *life[S]) append(ctx context.Context, commit *events.Commit, after uint64) (uint64, error) {
	const fullPause = 250 * time.Millisecond
	for service := string(l.config.Service); ; time.Sleep(fullPause) {
		sent := time.Now()
		position, err := l.journal.Append(ctx, commit, after)
		if err == nil {
			telemetry.CommitSeconds.WithLabelValues(service).Observe(time.Since(sent).Seconds())
			telemetry.Events.WithLabelValues(service).Add(float64(len(commit.Stored)))
		}
		if !errors.Is(err, journal.ErrFull) || ctx.Err() != nil {
			return position, err
		}
		l.mu.Lock()
		l.turnAway()
		l.mu.Unlock()
	}
}
