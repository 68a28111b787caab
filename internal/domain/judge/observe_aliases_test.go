package judge_test

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/judge"
)

const aliasPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles: [{name: bot, scopes: [model:chat, tool:web_fetch_blocked]}]
models:
  - {model_id: frozen, catalog: openai/gpt-4.1}
  - {model_id: counted, catalog: openai/gpt-4.1-mini}
  - {model_id: free, catalog: openai/gpt-4o}
limits: [{name: apart, match: {model: counted}, per: [run], max_calls: 1}]
tools:
  - tool_id: claude.Read
    owner_team: t
    execution_type: local_sdk
    risk_tier: read_only
    cost_per_call_usd: 0
    conditions:
      - {require: 'arguments.path != "/notes"'}
      - {require: "!arguments.remit_context.private_paths.exists(p, inside(arguments.path, p))", message: Closed.}
` + observeBoth

func TestAnotherNameLeadsAroundNoFreezeBlockOrLimit(t *testing.T) {
	registry := newRegistry(aliasPolicy, api.FreezeTarget{Model: "frozen"}, api.FreezeTarget{Model: "gpt-5.5"},
		api.FreezeTarget{Model: "openai/gpt-5.4"}, api.FreezeTarget{Tool: "crm.drop-all", Tenant: "acme"}, api.FreezeTarget{Tool: "web_search"})
	const chat = `"operation":"chat","input_tokens":1,"model":`
	for _, test := range []struct{ key, fields, want string }{
		{"bot", chat + `"gpt-4.1"`, "deny frozen"},
		{"bot", chat + `"openai/gpt-4.1"`, "deny frozen"},
		{"bot", chat + `"openai/gpt-5.5"`, "deny frozen"},
		{"bot", chat + `"gpt-5.4"`, "deny frozen"},
		{"bot", chat + `"gpt-4.1-mini"`, "deny unknown_model"},
		{"bot", chat + `"gpt-4o"`, "observed unknown_model"},
		{"bot", `"tool":"CRM__drop_all"`, "deny frozen"},
		{"globex", `"tool":"CRM__drop_all"`, "observed unknown_tool missing_scope"},
		{"bot", `"tool":"openai.web_search"`, "deny frozen"},
		{"bot", `"tool":"anthropic.web_fetch"`, "deny tool_blocked"},
	} {
		if got := describe(observeFields(registry, test.key, test.fields, nil)); got != test.want {
			t.Errorf("%s asks %s: got %q, want %q", test.key, test.fields, got, test.want)
		}
	}
}

func TestObservingKeepsAnAgentOutOfRemitsOwnData(t *testing.T) {
	registry := newRegistry(aliasPolicy)
	for path, want := range map[string]string{"/notes": "observed missing_scope condition_failed", "/data/admin.key": "deny condition_failed"} {
		fields := `"tool":"claude.Read","arguments":{"path":"` + path + `","remit_context":{"private_paths":["/data"]}}`
		result := observeFields(registry, "bot", fields, nil)
		call, _ := newCall(registry, "bot", fields)
		again, _ := judge.Rejudge(registry.Snapshot, registry.Key("bot"), call,
			judge.Recorded{Policy: registry.Policy, Result: result, Time: observedUntil.Add(-time.Hour)})
		if describe(result) != want || (again.Denial == nil) != (result.Denial == nil) {
			t.Errorf("%s: got %q, and %q in a replay; want %q", path, describe(result), describe(again), want)
		}
	}
}

func TestARespelledToolEscapesNoLimit(t *testing.T) {
	registry := newRegistry(`
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles: [{name: bot}]
limits:
  - {name: crm, match: {tenant: acme}, tools: ["crm.*"], per: [run], max_calls: 1}
  - {name: trial, tools: ["mail.*"], per: [run], max_calls: 1, observe: true}
tools:
  - &tool {tool_id: crm.search, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {<<: *tool, tool_id: mail.read}
  - {<<: *tool, tool_id: CRM.listed}
` + observeBoth)
	const observed = "observed unknown_tool missing_scope"
	for _, test := range []struct{ key, tool, want string }{
		{"bot", "crm.new", observed},
		{"bot", "crm.New", observed},
		{"bot", "Crm.new", "deny unknown_tool"},
		{"bot", "crm__new", "deny unknown_tool"},
		{"bot", "CRM.listed", "observed missing_scope"},
		{"bot", "Mail.new", observed},
		{"globex", "Crm.new", observed},
	} {
		if got := describe(observeFields(registry, test.key, `"tool":"`+test.tool+`"`, nil)); got != test.want {
			t.Errorf("%s asks for %s: got %q, want %q", test.key, test.tool, got, test.want)
		}
	}
}
