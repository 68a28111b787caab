package reports

import (
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
)

func TestANegativeAmountStaysANumberAndTextStaysText(t *testing.T) {
	var file strings.Builder
	report := &api.Report{Columns: []string{"customer", "cost_usd", "purchases"}, Rows: [][]string{{"-1", "-1.5", "-1"}}}
	if err := WriteCSV(&file, report); err != nil || !strings.HasSuffix(file.String(), "\r\n'-1,-1.5,-1\r\n") {
		t.Errorf("got %q and %v", file.String(), err)
	}
}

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
