package telemetry

import (
	"errors"
	"log/slog"
	"os"
	"strings"
)

// Log sends the process's log to standard error, as text or json, from a level up.
func Log(format, level string) error {
	var least slog.Level
	if least.UnmarshalText([]byte(level)) != nil {
		return errors.New("the setting log_level must be debug, info, warn or error")
	}
	switch options := (&slog.HandlerOptions{Level: least}); strings.ToLower(format) {
	case "text":
		slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, options)))
	case "json":
		slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, options)))
	default:
		return errors.New("the setting log_format must be text or json")
	}
	return nil
}
