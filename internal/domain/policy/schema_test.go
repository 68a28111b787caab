package policy

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/arguments"
)

// checkValue checks the arguments {"a": value} against a schema.
func checkValue(t *testing.T, schema, value string) error {
	t.Helper()
	compiled, err := CompileSchema([]byte(schema))
	if err != nil {
		t.Errorf("%s: %v", schema, err)
		return err
	}
	parsed, err := arguments.Parse([]byte(`{"a":` + value + `}`))
	if err != nil {
		t.Fatal(err)
	}
	return compiled.Check(parsed.Values)
}

func TestThePatternsThatServersPublishAreEnforced(t *testing.T) {
	for _, test := range []struct{ pattern, good, bad string }{
		{`^(?!0+$)\d+$`, "120", "000"},
		{`^(?!0+$)\d+$`, "1", "1\n"},
		{`^(?!0+$)\d+$`, "1", "١"},
		{`(?<!\.)txt$`, "atxt", "a.txt"},
		{`^(['"]).*\1$`, `'a'`, `'a"`},
		{`^(?<q>a|b)\k<q>$`, "bb", "ab"},
		{`^[\u4e00-\u9fa5]+$`, "中文", "abc"},
		{`^\u{1F600}\uD83D\uDE00$`, "😀😀", "u"},
		{`^\p{Script=Greek}+$`, "αβ", "ab"},
		{`^(?!\_)[\p{L}\_]+$`, "é_", "p{L}"},
		{`^(?!\_)\d+$`, "1", "1\n"},
		{`^(?!-)[\w-.]+$`, "a-b.c", "a/b"},
		{`^(?P<x>a)(?P=x)\Z`, "aa", "aaZ"},
		{`^[^]{2}$`, "a\n", "a"},
		{`^.{1,2000}$`, "a", strings.Repeat("a", 2001)},
		{`^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$`,
			"a.b@example.com", "a..b@example.com"},
		{`^(a+)+$|!`, strings.Repeat("a", 5000) + "!", "b"}, // this one would never end on a backtracking engine
	} {
		schema := fmt.Sprintf(`{"properties":{"a":{"pattern":%q}}}`, test.pattern)
		if err := checkValue(t, schema, strconv.Quote(test.good)); err != nil {
			t.Errorf("%s refuses %.20q: %v", test.pattern, test.good, err)
		}
		if err := checkValue(t, schema, strconv.Quote(test.bad)); err == nil || !strings.Contains(err.Error(), "must match") {
			t.Errorf("%s on %.20q: %v", test.pattern, test.bad, err)
		}
	}
}

func TestArgumentsAreDeniedWhenBacktrackingHitsItsLimit(t *testing.T) {
	const slow = `"^(?=a)(a|a?)+\\1$"`
	endless := `"` + strings.Repeat("a", 80) + `!"`
	for schema, value := range map[string]string{
		`{"pattern":` + slow + `}`:                   endless,
		`{"not":{"pattern":` + slow + `}}`:           endless,
		`{"patternProperties":{` + slow + `:false}}`: `{` + endless + `:1}`,
		`{"items":{"not":{"pattern":` + slow + `}}}`: `[` + strings.Repeat(`"aaaaaaaaaaaa!",`, 50_000) + `""]`, // each alone is quick
	} {
		if err := checkValue(t, `{"properties":{"a":`+schema+`}}`, value); err == nil || !strings.Contains(err.Error(), "too much work") {
			t.Errorf("%s: %v", schema, err)
		}
	}
	schema, _ := CompileSchema([]byte(`{"properties":{"a":{"pattern":` + slow + `}}}`))
	_ = schema.Check(map[string]any{"a": strings.Trim(endless, `"`)})
	if err := schema.Check(map[string]any{"a": "aa"}); err != nil {
		t.Errorf("the next call: %v", err)
	}
}

func TestEveryDraftAndTheirMixturesAreEnforced(t *testing.T) {
	dialects := []string{
		"", "http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-06/schema#", "https://json-schema.org/draft-07/schema",
		"https://json-schema.org/draft/2019-09/schema", "https://json-schema.org/draft/2020-12/schema",
		"http://json-schema.org/schema#", openAPIDialect,
	}
	for _, dialect := range dialects {
		for _, test := range []struct{ property, good, bad string }{
			{`{"minimum":0,"exclusiveMinimum":true}`, "1", "0"},
			{`{"maximum":5,"exclusiveMaximum":false}`, "5", "6"},
			{`{"items":[{"type":"string"}],"additionalItems":false}`, `["a"]`, `["a",1]`},
			{`{"items":[{"type":"string"}]}`, `["a",1]`, `[1]`},
			{`{"format":"regex"}`, `"(?!a)"`, `"("`},
		} {
			schema := strings.Replace(fmt.Sprintf(`{"$schema":%q,"properties":{"a":%s}}`, dialect, test.property), `"$schema":"",`, "", 1)
			if checkValue(t, schema, test.good) != nil || checkValue(t, schema, test.bad) == nil {
				t.Errorf("%s does not tell %s from %s", schema, test.good, test.bad)
			}
		}
	}
	for _, schema := range []string{
		`{"pattern":"(?!"}`, `{"pattern":"\\p{Nothing}"}`, `{"exclusiveMinimum":true}`,
		`{"$schema":"http://json-schema.org/draft-03/schema#"}`,
	} {
		if _, err := CompileSchema([]byte(schema)); err == nil {
			t.Errorf("%s compiles", schema)
		}
	}
}
