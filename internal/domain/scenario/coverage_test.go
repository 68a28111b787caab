package scenario

import (
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/policyfile"
)

func TestAConditionOfSeveralToolsIsListedOnce(t *testing.T) {
	file, err := policyfile.Read([]byte(`version: 1
tools:
  - &a {tool_id: a, owner_team: x, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0,
        conditions: [{require: arguments.n < 1}]}
  - {<<: *a, tool_id: b}
  - {<<: *a, tool_id: c, conditions: [{require: arguments.n < 2}, {require: arguments.n < 1}]}
`))
	if err != nil {
		t.Fatal(err)
	}
	rules := newCoverage(file).unreached().Rules
	if len(rules) != 2 || !strings.HasSuffix(rules[0].String(), "tools[a].conditions[0] (on 3 tools): arguments.n < 1") {
		t.Errorf("the unreached rules are %v", rules)
	}
}
