package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/remit-gateway/remit/api"
)

// traceparentKey is the header of W3C Trace Context that names a parent span.
const traceparentKey = "traceparent"

// tracer is nil unless traces are exported. The functions below then return at once, without allocating.
var tracer trace.Tracer

// SetTracer turns tracing on. It is not synchronized, so it must be called before any service starts.
func SetTracer(t trace.Tracer) { tracer = t }

// Span is one request or command in a trace. The zero Span records nothing.
type Span struct{ span trace.Span }

// Begin starts a span. Its parent is the span that traceparent names, or the context's span if traceparent is empty or
// malformed.
func Begin(ctx context.Context, name, traceparent string) (context.Context, Span) {
	if tracer == nil {
		return ctx, Span{}
	}
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceparentKey: traceparent})
	ctx, span := tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindServer))
	return ctx, Span{span}
}

// End ends the span, and returns the value for a metric's code label: "ok", or the problem's code. The span records
// only that code, because a problem's detail may quote the request.
func (s Span) End(problem *api.Problem) (code string) {
	code = "ok"
	if problem != nil {
		code = string(problem.Code)
	}
	if s.span == nil {
		return code
	}
	if problem != nil {
		s.span.SetStatus(codes.Error, code)
	}
	s.span.End()
	return code
}

// Traceparent returns the traceparent header that names the context's span, or "" if tracing is off.
func Traceparent(ctx context.Context) string {
	if tracer == nil {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[traceparentKey]
}

// Note adds attributes to the context's span. The arguments alternate between a name, which gets the prefix "remit.",
// and its value. An attribute whose value is empty is left out.
func Note(ctx context.Context, pairs ...string) {
	if tracer == nil {
		return
	}
	span := trace.SpanFromContext(ctx)
	for i := 0; i < len(pairs); i += 2 {
		if name, value := pairs[i], pairs[i+1]; value != "" {
			span.SetAttributes(attribute.String("remit."+name, value))
		}
	}
}
