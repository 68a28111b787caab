package offline_test

import (
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/app/offline"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/scenario"
	"github.com/remit-gateway/remit/internal/testbed"
)

const flowPolicy = `version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles: [{name: bot, scopes: ["tool:*", delegate]}]
tools:
  - &free {tool_id: note, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, rollback_owner: t}
  - {<<: *free, tool_id: fetch, labels: [untrusted]}
  - {<<: *free, tool_id: crm, data_classification: customer_content}
  - &send {<<: *free, tool_id: send, risk_tier: external_communication, approval_policy: none, editable_arguments: [to]}
  - {<<: *send, tool_id: forward, data_classification: customer_content}
  - {<<: *send, tool_id: reply, approval_policy: default, summary: Reply}
approvers: [{user: ann}, {user: sec}]
approval_policies:
  - {name: default, approvers: [ann], expires_after: 10d}
  - {name: security, approvers: [sec]}
flows:
`

const (
	leaks     = "  - {name: leaks, after: [untrusted, customer_content], tools: {risk_tiers: [external_communication]}, "
	readsBoth = "{tool: fetch, expect: allow}\n{tool: crm, expect: allow}\n"
	blocked   = "expect: deny, reason: flow_blocked}\n"
)

func runFlows(t *testing.T, flows, tests string) *scenario.Report {
	rules := testbed.Must(policyfile.Read([]byte(flowPolicy + flows)))
	file := testbed.Must(scenario.Read(api.PolicyFile{Name: "tests.yaml", Content: []byte(tests)}, rules.Policy))
	report := testbed.Must(scenario.Run(t.Context(), rules, []*scenario.File{file}, scenario.Options{Start: new(offline.Starter).Start}))
	if report.Failed > 0 {
		t.Error(strings.Join(report.Tests[0].Failure.Describe("tests.yaml"), "\n"))
	}
	return report
}

func TestFlows(t *testing.T) {
	for name, test := range map[string]struct{ flows, steps string }{
		"it takes every label, in one run": {leaks + "action: deny}", `
			{tool: fetch, keep_open: true, expect: allow}
			{tool: send, expect: allow}
			{tool: crm, outcome: error, expect: allow}
			{tool: send, ` + blocked + `{tool: note, expect: allow}
			{tool: send, run: other, expect: allow}
			{tool: send, key: {tenant: globex, role: bot}, expect: allow}
			{tool: send, key: {tenant: acme, role: bot, name: second}, ` + blocked},
		"a call's own label completes the set": {leaks + "action: deny}", `
			{tool: fetch, expect: allow}
			{tool: forward, ` + blocked + `{tool: send, expect: allow}`},
		"denied calls keep the run open": {leaks + "action: deny}", readsBoth + `{wait: 20h}
			{tool: send, ` + blocked + `{wait: 20h}
			{tool: send, ` + blocked + `{wait: 25h}
			{tool: send, expect: allow}`},
		"an approval covers one call": {leaks + "action: ask_approval}", readsBoth + `{tool: send, expect: pending}
			{approve: ann, expect: allow}
			{tool: send, expect: pending}
			{deny: ann, expect: deny, reason: approval_denied}
			{tool: reply, expect: pending}
			{approve: ann, expect: allow}`},
		"an approval for another cause does not do": {leaks + "action: ask_approval}", "{id: r, tool: reply, expect: pending}\n" +
			readsBoth + `{approve: ann, call: r, expect: pending}
			{approve: ann, call: r, expect: allow}`},
		"nor does one for fewer labels": {leaks + "action: ask_approval}\n  - {name: web, after: [untrusted], tools: [send], action: ask_approval}", `
			{tool: fetch, expect: allow}
			{id: s, tool: send, expect: pending}
			{tool: crm, expect: allow}
			{approve: ann, call: s, expect: pending}
			{approve: ann, call: s, expect: allow}`},
		"an approved call is denied if a flow has come to apply": {leaks + "action: deny}", "{id: r, tool: reply, expect: pending}\n" +
			readsBoth + "{approve: ann, call: r, " + blocked},
		"the flow's approvers are asked as well as the tool's": {leaks + "action: ask_approval, approval_policy: security}", readsBoth +
			`{tool: send, expect: pending}
			{approve: ann, refused: true, expect: pending}
			{approve: sec, edit: {to: a}, expect: allow, runs_with: {to: a}}
			{tool: reply, expect: pending}
			{approve: ann, expect: pending}
			{approve: sec, expect: allow}`},
		"an edit goes back to those who approved before it": {leaks + "action: ask_approval, approval_policy: security}", readsBoth +
			`{tool: reply, expect: pending}
			{approve: ann, expect: pending}
			{approve: sec, edit: {to: a}, expect: pending}
			{approve: ann, expect: allow, runs_with: {to: a}}`},
		"a waiting call keeps its labels when its run closes": {leaks + "action: ask_approval, approval_policy: security}", readsBoth +
			`{tool: reply, expect: pending}
			{wait: 2d}
			{approve: ann, expect: pending}
			{approve: sec, expect: allow}`},
		"a key keeps its labels for the window": {leaks + "action: deny, per: [key], window: 2h}", readsBoth + `{wait: 1h}
			{tool: send, run: b, ` + blocked + `{tool: send, run: b, key: {tenant: acme, role: bot, name: second}, expect: allow}
			{wait: 1h}
			{tool: send, run: b, expect: allow}
			{tool: send, ` + blocked},
		"labels pass both ways between a key and its sub-agents": {leaks + "action: deny, per: [key], window: 2h}", `
			{delegate: {agent: helper}}
			{tool: fetch, as: helper, expect: allow}
			{tool: crm, run: b, expect: allow}
			{tool: send, run: b, ` + blocked + `{tool: send, as: helper, ` + blocked},
		"an invented user gets no clean slate": {leaks + "action: deny, per: [user], window: day}", `
			{tool: fetch, user: ana, run: a, expect: allow}
			{tool: crm, user: ben, run: b, expect: allow}
			{tool: send, user: new, run: c, ` + blocked + `{tool: send, run: c, key: {tenant: acme, role: bot, user: ana}, expect: allow}`},
	} {
		t.Run(name, func(t *testing.T) { runFlows(t, test.flows, withSteps(test.steps)) })
	}
}

func TestAnObservedCallPassesAFlowAndTakesItsLabels(t *testing.T) {
	for action, would := range map[string]string{"deny": "deny, reason: flow_blocked", "ask_approval": "pending"} {
		steps := withSteps(readsBoth + "{tool: send, expect: allow, would: {decision: " + would + "}}")
		runFlows(t, leaks+"action: "+action+"}", strings.Replace(steps, "  steps:", "  observe: true\n  steps:", 1))
	}
}

func TestAFlowIsReachedOnlyWhenItStopsACall(t *testing.T) {
	const unused = "\n  - {name: unused, after: [untrusted], tools: [note], action: deny}"
	for action, answer := range map[string]string{"deny": "deny", "ask_approval": "pending"} {
		report := runFlows(t, leaks+"action: "+action+"}"+unused, withSteps(readsBoth+"{tool: send, expect: "+answer+"}"))
		var places []string
		for _, rule := range report.Unreached.Rules {
			if strings.HasPrefix(rule.Place, "flows") {
				places = append(places, rule.Place)
			}
		}
		if got := strings.Join(places, " "); got != "flows[unused]" {
			t.Errorf("with %s, the flows that were not reached are %q", action, got)
		}
	}
}
