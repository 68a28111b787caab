package httpapi

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/testbed"
)

// A route that is public by mistake has no key to check, so the list is spelled out here.
func TestOnlyTheseRoutesArePublic(t *testing.T) {
	var public []string
	for _, route := range New(Config{}).Routes() {
		if route.Public {
			public = append(public, route.Pattern)
		}
	}
	slices.Sort(public)
	want := []string{
		"GET /.well-known/jwks.json", "GET /.well-known/remit-log-key", "GET /healthz", "GET /openapi.json", "GET /readyz",
		"POST /slack/interactions", "POST /stripe/webhook",
	}
	if !slices.Equal(public, want) {
		t.Errorf("got %q", public)
	}
}

func TestDescribeToolsShowsATenantOnlyItsOwn(t *testing.T) {
	registry := catalog.New()
	testbed.Check(t, registry.Observe(testbed.NewLog().Apply(`
version: 1
tenants: [{tenant_id: acme}, {tenant_id: other}]
tools:
  - &tool {tool_id: shared, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {<<: *tool, tool_id: acmes, allowed_tenants: [acme]}
  - {<<: *tool, tool_id: disabled, enabled: false}
`)))
	for tenant, want := range map[string]string{
		"":      "shared:true acmes:true disabled:false",
		"acme":  "shared:true acmes:true disabled:false",
		"other": "shared:true disabled:false",
	} {
		var got []string
		for _, tool := range describeTools(registry.Policy, tenant) {
			got = append(got, fmt.Sprintf("%s:%t", tool.ToolID, tool.Enabled))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %s, want %s", tenant, got, want)
		}
	}
}

func TestClockFaultsNameEachWrongHostOnce(t *testing.T) {
	hour := time.Hour.Milliseconds()
	got := clockFaults([]api.Instance{
		{Host: "right", ClockOffsetMS: 5},
		{Host: "fast", ClockOffsetMS: hour},
		{Host: "fast", ClockOffsetMS: hour},
		{Host: "slow", ClockOffsetMS: -hour},
		{Host: "gone", ClockOffsetMS: hour, Role: api.RoleSilent},
	})
	want := []string{"the clock of fast is 1h0m0s ahead of the others", "the clock of slow is 1h0m0s behind the others"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAnImportsFailureIsALineOnlyForACallerThatStreams(t *testing.T) {
	failure := api.CodeInvalid.Problemf("line 7 is bad")
	for streams, wantLines := range map[bool]int{true: 2, false: 0} {
		x, recorder := newExchange(t, "", ""), httptest.NewRecorder()
		x.Writer = recorder
		response := &importResponse{exchange: x, streams: streams}
		response.progress("reading", 1, 2)
		err := response.fail(failure)
		body := recorder.Body.String()
		if (err == nil) != streams || strings.Count(body, "\n") != wantLines || strings.Contains(body, failure.Detail) != streams {
			t.Errorf("with streams=%t: got %v and %q", streams, err, body)
		}
	}
}
