package testkit

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/remit-gateway/remit/internal/testbed"
)

const (
	callerTraceID, callerSpanID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	// Traceparent is the W3C trace context that a test sends as its caller's.
	Traceparent = "00-" + callerTraceID + "-" + callerSpanID + "-01"
)

// TraceCollector receives OTLP over HTTP, and indexes the spans of the trace that Traceparent names.
type TraceCollector struct {
	*httptest.Server
	mu sync.Mutex
	// children maps a parent's span id, a service and a span's name, joined by spaces, to that span's id.
	children map[string]string
	all      strings.Builder
}

// NewTraceCollector starts a collector that stops with the test.
func NewTraceCollector(t *testing.T) *TraceCollector {
	c := &TraceCollector{children: map[string]string{}}
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var export otlp.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &export) != nil {
			http.Error(w, "this is not an export of traces", http.StatusBadRequest)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.all.Write(body)
		for _, process := range export.ResourceSpans {
			service := ""
			for _, attribute := range process.Resource.Attributes {
				if attribute.Key == "service.name" {
					service = attribute.Value.GetStringValue()
				}
			}
			for _, span := range process.ScopeSpans[0].Spans {
				if hex.EncodeToString(span.TraceId) == callerTraceID {
					c.children[fmt.Sprintf("%x %s %s", span.ParentSpanId, service, span.Name)] = hex.EncodeToString(span.SpanId)
				}
			}
		}
	}))
	t.Cleanup(c.Close)
	return c
}

// Settings returns the variables that make Remit export to the collector.
func (c *TraceCollector) Settings() []string {
	return []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.URL, "OTEL_BSP_SCHEDULE_DELAY=200"}
}

// AwaitChain waits for a chain of spans, each the child of the one before, starting at the caller's span. It returns
// the raw bytes of everything exported so far.
func (c *TraceCollector) AwaitChain(t *testing.T, spans ...string) (all string) {
	t.Helper()
	testbed.Eventually(t, fmt.Sprint("the trace has ", spans), func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		parent := callerSpanID
		for _, span := range spans {
			parent = c.children[parent+" "+span]
		}
		all = c.all.String()
		return parent != ""
	})
	return all
}
