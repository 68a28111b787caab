package policyfile

import (
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

const pin = "sha256:5f70bf18a086007016e948b04aed3b82103a36bea41755b6cddfaf10ace3c6ef"

const withDefaults = `version: 1
tenants: [{tenant_id: acme}]
retention_policies: [{name: month, keep: 30d}]
mcp_servers:
  - server_id: files
    owner_team: platform
    defaults:
      cost_per_call_usd: 0.01
      risk_tier: reversible_write
      allowed_tenants: [acme]
      logging: redacted
      retention_policy: month
tools:
  - {tool_id: files.read, mcp_server: files, risk_tier: read_only, schema_hash: ` + pin + `}
  - {tool_id: files.write, mcp_server: files, schema_hash: ` + pin + `}
  - {tool_id: files.move, mcp_server: files, schema_hash: ` + pin + `}
  - {tool_id: files.find, mcp_server: files, owner_team: search, max_cost_per_call_usd: 1, allowed_tenants: [], schema_hash: ` + pin + `}
`

func TestToolsTakeWhatTheyLeaveOutFromTheirServer(t *testing.T) {
	file, err := Read([]byte(withDefaults))
	if err != nil {
		t.Fatal(err)
	}
	read, write, find := file.Tools["files.read"], file.Tools["files.write"], file.Tools["files.find"]
	if read.ExecutionType != policy.MCP || read.OwnerTeam != "platform" || read.RiskTier != policy.ReadOnly || read.RollbackOwner != "" ||
		read.CostPerCallUSD == nil || read.Retention == 0 || read.AllowedTenants.Allows("globex") {
		t.Errorf("files.read is %+v", read.Tool)
	}
	if write.RiskTier != policy.ReversibleWrite || write.RollbackOwner != "platform" {
		t.Errorf("files.write is %+v", write.Tool)
	}
	if find.OwnerTeam != "search" || find.CostPerCallUSD != nil || find.AllowedTenants.Allows("acme") {
		t.Errorf("files.find is %+v", find.Tool)
	}
	checkRead(t, withDefaults)
}

func TestAFaultInADefaultIsReportedOnce(t *testing.T) {
	for _, test := range []struct {
		old, replacement string
		line             int
		want             string
	}{
		{"    owner_team: platform\n", "", 5, "mcp_servers[0].owner_team: is required"},
		{"cost_per_call_usd: 0.01", "cost_per_call_usd: 1e9", 8, "defaults.cost_per_call_usd"},
		{"cost_per_call_usd: 0.01", "cost_per_cal_usd: 0.01", 8, "did you mean"},
		{"cost_per_call_usd: 0.01", "max_cost_per_cal_usd: 0.01", 8, "did you mean"},
		{"0.01\n", "0.01\n      max_cost_per_call_usd: 1\n", 9, "cannot be combined"},
		{"reversible_write", "low", 9, "must be one of"},
		{"[acme]", "[acne]", 10, "defaults.allowed_tenants[0]"},
		{"      retention_policy: month\n", "", 7, "is required for logging: redacted"},
		{"logging: redacted", "logging: sampled", 7, "defaults.sample_rate"},
		{"retention_policy: month", "retention_policy: year", 12, "is not listed"},
		{"files.write, mcp_server: files", "files.write, mcp_server: file", 15, "did you mean files?"},
	} {
		found := errorsIn(strings.Replace(withDefaults, test.old, test.replacement, 1))
		if len(found) != 1 || found[0].Line != test.line || !strings.Contains(found[0].String(), test.want) {
			t.Errorf("with %q, the errors are %v", test.replacement, found)
		}
	}
}
