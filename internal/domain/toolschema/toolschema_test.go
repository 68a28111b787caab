package toolschema

import (
	"encoding/json"
	"testing"
)

func rewritten(t *testing.T, source string, rewrite func(map[string]any)) map[string]any {
	t.Helper()
	var schema map[string]any
	if err := json.Unmarshal([]byte(source), &schema); err != nil {
		t.Fatal(err)
	}
	rewrite(schema)
	return schema
}

func expectJSON(t *testing.T, value any, want string) {
	t.Helper()
	if got, _ := json.Marshal(value); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAnInputSchemaIsFittedWithItsMeaningKept(t *testing.T) {
	for source, want := range map[string]string{
		`{}`: `{"properties":{},"type":"object"}`,
		`{"type":["object","null"],"properties":[],"required":null}`:      `{"properties":{},"type":"object"}`,
		`{"properties":{"a":true,"b":false,"c":{"type":"array"}}}`:        `{"properties":{"a":{},"b":{"not":{}},"c":{"items":{},"type":"array"}},"type":"object"}`,
		`{"$schema":"x","properties":{"items":{"default":{"items":[]}}}}`: `{"$schema":"x","properties":{"items":{"default":{"items":[]}}},"type":"object"}`,
		`{"$schema":"x","properties":{"a":{"items":[{"minimum":1,"exclusiveMinimum":true},{"$ref":"#/properties/a/items/0"}]}}}`: `{"properties":{"a":` +
			`{"prefixItems":[{"exclusiveMinimum":1},{"$ref":"#/properties/a/prefixItems/0"}]}},"type":"object"}`,
	} {
		expectJSON(t, rewritten(t, source, FitInput), want)
	}
}

func TestFlatteningKeepsEveryPropertyAndReference(t *testing.T) {
	schema := rewritten(t, `{"properties":{"id":{"type":"string"}},"oneOf":[
		{"properties":{"kind":{"const":1},"a":{"type":"string"},"id":{}}},
		{"properties":{"kind":{"const":2},"b":{"$ref":"#/oneOf/0/properties/a"}}}]}`, Flatten)
	expectJSON(t, schema["properties"], `{"a":{"type":"string"},"b":{"$ref":"#/$defs/remit-original/oneOf/0/properties/a"},`+
		`"id":{"type":"string"},"kind":{"anyOf":[{"const":1},{"const":2}]}}`)
	if original := objectAt(objectAt(schema, "$defs"), originalName); schema["oneOf"] != nil || original["oneOf"] == nil {
		t.Errorf("the branches have not moved: %v", schema)
	}

	cyclic := rewritten(t, `{"description":"Mine.","$ref":"#/$defs/a",
		"$defs":{"a":{"properties":{"n":{}},"allOf":[{"$ref":"#/$defs/a"}]}}}`, Flatten)
	expectJSON(t, []any{cyclic["$ref"], cyclic["properties"], cyclic["description"]},
		`[null,{"n":{}},"Mine. The arguments must also satisfy this JSON Schema: {\"$ref\":\"#/$defs/a\"}"]`)
	expectJSON(t, rewritten(t, `{"type":"object"}`, Flatten), `{"type":"object"}`)
}
