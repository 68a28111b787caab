package app

import (
	"context"
	"log/slog"
	"os"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

// traceFlushTimeout is how long a stop waits for the last spans to be sent.
const traceFlushTimeout = 3 * time.Second

// setUpTracing exports spans over OTLP/HTTP if OpenTelemetry's standard variables name an endpoint. It must be called
// before any service starts.
func (p *process) setUpTracing(ctx context.Context) error {
	if os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") == "" && os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		return nil
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("traces could not be sent", "cause", err) }))
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return err
	}
	// WithFromEnv comes last, so that OTEL_SERVICE_NAME overrides the default name.
	identity, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", p.name()), attribute.String("service.version", Version())),
		resource.WithFromEnv(),
	)
	if err != nil {
		return err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(identity))
	telemetry.SetTracer(provider.Tracer("remit"))
	p.onClose(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), traceFlushTimeout)
		defer cancel()
		_ = provider.Shutdown(ctx) // the error handler above logs a failure
	})
	return nil
}
