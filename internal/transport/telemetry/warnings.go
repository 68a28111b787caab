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

// LogHandler makes a handler obey WithoutWarnings.
type LogHandler struct{ slog.Handler }

// Enabled implements slog.Handler.
func (h LogHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.Handler.Enabled(ctx, level) && (level >= slog.LevelError || ctx.Value(withoutWarningsKey{}) == nil)
}
