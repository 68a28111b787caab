package main

import (
	"encoding/json"
	"fmt"

	"github.com/remit-gateway/remit/e2e/fakes"
)

// The workload: 200 tools, and a key with the scopes of 20. Each request is a new intent, 20 to a run, and must be
// allowed after checks of its scope, tenant and model and of one argument. Remit also holds two budgets, signs a
// permit and syncs its log. OPA and Cerbos write a decision log, and do not sync it.
const (
	toolCount   = 200
	scopeCount  = 20
	callsPerRun = 20

	// These are for the benchmark of approvals.
	riskyTool, approverInSlack = "email.send", "U1"
	merchant                   = "supplier"
)

type object = map[string]any

var (
	tenants = []string{"acme", "globex"}
	models  = []string{"general-large", "general-fast"}
)

func toolID(n int) string { return fmt.Sprintf("svc%d.tool%d", n/10, n%10) }

func scopes() (granted []string) {
	for n := range scopeCount {
		granted = append(granted, "tool:"+toolID(n))
	}
	return granted
}

// intentFields is an intent without its braces, with verbs for its id and its run.
const intentFields = `"intent_id":"%s-%d","run_id":"%[1]s-run-%[3]d","tool":"svc1.tool3","user":"user-1","model":"general-fast",` +
	`"agent":{"id":"support-bot","version":"1.4.0"},"arguments":{"query":"printer on floor three is offline","limit":10}`

func remitPolicy() []byte { return policyWith(toolCount, nil) }

// policyWith returns the workload's policy with this many tools. A limit that is not nil replaces the two usual ones.
func policyWith(tools int, limit object) []byte {
	policy := map[string][]object{
		"roles":     {{"name": "bench", "scopes": append(scopes(), "tool:"+riskyTool, "spend:request")}},
		"merchants": {{"merchant_id": merchant, "category": "bench"}},
		"tools": {{
			"tool_id": riskyTool, "owner_team": "bench", "execution_type": "local_sdk", "risk_tier": "external_communication",
			"cost_per_call_usd": 0, "rollback_owner": "bench", "summary": "Write to {to}", "visible_arguments": []string{"to"},
		}},
		"approvers":         {{"user": "approver", "slack_user_id": approverInSlack}},
		"approval_policies": {{"name": "default", "approvers": []string{"approver"}, "slack_channel": fakes.SlackChannel}},
		"limits": {
			{"name": "run-cost", "per": []string{"run"}, "max_cost_usd": 1},
			{"name": "tenant-day", "per": []string{"tenant"}, "window": "day", "max_cost_usd": 1_000_000},
		},
	}
	for _, tenant := range tenants {
		policy["tenants"] = append(policy["tenants"], object{"tenant_id": tenant})
	}
	for _, model := range models {
		policy["models"] = append(policy["models"], object{
			"model_id": model, "api": "openai", "max_output_tokens": 4096, "usd_per_million": object{"input": 1, "output": 2},
		})
	}
	if limit != nil {
		policy["limits"] = []object{limit}
	}
	for n := range tools {
		policy["tools"] = append(policy["tools"], object{
			"tool_id": toolID(n), "owner_team": "bench", "execution_type": "local_sdk", "risk_tier": "read_only",
			"cost_per_call_usd": "0.0001", "allowed_tenants": tenants, "allowed_models": models,
			"conditions": []object{{"require": "arguments.limit <= 100"}},
		})
	}
	return append(
		[]byte(`{"version":1,"spending":{"issuer":"bench","currencies":[{"currency":"EUR","max_per_tenant_day_minor":1000000000000}]},`),
		mustJSON(policy)[1:]...)
}

func mustJSON(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}
