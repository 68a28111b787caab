package offline_test

import (
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/app/offline"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/scenario"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestAPolicyTestVotesAsTheMembersOfAGroup(t *testing.T) {
	rules := testbed.Must(policyfile.Read([]byte(`version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bot, scopes: [tool:pay]}]
tools: [{tool_id: pay, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, summary: s, approval_policy: default}]
identity_providers: [{name: corp, issuer: "https://corp.example", rules: [{group: staff, tenant: acme, scopes: [approval:decide]}]}]
approval_policies: [{name: default, approvers: [group:finance], quorum: 2, standing: {max_calls: 5, max_for: 1d}}]`)))
	tests := withSteps(`
		{tool: pay, expect: pending}
		{approve: ann, refused: true, expect: pending}
		{approve: ann, groups: [group:staff], refused: true, expect: pending}
		{approve: ann, groups: [group:finance], standing: {}, expect: pending}
		{approve: ann, groups: [group:finance], standing: {}, expect: pending}
		{approve: bob, groups: [group:finance], standing: {}, expect: allow}
		{wait: 40m}
		{tool: pay, expect: allow}
		{tool: pay, run: other, expect: pending}
		{deny: cat, groups: [group:finance], expect: deny}`)
	file := testbed.Must(scenario.Read(api.PolicyFile{Name: "tests.yaml", Content: []byte(tests)}, rules.Policy))
	report := testbed.Must(scenario.Run(t.Context(), rules, []*scenario.File{file}, scenario.Options{Start: new(offline.Starter).Start}))
	if report.Failed > 0 {
		t.Error(report.Tests[0].Failure.Describe("tests.yaml"))
	}
}
