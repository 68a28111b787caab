package telemetry

import (
	"context"
	"log/slog"
)

type withoutWarningsKey struct{}

// WithoutWarnings returns a context in which only errors are logged. It is for a library that has no logger of its own
// to set, and that warns of each bad request from a stranger.
func WithoutWarnings(ctx context.Context) context.Context {
	return context.WithValue(ctx, withoutWarningsKey{}, true)
}

// LogHandler quiets the OAuth library, which writes to the default logger. It obeys WithoutWarnings.
type LogHandler struct{ slog.Handler }

// Enabled implements slog.Handler.
func (h LogHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.Handler.Enabled(ctx, level) && (level >= slog.LevelError || ctx.Value(withoutWarningsKey{}) == nil)
}

// Handle implements slog.Handler. It drops the line that the library logs for each of its routes at every start.
func (h LogHandler) Handle(ctx context.Context, record slog.Record) error {
	if record.Message == "registered route" {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}
