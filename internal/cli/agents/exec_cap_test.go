package agents

import (
	"slices"
	"strings"
	"testing"
)

func TestMaxCostIsReadExactly(t *testing.T) {
	for text, want := range map[string]string{"5": "5", "$5": "5", "0.50": "0.5", " $1000.10 ": "1000.1", "0.000000001": "0.000000001"} { //nolint:gocritic // the spaces are the point
		var flag maxCostFlag
		if err := flag.Set(text); err != nil || flag.String() != want {
			t.Errorf("%q gives %s, %v; want %s", text, flag.String(), err, want)
		}
	}
}

func TestMaxCostRefusesWhatCouldBeMisread(t *testing.T) {
	for text, cause := range map[string]string{
		"5,50": "after a point", "1,000": "without a separator", "5 EUR": "dollars", "€5": "dollars",
		"-5": "negative", "0.0000000001": "9 decimal places", "1e30": "too large",
		// A shell leaves these of an unquoted $5, $5.50, $10 and $0.50.
		"": "shell", "--": "shell", ".50": "shell", "0": "shell", "bash.50": "shell",
	} {
		var flag maxCostFlag
		if err := flag.Set(text); err == nil || !strings.Contains(err.Error(), cause) || flag.amount != nil {
			t.Errorf("%q gives %s, %v; want an error with %q", text, flag.String(), err, cause)
		}
	}
}

func TestTheCappedKeyGetsTheRolesScopesAndNoOthers(t *testing.T) {
	for held, want := range map[string]string{
		"model:chat tool:a.* tool:a.b_blocked delegate": "",
		"tool:a admin:keys delegate":                    "",
		"tool:a spend:request admin:audit delegate":     "tool:a spend:request",
		"tool:a delegate delegate":                      "tool:a delegate",
	} {
		if got := scopesToPassOn(strings.Fields(held)); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("of %s it passes on %v; want %q", held, got, want)
		}
	}
}
