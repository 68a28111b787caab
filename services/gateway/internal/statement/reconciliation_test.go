package statement

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

var updateReports = flag.Bool("update-reports", false, "rewrite the records in reconciliation's testdata/camt_reports.json")

// camtReport is a small camt file, in brief, together with the records that Read gives for it.
type camtReport struct {
	// Kind is 053 for a statement, and 054 for a notification.
	Kind string `json:"kind"`
	ID   string `json:"id"`
	// Entries are each an amount in euros, its direction, and any details as letter=amount. A direction may end in
	// -reversal, and a letter stands for the nonce that repeats it.
	Entries []string        `json:"entries"`
	Records []events.Record `json:"records"`
}

func (r camtReport) xml() string {
	message, part := "BkToCstmrStmt", "Stmt"
	if r.Kind == "054" {
		message, part = "BkToCstmrDbtCdtNtfctn", "Ntfctn"
	}
	var file strings.Builder
	fmt.Fprintf(&file, "<Document><%s><%s><Id>%s</Id>", message, part, r.ID)
	for _, entry := range r.Entries {
		fields := strings.Fields(entry)
		direction, reversal := strings.CutSuffix(fields[1], "-reversal")
		fmt.Fprintf(&file, `<Ntry><Amt Ccy="EUR">%s</Amt><CdtDbtInd>%s</CdtDbtInd><RvslInd>%t</RvslInd>`, fields[0], direction, reversal)
		file.WriteString("<BookgDt><Dt>2026-01-30</Dt></BookgDt><NtryDtls>")
		for _, detail := range fields[2:] {
			letter, amount, _ := strings.Cut(detail, "=")
			nonce := strings.Repeat(letter, 26)
			fmt.Fprintf(&file, `<TxDtls><Refs><EndToEndId>%s</EndToEndId></Refs><Amt Ccy="EUR">%s</Amt></TxDtls>`, nonce, amount)
		}
		file.WriteString("</NtryDtls></Ntry>")
	}
	fmt.Fprintf(&file, "</%s></%s></Document>", part, message)
	return file.String()
}

// Reconciliation tests its matching with records that are stored in a file, because it cannot import this package. To
// add a report there, write its kind, id and entries into the file, and run this test with -update-reports.
func TestTheReportsThatReconciliationIsTestedWithAreCurrent(t *testing.T) {
	path := testbed.Path("services/reconciliation/testdata/camt_reports.json")
	var reports []camtReport
	if err := json.Unmarshal(testbed.Must(os.ReadFile(path)), &reports); err != nil || len(reports) == 0 {
		t.Fatalf("%s lists no reports: %v", path, err)
	}
	for i, report := range reports {
		file := report.xml()
		got := recordsOf(testbed.Must(Read(strings.NewReader(file), int64(len(file)), Options{})))
		if *updateReports {
			reports[i].Records = got
		} else if !reflect.DeepEqual(got, report.Records) {
			t.Errorf("camt.%s %s %q gives\n%+v\nwant\n%+v", report.Kind, report.ID, report.Entries, got, report.Records)
		}
	}
	if *updateReports {
		encoded := testbed.Must(json.Marshal(reports, jsontext.WithIndent("  ")))
		testbed.Must(0, os.WriteFile(path, append(encoded, '\n'), 0o600))
	}
}
