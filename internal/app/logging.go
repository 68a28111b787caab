package app

import (
	"errors"
	"log/slog"
	"os"
	"strings"

	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

// setUpLogging makes slog's default logger write to standard error, as "text" or "json", from the given level up.
func setUpLogging(format, level string) error {
	var minLevel slog.Level
	if minLevel.UnmarshalText([]byte(level)) != nil {
		return errors.New("the setting log_level must be debug, info, warn or error")
	}
	options := &slog.HandlerOptions{Level: minLevel}
	switch strings.ToLower(format) {
	case "text":
		slog.SetDefault(slog.New(telemetry.LogHandler{Handler: slog.NewTextHandler(os.Stderr, options)}))
	case "json":
		slog.SetDefault(slog.New(telemetry.LogHandler{Handler: slog.NewJSONHandler(os.Stderr, options)}))
	default:
		return errors.New("the setting log_format must be text or json")
	}
	return nil
}
