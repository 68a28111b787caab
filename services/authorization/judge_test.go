package authorization

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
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
  - {model_id: closed, api: openai, max_output_tokens: 100, usd_per_million: {input: 1, output: 1}, allowed_tenants: [acme], allowed_roles: [bot]}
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
  - {<<: *plain, tool_id: mcp, execution_type: mcp, mcp_server: files, schema_hash: "sha256:1111111111111111111111111111111111111111111111111111111111111111"}
  - {<<: *plain, tool_id: narrow, allowed_tenants: [acme], allowed_teams: [red], allowed_users: [u], allowed_agents: [a@1.*, b], allowed_models: [open]}
  - {<<: *plain, tool_id: search, conditions: [{require: "!has(arguments.limit) || arguments.limit <= 100", message: At most 100.}]}
  - {<<: *plain, tool_id: own, conditions: [{require: 'arguments.owner == user && agent.id + tenant + model == "aacmeopen"'}]}
  - {<<: *plain, tool_id: banned, conditions: [{require: 'user != "mallory"'}]}
  - {<<: *plain, tool_id: vouched, approval_policy: vouched}
  - {<<: *plain, tool_id: watched, approval_policy: watched}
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
	"global": {Scopes: []string{"tool:*"}},
}

func testLog() (*testbed.Log, *catalog.Catalog) {
	log, registry := testbed.NewLog(), catalog.New()
	log.Apply(testPolicy)
	for id, grant := range testKeys {
		log.CreateKey(id, grant)
	}
	for _, commit := range log.Commits {
		if err := registry.Observe(commit); err != nil {
			panic(err)
		}
	}
	return log, registry
}

func parse(fields string) (*request, error) {
	var intent commands.TracedIntent
	if err := json.Unmarshal([]byte(`{"intent_id":"i","run_id":"r",`+fields+`}`), &intent); err != nil {
		panic(err)
	}
	return parseRequest(intent)
}

func hear(registry *catalog.Catalog, keyID string, request *request) judgement {
	key := registry.Key(keyID)
	h := hearing{Snapshot: registry.Snapshot, key: key, call: request.call(registry.Snapshot, key, ""), request: request, digest: func([32]byte) string { return "" }}
	return h.judge()
}

// judgeFields gives the need for an approval as that reason, with its cause.
func judgeFields(registry *catalog.Catalog, keyID, fields string) judge.Denial {
	switch found := hear(registry, keyID, testbed.Must(parse(fields))); {
	case found.Denial != nil:
		return *found.Denial
	case found.Cause != "":
		return judge.Denial{Reason: api.ReasonApprovalRequired, Message: string(found.Cause)}
	default:
		return judge.Denial{}
	}
}

const narrowCall = `"tool":"narrow","user":"u","model":"open","agent":{"id":"a","version":"1.4"}`

