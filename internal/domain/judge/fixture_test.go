package judge_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/testbed"
)

const testPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles:
  - {name: bot, scopes: [model:chat, "tool:*", tool:blocked_blocked, tool:asked_requires_approval]}
  - name: reader
    scopes: ["tool:*"]
    allowed_risk_tiers: [read_only]
    conditions: [{tools: [search], require: "has(arguments.limit)", message: Set a limit.}]
models:
  - {model_id: open, api: openai, max_output_tokens: 100, usd_per_million: {input: 1, output: 1}}
  - {model_id: closed, api: openai, max_output_tokens: 100, usd_per_million: {input: 1, output: 1},
     allowed_tenants: [acme], allowed_roles: [bot]}
  - {model_id: embedder, api: openai, usd_per_million: {input: 1, output: 0}}
  - {model_id: counted, api: openai, max_output_tokens: 100, usd_per_million: {input: 1, output: 1}}
limits: [{name: apart, match: {model: counted}, per: [run], max_calls: 1}]
merchants: [{merchant_id: shop, category: c}]
spending: {issuer: remit.example, currencies: [{currency: USD}]}
mcp_servers: [{server_id: files, owner_team: t}]
tools:
  - &plain {tool_id: plain, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, rollback_owner: t, summary: s}
  - {<<: *plain, tool_id: blocked, required_scopes: [tool:plain]}
  - {<<: *plain, tool_id: asked}
  - {<<: *plain, tool_id: "off", enabled: false}
  - {<<: *plain, tool_id: both, required_scopes: [tool:one, tool:two]}
  - {<<: *plain, tool_id: nobody, allowed_users: []}
  - {<<: *plain, tool_id: read.only.honest, risk_tier: reversible_write}
  - {<<: *plain, tool_id: risky, risk_tier: financial}
  - {<<: *plain, tool_id: refund, risk_tier: financial, approval_policy: large}
  - {<<: *plain, tool_id: mcp, execution_type: mcp, mcp_server: files,
     schema_hash: "sha256:1111111111111111111111111111111111111111111111111111111111111111"}
  - {<<: *plain, tool_id: narrow, allowed_tenants: [acme], allowed_teams: [red], allowed_users: [u],
     allowed_agents: [a@1.*, b], allowed_models: [open]}
  - {<<: *plain, tool_id: search, conditions: [{require: "!has(arguments.limit) || arguments.limit <= 100", message: At most 100.}]}
  - {<<: *plain, tool_id: own, conditions: [{require: 'arguments.owner == user && agent.id + tenant + model == "aacmeopen"'}]}
  - {<<: *plain, tool_id: banned, conditions: [{require: 'user != "mallory"'}]}
  - {<<: *plain, tool_id: vouched, approval_policy: vouched}
  - {<<: *plain, tool_id: watched, approval_policy: watched}
  - {<<: *plain, tool_id: shown, approval_policy: default, visible_arguments: [amount]}
  - {<<: *plain, tool_id: heavy, conditions: [{require: "arguments.n.all(a, arguments.n.all(b, a + b >= 0))"}]}
  - <<: *plain
    tool_id: typed
    input_schema:
      required: [to]
      properties:
        to: {type: string, format: email}
        id: {maximum: 9007199254740992}
        lines: {items: {additionalProperties: false, properties: {kind: {enum: [a, b]}}}}
approvers: [{user: boss}]
approval_policies: [{name: default, approvers: [boss]}, {name: large, when: arguments.amount > 5000},
  {name: vouched, when: 'user != "u"'}, {name: watched, when: 'user == "intern"'}]
`

var testKeys = map[string]api.Grant{
	"bot":    {Tenant: "acme", Role: "bot", Team: "red", Scopes: []string{"assert:user"}},
	"plain":  {Tenant: "acme", Role: "bot", Team: "red"},
	"stated": {Tenant: "acme", Role: "bot", Team: "red", User: "u", Agent: "a"},
	"user":   {Tenant: "acme", Role: "bot", Team: "red", User: "u"},
	"blue":   {Tenant: "acme", Role: "bot", Team: "blue"},
	"globex": {Tenant: "globex", Role: "bot"},
	"reader": {Tenant: "acme", Role: "reader", Scopes: []string{"model:chat"}},
	"one":    {Tenant: "acme", Scopes: []string{"tool:one", "tool:both"}},
	"models": {Tenant: "acme", Scopes: []string{"model:chat"}},
	"fixed":  {Tenant: "acme", Role: "bot", Team: "red", User: "mallory", Agent: "c"},
	"gone":   {Tenant: "acme", Role: "removed", Scopes: []string{"tool:*"}},
	"buyer":  {Tenant: "acme", Scopes: []string{"spend:request"}},
	"moved":  {Tenant: "removed", Role: "bot"},
	"global": {Scopes: []string{"tool:*"}},
}

// newRegistry returns a registry with a policy, testKeys and some freezes.
func newRegistry(policy string, freezes ...api.FreezeTarget) *catalog.Catalog {
	log := testbed.NewLog()
	log.Apply(policy)
	for id, grant := range testKeys {
		log.CreateKey(id, grant)
	}
	for _, target := range freezes {
		log.Append(events.Registry, &events.FreezeSet{Revision: log.Revision(), FreezeTarget: target})
	}
	registry := catalog.New()
	for _, commit := range log.Commits {
		testbed.Must(0, registry.Observe(commit))
	}
	return registry
}

// newCall returns the call that a key makes with an intent of these JSON fields, and its arguments.
func newCall(registry *catalog.Catalog, keyID, fields string) (*events.Call, map[string]any) {
	var intent api.Intent
	testbed.Must(0, json.Unmarshal([]byte(`{"intent_id":"i","run_id":"r",`+fields+`}`), &intent))
	call := registry.Call(registry.Key(keyID), &intent, events.Metering{})
	return call, testbed.Must(arguments.Parse(intent.Arguments)).Values
}

func judgeFields(registry *catalog.Catalog, keyID, fields string, proxied *judge.Proxied) judge.Result {
	call, values := newCall(registry, keyID, fields)
	return judge.Call(registry.Snapshot, registry.Key(keyID), call, values, proxied)
}

// expect checks a result's reason and part of its message. A cleared call has the reason "". One that needs approval
// has the reason approval_required, and its cause as the message. Tests put "canary" in arguments, and expect fails
// if a message quotes it.
func expect(t *testing.T, what string, result judge.Result, reason api.Reason, message string) {
	t.Helper()
	var got judge.Denial
	if result.Denial != nil {
		got = *result.Denial
	} else if result.Cause != "" {
		got = judge.Denial{Reason: api.ReasonApprovalRequired, Message: string(result.Cause)}
	}
	if got.Reason != reason || !strings.Contains(got.Message, message) || strings.Contains(got.Message, "canary") {
		t.Errorf("%.120s: got %q; want %s: %s", what, got, reason, message)
	}
}

// row is a key's intent, and the result that it should get under testPolicy.
type row struct {
	key, fields string
	reason      api.Reason
	message     string
}

func expectRows(t *testing.T, rows []row) {
	t.Helper()
	registry := newRegistry(testPolicy)
	for _, r := range rows {
		expect(t, r.key+" asks "+r.fields, judgeFields(registry, r.key, r.fields, nil), r.reason, r.message)
	}
}
