package registry

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const boundPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
models:
  - {model_id: m, api: openai, base_url: "https://api.model.example/v1", credential: open-ai, max_output_tokens: 9,
     usd_per_million: {input: 1, output: 1}}
mcp_servers:
  - {server_id: web, owner_team: t, url: "https://web.example/mcp", auth: bearer, credential: web}
  - {server_id: app, owner_team: t, url: "https://app.example", auth: oauth_client_credentials,
     token_url: "https://login.example/token", credential: app}
  - {server_id: local, owner_team: t, credential: local}
tools:
  - &api {tool_id: crm, owner_team: t, execution_type: internal_api, risk_tier: read_only, cost_per_call_usd: 0,
     server_url: "https://crm.example/a", credential: crm, credential_per_tenant: true}
  - {<<: *api, tool_id: erp.a, server_url: "https://acme.example", credential: erp, allowed_tenants: [acme]}
  - {<<: *api, tool_id: erp.g, server_url: "https://globex.example", credential: erp, allowed_tenants: [globex]}
  # more
webhooks: [{url: "https://alerts.example/in", credential: alerts, events: [freeze.set]}]
merchants: [{merchant_id: shop, category: c}, {merchant_id: freight, category: c}, {merchant_id: data, category: c},
     {merchant_id: new, category: c}]
rails:
  card: {credential: stripe, webhook_credential: hook, cardholder: ich_1, payees: [{merchant_id: shop, network_ids: ["1"]}]}
  bank:
    debtor: {name: Us, iban: NL91ABNA0417164300}
    payees: [{merchant_id: freight, name: Freight, iban: DE89370400440532013000}]
  x402: {network: "eip155:8453", credential: wallet, rpc_url: "https://rpc.example", payees: [{merchant_id: data,
     pay_to: "0x209693Bc6afc0C5328bA36FaF03C514EF312287C"}]}
