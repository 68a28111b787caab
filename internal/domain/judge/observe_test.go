package judge_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
)

var observedUntil = time.Date(2027, 1, 15, 0, 0, 0, 0, time.UTC)

const observeBoth = "observe: [{tenant: acme, until: 2027-01-15}, {tenant: globex, role: bot, until: 2027-01-15}]\n"

// observeFields judges an intent a day before observing ends.
func observeFields(registry *catalog.Catalog, keyID, fields string, proxied *judge.Proxied) judge.Result {
	call, values := newCall(registry, keyID, fields)
	return judge.CallOrObserve(registry.Snapshot, registry.Key(keyID), call, values, proxied, observedUntil.Add(-24*time.Hour))
}

// describe gives "deny REASON", "ask CAUSE", or "observed" followed by what would have stopped the call.
func describe(result judge.Result) string {
	switch {
	case result.Denial != nil:
		return "deny " + string(result.Denial.Reason)
	case result.Observation == nil:
		return strings.TrimSpace("ask " + string(result.Cause))
	}
	text := "observed"
	for _, denied := range result.Observation.Denials {
		text += " " + string(denied.Reason)
	}
	return strings.TrimSpace(text + " " + string(result.Observation.Cause))
}

func TestObservingRecordsEveryFailedCheckAndNeverSoftensAHardOne(t *testing.T) {
	registry := newRegistry(testPolicy+observeBoth, api.FreezeTarget{User: "frozen"}, api.FreezeTarget{MCPServer: "files", User: "ana"})
	for _, test := range []struct{ key, fields, want string }{
		{"bot", `"tool":"plain"`, "observed"},
		{"bot", `"tool":"new"`, "observed unknown_tool"},
		{"models", `"tool":"new"`, "observed unknown_tool missing_scope"},
		{"bot", `"tool":"files.new"`, "observed unknown_tool"},
		{"bot", `"tool":"off"`, "observed tool_disabled"},
		{"bot", `"tool":"asked"`, "observed scope"},
		{"models", `"tool":"search","arguments":{"limit":101}`, "observed missing_scope condition_failed"},
		{"models", `"tool":"shown"`, "observed missing_scope tool"},
		{"blue", `"tool":"narrow"`, "observed team_not_allowed user_not_allowed agent_not_allowed model_not_allowed"},
		{"bot", `"operation":"chat","model":"new","input_tokens":1`, "observed unknown_model"},
		{"one", `"operation":"chat","model":"closed","input_tokens":1`, "observed missing_scope model_not_allowed"},

		{"bot", `"tool":"new","user":"frozen"`, "deny frozen"},
		{"bot", `"tool":"files.new","user":"ana"`, "deny frozen"},
		{"gone", `"tool":"plain"`, "deny missing_scope"},
		{"moved", `"tool":"plain"`, "deny tenant_not_allowed"},
		{"bot", `"tool":"blocked"`, "deny tool_blocked"},
		{"globex", `"tool":"narrow"`, "deny tenant_not_allowed"},
		{"globex", `"operation":"chat","model":"closed","input_tokens":1`, "deny tenant_not_allowed"},
		{"models", `"tool":"plain","schema_hash":"sha256:0"`, "deny schema_changed"},
		{"models", `"tool":"risky"`, "deny missing_scope"},
		{"bot", `"tool":"risky"`, "ask tool"},
		{"bot", `"operation":"spend"`, "deny missing_scope"},
		{"bot", `"operation":"chat","model":"embedder","input_tokens":1`, "deny model_not_allowed"},

		// Another spelling does not lead around an entry.
		{"bot", `"tool":"Risky"`, "deny unknown_tool"},
		{"bot", `"tool":"read__only.HONEST"`, "deny unknown_tool"},
		{"bot", `"tool":"files.mcp"`, "deny unknown_tool"},
		{"bot", `"tool":"Files__new","user":"ana"`, "deny frozen"},
		{"globex", `"operation":"chat","model":"Closed","input_tokens":1`, "deny unknown_model"},
	} {
		if got := describe(observeFields(registry, test.key, test.fields, nil)); got != test.want {
			t.Errorf("%s asks %s: got %q, want %q", test.key, test.fields, got, test.want)
		}
	}
}

