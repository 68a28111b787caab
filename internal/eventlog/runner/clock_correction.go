package runner

import (
	"context"
	"log/slog"
	"sort"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/clock"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
)

const (
	// jumpSettleTime is how long a jump must last before it is corrected. By then every process of a cluster has seen
	// it.
	jumpSettleTime = time.Second
	// logCheckInterval is how often the clock is compared with the other writers' last commits.
	logCheckInterval = 5 * time.Second
)

// takeOverClock prepares an instance that is becoming active to correct the clock. It discards the jumps that it saw as
// a standby, which were the previous instance's to record, and checks the log for a jump made while no instance was
// active.
func (g *generation[S]) takeOverClock(ctx context.Context) error {
	logTime, err := g.logTime(ctx)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	reading := g.config.Clock()
	g.watch = clock.NewWatch(reading, g.corrections.Undone(logTime, reading))
	g.advance(logTime)
	return nil
}

// watchClock records a correction whenever one is needed and this instance is active.
func (g *generation[S]) watchClock(ctx context.Context) error {
	checkedAt := time.Now()
	for ticks := time.Tick(2 * tick); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
		g.mu.Lock()
		_, clockOK := g.now()
		g.mu.Unlock()
		if g.status.leads.Load() && (!clockOK || time.Since(checkedAt) >= logCheckInterval) {
			checkedAt = time.Now()
			_ = g.correctClock(ctx) // the log's readers report a failure to read, and the next tick tries again
		}
	}
}

// correctClock queues a clock.corrected event if the clock has jumped, or is behind the log. When the generation reads
// that event back it ends, and the state is rebuilt with the corrected times.
func (g *generation[S]) correctClock(ctx context.Context) error {
	logTime, err := g.logTime(ctx)
	if err != nil {
		return err
	}
	g.mu.Lock()
	g.advance(logTime)
	expected, _ := g.now()
	reading := g.config.Clock()
	watch, now := g.watch, reading.Time.UTC().Truncate(time.Millisecond)
	step := now.Sub(expected)
	isSettling := watch.Jump != 0 && watch.SinceJump() < jumpSettleTime
	if watch.Jump != 0 && !isSettling && !clock.IsJump(step) { // the log's time has already caught up with the clock
		g.watch = clock.NewWatch(reading, 0)
	}
	g.mu.Unlock()
	if isSettling || !clock.IsJump(step) || (watch.Jump == 0 && step > 0) {
		return nil
	}

	corrected := &events.ClockCorrected{From: expected, To: now}
	// If this clock has not jumped, the wrong clock was an earlier process's, and the jump can be anywhere in the log.
	watchedSince := expected
	if watch.Jump != 0 {
		watchedSince = watch.Since
	}
	if step < 0 && watchedSince.After(now) {
		corrected.After, err = g.lastTimeBeforeJump(ctx, corrected, watchedSince)
		if err != nil {
			return err
		}
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.correcting && g.status.leads.Load() {
		slog.Error("the clock has jumped; the log's earlier times are moved to fit it, and each service reads the log again",
			"from", corrected.From, "to", corrected.To, "by", step.String())
		g.correcting = true
		g.emitOwn(corrected, expected)
	}
	return nil
}

// logTime returns the time of the newest commit of any writer, with corrections applied.
func (g *generation[S]) logTime(ctx context.Context) (latest time.Time, err error) {
	for _, writer := range events.Services() {
		position, err := g.journal.Last(ctx, writer.Subject())
		if err != nil {
			return latest, err
		}
		if position == 0 {
			continue
		}
		at, err := g.timeAt(ctx, position)
		if err != nil {
			return latest, err
		}
		if at.After(latest) {
			latest = at
		}
	}
	return latest, nil
}

func (g *generation[S]) timeAt(ctx context.Context, position uint64) (time.Time, error) {
	commit, err := g.journal.At(ctx, position)
	if err != nil {
		return time.Time{}, err
	}
	return commit.Time.Add(g.corrections.Offset(commit.Time, commit.ReadTo)), nil
}

// lastTimeBeforeJump handles a clock that jumped ahead unnoticed and has now been set back. The earlier jump shows as a
// gap in the commits' times that contains the new time and is longer than the step back. The function returns the time
// at which that gap begins, or the zero time if there is none. The gap must end by watchedSince, since every later jump
// was noticed.
func (g *generation[S]) lastTimeBeforeJump(ctx context.Context, step *events.ClockCorrected, watchedSince time.Time) (before time.Time, err error) {
	last, err := g.journal.Last(ctx, journal.Everything)
	after := watchedSince
	sort.Search(int(last), func(index int) bool {
		var at time.Time
		if err == nil {
			at, err = g.timeAt(ctx, uint64(index)+1)
		}
		isAhead := at.After(step.To)
		if isAhead && at.Before(after) {
			after = at
		} else if !isAhead && at.After(before) {
			before = at
		}
		return isAhead
	})
	if after.Sub(before) <= step.From.Sub(step.To) {
		return time.Time{}, err
	}
	return before, err
}
