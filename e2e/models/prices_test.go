package models_test

import (
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestAModelFromThePriceTableIsChargedAndRecordedAtItsPrices(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	testkit.Contains(t, s.CLI("prices", "GPT-5.5"), "openai/gpt-5.5 ", "above 272000 tokens", "priority=2.5", "as of 20", "models.dev")

	// Without a base_url, nothing can call the provider.
	const policy = `
version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bot, scopes: [model:chat]}]
models: [{catalog: openai/gpt-5.5, model_id: small, base_url: ""}]
limits: [{name: cap, per: [run], max_cost_usd: 5}]`
	s.Apply(policy)
	stored := s.CLI("policy")
	testkit.Contains(t, stored, `"upstream_model": "gpt-5.5"`, `"output": "30"`, `"max_input_tokens": 1050000`)
	stdout, _, err := s.TryCLI(stored, "apply", "-f", "-")
	testkit.Contains(t, testbed.Must(stdout, err), "No changes.")

	bot := s.NewBot()
	_, decision := s.Send(bot.Secret, "POST /v1/intents",
		`{"intent_id":"i","run_id":"r","operation":"chat","model":"small","input_tokens":300000,"max_output_tokens":1000}`)
	testkit.Contains(t, decision, `"decision":"allow"`)
	usage := api.Usage{InputTokens: 300_000, OutputTokens: 1000}
	testbed.Must(s.As(bot).Complete(t.Context(), "i", api.Completion{Outcome: api.OutcomeSuccess, Usage: &usage}))
	testkit.Contains(t, s.CLI("budgets", "--run-id", "r"), " 3.045 ")

	testkit.Contains(t, s.Replay(strings.Replace(policy, "gpt-5.5", "gpt-5.5-pro", 1), client.Span{}),
		"1 changed", "allow>deny limit_reached")
	_, stderr, _ := s.TryCLI(strings.Replace(policy, "gpt-5.5", "gpt5.5", 1), "apply", "-f", "-", "--dry-run")
	testkit.Contains(t, stderr, "(standard input):5:", "the nearest are openai/gpt-5.5")
}