`

func boundState(t *testing.T) *state {
	s := testState(t)
	testbed.Must(s.tryApply(t, "root", file(boundPolicy)))
	return s
}

func TestOnlyTheRootKeyAddsOrChangesABinding(t *testing.T) {
	tool := func(fields string) string {
		return "- {<<: *api, tool_id: extra, credential_per_tenant: false, " + fields + "}"
	}
	for _, test := range []struct{ old, replacement, missing string }{
		{"api.model.example/v1", "API.Model.example:443/v2?x=1", ""},
		{"open-ai", "OPEN_AI", ""},
		{"{tenant_id: globex}", "{tenant_id: globex}, {tenant_id: initech}", ""},
		{"# more", "- {<<: *api, tool_id: extra, allowed_tenants: [acme]}", ""},
		{"# more", tool(`server_url: "https://web.example/x", credential: Web`), ""},
		{"0x209693Bc", "0x209693bc", ""},
		{`, payees: [{merchant_id: shop, network_ids: ["1"]}]`, "", ""},

		{"api.model.example", "other.example", "REMIT_SECRET_OPEN_AI sent_to https://other.example"},
		{"https://api.model", "http://api.model", "sent_to http://api.model.example"},
		{"api.model.example", "api.model.example:8443", "sent_to https://api.model.example:8443"},
		{"api.model.example", "api.model.example.other.example", "sent_to https://api.model.example.other"},
		{"api.model.example", "apİ.model.example", "sent_to https://apİ"},
		{"credential: open-ai", "credential: open-ai, credential_per_tenant: true", "REMIT_SECRET_OPEN_AI__* sent_to"},
		{"credential: open-ai", "credential: unused", "REMIT_SECRET_UNUSED sent_to"},
		{"crm.example", "other.example", "REMIT_SECRET_CRM__* sent_to https://other.example"},
		{"# more", tool("credential: crm"), "REMIT_SECRET_CRM sent_to https://crm.example"},
		{"# more", tool("credential: Open_Ai"), "REMIT_SECRET_OPEN_AI sent_to https://crm.example"},
		{"allowed_tenants: [acme]", "allowed_tenants: [acme, globex]", "REMIT_SECRET_ERP__GLOBEX sent_to https://acme.example"},
		{", allowed_tenants: [acme]", "", "REMIT_SECRET_ERP__* sent_to https://acme.example"},
		{"web.example", "other.example", "REMIT_SECRET_WEB sent_to https://other.example"},
		{"login.example", "other.example", "REMIT_SECRET_APP gets_tokens_at https://other.example"},
		{"app.example", "other.example", "REMIT_SECRET_APP tokens_sent_to https://other.example"},
		{"auth: oauth_client_credentials", "auth: bearer", "REMIT_SECRET_APP sent_to https://app.example"},
		{"credential: local", "credential: web", "REMIT_SECRET_WEB given_to_program local"},
		{"server_id: local", "server_id: other", "REMIT_SECRET_LOCAL given_to_program other"},
		{"credential: local", `credential: local, auth: bearer, url: "https://other.example"`, "REMIT_SECRET_LOCAL sent_to"},
		{"alerts.example", "other.example", "REMIT_SECRET_ALERTS signs_webhooks_to https://other.example"},
		{"# more", tool(`server_url: "https://alerts.example", credential: alerts`), "REMIT_SECRET_ALERTS sent_to"},
		{"# more", tool(`server_url: "https://rpc.example", credential: wallet`), "REMIT_SECRET_WALLET sent_to"},
		{"# more", tool("credential: stripe"), "REMIT_SECRET_STRIPE sent_to"},
		{"webhook_credential: hook", "webhook_credential: alerts", "REMIT_SECRET_ALERTS checks_webhooks_of"},
		{"ich_1", "ich_2", "REMIT_SECRET_STRIPE issues_cards_for cardholder ich_2"},
		{"rpc.example", "other.example", "REMIT_SECRET_WALLET reads_chain_at https://other.example"},
		{"eip155:8453", "eip155:84532", "REMIT_SECRET_WALLET signs_payments_on eip155:84532"},
		{`["1"]`, `["1", "2"]`, "shop paid_at card 2"},
		{"DE89370400440532013000", "BE68539007547034", "freight paid_at bank BE68"},
		{"name: Freight,", "name: Freight, bic: COBADEFF,", "freight paid_at bank DE89370400440532013000/COBADEFF"},
		{"name: Freight", "name: Other", "freight paid_at bank DE89370400440532013000 Other"},
		{"merchant_id: freight, name", "merchant_id: new, name", "new paid_at bank DE89"},
		{"NL91ABNA0417164300", "DE89370400440532013000", "rails.bank pays_from DE89"},
		{"0x209693", "0x309693", "data paid_at x402 eip155:8453 0x309693"},
	} {
		s, status := boundState(t), "403"
		if test.missing == "" {
			status = "ok"
		}
		if !strings.Contains(boundPolicy, test.old) {
			t.Fatalf("the policy has no %s", test.old)
		}
		next := []byte(strings.Replace(boundPolicy, test.old, test.replacement, 1))
		for _, dryRun := range []bool{true, false} {
			_, err := s.tryApply(t, "editor", commands.PolicyChange{PolicyText: commands.PolicyText{Source: next}, DryRun: dryRun})
			expect(t, test, err, status, test.missing)
		}
		testbed.Must(s.tryApply(t, "root", commands.PolicyChange{PolicyText: commands.PolicyText{Source: next}}))
	}
}

func TestABindingLastsUntilTheRootKeyAppliesAPolicyWithoutIt(t *testing.T) {
	s := boundState(t)
	without := strings.Replace(boundPolicy, "webhooks:", "# webhooks:", 1)
	moved := strings.Replace(boundPolicy, "alerts.example", "other.example", 1)
	const first = "[REMIT_SECRET_ALERTS signs_webhooks_to https://alerts.example]"
	const second = "[REMIT_SECRET_ALERTS signs_webhooks_to https://other.example]"
	for i, step := range []struct {
		by, policy string
		dryRun     bool
		want       string
	}{
		{"editor", without, false, "ok [] []"},
		{"editor", moved, false, "403"},
		{"editor", boundPolicy, false, "ok [] []"},
		{"root", moved, true, "ok " + second + " " + first},
		{"editor", moved, false, "403"},
		{"root", moved, false, "ok " + second + " " + first},
		{"editor", boundPolicy, false, "403"},
		{"editor", without, false, "ok [] []"},
		{"root", without, false, "ok [] " + second},
		{"editor", moved, false, "403"},
	} {
		applied, err := s.tryApply(t, step.by, commands.PolicyChange{PolicyText: commands.PolicyText{Source: []byte(step.policy)}, DryRun: step.dryRun})
		if got := fmt.Sprint(outcome(err), " ", applied.Bound, " ", applied.Unbound); !strings.HasPrefix(got, step.want) {
			t.Errorf("step %d gave %s; want %s", i, got, step.want)
		}
	}
}

func TestThePolicyOfAnEarlierReleaseIsBoundWhoeverAppliedIt(t *testing.T) {
	s := boundState(t)
	moved := strings.Replace(boundPolicy, "crm.example", "other.example", 1)
	stored := testbed.Must(parseProposal(file(moved), nil)).stored
	earlier := s.activation(s.Key("editor"), stored, nil)
	earlier.KeepsBindings = false
	s.record(t, append(chunks(stored), events.Data(earlier))...)

	_, err := s.tryApply(t, "editor", file(strings.Replace(moved, "other.example/a", "other.example/b", 1)))
	expect(t, "the origin at the upgrade", err, "ok", "")
	_, err = s.tryApply(t, "editor", file(boundPolicy))
	expect(t, "an origin from before it", err, "403", "crm.example")
}