func TestObservingKeepsUnlistedToolsBehindBlocksAndTheirServersBoundaries(t *testing.T) {
	const hash = "sha256:1111111111111111111111111111111111111111111111111111111111111111"
	registry := newRegistry(`
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles: [{name: bot, scopes: ["tool:billing.*_blocked"]}]
mcp_servers:
  - {server_id: bank, owner_team: t, defaults: {risk_tier: financial}}
  - {server_id: stated, owner_team: t, defaults: {allowed_tenants: [acme]}}
  - {server_id: implied, owner_team: t}
tools:
  - {tool_id: implied.read, owner_team: t, execution_type: mcp, mcp_server: implied, schema_hash: "` + hash + `",
     risk_tier: read_only, cost_per_call_usd: 0, allowed_tenants: [acme]}
` + observeBoth)
	for _, test := range []struct{ key, tool, want string }{
		{"bot", "billing.new", "deny tool_blocked"},
		{"bot", "Billing__new", "deny tool_blocked"},
		{"bot", "bank.pay", "deny unknown_tool"},
		{"bot", "stated.new", "observed unknown_tool missing_scope"},
		{"bot", "implied.new", "observed unknown_tool missing_scope"},
		{"globex", "stated.new", "deny tenant_not_allowed"},
		{"globex", "implied.new", "deny tenant_not_allowed"},
		{"bot", "Bank.pay", "deny unknown_tool"},
		{"bot", "bank__pay", "deny unknown_tool"},
		{"bot", "Stated.new", "observed unknown_tool missing_scope"},
		{"globex", "Stated.new", "deny tenant_not_allowed"},
		{"globex", "implied__new", "deny tenant_not_allowed"},
	} {
		got := describe(observeFields(registry, test.key, fmt.Sprintf(`"tool":%q`, test.tool), nil))
		key := registry.Key(test.key)
		listed := judge.CanObserve(registry.Snapshot, key, key.BaseCall(), test.tool, observedUntil.Add(-time.Hour))
		if got != test.want || listed != strings.HasPrefix(got, "observed") {
			t.Errorf("%s asks for %s: got %q, want %q; it is listed: %t", test.key, test.tool, got, test.want, listed)
		}
	}
}

func TestAnEntryCoversItsTenantAndRoleUntilItEnds(t *testing.T) {
	registry := newRegistry(testPolicy + "observe: [{tenant: acme, role: reader, until: 2027-01-15}]")
	for _, test := range []struct {
		key      string
		before   time.Duration
		observed bool
	}{
		{"reader", time.Millisecond, true}, {"reader", 90 * 24 * time.Hour, true},
		{"reader", 0, false}, {"bot", time.Hour, false}, {"models", time.Hour, false}, {"globex", time.Hour, false},
		{"reader", 365 * 24 * time.Hour, false}, // it was applied while the clock was ahead
	} {
		call, _ := newCall(registry, test.key, `"tool":"new"`)
		result := judge.CallOrObserve(registry.Snapshot, registry.Key(test.key), call, nil, nil, observedUntil.Add(-test.before))
		if (result.Observation != nil) != test.observed || (result.Denial == nil) != test.observed {
			t.Errorf("%+v: %s", test, describe(result))
		}
	}
}

func TestObservingNeverPassesWhatTheGatewayCannotCarryOut(t *testing.T) {
	registry := newRegistry(testPolicy + observeBoth)
	changed := &judge.Proxied{Obstacle: &judge.Obstacle{Reason: api.ReasonSchemaChanged}}
	const chat = `"operation":"chat","input_tokens":1,"model":`
	for _, test := range []struct {
		key, fields string
		proxied     *judge.Proxied
		want        string
	}{
		{"models", `"tool":"mcp"`, changed, "deny schema_changed"},
		{"bot", chat + `"new"`, new(judge.Proxied), "deny unknown_model"},
		{"bot", chat + `"open"`, &judge.Proxied{Fallbacks: []string{"new"}}, "deny unknown_model"},
		{"globex", chat + `"open"`, &judge.Proxied{Fallbacks: []string{"closed"}}, "deny tenant_not_allowed"},
		{"one", chat + `"open"`, &judge.Proxied{Fallbacks: []string{"closed"}}, "observed missing_scope"},
	} {
		if got := describe(observeFields(registry, test.key, test.fields, test.proxied)); got != test.want {
			t.Errorf("%s asks %s: got %q, want %q", test.key, test.fields, got, test.want)
		}
	}
}

func TestAnUnlistedModelIsPricedByTheBuiltInTable(t *testing.T) {
	result := observeFields(newRegistry(testPolicy+observeBoth), "bot", `"operation":"chat","model":"claude-fable-5","input_tokens":1`, nil)
	model := judge.ObservedModel(result.Observation)
	if model == nil || model.Cost(api.Usage{InputTokens: 1_000_000}) != 10*api.Dollar || model.BaseURL != "" {
		t.Errorf("got %+v", model)
	}
}

// An observed call's arguments are checked even if it lacks a scope. So a policy that grants the scope can be tried on
// the call without its arguments.
func TestRejudgingAnObservedCallNeedsNoArguments(t *testing.T) {
	observed := newRegistry(testPolicy + observeBoth)
	for _, test := range []struct{ policy, fields, want string }{
		{testPolicy, `"tool":"search","arguments":{"limit":1}`, "ask"},
		{testPolicy, `"tool":"search","arguments":{"limit":101}`, "deny condition_failed"},
		{testPolicy, `"tool":"shown"`, "ask tool"},
		{testPolicy, `"tool":"new"`, "deny unknown_tool"},
		{testPolicy + observeBoth, `"tool":"new"`, "observed"},
	} {
		recorded := judge.Recorded{
			Policy: observed.Policy, Result: observeFields(observed, "models", test.fields, nil),
			Time: observedUntil.Add(-time.Hour), Arguments: func() map[string]any { return nil },
		}
		proposed := newRegistry(test.policy)
		call, _ := newCall(proposed, "bot", test.fields) // this key has the scope
		result, known := judge.Rejudge(proposed.Snapshot, proposed.Key("bot"), call, recorded)
		if got := describe(result); !known || got != test.want {
			t.Errorf("%s: got %q, known: %t; want %q", test.fields, got, known, test.want)
		}
	}
}
