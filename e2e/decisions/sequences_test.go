package decisions_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/e2e/testkit"
)

const sequencePolicy = `version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bot, scopes: [tool:lookup, tool:refund, tool:receipt]}]
tools:
  - &tool {tool_id: lookup, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {<<: *tool, tool_id: refund, risk_tier: financial, rollback_owner: t, summary: s,
     requires: [{after: lookup, same: {order_id: id}, within: 5m}]}
  - {<<: *tool, tool_id: receipt, requires: [{after: refund}]}
approvers: [{user: ann}]
approval_policies: [{name: default, approvers: [ann], expires_after: 1h}]
`

const sequenceTests = `tests:
  - name: a refund follows a fresh lookup
    key: {tenant: acme, role: bot}
    steps:
      - {tool: lookup, arguments: {id: 1}, id: first, keep_open: true, expect: allow}
      - {tool: refund, arguments: {order_id: 1}, expect: deny, reason: prerequisite_missing}
      - {complete: first}
      - {tool: refund, arguments: {order_id: 1}, expect: pending}
      - {approve: ann, expect: allow}
      - {tool: refund, arguments: {order_id: 1}, expect: pending}
      - {wait: 6m}
      - {approve: ann, expect: deny, reason: prerequisite_missing}
`

func TestAPolicyTestPlaysRequirements(t *testing.T) {
	t.Parallel()
	command := exec.CommandContext(t.Context(), testkit.Binary, "policy", "test",
		"-f", testkit.TempFile(t, sequencePolicy), testkit.TempFile(t, sequenceTests))
	command.Env = harness.Environment()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	testkit.Contains(t, string(output), "1 passed, 0 failed", ":8: tools[receipt].requires[0]")
	testkit.Equal(t, "the rule that stopped a call is listed as unreached", strings.Contains(string(output), "tools[refund]"), false)
}
