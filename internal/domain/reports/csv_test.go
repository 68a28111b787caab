package reports

import "testing"

func TestNoCellCanStartAFormula(t *testing.T) {
	for cell, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)",
		"a; =1": "a; '=1", "\t=1": "\t'=1", "a;=1": "a;'=1", `a;"=1`: `a;"'=1`, "＝1": "'＝1",
		"ann@example.com": "ann@example.com", "2026-12-01": "2026-12-01", "0.01": "0.01",
	} {
		if got := escapeFormulas(cell); got != want {
			t.Errorf("%q became %q; want %q", cell, got, want)
		}
	}
}
