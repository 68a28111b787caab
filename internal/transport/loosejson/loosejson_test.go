package loosejson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

var repairs = map[string]string{
	`{ "z": 1.10, "a": "\u00e9\ud83d\ude00" }`:             `{ "z": 1.10, "a": "\u00e9\ud83d\ude00" }`,
	"\uFEFF [1e999]\r\n":                                   `[1e999]`,
	`["a\ud83d","\ude00b","\ud83d\ud83d\ude00","\u00e9"]`:  "[\"a\uFFFD\",\"\uFFFDb\",\"\uFFFD😀\",\"\\u00e9\"]",
	"{\"caf\xe9\":\"\xff\",\"n\":9007199254740993}":        "{\"caf\uFFFD\":\"\uFFFD\",\"n\":9007199254740993}",
	`{"a":{"x":1,"x":2},"b":["a","a"],"\u0061":{"y":1.0}}`: `{"b":["a","a"],"\u0061":{"y":1.0}}`,
	`{"\ud83d":1,"\ud83e":2}`:                              "{\"\uFFFD\":2}",
	`"\\ud83d"`:                                            `"\\ud83d"`,
	`{"a":NaN}`:                                            "",
	`{} {}`:                                                "",
	``:                                                     "",
}

func TestRepairChangesOnlyWhatIsAmbiguous(t *testing.T) {
	for text, want := range repairs {
		if got, ok := Repair([]byte(text)); string(got) != want || ok != (want != "") {
			t.Errorf("%q became %q (%v); want %q", text, got, ok, want)
		}
	}
}

func FuzzRepairedJSONIsStrictAndMeansTheSame(f *testing.F) {
	for text := range repairs {
		f.Add([]byte(text))
	}
	read := func(text []byte) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&value)
		return value
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		repaired, ok := Repair(text)
		if ok != json.Valid(Trim(text)) {
			t.Fatalf("it is taken for JSON: %v", ok)
		}
		if ok && (!jsontext.Value(repaired).IsValid() || !reflect.DeepEqual(read(repaired), read(Trim(text)))) {
			t.Errorf("it became %q", repaired)
		}
	})
}
