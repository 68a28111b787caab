package argvalues

import (
	"crypto/sha256"
	"encoding/hex"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

func valueOf(raw, path string, form events.ValueForm) events.Value {
	digest := func(hash [sha256.Size]byte) string { return hex.EncodeToString(hash[:]) }
	return Read([]events.ValueName{{Path: path, As: form}}, []byte(raw), digest).Find(path, form)
}

func TestWhichValuesAreTheSame(t *testing.T) {
	for _, c := range []struct {
		a, b          string
		exact, folded bool
	}{
		{`5`, `5.0`, true, true},
		{`500`, `5E+2`, true, true},
		{`0`, `-0.0`, true, true},
		{`17`, `"17"`, true, true},
		{`"a"`, `"\u0061"`, true, true},
		{`9007199254740993`, `9007199254740993.0`, true, true},
		{`17`, `"017"`, false, true},
		{`17`, `" +17.0 "`, false, true},
		{`17`, `"１７"`, false, true},
		{`"ann@example.com"`, `"Ann@Example.com"`, false, true},
		{`true`, `"true"`, false, true},
		{`9007199254740993`, `9007199254740992`, false, false},
		{`17`, `170`, false, false},
		{`17`, `-17`, false, false},
		{`1.7`, `17`, false, false},
		{`""`, `0`, false, false},
	} {
		for form, want := range map[events.ValueForm]bool{events.AsExact: c.exact, events.AsFolded: c.folded} {
			a, b := valueOf(`{"id":`+c.a+`}`, "id", form), valueOf(`{"order": { "key" : `+c.b+` }}`, "order.key", form)
			if a.Same(b) != want {
				t.Errorf("%s and %s as %s: the same is %t", c.a, c.b, form, !want)
			}
		}
	}
	if a, b := valueOf(`{"a":{"x":1,"y":[2]}}`, "a", events.AsExact), valueOf(`{"b":{"y":[2.0], "x":1}}`, "b", events.AsExact); !a.Same(b) {
		t.Error("equal objects differ")
	}
}

func TestAValueThatCannotBeUsedHasAFault(t *testing.T) {
	for _, c := range []struct {
		raw, path string
		form      events.ValueForm
		want      events.ValueFault
	}{
		{``, "n", events.AsExact, events.ValueMissing},
		{`{"n":null}`, "n", events.AsFolded, events.ValueMissing},
		{`{"a":[{"n":1}]}`, "a.n", events.AsExact, events.ValueMissing},
		{`{"N":1}`, "n", events.AsExact, events.ValueMiscased},
		{`{"A":{"n":1}}`, "a.n", events.AsNumber, events.ValueMiscased},
		{`{"n":[1]}`, "n", events.AsFolded, events.ValueComposite},
		{`{"n":"5"}`, "n", events.AsNumber, events.ValueNotNumber},
		{`{"n":-1}`, "n", events.AsNumber, events.ValueNegative},
		{`{"n":0.30000000000000004}`, "n", events.AsNumber, events.ValueInexact},
		{`{"n":5.00000000000000000001}`, "n", events.AsNumber, events.ValueInexact},
		{`{"n":1000000000001}`, "n", events.AsNumber, events.ValueTooLarge},
		{`{"n":1e300}`, "n", events.AsNumber, events.ValueTooLarge},
	} {
		if got := valueOf(c.raw, c.path, c.form); got.Fault != c.want || got.Same(got) {
			t.Errorf("%s of %s: %+v, want the fault %s", c.path, c.raw, got, c.want)
		}
	}
}

func TestANumberIsReadExactly(t *testing.T) {
	for raw, want := range map[string]string{`19.99`: "19.99", `1999e-2`: "19.99", `-0`: "0", `999999999999.999999`: "999999999999.999999"} {
		if got := valueOf(`{"n": `+raw+` }`, "n", events.AsNumber); got.Fault != "" || got.Number.String() != want {
			t.Errorf("%s is read as %+v", raw, got)
		}
	}
	values := events.Values{valueOf(`{"n":5.5}`, "n", events.AsNumber), valueOf(`{"n":5.5}`, "n", events.AsFolded)}
	if lowered := Lowered(values, map[string]int64{"n": 5}); lowered[0].Number != 5*api.Unit || !lowered.AnyUnknown() {
		t.Errorf("lowered to %+v", lowered)
	}
}
