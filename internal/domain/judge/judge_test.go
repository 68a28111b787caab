package judge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/judge"
)

// narrowCall passes every allowed_* list of the tool narrow.
const narrowCall = `"tool":"narrow","user":"u","model":"open","agent":{"id":"a","version":"1.4"}`

func narrow(old, replacement string) string { return strings.Replace(narrowCall, old, replacement, 1) }

func TestAToolCallNeedsAnEnabledToolAndItsScopes(t *testing.T) {
	expectRows(t, []row{
		{"bot", `"tool":"plain"`, "", ""},
		{"bot", `"tool":"Plain"`, api.ReasonUnknownTool, ""},
		{"bot", `"tool":"off"`, api.ReasonToolDisabled, ""},
		{"bot", `"tool":"blocked"`, api.ReasonToolBlocked, ""},
		{"models", `"tool":"plain"`, api.ReasonMissingScope, "tool:plain"},
		{"one", `"tool":"both"`, api.ReasonMissingScope, "tool:two"},
		{"gone", `"tool":"plain"`, api.ReasonMissingScope, "no longer in the policy"},
		{"global", `"tool":"plain"`, api.ReasonTenantNotAllowed, "no tenant"},
		{"reader", `"tool":"read.only.honest"`, api.ReasonMissingScope, "allowed_risk_tiers"},
		{"moved", `"tool":"plain"`, api.ReasonTenantNotAllowed, "no longer in the policy"},
	})
}

func TestAToolCallMustComeFromAnAllowedCaller(t *testing.T) {
	expectRows(t, []row{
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
	})
}

func TestAnAssertedNameCountsOnlyAgainstACall(t *testing.T) {
	expectRows(t, []row{
		{"stated", narrowCall, "", ""},
		{"plain", narrowCall, api.ReasonUserNotAllowed, "assert:user"},
		{"user", narrowCall, api.ReasonAgentNotAllowed, "assert:user"},
		{"stated", `"tool":"own","model":"open","arguments":{"owner":"u"}`, "", ""},
		{"user", `"tool":"own","model":"open","agent":{"id":"a"},"arguments":{"owner":"u"}`, api.ReasonConditionFailed, "assert:user"},
		{
			"plain", `"tool":"own","user":"u","model":"open","agent":{"id":"a"},"arguments":{"owner":"u"}`,
			api.ReasonConditionFailed, "assert:user",
		},
		{"plain", `"tool":"banned","user":"u"`, "", ""},
		{"plain", `"tool":"banned","user":"mallory"`, api.ReasonConditionFailed, ""},
		{"bot", `"tool":"vouched","user":"u"`, "", ""},
		{"plain", `"tool":"vouched","user":"u"`, api.ReasonApprovalRequired, "condition"},
		{"plain", `"tool":"watched","user":"u"`, "", ""},
		{"plain", `"tool":"watched","user":"intern"`, api.ReasonApprovalRequired, "condition"},
	})
}

func TestArgumentsMustFitTheSchema(t *testing.T) {
	expectRows(t, []row{
		{"bot", `"tool":"mcp","schema_hash":"sha256:` + strings.Repeat("1", 64) + `"`, "", ""},
		{"bot", `"tool":"mcp","schema_hash":"sha256:2"`, api.ReasonSchemaChanged, ""},
		{"bot", `"tool":"typed","arguments":{"to":"a@b.example","id":9007199254740992,"lines":[{"kind":"a"}]}`, "", ""},
		{"bot", `"tool":"typed","arguments":{"canary":1}`, api.ReasonInvalidArguments, "arguments must have to"},
		{"bot", `"tool":"typed","arguments":{"to":"canary"}`, api.ReasonInvalidArguments, "arguments.to must have the format email"},
		{"bot", `"tool":"typed","arguments":{"to":"a@b.example","id":9007199254740993}`, api.ReasonInvalidArguments, "at most"},
		{
			"bot", `"tool":"typed","arguments":{"to":"a@b.example","lines":[{"kind":"canary"},{"canary":1}]}`,
			api.ReasonInvalidArguments, "lines[].kind must be one of",
		},
		{"bot", `"tool":"typed","arguments":{"to":"a@b.example","ID":1e20}`, api.ReasonInvalidArguments, "letter case"},
	})
}

func TestConditionsMustHold(t *testing.T) {
	expectRows(t, []row{
		{"bot", `"tool":"search","arguments":{"limit":100.0}`, "", ""},
		{"bot", `"tool":"search","arguments":{"limit":100.5}`, api.ReasonConditionFailed, "At most 100."},
		{"bot", `"tool":"search","arguments":{"limit":18446744073709551617}`, api.ReasonConditionFailed, ""},
		{"bot", `"tool":"search","arguments":{"limit":"canary"}`, api.ReasonUndecidable, "At most 100."},
		{"bot", `"tool":"search","arguments":{"Limit":1000}`, api.ReasonInvalidArguments, "letter case"},
		{"reader", `"tool":"search"`, api.ReasonConditionFailed, "Set a limit."},
		{"bot", `"tool":"own","user":"u","model":"open","agent":{"id":"a"},"arguments":{"owner":"u"}`, "", ""},
		{"bot", `"tool":"heavy","arguments":{"n":[1,2]}`, "", ""},
		{"bot", `"tool":"heavy","arguments":{"n":[` + strings.Repeat("1,", 2000) + `1]}`, api.ReasonUndecidable, "too much work"},
	})
}

