package policyfile

import (
	"strings"
	"testing"
)

func formatted(t *testing.T, source string) string {
	t.Helper()
	file, err := Read([]byte(source))
	if err != nil {
		t.Fatal(err)
	}
	text, err := Format(file.Document)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAFormattedPolicyReadsBackTheSame(t *testing.T) {
	for _, source := range []string{example, withDefaults} {
		if text := formatted(t, source); stored(t, text) != stored(t, source) {
			t.Errorf("the policy differs after it is formatted as\n%s", text)
		}
	}
}

func TestFormatLeavesOutWhatAServerSupplies(t *testing.T) {
	text := formatted(t, withDefaults)
	for _, want := range []string{
		"version: 1\n\ntenants:\n  - {tenant_id: acme}\n",
		"  - {tool_id: files.read, mcp_server: files, risk_tier: read_only, schema_hash: " + pin + "}\n",
		"cost_per_call_usd: 0.01",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in\n%s", want, text)
		}
	}
}