func TestJudgements(t *testing.T) {
	_, registry := testLog()
	narrow := func(old, replacement string) string { return strings.Replace(narrowCall, old, replacement, 1) }
	for _, test := range []struct {
		key, fields string
		reason      api.Reason
		message     string
	}{
		{"bot", `"tool":"plain"`, "", ""},
		{"bot", `"tool":"Plain"`, api.ReasonUnknownTool, ""},
		{"bot", `"tool":"off"`, api.ReasonToolDisabled, ""},
		{"bot", `"tool":"blocked"`, api.ReasonToolBlocked, ""},
		{"models", `"tool":"plain"`, api.ReasonMissingScope, "tool:plain"},
		{"one", `"tool":"both"`, api.ReasonMissingScope, "tool:two"},
		{"gone", `"tool":"plain"`, api.ReasonMissingScope, "no longer in the policy"},
		{"global", `"tool":"plain"`, api.ReasonTenantNotAllowed, "no tenant"},
		{"reader", `"tool":"read.only.honest"`, api.ReasonMissingScope, "allowed_risk_tiers"},

		{"bot", narrowCall, "", ""},
		{"globex", narrowCall, api.ReasonTenantNotAllowed, ""},
		{"blue", narrowCall, api.ReasonTeamNotAllowed, ""},
		{"fixed", narrowCall, api.ReasonUserNotAllowed, "mallory"},
		{"bot", narrow(`"user":"u",`, ""), api.ReasonUserNotAllowed, "has no user"},
		{"bot", `"tool":"nobody","user":"u"`, api.ReasonUserNotAllowed, ""},
		{"bot", narrow("1.4", "10.0"), api.ReasonAgentNotAllowed, ""},
		{"bot", narrow(`,"version":"1.4"`, ""), api.ReasonAgentNotAllowed, ""},
		{"bot", narrow(`"a","version":"1.4"`, `"b"`), "", ""},
		{"bot", narrow("open", "closed"), api.ReasonModelNotAllowed, ""},

		{"stated", narrowCall, "", ""},
		{"plain", narrowCall, api.ReasonUserNotAllowed, "assert:user"},
		{"user", narrowCall, api.ReasonAgentNotAllowed, "assert:user"},
		{"stated", `"tool":"own","model":"open","arguments":{"owner":"u"}`, "", ""},
		{"user", `"tool":"own","model":"open","agent":{"id":"a"},"arguments":{"owner":"u"}`, api.ReasonConditionFailed, "assert:user"},
		{"plain", `"tool":"own","user":"u","model":"open","agent":{"id":"a"},"arguments":{"owner":"u"}`, api.ReasonConditionFailed, "assert:user"},
		{"plain", `"tool":"banned","user":"u"`, "", ""},
		{"plain", `"tool":"banned","user":"mallory"`, api.ReasonConditionFailed, ""},
		{"bot", `"tool":"vouched","user":"u"`, "", ""},
		{"plain", `"tool":"vouched","user":"u"`, api.ReasonApprovalRequired, "condition"},
		{"plain", `"tool":"watched","user":"u"`, "", ""},
		{"plain", `"tool":"watched","user":"intern"`, api.ReasonApprovalRequired, "condition"},

		{"bot", `"tool":"mcp","schema_hash":"sha256:` + strings.Repeat("1", 64) + `"`, "", ""},
		{"bot", `"tool":"mcp","schema_hash":"sha256:2"`, api.ReasonSchemaChanged, ""},
		{"bot", `"tool":"typed","arguments":{"to":"a@b.example","id":9007199254740992,"lines":[{"kind":"a"}]}`, "", ""},
		{"bot", `"tool":"typed","arguments":{"canary":1}`, api.ReasonInvalidArguments, "arguments must have to"},
		{"bot", `"tool":"typed","arguments":{"to":"canary"}`, api.ReasonInvalidArguments, "arguments.to must have the format email"},
		{"bot", `"tool":"typed","arguments":{"to":"a@b.example","id":9007199254740993}`, api.ReasonInvalidArguments, "at most"},
		{"bot", `"tool":"typed","arguments":{"to":"a@b.example","lines":[{"kind":"canary"},{"canary":1}]}`, api.ReasonInvalidArguments, "lines[].kind must be one of"},
		{"bot", `"tool":"typed","arguments":{"to":"a@b.example","ID":1e20}`, api.ReasonInvalidArguments, "letter case"},

		{"bot", `"tool":"search","arguments":{"limit":100.0}`, "", ""},
		{"bot", `"tool":"search","arguments":{"limit":100.5}`, api.ReasonConditionFailed, "At most 100."},
		{"bot", `"tool":"search","arguments":{"limit":18446744073709551617}`, api.ReasonConditionFailed, ""},
		{"bot", `"tool":"search","arguments":{"limit":"canary"}`, api.ReasonUndecidable, "At most 100."},
		{"bot", `"tool":"search","arguments":{"Limit":1000}`, api.ReasonInvalidArguments, "letter case"},
		{"reader", `"tool":"search"`, api.ReasonConditionFailed, "Set a limit."},
		{"bot", `"tool":"own","user":"u","model":"open","agent":{"id":"a"},"arguments":{"owner":"u"}`, "", ""},
		{"bot", `"tool":"heavy","arguments":{"n":[1,2]}`, "", ""},
		{"bot", `"tool":"heavy","arguments":{"n":[` + strings.Repeat("1,", 2000) + `1]}`, api.ReasonUndecidable, "too much work"},

		{"bot", `"tool":"asked"`, api.ReasonApprovalRequired, "scope"},
		{"bot", `"tool":"risky"`, api.ReasonApprovalRequired, "tool"},
		{"bot", `"tool":"refund","arguments":{"amount":5000}`, "", ""},
		{"bot", `"tool":"refund","arguments":{"amount":5001}`, api.ReasonApprovalRequired, "condition"},
		{"bot", `"tool":"refund"`, api.ReasonUndecidable, "cannot be decided"},

		{"models", `"operation":"chat","model":"open","input_tokens":1`, "", ""},
		{"bot", `"operation":"embeddings","model":"open","input_tokens":1`, api.ReasonMissingScope, "model:embeddings"},
		{"one", `"operation":"chat","model":"open","input_tokens":1`, api.ReasonMissingScope, "model:chat"},
		{"bot", `"operation":"chat","model":"other","input_tokens":1`, api.ReasonUnknownModel, ""},
		{"globex", `"operation":"chat","model":"closed","input_tokens":1`, api.ReasonTenantNotAllowed, ""},
		{"reader", `"operation":"chat","model":"closed","input_tokens":1`, api.ReasonModelNotAllowed, ""},
		{"bot", `"operation":"chat","model":"open","input_tokens":1,"max_output_tokens":101`, api.ReasonInvalidArguments, "at most 100"},
	} {
		got := judgeFields(registry, test.key, test.fields)
		if got.Reason != test.reason || !strings.Contains(got.Message, test.message) || strings.Contains(got.Message, "canary") {
			t.Errorf("%s asks %.90s: got %q; want %s: %s", test.key, test.fields, got, test.reason, test.message)
		}
	}
}

