package policy

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit-gateway/remit/internal/domain/arguments"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func nested(depth int, opening, leaf, closing string) string {
	return strings.Repeat(opening, depth) + leaf + strings.Repeat(closing, depth)
}

func listOf(count int, item string) string {
	return "[" + strings.Repeat(item+",", count-1) + item + "]"
}

func valuesOf(text string) map[string]any { return must(arguments.Parse([]byte(text))).Values }

func TestTheWorkOfACheckIsBounded(t *testing.T) {
	const valid, invalid, tooCostly = "valid", "invalid", "too costly"
	branch := func(op string) string {
		return `{"type":"object","properties":{"op":{"const":"` + op + `"},"of":{"type":"array","items":{"$ref":"#"}}}}`
	}
	filter := `{"oneOf":[` + branch("and") + `,` + branch("or") + `,` + branch("not") + `]}`
	referred := `{"anyOf":[{"$ref":"#/$defs/or"},{"$ref":"#/$defs/and"}],"$defs":{"and":` + branch("and") + `,"or":` + branch("or") + `}}`
	twice := func(keyword, ref string) string {
		return fmt.Sprintf(`%q:[{"properties":{"a":%s}},{"properties":{"a":%[2]s}}]`, keyword, ref)
	}
	doubling := `"d40":{}`
	for i := range 40 {
		doubling += fmt.Sprintf(`,"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1)
	}
	const self, draft2019 = `{"$ref":"#"}`, `"$schema":"https://json-schema.org/draft/2019-09/schema",`
	const rows = `{"properties":{"rows":{"items":{"type":"object","required":["a"],"properties":{"a":{"type":"integer","minimum":0}}}}}}`
	const anyJSON = `{"anyOf":[{"type":"string"},{"type":"array","items":{"$ref":"#"}},{"type":"object","additionalProperties":{"$ref":"#"}}]}`
	deep := nested(60, `{"a":`, `{}`, `}`)
	for name, test := range map[string]struct{ schema, arguments, want string }{
		"a deep filter":            {filter, nested(30, `{"op":"and","of":[`, `{"op":"not"}`, `]}`), valid},
		"a deep filter's bad leaf": {filter, nested(30, `{"op":"and","of":[`, `{"op":"xor"}`, `]}`), invalid},
		"a filter without tags":    {filter, nested(30, `{"of":[`, `{}`, `]}`), tooCostly},
		"branches behind $ref":     {referred, nested(30, `{"op":"and","of":[`, `{"op":"or"}`, `]}`), valid},
		"any JSON":                 {anyJSON, nested(30, `{"a":[`, `"x"`, `]}`), valid},
		"a schema as an argument": {
			`{"$ref":"https://json-schema.org/draft/2020-12/schema"}`, nested(25, `{"properties":{"a":`, `{}`, `}}`), valid,
		},
		"a megabyte of rows":       {rows, `{"rows":` + listOf(130_000, `{"a":0}`) + `}`, valid},
		"a megabyte of bad rows":   {rows, `{"rows":` + listOf(130_000, `{"b":0}`) + `}`, invalid},
		"a shallow allOf":          {`{` + twice("allOf", self) + `}`, nested(8, `{"a":`, `{}`, `}`), valid},
		"allOf":                    {`{` + twice("allOf", self) + `}`, deep, tooCostly},
		"oneOf":                    {`{` + twice("oneOf", self) + `}`, deep, tooCostly},
		"under a not":              {`{"not":{` + twice("allOf", self) + `}}`, deep, tooCostly},
		"if and then":              {`{"if":{"properties":{"a":` + self + `}},"then":{"properties":{"a":` + self + `}}}`, deep, tooCostly},
		"a property and a pattern": {`{"properties":{"a":` + self + `},"patternProperties":{"^a":` + self + `}}`, deep, tooCostly},
		"a dependent schema": {
			`{"properties":{"a":` + self + `},"dependentSchemas":{"a":{"additionalProperties":` + self + `}}}`, deep, tooCostly,
		},
		"items and contains": {
			`{"additionalProperties":` + self + `,"items":` + self + `,"contains":` + self + `}`, `{"a":` + nested(60, `[`, `1`, `]`) + `}`, tooCostly,
		},
		"$dynamicRef": {`{"$dynamicAnchor":"n",` + twice("allOf", `{"$dynamicRef":"#n"}`) + `}`, deep, tooCostly},
		"$recursiveRef": {
			`{` + draft2019 + `"$recursiveAnchor":true,` + twice("allOf", `{"$recursiveRef":"#"}`) + `}`, deep, tooCostly,
		},
		"definitions that double": {`{"$ref":"#/$defs/d0","$defs":{` + doubling + `}}`, `{}`, tooCostly},
		"a long enum of numbers": {
			`{"additionalProperties":{"items":{"enum":` + listOf(1000, `1`) + `}}}`, `{"a":` + listOf(2000, `2`) + `}`, tooCostly,
		},
		"many patterns on one text": {
			`{"additionalProperties":{"allOf":` + listOf(100, `{"pattern":"x$"}`) + `}}`, `{"a":"` + strings.Repeat("x", 1e6) + `"}`, tooCostly,
		},
		"an anchor that only the scope leads to": {
			`{"$id":"https://example.com/outer","$ref":"inner",
			  "$defs":{"costly":{"$dynamicAnchor":"n",` + twice("allOf", `{"$dynamicRef":"#n"}`) + `},
			  "inner":{"$id":"inner","$dynamicRef":"#n","$defs":{"cheap":{"$dynamicAnchor":"n"}}}}}`, deep, tooCostly,
		},
	} {
		got := invalid
		err := must(CompileSchema([]byte(test.schema))).Check(valuesOf(test.arguments))
		if err == nil {
			got = valid
		} else if errors.Is(err, ErrSchemaTooCostly) {
			got = tooCostly
		}
		if got != test.want {
			t.Errorf("%s: %s (%v); want %s", name, got, err, test.want)
		}
	}
}

func TestShortcutsChangeNoVerdict(t *testing.T) {
	const branches = `[{"properties":{"op":{"const":"a"}}},{"properties":{"op":{"enum":["b",1]}},"required":["x"]},{"$ref":"#/$defs/c"}]`
	const defs = `,"$defs":{"c":{"properties":{"op":{"enum":["a","c"]},"x":{"type":"array"}}}}}`
	values := []string{
		`{}`, `{"op":"a"}`, `{"op":"a","x":1}`, `{"op":"b"}`, `{"op":"b","x":1}`, `{"op":1,"x":1}`,
		`{"op":"c"}`, `{"op":"d"}`, `{"op":null}`,
	}
	for _, list := range []string{
		`1,1.0`, `1,"1"`, `1e21,1000000000000000000000`, `0.5,5e-1`, `0,-0.0`, `[1,2],[12]`, `[[],[]],[[[]]]`,
		`{"a":1,"b":2},{"b":2,"a":1}`, `null,"<nil>"`, `true,true`,
	} {
		values = append(values, `{"x":[`+list+`]}`)
	}
	for _, source := range []string{
		`{"oneOf":` + branches + defs,
		`{"anyOf":` + branches + `,"unevaluatedProperties":false` + defs,
		`{"properties":{"x":{"uniqueItems":true}}}`,
	} {
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource(schemaURL, must(jsonschema.UnmarshalJSON(strings.NewReader(source)))); err != nil {
			t.Fatal(err)
		}
		plain, schema := compiler.MustCompile(schemaURL), must(CompileSchema([]byte(source)))
		for _, value := range values {
			want := plain.Validate(valuesOf(value)) == nil
			for _, cost := range []int{1, MaxSchemaCost} {
				if err := schema.validate(valuesOf(value), cost); (err == nil) != want {
					t.Errorf("%s under %s, at cost %d: %v", value, source, cost, err)
				}
			}
		}
	}
}

func TestTheSearchForMiscasedNamesIsBounded(t *testing.T) {
	names := make([]string, 2000)
	for i := range names {
		names[i] = fmt.Sprintf(`"p%d":{}`, i)
	}
	schema := must(CompileSchema([]byte(`{"properties":{"rows":{"items":{"properties":{` + strings.Join(names, ",") + `}}}}}`)))
	if name, err := schema.Miscased(valuesOf(`{"rows":[{"p1":0},{"P7":0}]}`)); name != "p7" || err != nil {
		t.Errorf("got %q, %v", name, err)
	}
	if _, err := schema.Miscased(valuesOf(`{"rows":` + listOf(130_000, `{"a":0}`) + `}`)); !errors.Is(err, ErrSchemaTooCostly) {
		t.Errorf("got %v", err)
	}
}
