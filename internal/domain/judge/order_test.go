package judge_test

import (
	"fmt"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
)

const orderPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles: [{name: bot, scopes: [tool:other], allowed_risk_tiers: [read_only]}, {name: open, scopes: [tool:other]}]
models:
  - {model_id: m, api: openai, usd_per_million: {input: 1, output: 1}, max_output_tokens: 9, allowed_tenants: [acme], allowed_roles: [open]}
approvers: [{user: boss}]
approval_policies: [{name: default, approvers: [boss]}]
tools:
  - &other {tool_id: other, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - &strict
    <<: *other
    tool_id: strict
    risk_tier: financial
    rollback_owner: t
    summary: s
    allowed_tenants: [acme]
    allowed_teams: [red]
    allowed_users: [ann]
    allowed_agents: [a]
    allowed_models: [m]
    input_schema: {required: [amount]}
    conditions: [{require: arguments.amount < 10}]
  - {<<: *strict, tool_id: disabled, enabled: false}
`

// scenario is everything that a judgement depends on besides the policy.
type scenario struct {
	frozen   bool
	grant    api.Grant
	intent   api.Intent
	values   map[string]any
	obstacle *judge.Obstacle
}

// step is the result that a scenario should get, and the change that removes its cause.
type step struct {
	reason  api.Reason
	message string
	fix     func()
}

// expectOrder starts from a scenario that fails every check, and fixes one cause at a time. So each step shows that its
// denial comes before all the later ones.
func expectOrder(t *testing.T, s *scenario, steps []step) {
	t.Helper()
	registries := map[bool]*catalog.Catalog{false: newRegistry(orderPolicy), true: newRegistry(orderPolicy, api.FreezeTarget{All: true})}
	for i, step := range steps {
		registry := registries[s.frozen].Snapshot
		key := &catalog.Key{KeyCreated: &events.KeyCreated{Grant: s.grant}}
		call := registry.Call(key, &s.intent, events.Metering{})
		result := judge.Call(registry, key, call, s.values, &judge.Proxied{Obstacle: s.obstacle})
		expect(t, fmt.Sprint("step ", i), result, step.reason, step.message)
		if step.fix != nil {
			step.fix()
		}
	}
}

func TestTheOrderOfAToolCallsDenials(t *testing.T) {
	s := &scenario{
		frozen:   true,
		grant:    api.Grant{Role: "removed", Scopes: []string{"tool:*_blocked"}},
		intent:   api.Intent{Tool: "unknown", User: "bob", Agent: api.Agent{ID: "b"}, SchemaHash: "sha256:0"},
		values:   map[string]any{},
		obstacle: &judge.Obstacle{Reason: api.ReasonUndecidable, Message: "No credential."},
	}
	expectOrder(t, s, []step{
		{api.ReasonFrozen, "", func() { s.frozen = false }},
		{api.ReasonTenantNotAllowed, "has no tenant", func() { s.grant.Tenant = "removed" }},
		{api.ReasonTenantNotAllowed, "no longer in the policy", func() { s.grant.Tenant = "globex" }},
		{api.ReasonMissingScope, "no longer in the policy", func() { s.grant.Role = "bot" }},
		{api.ReasonUnknownTool, "", func() { s.intent.Tool = "disabled" }},
		{api.ReasonToolDisabled, "", func() { s.intent.Tool = "strict" }},
		{api.ReasonToolBlocked, "", func() { s.grant.Scopes = nil }},
		{api.ReasonMissingScope, "tool:strict", func() { s.grant.Scopes = []string{"tool:strict"} }},
		{api.ReasonMissingScope, "allowed_risk_tiers", func() { s.grant.Role = "open" }},
		{api.ReasonTenantNotAllowed, "allowed_tenants", func() { s.grant.Tenant = "acme" }},
		{api.ReasonTeamNotAllowed, "", func() { s.grant.Team = "red" }},
		{api.ReasonUserNotAllowed, "assert:user", func() { s.grant.User = "bob" }},
		{api.ReasonAgentNotAllowed, "assert:user", func() { s.grant.Agent = "b" }},
		{api.ReasonUserNotAllowed, "bob", func() { s.grant.User = "ann" }},
		{api.ReasonAgentNotAllowed, "The agent b", func() { s.grant.Agent = "a" }},
		{api.ReasonModelNotAllowed, "", func() { s.intent.Model = "m" }},
		{api.ReasonSchemaChanged, "", func() { s.intent.SchemaHash = "" }},
		{api.ReasonInvalidArguments, "amount", func() { s.values["amount"] = "canary" }},
		{api.ReasonUndecidable, "cannot be decided", func() { s.values["amount"] = int64(10) }},
		{api.ReasonConditionFailed, "", func() { s.values["amount"] = int64(9) }},
		{api.ReasonUndecidable, "No credential.", func() { s.obstacle = nil }},
		{api.ReasonApprovalRequired, "tool", nil},
	})
}

func TestTheOrderOfAModelCallsDenials(t *testing.T) {
	s := &scenario{
		frozen:   true,
		grant:    api.Grant{Tenant: "globex", Role: "bot"},
		intent:   api.Intent{Operation: api.OperationChat, Model: "unknown", MaxOutputTokens: 10},
		obstacle: &judge.Obstacle{Reason: api.ReasonUndecidable, Message: "No credential."},
	}
	expectOrder(t, s, []step{
		{api.ReasonFrozen, "", func() { s.frozen = false }},
		{api.ReasonUnknownModel, "", func() { s.intent.Model = "m" }},
		{api.ReasonMissingScope, "model:chat", func() { s.grant.Scopes = []string{"model:chat"} }},
		{api.ReasonTenantNotAllowed, "allowed_tenants", func() { s.grant.Tenant = "acme" }},
		{api.ReasonModelNotAllowed, "allowed_roles", func() { s.grant.Role = "open" }},
		{api.ReasonInvalidArguments, "at most 9", func() { s.intent.MaxOutputTokens = 9 }},
		{api.ReasonUndecidable, "No credential.", func() { s.obstacle = nil }},
		{"", "", nil},
	})
}
