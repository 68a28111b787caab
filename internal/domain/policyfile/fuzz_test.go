package policyfile

import (
	"bytes"
	"errors"
	"math/big"
	"reflect"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// checkRead checks that a file is either refused with a list of errors, or stored in a form that loads and can be
// applied again unchanged, also once it is formatted.
func checkRead(t *testing.T, source string) {
	file, err := Read([]byte(source))
	if err != nil {
		if problem, typed := errors.AsType[*api.Problem](err); !typed || len(problem.Errors) == 0 || len(problem.Errors) > MaxFindings+1 {
			t.Errorf("the refusal is %#v", err)
		}
		return
	}
	first, err := file.Document.JSON()
	if err != nil {
		t.Fatalf("it cannot be stored: %v", err)
	}
	loaded, err := policy.Load(first)
	if err != nil {
		t.Fatalf("%s cannot be loaded: %v", first, err)
	}
	if second, _ := loaded.Document.JSON(); !bytes.Equal(first, second) {
		t.Errorf("%s is loaded as %s", first, second)
	}
	if found := errorsIn(string(first)); found != nil {
		t.Fatalf("%s is refused: %v", first, found)
	}
	if second := stored(t, string(first)); second != string(first) {
		t.Errorf("%s is applied as %s", first, second)
	}
	if text := formatted(t, source); stored(t, text) != string(first) {
		t.Errorf("%s is formatted as\n%s", first, text)
	}
}

func FuzzAFileIsRefusedOrRoundTrips(f *testing.F) {
	for _, seed := range []string{
		example, "", "version: 1", `{"version": 1, "tenants": [{"tenant_id": "a"}]}`,
		"version: 1\n---\nversion: 1", "&a [*a]", "\xff\xfev\x00",
		"version: 1\nroles: [&r {name: a, scopes: ['tool:*']}, {<<: *r, name: b}]", "version: 1\napprovers: [{user: !!binary /w==}]",
	} {
		f.Add(seed)
	}
	f.Fuzz(checkRead)
}

// Random changes to a whole file rarely leave it valid, so this test changes only one value of a valid file.
func FuzzAnyValueIsRefusedOrRoundTrips(f *testing.F) {
	lines := strings.Split(example, "\n")
	for i := range lines {
		f.Add(uint8(i), []string{"~", "[]", "{}", `""`, "0", `" a "`, "{a: [1.0, ~, 2026-12-01], <<: {b: 0x1}}"}[i%7])
	}
	f.Fuzz(func(t *testing.T, line uint8, value string) {
		at := int(line) % len(lines)
		if name, _, found := strings.Cut(lines[at], ": "); found {
			checkRead(t, strings.Join(lines[:at], "\n")+"\n"+name+": "+value+"\n"+strings.Join(lines[at+1:], "\n"))
		}
	})
}

func FuzzAWholeNumberIsExact(f *testing.F) {
	for _, seed := range []string{
		"0", "1_000", "1e3", "2.0", "1.000", "1,000", "-1", "010", "1e15", "1e16", "NaN", "1e-400", "999999999999999.01",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got int64
		if setScalar(reflect.ValueOf(&got).Elem(), text) != nil {
			return
		}
		want, ok := new(big.Rat).SetString(strings.ReplaceAll(strings.TrimSpace(text), "_", ""))
		if !ok || want.Cmp(big.NewRat(got, 1)) != 0 || got < 0 || got > MaxCount {
			t.Errorf("it is read as %d", got)
		}
	})
}
