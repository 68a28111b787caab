package rail

import (
	"context"
	"log/slog"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// cursorInterval limits how often a poll's progress is recorded. After a restart the poll reads some records again,
// which is harmless because each counts once.
const cursorInterval = 10 * time.Minute

// Cursor is the recorded progress of a poll. The zero value means that none has been recorded.
type Cursor struct {
	// Position is in the rail's own unit, such as a Unix time or a block number.
	Position   int64
	RecordedAt time.Time
}

// IsSet reports whether any progress has been recorded.
func (c Cursor) IsSet() bool { return !c.RecordedAt.IsZero() }

// Advance returns the event for a poll's new progress, or nothing if that is not worth recording yet.
func (c Cursor) Advance(polled *events.RailPolled, now time.Time) []events.Data {
	if c.IsSet() && (polled.Cursor <= c.Position || now.Sub(c.RecordedAt) < cursorInterval) {
		return nil
	}
	return []events.Data{polled}
}

// Poll calls poll at once and then at every interval, until the context ends. It logs the start and the end of an
// outage, and not each failure.
func Poll(ctx context.Context, name api.Rail, interval time.Duration, poll func(context.Context) error) error {
	ticks := time.Tick(interval)
	failing := false
	for {
		err := poll(ctx)
		switch {
		case err != nil && !failing && ctx.Err() == nil:
			slog.Warn("a rail cannot be read, so its charges are not seen and its holds stay", "rail", name, "cause", err)
		case err == nil && failing:
			slog.Info("a rail can be read again", "rail", name)
		}
		failing = err != nil

		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}
