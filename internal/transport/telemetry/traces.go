package telemetry

import (
	"context"
	"log/slog"
	"os"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/remit-gateway/remit/api"
)

const (
	traceparentKey = "traceparent"
	flushPatience  = 3 * time.Second
)

// tracer is nil while nothing is traced, which then costs nothing.
var tracer trace.Tracer

// Trace sends spans over OTLP/HTTP if OpenTelemetry's own variables name an endpoint. It comes before any service starts.
func Trace(ctx context.Context, service, version string) (flush func(), err error) {
	if os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")+os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		return func() {}, nil
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("traces could not be sent", "cause", err) }))
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	// The provider lets this win over OTEL_SERVICE_NAME, unless the variables are read again after it.
	process, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.version", version)), resource.WithFromEnv())
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(process))
	tracer = provider.Tracer("remit")
	return func() {
		flushing, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushPatience)
		defer cancel()
		_ = provider.Shutdown(flushing) // the handler has said why
	}, err
}

// Span is one piece of work. The zero Span records nothing.
type Span struct{ span trace.Span }

// Begin starts a span, below the one that a traceparent names if that is well formed, or else below the context's.
func Begin(ctx context.Context, name, traceparent string) (context.Context, Span) {
	if tracer == nil {
		return ctx, Span{}
	}
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceparentKey: traceparent})
	ctx, span := tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindServer))
	return ctx, Span{span}
}

// End ends the span, and returns the label for how it ended. Only a problem's code is recorded, since its detail may quote a request.
func (s Span) End(problem *api.Problem) (code string) {
	if code = "ok"; problem != nil {
		code = string(problem.Code)
	}
	if s.span != nil {
		if problem != nil {
			s.span.SetStatus(codes.Error, code)
		}
		s.span.End()
	}
	return code
}

// Traceparent names the context's span, or is empty.
func Traceparent(ctx context.Context) string {
	if tracer == nil {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[traceparentKey]
}

// Note adds attributes to the context's span. Names and values come in pairs, and an empty value is left out.
func Note(ctx context.Context, pairs ...string) {
	for i := 0; tracer != nil && i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			trace.SpanFromContext(ctx).SetAttributes(attribute.String("remit."+pairs[i], pairs[i+1]))
		}
	}
}
