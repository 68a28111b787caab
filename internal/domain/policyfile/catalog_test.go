package policyfile

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/pricetable"
)

func withModel(fields string) string { return "version: 1\nmodels:\n  - {" + fields + "}\n" }

// readModel returns a policy's one model and its warnings, after checking that its stored form applies again unchanged.
func readModel(t *testing.T, fields string) (policy.Model, string) {
	t.Helper()
	first := stored(t, withModel(fields))
	if again := stored(t, first); again != first {
		t.Errorf("%s is stored as %s, and then as %s", fields, first, again)
	}
	file, _ := Read([]byte(withModel(fields)))
	warnings := file.Warnings(Environment{Current: file.Policy, IsSet: func(string) bool { return true }})
	return file.Document.Models[0], fmt.Sprint(warnings)
}

func TestEveryModelOfTheTableAppliesAndIsNotFree(t *testing.T) {
	for _, listed := range pricetable.BuiltIn().Models {
		model, warnings := readModel(t, "credential: c, catalog: "+listed.Catalog)
		listed.Catalog, listed.Credential = "", "c"
		if !reflect.DeepEqual(model, listed) || warnings != "[]" {
			t.Errorf("got %+v and the warnings %s; want %+v", model, warnings, listed)
		}
		if model.USDPerMillion.Input == 0 || model.MaxInputTokens == 0 {
			t.Errorf("%s has no price or no window", model.ModelID)
		}
		for _, long := range model.LongInput {
			if long.AboveTokens >= model.MaxInputTokens {
				t.Errorf("the window of %s is cut short, at %d", model.ModelID, model.MaxInputTokens)
			}
		}
	}
}

func TestTheTableHasWhatCodingAgentsAskFor(t *testing.T) {
	for _, name := range strings.Fields(`anthropic/claude-opus-5-6 anthropic/claude-sonnet-4-6 anthropic/claude-haiku-5-5
		openai/gpt-6.3-astra openai/gpt-5.6-terra openai/gpt-5.4-nano openai/gpt-5.5`) {
		if model, _ := readModel(t, "catalog: "+name); model.MaxOutputTokens == 0 {
			t.Errorf("%s has no output cap", name)
		}
	}
	for _, name := range []string{"openai/gpt-6-sol", "openai/gpt-6-luna"} {
		if model, _ := readModel(t, "catalog: "+name); model.PriceMultipliers["priority"] == 0 {
			t.Errorf("%s has no price for the tier that Codex asks for", name)
		}
	}
}

func TestFieldsInTheFileOverrideThePriceTable(t *testing.T) {
	const million = 1_000_000
	// In the table, gpt-5.5 costs 5 for input, 0.5 for cache reads and 30 for output. Above 272,000 tokens it costs 10,
	// 1 and 45.
	short := api.Usage{InputTokens: 100_000, CacheReadTokens: 100_000, OutputTokens: 100_000}
	long := api.Usage{InputTokens: million, CacheReadTokens: million, OutputTokens: million}
	for _, test := range []struct{ fields, want, warning string }{
		{"", "3.55 56 map[flex:0.5 priority:2.5]", ""},
		{"usd_per_million: {input: 5}", "3.55 56 map[flex:0.5 priority:2.5]", ""},
		{"usd_per_million: {input: 0}", "3.05 56 map[flex:0.5 priority:2.5]", "still supplies output, cache_read, long_input;"},
		{"usd_per_million: {output: 50}", "5.55 61 map[flex:0.5 priority:2.5]", "still supplies long_input;"},
		{"usd_per_million: {input: 20, output: 1, cache_read: 2}", "2.3 67 map[flex:0.5 priority:2.5]", "still supplies long_input;"},
		{"usd_per_million: {output: 50}, long_input: []", "5.55 55.5 map[flex:0.5 priority:2.5]", ""},
		{"long_input: [{above_tokens: 9, usd_per_million: {input: 1, output: 1}}]", "0.3 3 map[flex:0.5 priority:2.5]", "has no cache_read"},
		{"price_multipliers: {flex: 0, scale: 3}", "3.55 56 map[flex:0 priority:2.5 scale:3]", "charged nothing"},
		{"price_multipliers: {fast: 3}", "3.55 56 map[fast:3 flex:0.5]", ""},
		{"price_multipliers: {}", "3.55 56 map[]", ""},
		{"", "3.55 56 map[flex:0.5 priority:2.5]", ""}, // the rows above have not changed the table
	} {
		model, warnings := readModel(t, "catalog: openai/gpt-5.5, credential: c, "+test.fields)
		got := fmt.Sprint(model.Cost(short), model.Cost(long), model.PriceMultipliers)
		if got != test.want || !strings.Contains(warnings, test.warning) || (test.warning == "" && warnings != "[]") {
			t.Errorf("with %s: got %s and %s; want %s and %q", test.fields, got, warnings, test.want, test.warning)
		}
	}
	model, _ := readModel(t, `catalog: openai/gpt-5.5, model_id: m, api: anthropic, base_url: "https://llm.example", upstream_model: u,
		max_input_tokens: 7, max_output_tokens: 8, key_header: API_Key, unknown_fields: Refuse`)
	got := fmt.Sprintln(model.ModelID, model.API, model.BaseURL, model.UpstreamModel,
		model.MaxInputTokens, model.MaxOutputTokens, model.KeyHeader, model.UnknownFields)
	if got != "m anthropic https://llm.example u 7 8 api-key refuse\n" {
		t.Errorf("got %s", got)
	}
}

