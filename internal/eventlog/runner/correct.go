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
	// jumpSettles is how long a jump must last before it is corrected. By then every process of a cluster has seen it.
	jumpSettles = time.Second
	// logCheckInterval is how often the clock is compared with the other writers' last commits.
	logCheckInterval = 5 * time.Second
)

// takeOverClock forgets the jumps that the instance saw while another led, and looks in the log for one that came while none did.
func (l *life[S]) takeOverClock(ctx context.Context) error {
	logTime, err := l.logTime(ctx)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	reading := l.config.Clock()
	l.watch = clock.NewWatch(reading, l.corrections.Undone(logTime, reading))
	l.advance(logTime)
	return nil
}

// keepClock corrects the clock whenever that is needed and this instance leads.
func (l *life[S]) keepClock(ctx context.Context) error {
	checkedAt := time.Now()
	for ticks := time.Tick(2 * tick); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
		l.mu.Lock()
		_, agrees := l.now()
		l.mu.Unlock()
		if l.standing.leads.Load() && (!agrees || time.Since(checkedAt) >= logCheckInterval) {
			checkedAt = time.Now()
			_ = l.correctClock(ctx) // a log that cannot be read is reported by its readers, and this is tried again
		}
	}
}

// correctClock queues a correction if the clock has jumped, or is behind the log. The life ends when it reads the correction back.
func (l *life[S]) correctClock(ctx context.Context) error {
	logTime, err := l.logTime(ctx)
	if err != nil {
		return err
	}
	l.mu.Lock()
	l.advance(logTime)
	expected, _ := l.now()
	reading := l.config.Clock()
	watch, now := l.watch, reading.Time.UTC().Truncate(time.Millisecond)
	step := now.Sub(expected)
	isSettling := watch.Jump != 0 && watch.SinceJump() < jumpSettles
	if watch.Jump != 0 && !isSettling && !clock.IsJump(step) { // the log's time has followed the clock already
		l.watch = clock.NewWatch(reading, 0)
	}
	l.mu.Unlock()
	if isSettling || !clock.IsJump(step) || (watch.Jump == 0 && step > 0) {
		return nil
	}

	corrected := &events.ClockCorrected{From: expected, To: now}
	watchedSince := expected // this clock has not jumped, so it says nothing of the one that wrote the log
	if watch.Jump != 0 {
		watchedSince = watch.Since
	}
	if step < 0 && watchedSince.After(now) {
		if corrected.After, err = l.lastTimeBeforeJump(ctx, corrected, watchedSince); err != nil {
			return err
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.correcting && l.standing.leads.Load() {
		slog.Error("the clock has jumped; the log's earlier times are moved to fit it, and each service reads the log again",
			"from", corrected.From, "to", corrected.To, "by", step.String())
		l.correcting = true
		l.emitOwn(corrected, expected)
	}
	return nil
}

// logTime returns the latest corrected time of all writers' last commits.
func (l *life[S]) logTime(ctx context.Context) (latest time.Time, err error) {
	for _, writer := range events.Services() {
		position, err := l.journal.Last(ctx, writer.Subject())
		if err != nil {
			return latest, err
		} else if position == 0 {
			continue
		}
		at, err := l.timeAt(ctx, position)
		if err != nil {
			return latest, err
		} else if at.After(latest) {
			latest = at
		}
	}
	return latest, nil
}

func (l *life[S]) timeAt(ctx context.Context, position uint64) (time.Time, error) {
	commit, err := l.journal.At(ctx, position)
	if err != nil {
		return time.Time{}, err
	}
	return commit.Time.Add(l.corrections.Offset(commit.Time, commit.ReadTo)), nil
}

// lastTimeBeforeJump looks for the jump ahead that a step back undoes: a gap in the log's times that the clock has landed in, and that is
// longer than the step. It returns the time at which the gap begins, or the zero time. A gap ends by watchedSince, after which no jump went unseen.
func (l *life[S]) lastTimeBeforeJump(ctx context.Context, step *events.ClockCorrected, watchedSince time.Time) (before time.Time, err error) {
	last, err := l.journal.Last(ctx, journal.Everything)
	after := watchedSince
	sort.Search(int(last), func(index int) bool {
		var at time.Time
		if err == nil {
			at, err = l.timeAt(ctx, uint64(index)+1)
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
