package policyfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const requiresPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles: [{name: bot, scopes: ["tool:*", tool:hidden_blocked], allowed_risk_tiers: [read_only]}]
tools:
  - &tool {tool_id: plain, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {<<: *tool, tool_id: lookup, input_schema: {properties: {id: {}, shop: {properties: {name: {}}}}}}
  - {<<: *tool, tool_id: search, execution_type: hosted}
  - {<<: *tool, tool_id: hidden}
  - {<<: *tool, tool_id: unused, enabled: false}
  - {<<: *tool, tool_id: acmes, allowed_tenants: [acme]}
  - {<<: *tool, tool_id: receipt, requires: [{after: refund}]}
  - {<<: *tool, tool_id: refund, input_schema: {properties: {order_id: {}}}, requires: %s}
`

func TestMistakesInRequirementsAreNamed(t *testing.T) {
	for requires, want := range map[string]string{
		"[{after: lookup, same: {order_id: shop.name}, within: 15m}, {after: search}]": "",
		"[{after: lokup}]":                                  `"lokup" is not listed under tools; did you mean`,
		"[{after: 'look*'}]":                                "not a pattern",
		"[{within: 1m}]":                                    "is required",
		"[{after: lookup, within: 15}]":                     "with its unit",
		"[{after: lookup, within: }]":                       "has no value",
		"[{after: lookup, same: }]":                         "has no value",
		"[{after: lookup, same: {}}]":                       "is empty",
		"[{after: lookup, same: {order: id}}]":              `"order", which the input_schema of refund lacks`,
		"[{after: lookup, same: {order_id: shop.id}}]":      `"id", which the input_schema of lookup lacks`,
		"[{after: lookup, same: {id: order_id}}]":           "wrong way round",
		"[{after: plain, same: {order_id: arguments.id}}]":  "write id",
		"[{after: plain, same: {order_id: 'items[0].id'}}]": "an item of a list",
		"[{after: search, same: {order_id: query}}]":        "never sees its arguments",
		"[{after: refund}]":                                 "can never be met, because refund requires refund",
		"[{after: receipt}]":                                "because refund requires receipt, which requires refund",
		"[" + strings.Repeat("{after: plain},", 17) + "]":   "more than 16 entries",
		"[{after: hidden}]":                                 "the role bot may call refund but not hidden",
		"[{after: unused}]":                                 "unused is turned off",
		"[{after: acmes}]":                                  "the tenant globex may call refund but not acmes",
	} {
		file, err := ReadFiles([]api.PolicyFile{{Content: fmt.Appendf(nil, requiresPolicy, requires)}})
		var got string
		if err != nil {
			got = err.Error()
		} else {
			for _, warning := range file.Warnings(Environment{Current: policy.New(new(policy.Document))}) {
				got += warning.Message + "\n"
			}
		}
		if !strings.Contains(got, want) || (want == "" && got != "") {
			t.Errorf("%s: got %q; want %q", requires, got, want)
		}
	}
}