func TestAFreezeStopsWhatMatchesAllOfIt(t *testing.T) {
	const call = `"tool":"mcp","user":"u","customer":"c","model":"open","agent":{"id":"a"}`
	for target, stops := range map[api.FreezeTarget]bool{
		{All: true}: true, {Tenant: "acme"}: true, {Agent: "a"}: true, {User: "u"}: true, {Customer: "c"}: true, {KeyID: "bot"}: true,
		{RunID: "r"}: true, {Tool: "mcp"}: true, {Model: "open"}: true, {MCPServer: "files"}: true, {Tenant: "acme", User: "u"}: true,
		{Tenant: "globex", User: "u"}: false, {Tool: "plain"}: false, {KeyID: "blue"}: false, {TaskID: "t"}: false, {MerchantID: "m"}: false,
	} {
		log, registry := testLog()
		if err := registry.Observe(log.Append(events.Registry, &events.FreezeSet{Revision: log.Revision(), FreezeTarget: target})); err != nil {
			t.Fatal(err)
		}
		if got := judgeFields(registry, "bot", call); (got.Reason == api.ReasonFrozen) != stops {
			t.Errorf("with %+v frozen: %q", target, got)
		}
	}
}

func TestAnAgentCannotLendItsVersionToTheKeysAgent(t *testing.T) {
	for _, test := range []struct{ stated, claimed, want string }{
		{"", `{"id":"x","version":"2"}`, "x@2"}, {"a", `{"id":"a","version":"2"}`, "a@2"},
		{"a", `{"id":"x","version":"2"}`, "a@"}, {"a@1", `{"id":"a","version":"2"}`, "a@1"},
	} {
		key := &catalog.Key{KeyCreated: &events.KeyCreated{Grant: api.Grant{Agent: test.stated}}}
		if call := testbed.Must(parse(`"tool":"t","agent":`+test.claimed)).call(catalog.Snapshot{}, key, ""); call.Agent+"@"+call.AgentVersion != test.want {
			t.Errorf("%+v: got %s@%s", test, call.Agent, call.AgentVersion)
		}
	}
}

func TestArgumentsAreLoweredOnlyIfTheRegistryAllowsThemLowered(t *testing.T) {
	log, registry := testLog()
	if err := registry.Observe(log.Apply(testPolicy + `limits:
  - {name: a, tools: [plain, search], per: [run], max_calls: 1, on_limit: reduce, reduce: {limit: 500}, hard_max: {calls: 2}}
  - {name: b, tools: [plain], per: [run], max_calls: 1, on_limit: reduce, reduce: {limit: 5}, hard_max: {calls: 2}}`)); err != nil {
		t.Fatal(err)
	}
	for fields, want := range map[string]string{
		`"tool":"plain","arguments":{"limit":50,"id":9007199254740993}`: `{"id":9007199254740993,"limit":5}`,
		`"tool":"plain","arguments":{"limit":5.5}`:                      `{"limit":5}`,
		`"tool":"plain","arguments":{"limit":2}`:                        `{"limit":2}`,
		`"tool":"plain"`:                                                `{"limit":5}`,
		`"tool":"plain","arguments":{"limit":"50"}`:                     "",
		`"tool":"plain","arguments":{"LIMIT":50}`:                       "",
		`"tool":"search"`:                                               "", // 500 fails its condition
		`"tool":"own"`:                                                  "",
	} {
		request, got := testbed.Must(parse(fields)), ""
		if reduction := hear(registry, "bot", request).reduction; reduction != nil {
			lowered, _ := lower(request, reduction.Ceilings)
			got = string(lowered)
		}
		if got != want {
			t.Errorf("%s is lowered to %q; want %q", fields, got, want)
		}
	}
}
