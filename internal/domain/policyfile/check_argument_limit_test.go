package policyfile

import (
	"strings"
	"testing"
)

const argumentTools = `
version: 1
tools:
  - &t {tool_id: a.plain, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {<<: *t, tool_id: a.typed, input_schema: {properties: {amount: {type: number}}}}
  - {<<: *t, tool_id: web, execution_type: hosted}
`

func TestEachMistakeInALimitOverArgumentsGivesOneError(t *testing.T) {
	for fields, want := range map[string]string{
		"per: [run], tools: [a.plain], sum: arguments.n":                           "required for sum",
		"per: [run], tools: [a.plain], max_sum: 1":                                 "required for max_sum",
		"per: [run], tools: [a.plain], sum: n, max_sum: 1":                         "must start with arguments.",
		"per: [run], tools: [a.plain], sum: 'arguments.n[0]', max_sum: 1":          "cannot index",
		"per: [run], tools: [a.plain], sum: arguments.n, max_sum: '1,000'":         "plain decimal",
		"per: [run], tools: [a.plain], sum: arguments.n, max_sum: 1e13":            "at most",
		"per: [run], tools: [a.*], sum: arguments.amont, max_sum: 1":               "input_schema of a.typed lacks",
		"per: [run], sum: arguments.n, max_sum: 1":                                 "model calls",
		"per: [run, arguments.id], tools: [web], max_calls: 1":                     "hosted",
		"per: [run, order_id], tools: [a.plain], max_calls: 1":                     "arguments.order_id",
		"per: [key], window: day, max_repeats: 3":                                  "run in per",
		"per: [run], max_repeats: 0":                                               "at least 1",
		"per: [run], max_repeats: 3, on_limit: read_only, hard_max: {calls: 4}":    "each unit",
		"per: [run], max_repeats: 3, on_limit: read_only, hard_max: {repeats: 2} ": "below the limit",
	} {
		found := errorsIn(argumentTools + "limits: [{name: l, " + fields + "}]")
		if len(found) != 1 || !strings.Contains(found[0].Message, want) {
			t.Errorf("%s: %+v; want %q", fields, found, want)
		}
	}
}

func TestALimitOverArgumentsIsFormattedAsItWasWritten(t *testing.T) {
	source := argumentTools + "limits: [{name: l, tools: [a.*], per: [run, arguments.amount], sum: arguments.amount, max_sum: 19.99}]"
	text := formatted(t, source)
	if !strings.Contains(text, "max_sum: 19.99") || stored(t, text) != stored(t, source) {
		t.Error(text)
	}
}
