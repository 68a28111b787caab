package e2e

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

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
)

const (
	callersTrace, callersSpan = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	traceparent               = "00-" + callersTrace + "-" + callersSpan + "-01"
)

// collector takes OTLP over HTTP, and keeps the spans of the caller's trace.
type collector struct {
	*httptest.Server
	mu sync.Mutex
	// children gives a span's id by its parent's id, its service and its name.
	children map[string]string
	all      strings.Builder
}

func newCollector(t *testing.T) *collector {
	c := &collector{children: map[string]string{}}
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var export otlp.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &export) != nil {
			http.Error(w, "this is no export of traces", http.StatusBadRequest)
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
				if hex.EncodeToString(span.TraceId) == callersTrace {
					c.children[fmt.Sprintf("%x %s %s", span.ParentSpanId, service, span.Name)] = hex.EncodeToString(span.SpanId)
				}
			}
		}
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *collector) settings() []string {
	return []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.URL, "OTEL_BSP_SCHEDULE_DELAY=200"}
}

// awaitChain returns all that has been sent, once it has these spans, each below the one before and the first below the caller's.
func (c *collector) awaitChain(t *testing.T, spans ...string) (all string) {
	t.Helper()
	testbed.Eventually(t, fmt.Sprint("the trace has ", spans), func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		parent := callersSpan
		for _, span := range spans {
			parent = c.children[parent+" "+span]
		}
		all = c.all.String()
		return parent != ""
	})
	return all
}

func TestMetricsTracesAndStatusTellOfCallsAndNotOfTheirArguments(t *testing.T) {
	t.Parallel()
	collector := newCollector(t)
	refusing := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(refusing.Close)
	w := start(t, "", append(collector.settings(), noEngine, "REMIT_MONITOR_LISTEN=127.0.0.1:0", "REMIT_LOG_LEVEL=debug", "REMIT_SECRET_HOOK=s", "REMIT_DELIVERY_PATIENCE=100ms")...)
	w.apply(basePolicy + "webhooks: [{url: '" + refusing.URL + "', credential: hook, events: [freeze.set]}]")
	key := w.bot()
	w.cli("freeze", "--tool", "quiet", "--reason", "r")
	for i, tool := range []string{"search", "search", "unknown"} {
		w.send(key.Secret, "POST /v1/intents", fmt.Sprintf(`{"intent_id":"%d","run_id":"r","tool":"%s","arguments":{"q":"canary"}}`, i, tool), "Traceparent", traceparent)
	}
	w.send(key.Secret, "POST /v1/intents", `{"canary":1}`)

	var metrics string
	testbed.Eventually(t, "the failed delivery is counted", func() bool {
		response, err := http.Get(w.MonitorURL + "/metrics")
		testbed.Check(t, err)
		defer response.Body.Close()
		metrics = string(must(io.ReadAll(response.Body)))
		return strings.Contains(metrics, "remit_failed_deliveries 1")
	})
	contains(t, metrics, `remit_decisions_total{decision="allow",reason=""} 2`, `remit_decisions_total{decision="deny",reason="unknown_tool"} 1`,
		`remit_requests_total{code="ok",route="POST /v1/intents"} 3`, `remit_request_seconds_count{route="POST /v1/intents"} 4`,
		`remit_events_total{service="budget-ledger"} 2`, `remit_active{service="authorization"} 1`, "process_resident_memory_bytes")

	traces := collector.awaitChain(t, "remit POST /v1/intents", "remit authorization.decide")
	contains(t, traces, "remit.decision", "remit.run_id")
	for _, secret := range []string{"canary", key.Secret} {
		equal(t, "told of "+secret, strings.Contains(metrics+traces+w.Output(), secret), false)
	}

	var stdout, stderr string
	testbed.Eventually(t, "status tells of ClickHouse", func() bool {
		stdout, stderr, _ = w.try("", "status")
		return strings.Contains(stderr, "ClickHouse is unavailable")
	})
	contains(t, stdout, "budget-ledger", "active", "Failed deliveries: 1", refusing.URL, "freeze.set")
	equal(t, "status for a tenant's auditor", w.status(w.key(api.Grant{Tenant: "acme", Scopes: []string{"admin:audit"}}).Secret, "GET /v1/status", ""), 403)
}
