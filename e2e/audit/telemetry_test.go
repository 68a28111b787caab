package audit_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestMetricsTracesAndStatusReportCallsWithoutTheirArguments(t *testing.T) {
	t.Parallel()
	collector := testkit.NewTraceCollector(t)
	refusing := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(refusing.Close)
	s := testkit.Start(t, "", append(collector.Settings(), testkit.NoEngine, "REMIT_MONITOR_LISTEN=127.0.0.1:0",
		"REMIT_LOG_LEVEL=debug", "REMIT_SECRET_HOOK=s", "REMIT_DELIVERY_PATIENCE=100ms")...)
	s.Apply(testkit.BasePolicy + "webhooks: [{url: '" + refusing.URL + "', credential: hook, events: [freeze.set]}]")
	key := s.NewBot()
	s.CLI("freeze", "--tool", "quiet", "--reason", "r")
	for i, tool := range []string{"search", "search", "unknown"} {
		s.Send(key.Secret, "POST /v1/intents", fmt.Sprintf(`{"intent_id":"%d","run_id":"r","tool":"%s","arguments":{"q":"canary"}}`,
			i, tool), "Traceparent", testkit.Traceparent)
	}
	s.Send(key.Secret, "POST /v1/intents", `{"canary":1}`)

	var metrics string
	testbed.Eventually(t, "the failed delivery is counted", func() bool {
		response, err := http.Get(s.MonitorURL + "/metrics")
		testbed.Check(t, err)
		defer response.Body.Close()
		metrics = string(testbed.Must(io.ReadAll(response.Body)))
		return strings.Contains(metrics, "remit_failed_deliveries 1")
	})
	testkit.Contains(t, metrics, `remit_decisions_total{decision="allow",reason=""} 2`,
		`remit_decisions_total{decision="deny",reason="unknown_tool"} 1`,
		`remit_requests_total{code="ok",route="POST /v1/intents"} 3`, `remit_request_seconds_count{route="POST /v1/intents"} 4`,
		`remit_events_total{service="budget-ledger"} 2`, `remit_active{service="authorization"} 1`, "process_resident_memory_bytes")

	traces := collector.AwaitChain(t, "remit POST /v1/intents", "remit authorization.decide")
	testkit.Contains(t, traces, "remit.decision", "remit.run_id")
	for _, secret := range []string{"canary", key.Secret} {
		testkit.Equal(t, "telemetry contains "+secret, strings.Contains(metrics+traces+s.Output(), secret), false)
	}

	var stdout, stderr string
	testbed.Eventually(t, "status reports ClickHouse", func() bool {
		stdout, stderr, _ = s.TryCLI("", "status")
		return strings.Contains(stderr, "ClickHouse is unavailable")
	})
	testkit.Contains(t, stdout, "budget-ledger", "active", "Failed deliveries: 1", refusing.URL, "freeze.set")
	testkit.Equal(t, "status for a tenant's auditor",
		s.Status(s.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"admin:audit"}}).Secret, "GET /v1/status", ""), 403)
}