func TestWhatMakesACallNeedApproval(t *testing.T) {
	expectRows(t, []row{
		{"bot", `"tool":"asked"`, api.ReasonApprovalRequired, "scope"},
		{"bot", `"tool":"risky"`, api.ReasonApprovalRequired, "tool"},
		{"bot", `"tool":"refund","arguments":{"amount":5000}`, "", ""},
		{"bot", `"tool":"refund","arguments":{"amount":5001}`, api.ReasonApprovalRequired, "condition"},
		{"bot", `"tool":"refund"`, api.ReasonUndecidable, "cannot be decided"},
		{"bot", `"tool":"shown","arguments":{"Amount":1}`, api.ReasonInvalidArguments, "letter case"},
	})
}

func TestAModelCallNeedsItsModelAndScope(t *testing.T) {
	expectRows(t, []row{
		{"models", `"operation":"chat","model":"open","input_tokens":1`, "", ""},
		{"bot", `"operation":"embeddings","model":"open","input_tokens":1`, api.ReasonMissingScope, "model:embeddings"},
		{"one", `"operation":"chat","model":"open","input_tokens":1`, api.ReasonMissingScope, "model:chat"},
		{"bot", `"operation":"chat","model":"other","input_tokens":1`, api.ReasonUnknownModel, ""},
		{"globex", `"operation":"chat","model":"closed","input_tokens":1`, api.ReasonTenantNotAllowed, ""},
		{"reader", `"operation":"chat","model":"closed","input_tokens":1`, api.ReasonModelNotAllowed, ""},
		{"bot", `"operation":"chat","model":"open","input_tokens":1,"max_output_tokens":101`, api.ReasonInvalidArguments, "at most 100"},
		{"bot", `"operation":"chat","model":"embedder","input_tokens":1`, api.ReasonModelNotAllowed, "embeddings alone"},
	})
}

func TestAFreezeStopsWhatMatchesAllOfIt(t *testing.T) {
	const call = `"tool":"mcp","user":"u","customer":"c","model":"open","agent":{"id":"a"}`
	for target, stops := range map[api.FreezeTarget]bool{
		{All: true}: true, {Tenant: "acme"}: true, {Agent: "a"}: true, {User: "u"}: true, {Customer: "c"}: true, {KeyID: "bot"}: true,
		{RunID: "r"}: true, {Tool: "mcp"}: true, {Model: "open"}: true, {MCPServer: "files"}: true, {Tenant: "acme", User: "u"}: true,
		{Tenant: "globex", User: "u"}: false, {Tool: "plain"}: false, {KeyID: "blue"}: false, {TaskID: "t"}: false, {MerchantID: "m"}: false,
	} {
		var want api.Reason
		if stops {
			want = api.ReasonFrozen
		}
		expect(t, fmt.Sprintf("with %+v frozen", target), judgeFields(newRegistry(testPolicy, target), "bot", call, nil), want, "")
	}
}

func TestAPurchaseNeedsItsScopeThenItsMerchantThenItsCurrency(t *testing.T) {
	registry := newRegistry(testPolicy)
	for _, test := range []struct {
		key, merchant, currency string
		reason                  api.Reason
	}{
		{"bot", "other", "EUR", api.ReasonMissingScope},
		{"buyer", "other", "EUR", api.ReasonMerchantNotAllowed},
		{"buyer", "shop", "EUR", api.ReasonCurrencyMismatch},
		{"buyer", "shop", "USD", ""},
	} {
		call, _ := newCall(registry, test.key, `"operation":"spend"`)
		call.Purchase = api.Purchase{MerchantID: test.merchant, Currency: test.currency}
		expect(t, fmt.Sprint(test), judge.Call(registry.Snapshot, registry.Key(test.key), call, nil, nil), test.reason, "")
	}
}

func TestAProxiedCallIsCheckedThenItsFallbacksThenItsObstacle(t *testing.T) {
	const chat = `"operation":"chat","model":"open","input_tokens":1`
	registry := newRegistry(testPolicy)
	obstacle := &judge.Obstacle{Reason: api.ReasonUndecidable, Message: "No credential."}
	for _, test := range []struct {
		row
		fallback string
		obstacle *judge.Obstacle
	}{
		{row{"one", chat, api.ReasonMissingScope, "model:chat"}, "other", obstacle},
		{row{"bot", chat, api.ReasonUnknownModel, "The fallback other"}, "other", obstacle},
		{row{"globex", chat, api.ReasonTenantNotAllowed, "The fallback closed"}, "closed", obstacle},
		{row{"bot", chat, api.ReasonModelNotAllowed, "the limit apart"}, "counted", obstacle},
		{row{"bot", chat, api.ReasonUndecidable, "No credential."}, "closed", obstacle},
		{row{"bot", chat, "", ""}, "closed", nil},
		{row{"bot", `"tool":"risky"`, api.ReasonUndecidable, "No credential."}, "", obstacle},
		{row{"bot", `"tool":"risky"`, api.ReasonApprovalRequired, "tool"}, "", nil},
	} {
		proxied := &judge.Proxied{Fallbacks: strings.Fields(test.fallback), Obstacle: test.obstacle}
		expect(t, fmt.Sprint(test), judgeFields(registry, test.key, test.fields, proxied), test.reason, test.message)
	}
}

func TestReachesIgnoresArgumentsApprovalsAndFreezes(t *testing.T) {
	registry := newRegistry(testPolicy, api.FreezeTarget{All: true})
	for _, test := range []struct {
		key, tool string
		want      bool
	}{
		{"bot", "typed", true}, {"bot", "risky", true},
		{"bot", "off", false}, {"bot", "blocked", false}, {"bot", "nobody", false}, {"models", "plain", false}, {"moved", "plain", false},
	} {
		key := registry.Key(test.key)
		if got := judge.CanCall(registry.Snapshot, key, key.BaseCall(), registry.Policy.Tools[test.tool]); got != test.want {
			t.Errorf("%s reaches %s: %t", test.key, test.tool, got)
		}
	}
}
