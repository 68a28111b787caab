package arguments

import (
	"crypto/sha256"
	"reflect"
	"strings"
	"testing"
)

func TestHashIsOfTheCanonicalForm(t *testing.T) {
	for raw, canonical := range map[string]string{
		``:     `{}`,
		`null`: `{}`,
		` { "b": [1.0, 1e2, -0], "a": "\u00e9" }`: `{"a":"é","b":[1,100,0]}`,
		`{"id": 9007199254740993}`:                `{"id":9007199254740993}`,
		`{"n": 123456789012345678901234567890}`:   `{"n":123456789012345678901234567890}`,
		`{"x": 0.000001, "y": 1e-7, "z": 1e21}`:   `{"x":0.000001,"y":1e-7,"z":1e+21}`,
		`{"\ufb33": 1, "\ud83d\ude00": "<&>"}`:    "{\"\U0001f600\":\"<&>\",\"\ufb33\":1}", // UTF-16 order
	} {
		got, err := Parse([]byte(raw))
		if err != nil || got.SHA256 != sha256.Sum256([]byte(canonical)) {
			t.Errorf("%s does not hash as %s (%v)", raw, canonical, err)
		}
		if again, _ := Parse([]byte(canonical)); !reflect.DeepEqual(got, again) {
			t.Errorf("%s reads as %#v, but its canonical form as %#v", raw, got.Values, again.Values)
		}
	}
}

func nested(depth int) string {
	return strings.Repeat(`{"canary":`, depth) + "1" + strings.Repeat("}", depth)
}

func TestAmbiguousArgumentsAreRefusedWithoutBeingQuoted(t *testing.T) {
	if _, err := Parse([]byte(nested(MaxDepth))); err != nil {
		t.Errorf("the deepest allowed nesting fails: %v", err)
	}
	for raw, want := range map[string]string{
		`["canary"]`:                                    "JSON object",
		`{"canary":1,"canary":2}`:                       "two keys",
		`{"a":[{"canary":1,"CANARY":2}]}`:               "letter case",
		`{"k":"canary","\u212a":2}`:                     "letter case", // the Kelvin sign
		`{"canary":1e999}`:                              "too large",
		`{"canary":0.` + strings.Repeat("1", 500) + `}`: "longer than",
		`{"canary":"\ud800"}`:                           "not valid JSON",
		"{\"canary\":\"\xff\"}":                         "not valid JSON",
		`{"canary":[`:                                   "not valid JSON",
		`{"canary":1} {}`:                               "not valid JSON",
		nested(MaxDepth + 1):                            "deeper than 64",
	} {
		_, err := Parse([]byte(raw))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(strings.ToLower(err.Error()), "canary") {
			t.Errorf("%.40s: got %v; want %q", raw, err, want)
		}
	}
}
