package authorization

import (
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
tenants: [{tenant_id: acme}]
roles: [{name: bot, scopes: ["tool:*"]}]
tools:
  - &plain {tool_id: plain, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {<<: *plain, tool_id: risky, risk_tier: financial, rollback_owner: t, summary: s}
  - {<<: *plain, tool_id: search, conditions: [{require: "!has(arguments.limit) || arguments.limit <= 100"}]}
  - {<<: *plain, tool_id: own, conditions: [{require: arguments.owner == user}]}
approvers: [{user: boss}]
approval_policies: [{name: default, approvers: [boss]}]
`

func testLog() (*testbed.Log, *catalog.Catalog) {
	log, registry := testbed.NewLog(), catalog.New()
	log.Apply(testPolicy)
	log.CreateKey("bot", api.Grant{Tenant: "acme", Role: "bot"})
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

func newEvaluation(registry *catalog.Catalog, request *request) *evaluation {
	key := registry.Key("bot")
	return &evaluation{
		Snapshot: registry.Snapshot,
		key:      key,
		call:     request.call(registry.Snapshot, key, ""),
		request:  request,
		digest:   func([32]byte) string { return "" },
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
		if reduction := newEvaluation(registry, request).evaluate().reduction; reduction != nil {
			lowered, _ := lower(request, reduction.Ceilings)
			got = string(lowered)
		}
		if got != want {
			t.Errorf("%s is lowered to %q; want %q", fields, got, want)
		}
	}
}

func TestAnEditedCallNeedsApprovalAndIsDeniedIfItsEditIsLost(t *testing.T) {
	_, registry := testLog()
	e := newEvaluation(registry, testbed.Must(parse(`"tool":"plain"`)))
	e.edit = new(events.Edit)
	if found := e.evaluate(); found.Result != (judge.Result{Cause: api.CauseEdit}) {
		t.Errorf("the edited call gets %+v", found.Result)
	}
	e.editLost = true
	if found := e.evaluate(); found.Denial == nil || found.Denial.Reason != api.ReasonUndecidable {
		t.Errorf("without its edit, it gets %+v", found.Result)
	}
}
