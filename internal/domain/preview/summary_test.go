package preview_test

import (
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestASummaryShowsArgumentsExactlyAndSafely(t *testing.T) {
	tool := &policy.Tool{Summary: "Pay {sum} to {to.0.name}"}
	for raw, want := range map[string]string{
		`{"sum":18446744073709551617,"to":[{"name":"Zoë"}]}`:     "Pay 18446744073709551617 to Zoë",
		`{"sum":"{to.0.name}","to":[{"name":["a&b",1.5,null]}]}`: `Pay {to.0.name} to ["a&b",1.5,null]`,
		`{"sum":{"b":[18446744073709551617],"a":1e21}}`:          `Pay {"a":1e+21,"b":[18446744073709551617]} to (not given)`,
		`{"sum":"1\u202e\n\u200b","to":[]}`:                      `Pay 1\u202e\n\u200b to (not given)`,
		`{"sum":"` + strings.Repeat("é", 200) + `","to":"x"}`:    "Pay " + strings.Repeat("é", 200) + " to (not given)",
		`{"sum":"` + strings.Repeat("é", 201) + `"}`:             "Pay " + strings.Repeat("é", 199) + "… to (not given)",
	} {
		got, shortened := preview.Summary(tool, testbed.Must(arguments.Parse([]byte(raw))).Values)
		if got != want || shortened != strings.Contains(want, "…") {
			t.Errorf("%.60s reads %q (shortened: %t)", raw, got, shortened)
		}
	}
}
