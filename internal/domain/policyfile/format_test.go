package policyfile

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/pricetable"
	"github.com/remit-gateway/remit/internal/domain/yamledit"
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

const alikeTools = `version: 1
roles: [{name: dev, scopes: [tool:a.*], max_key_ttl: 720h}, {name: ops, scopes: [tool:a.*], max_key_ttl: 36h}]
limits: [{name: week, per: [tenant], window: 168h, max_calls: 9}, {name: day, per: [tenant], window: 24h, max_calls: 2}]
tools:
  - &t {tool_id: a.read, owner_team: platform, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0,
        conditions: [{require: "arguments.path != \"it's\""}]}
  - {<<: *t, tool_id: a.list}
  - {<<: *t, tool_id: a.find, owner_team: search}
`

func TestFormatWritesWhatAPersonWould(t *testing.T) {
	text := formatted(t, alikeTools)
	for _, want := range []string{
		"max_key_ttl: 30d", "max_key_ttl: 36h", "window: 7d", "window: 24h", `require: 'arguments.path != "it''s"'`,
		"  - &a-read\n    tool_id: a.read\n",
		"  - {<<: *a-read, tool_id: a.list}\n  - {<<: *a-read, tool_id: a.find, owner_team: search}\n",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in\n%s", want, text)
		}
	}
}

func TestAFormattedPolicyCanBeEdited(t *testing.T) {
	editor, err := yamledit.Open([]byte(formatted(t, alikeTools)))
	if err != nil {
		t.Fatal(err)
	}
	added := map[string]any{"tool_id": "b", "owner_team": "x", "execution_type": "local_sdk", "risk_tier": "read_only", "cost_per_call_usd": 0}
	if err := editor.Append("tools", added, "new"); err != nil {
		t.Fatal(err)
	}
	if err := editor.AppendTo(yamledit.ByID("roles", "name", "dev"), "scopes", "tool:b", "used"); err != nil {
		t.Fatal(err)
	}
	text, err := editor.Bytes()
	if err != nil || strings.Count(stored(t, string(text)), `"tool:b"`) != 1 {
		t.Errorf("%v in\n%s", err, text)
	}
}

func TestFormatNamesTheCatalogOfAListedModel(t *testing.T) {
	for _, listed := range pricetable.BuiltIn().Models {
		for _, own := range []string{"credential: key", "model_id: mine, credential: key, max_input_tokens: 7"} {
			source := fmt.Sprintf("version: 1\nmodels: [{catalog: %q, %s}]", listed.Catalog, own)
			text := formatted(t, source)
			if !strings.Contains(text, "catalog: ") || strings.Contains(text, "usd_per_million") || stored(t, text) != stored(t, source) {
				t.Errorf("%s is formatted as\n%s", source, text)
			}
		}
	}
}

func TestRandomToolsAndModelsReadBackTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 30 {
		source := "version: 1\ntenants: [{tenant_id: acme}]\nmodels:\n" + pick(
			"- {catalog: openai/gpt-5.5, usd_per_million: {input: 9}, credential: key}",
			"- {catalog: openai/gpt-5.5, price_multipliers: {}, credential: key}",
			"- {catalog: openai/gpt-5.5, long_input: [], credential: key}",
			"- {model_id: gpt-5.5, upstream_model: gpt-5.5, api: openai, usd_per_million: {input: 1}}",
		) + "\ntools:\n"
		for i := range 20 {
			source += fmt.Sprintf("- {tool_id: t%s%d, owner_team: %s, execution_type: local_sdk, risk_tier: read_only, %s%s%s%s}\n",
				pick(".", "-"), i, pick("platform", "search"), pick("cost_per_call_usd: 0", "max_cost_per_call_usd: 1"),
				pick("", ", allowed_tenants: []", ", allowed_tenants: [acme]"), pick("", ", default_timeout_ms: 5000"),
				pick("", `, conditions: [{require: 'arguments.a == "#: \\"'}]`, `, conditions: [{require: "arguments.a ==\n\"b\""}]`))
		}
		if text := formatted(t, source); stored(t, text) != stored(t, source) || !strings.Contains(text, "<<") {
			t.Fatalf("%s is formatted as\n%s", source, text)
		}
	}
}
