package arguments

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// same reports whether a parsed value equals what encoding/json reads with UseNumber.
func same(value, reference any) bool {
	switch reference := reference.(type) {
	case map[string]any:
		object, ok := value.(map[string]any)
		return ok && maps.EqualFunc(object, reference, same)
	case []any:
		array, ok := value.([]any)
		return ok && slices.EqualFunc(array, reference, same)
	case json.Number:
		written, _ := json.Marshal(value)
		if integer, ok := new(big.Int).SetString(reference.String(), 10); ok {
			return string(written) == integer.String()
		}
		got, err := strconv.ParseFloat(string(written), 64)
		want, _ := reference.Float64()
		return err == nil && got == want
	default:
		return value == reference
	}
}

func FuzzParseAgreesWithEncodingJSONAndTheCanonicalForm(f *testing.F) {
	for _, seed := range []string{
		``, `null`, `{"b":[1,2.50,-0,-0.0,1e20,1e21,1e-400],"a":{"\u00e9":"\ud83d\ude00"}}`,
		`{"n":9007199254740993,"m":123456789012345678901234567890}`,
		`{"limit":1,"Limit":2}`, `{"K":1,"\u212a":2}`, `{"a":"\ud800"}`, `{"a":1e999}`, `{"a":1}{}`, `{"a":[}`, `[]`, "\f{}", "{}\u00a0",
		strings.Repeat(`{"a":`, MaxDepth+1),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		parsed, err := Parse(raw)
		if err != nil || len(bytes.Trim(raw, " \t\r\n")) == 0 {
			return
		}
		var reference map[string]any
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		if !json.Valid(raw) || decoder.Decode(&reference) != nil || !same(parsed.Values, reference) {
			t.Fatalf("got %v; encoding/json reads %v", parsed.Values, reference)
		}
		for name := range reference {
			for other := range reference {
				if name != other && strings.EqualFold(name, other) {
					t.Errorf("%q and %q are both accepted", name, other)
				}
			}
		}
		canonical, err := Canonical(raw)
		again, againErr := Parse(canonical)
		twice, _ := Canonical(canonical)
		if err != nil || againErr != nil || !bytes.Equal(twice, canonical) || !reflect.DeepEqual(again, parsed) {
			t.Errorf("%v is %s in canonical form, which is %v and %s (%v, %v)", parsed, canonical, again, twice, err, againErr)
		}
	})
}