const plainModel = "model_id: m, api: openai, max_output_tokens: 9, usd_per_million: {input: 1, output: 2, cache_write: 3}, "

func TestWarningsAboutModels(t *testing.T) {
	for fields, want := range map[string]string{
		"catalog: openai/gpt-5.5":            "calls https://api.openai.com/v1 without a key",
		plainModel + "key_header: x-api-key": "is not sent without a credential",
		plainModel + "long_input: [{above_tokens: 9, usd_per_million: {input: 1, output: 1}}]": "has no cache_write",
	} {
		if _, warnings := readModel(t, fields); !strings.Contains(warnings, want) {
			t.Errorf("with %s: got %s; want %s", fields, warnings, want)
		}
	}
}

func TestErrorsInModels(t *testing.T) {
	const step = "{above_tokens: 9, usd_per_million: {input: 1, output: 1}}"
	for fields, want := range map[string]string{
		"catalog: anthropic/claude-opus-5.6": "the nearest are anthropic/claude-opus-5-6, ",
		"catalog: gpt-5.5":                   "the nearest are openai/gpt-5.5, ",
		"catalog: x, " + plainModel:          `"x" is not in the price table;`,
		"catalog: ":                          "is not in the price table",
		"catalog: [openai/gpt-5.5]":          "must be a single value",

		"catalog: openai/gpt-5.5, api: anthropic":                                                "must be openai",
		"catalog: openai/gpt-5.5, usd_per_million: {input: }":                                    "usd_per_million.input: is required",
		"catalog: openai/gpt-5.5, usd_per_million: {inptu: 1}":                                   "is not a known field",
		"catalog: openai/gpt-5.5, long_input: [{above_tokens: 9, usd_per_million: {output: 1}}]": "long_input[0].usd_per_million.input: is required",
		"catalog: openai/text-embedding-3-small, max_output_tokens: 9":                           "output: is required",
		"model_id: m, usd_per_million: {input: 1}":                                               "api: is required",
		"model_id: m, api: openai":                                                               "usd_per_million: is required",
		plainModel + "key_header: cookie":                                                        "must be one of authorization, api-key",
		plainModel + "unknown_fields: drop":                                                      "must be one of forward, refuse",
		plainModel + "long_input: [" + step + ", " + step + "]":                                  "9 is listed twice",
		plainModel + "long_input: [{above_tokens: 0, usd_per_million: {input: 1, output: 1}}]":   "must be from 1",
		plainModel + "long_input: [{above_tokens: 9, usd_per_million: {input: 1}}]":              "output: is required",
		plainModel + "long_input: [{above_tokens: 9, usd_per_million: {input: 1, output: 2e6}}]": "is too large",
	} {
		if found := errorsIn(withModel(fields)); len(found) != 1 || found[0].Line != 3 || !strings.Contains(found[0].String(), want) {
			t.Errorf("with %s: got %q; want %s", fields, found, want)
		}
	}
}

func TestTheSchemaRequiresPricesUnlessThereIsACatalog(t *testing.T) {
	schema := jsonschema.NewCompiler().MustCompile("../../../schemas/policy.json")
	for fields, valid := range map[string]bool{
		plainModel:     true,
		"catalog: a/b": true,
		"catalog: a/b, usd_per_million: {output: 1}":                                  true,
		"catalog: a/b, long_input: [{above_tokens: 9, usd_per_million: {output: 1}}]": false,
		"model_id: m, api: openai":                                                    false,
		"model_id: m, usd_per_million: {input: 1}":                                    false,
		"model_id: m, api: openai, usd_per_million: {output: 1}":                      false,
	} {
		var instance any
		if err := yaml.Unmarshal([]byte(withModel(fields)), &instance); err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(instance); (err == nil) != valid {
			t.Errorf("with %s: got %v", fields, err)
		}
	}
}
