package policyfile

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

//go:embed testdata/every-section.yaml
var example string

// edited returns the example policy with one piece of text replaced.
func edited(t *testing.T, old, replacement string) string {
	t.Helper()
	if !strings.Contains(example, old) {
		t.Fatalf("the example has no %q", old)
	}
	return strings.Replace(example, old, replacement, 1)
}

// stored reads a policy that must be valid, and returns the JSON that the log would store.
func stored(t *testing.T, source string) string {
	t.Helper()
	file, err := Read([]byte(source))
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := file.Document.JSON()
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

// errorsIn returns the errors that Read finds in a policy, or nil.
func errorsIn(source string) []api.Finding {
	if _, err := Read([]byte(source)); err != nil {
		problem, _ := errors.AsType[*api.Problem](err)
		return problem.Errors
	}
	return nil
}

func TestTheStoredFormLoadsAppliesAndFitsItsSchema(t *testing.T) {
	json := stored(t, example)
	for _, exact := range []string{`"version":"1.10"`, `9007199254740993`, `"max_cost_per_call_usd":"0.05"`, `"max_key_ttl":"168h"`} {
		if !strings.Contains(json, exact) {
			t.Errorf("the stored form lacks %s", exact)
		}
	}
	loaded, err := policy.Load([]byte(json))
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := loaded.Document.JSON(); string(again) != json || stored(t, json) != json {
		t.Error("the stored form changes when it is loaded, or applied again")
	}
	instance, _ := jsonschema.UnmarshalJSON(strings.NewReader(json))
	if err := jsonschema.NewCompiler().MustCompile("../../../schemas/policy.json").Validate(instance); err != nil {
		t.Error(err)
	}
}

func TestTheDesignsExampleApplies(t *testing.T) {
	source, err := os.ReadFile("../../../../shared/design/policy.yaml")
	if err != nil {
		t.Skip("the design's folder is not beside the project")
	}
	if found := errorsIn(string(source)); found != nil {
		t.Error(found)
	}
}

func TestEncodingsAndSpellingsGiveTheSameStoredPolicy(t *testing.T) {
	want := stored(t, example)
	var notepad bytes.Buffer
	for _, unit := range utf16.Encode([]rune("\ufeff" + example)) {
		notepad.Write([]byte{byte(unit), byte(unit >> 8)})
	}
	for name, variant := range map[string]string{
		"CRLF":            strings.ReplaceAll(example, "\n", "\r\n"),
		"byte-order mark": "\ufeff" + example,
		"UTF-16":          notepad.String(),
		"markers":         "# Our policy\n---\n" + example + "---\n",
		"choice's case":   edited(t, "risk_tier: read_only", "risk_tier: Read-Only"),
		"yes":             edited(t, "enabled: true", "enabled: Yes"),
		"quoted number":   edited(t, "max_calls_per_run: 1000", `max_calls_per_run: "1_000"`),
		"exponent":        edited(t, "0.05", "5e-2"),
		"dotted date":     edited(t, "2026-01-15", "15.01.2026"),
		"worded date":     edited(t, "2026-01-15", "15 Jan 2026"),
		"spaced duration": edited(t, "7d", "7 D"),
		"printed IBAN":    edited(t, "GB82WEST12345698765432", "gb82 west 1234 5698 7654 32"),
		"merge": edited(t, "    owner_team: depot\n    execution_type: internal_api\n",
			"    <<: {owner_team: depot, execution_type: internal_api, risk_tier: financial}\n"),
		"schema's order": edited(t, "      type: object\n      required: [item]\n", "      required: [item]\n      type: object\n"),
	} {
		if got := stored(t, variant); got != want {
			t.Errorf("%s reads differently", name)
		}
	}
	if got := stored(t, `{"version": 1, "approvers": [{"user": "\ud83d\ude00"}]}`); !strings.Contains(got, "\U0001f600") {
		t.Errorf("an escaped emoji reads as %s", got)
	}
}

func TestEachErrorIsReportedOnceWithItsLine(t *testing.T) {
	for _, test := range []struct {
		old, replacement string
		line             int
		want             string
	}{
		{"version: 1", "version: 2", 1, "must be 1"},
		{"    risk_tier: read_only", "    risk_teir: read_only", 27, "did you mean risk_tier?"},
		{"    risk_tier: read_only", "    Risk_Tier: read_only", 27, "did you mean risk_tier?"},
		{"    risk_tier: read_only", "    risk_tier: low", 27, "must be one of read_only"},
		{"    enabled: true", "    enabled: true\n    enabled: false", 29, "duplicate key"},
		{"    max_cost_per_call_usd: 0.05\n", "", 23, "write 0 for a tool that is free"},
		{"max_cost_per_call_usd: 0.05", "max_cost_per_cal_usd: 0.05", 29, "did you mean"},
		{"0.05", "-0.05", 29, "negative"},
		{"0.05", "1e30", 29, "too large"},
		{"0.05", "2000000", 29, "too large"},
		{"0.05", "0,05", 29, "no commas"},
		{"0.05", "0.0000000001", 29, "9 decimal places"},
		{"max_calls_per_run: 1000", "max_calls_per_run: 1.000", 30, "whole number"},
		{"max_calls_per_run: 1000", "max_calls_per_run:", 30, "has no value"},
		{"allowed_tenants: [north]", "allowed_tenants:", 16, "has no value"},
		{"allowed_tenants: [north]", "allowed_tenants: north", 16, "must be a list"},
		{"allowed_tenants: [north]", "allowed_tenants: [nort]", 16, "did you mean north?"},
		{"{tenant_id: south-east}", "{tenant_id: north}", 2, "listed twice"},
		{"{tenant_id: south-east}", "{tenant_id: South_East}", 2, "lower-case words"},
		{"2026-01-15", "01/02/2026", 21, "year first"},
		{"7d", "7", 6, "with its unit"},
		{"model:chat", "model:chats", 5, "is not a scope"},
		{"tool_id: wiki.read", "tool_id: wiki.read_blocked", 51, "must not name a tool that ends in"},
		{"arguments.item !=", "arguments.itme !=", 39, `"itme", which the input_schema of stock.count lacks`},
		{"arguments.item !=", `arguments["items"] !=`, 39, "did you mean item?"},
		{`arguments.item != ""`, `arguments.bins.all(b, b.aisel != "")`, 39, `"aisel"`},
		{"arguments.item !=", "argument.item !=", 39, "undeclared reference"},
		{"arguments.item !=", "agent.name !=", 39, "agent has an id and a version"},
		{`arguments.item != ""`, "size(user)", 39, "true or false"},
		{"arguments.rows < 500", "arguments.row < 500", 9, `"row"`},
		{"reduce: {rows: 10}", "reduce: {size: 10}", 65, `"size"`},
		{"required: [item]", "requird: [item]", 33, "would not be enforced"},
		{"item: {type: string}", "item: {type: text}", 31, "not a valid JSON Schema"},
		{"item: {type: string}", `item: {$ref: "file:///etc/hostname"}`, 31, "must point inside"},
		{"tools: [stock.count]", "tools: [stock.cont]", 65, "not listed under tools"},
		{"    rollback_owner: depot\n", "", 40, "changes state"},
		{"    summary: \"Post {parcel}\"\n", "", 40, "needs approval"},
		{"    sandbox: {network: [post.example], read_paths: [/labels]}\n", "", 40, "code_runner"},
		{"    retention_policy: week\n", "", 40, "logging: sampled"},
		{"{name: bulk,", "{name: bulk, quorum: 0,", 62, "from 1 to 2"},
		{"{name: bulk,", "{name: bulk, approvers: [],", 62, "must name someone"},
		{"{user: deputy}", "{user: deputy, slack_user_id: U1}", 59, "could vote twice"},
		{"slack_user_id: U1", `slack_user_id: "@lead"`, 59, "member ID"},
		{"expires_after: 1h", "expires_after: 31d", 61, "the maximum is 30d"},
		{"window: day, time_zone: Europe/Berlin, ", "", 64, "not per run"},
		{"Europe/Berlin", "Berlin", 64, "IANA"},
		{", max_cost_usd: 10", "", 64, "needs max_cost_usd"},
		{"{name: day,", "{name: day, match: {agent: bot@1.*},", 64, "exact ids"},
		{"hard_max: {calls: 9}", "hard_max: {calls: 4}", 65, "below the limit"},
		{"hard_max: {calls: 9}", "hard_max: {cost_usd: 9}", 65, "each unit"},
		{"GB82WEST", "GB83WEST", 74, "check digits"},
		{"https://llm.example", "https://me:canary@llm.example", 13, "must not hold a user or password"},
		{"credential: llm", "credential: sk-canary0123456789abcdefghijklmnop", 15, "never the secret itself"},
		{"upstream_model: small-2", "upstream_model: remit_sk_canary", 14, "looks like a key's secret"},
		{"    api: anthropic", "\tapi: anthropic", 11, "line 12 is indented with a tab"},
		{"version: 1", "```yaml\nversion: 1", 1, "line 1 has a Markdown fence"},
		{"webhooks:", "---\nwebhooks:", 76, "second YAML document"},
		{"item: {type: string}", "item: " + strings.Repeat("{not: ", 70) + "{}" + strings.Repeat("}", 70), 35, "deeper than 64"},
	} {
		found := errorsIn(edited(t, test.old, test.replacement))
		if len(found) != 1 || found[0].Line != test.line || !strings.Contains(found[0].Message, test.want) ||
			strings.Contains(found[0].String(), "canary") {
			t.Errorf("with %.60q: got %q; want line %d: %s", test.replacement, found, test.line, test.want)
		}
	}
}

func TestAllErrorsAreListedTogether(t *testing.T) {
	found := errorsIn(`{
"version": 1,
"tenants": [{"tenant_id": "A"}],
"limits": [{"name": "x", "per": ["run"],
"max_calls": -1}],
"tool": []
}`)
	if got := fmt.Sprint(len(found), found[0].Line, found[1].Line, found[2].Line); got != "3 3 5 6" {
		t.Errorf("got %q", found)
	}
}

func TestAliasExpansionIsLimited(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for n := 1; n < 40; n++ {
		bomb += fmt.Sprintf("        a%d: &a%[1]d [*a%d, *a%[2]d]\n", n, n-1)
	}
	for source, want := range map[string]string{
		edited(t, "item: {type: string}", bomb):                       "too large once its aliases",
		edited(t, "item: {type: string}", "item: &loop {not: *loop}"): "deeper than 64",
		edited(t, "item: {type: string}", "item: &loop {<<: *loop}"):  "deeper than 64",
		"": "the file is empty",
	} {
		if found := errorsIn(source); len(found) != 1 || !strings.Contains(found[0].Message, want) {
			t.Errorf("got %q; want %q", found, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	current, _ := Read([]byte(example))
	warnings := func(source string, unset string) string {
		file, err := Read([]byte(source))
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprint(file.Warnings(Environment{
			Now:     time.Date(2026, time.February, 1, 0, 0, 0, 0, time.UTC),
			Current: current.Policy,
			IsSet:   func(name string) bool { return name != unset },
		}))
	}
	usual := warnings(example, "")
	for _, test := range []struct{ old, replacement, unset, want string }{
		{"per: [tenant], window: day", "per: [user], window: day", "", "stock.count costs money, and in north no limit per key or per tenant"},
		{"{name: day,", "{name: day, match: {tenant: north},", "", "stock.count costs money, and in south-east"},
		{"{name: day,", "{name: day, tools: [stock.count],", "", "small costs money"},
		{"Europe/Berlin", "Europe/London", "", "day has a different per, window or time_zone than before"},
		{"tool:stock.*", "tool:stok.*", "", "matches no tool"},
		{"model:chat", "admin:policy", "", "could raise its own limits"},
		{"    logging: sampled", "    data_classification: secrets\n    logging: sampled", "", "Slack is sent each argument"},
		{"    logging: sampled", "    approval_policy: none\n    logging: sampled", "", "runs without approval"},
		{"2026-01-15", "2025-01-15", "", "has not been reviewed"},
		{", last_reviewed: 2026-01-15", "", "", "its entry does not say when"},
		{"version: 1", "version: 1", "REMIT_SECRET_WIKI__SOUTH_EAST", "REMIT_SECRET_WIKI__SOUTH_EAST is not set"},
	} {
		got := warnings(edited(t, test.old, test.replacement), test.unset)
		if !strings.Contains(got, test.want) || strings.Contains(usual, test.want) {
			t.Errorf("with %q, want %q, and only then; got %s", test.replacement, test.want, got)
		}
	}
	if got := warnings(edited(t, "{name: day,", "{name: day, match: {role: clerk},"), ""); strings.Contains(got, "costs money") {
		t.Errorf("a limit on the only role that can make the calls should count as a backstop: %s", got)
	}
}
