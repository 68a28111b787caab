package statement

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	encoding "golang.org/x/text/encoding/unicode"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

func fixture(name string) string { return string(testbed.Must(os.ReadFile("testdata/" + name))) }

func recordsOf(statement *Statement) (all []events.Record) {
	testbed.Must(0, statement.Batches(func(batch []events.Record) error { all = append(all, batch...); return nil }))
	return all
}

// read reads a file, and returns a line for each record and warning, or else the error.
func read(file string, options Options) string {
	statement, err := Read(strings.NewReader(file), int64(len(file)), options)
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, r := range recordsOf(statement) {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(r.SettlementID, r.Type, r.TaskID, r.Nonce, r.MerchantID,
			r.Payee, r.AmountMinor, r.Currency,
			r.ChargedAt.Format(time.RFC3339),
			map[bool]string{true: "day"}[r.DateOnly], map[bool]string{true: "reverses"}[r.Reverses])), " "))
	}
	return strings.Join(append(lines, statement.Warnings...), "\n")
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s: got\n%s\nwant\n%s", what, got, want)
	}
}

func zipped(members ...string) string {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for ; len(members) > 0; members = members[2:] {
		testbed.Must(testbed.Must(archive.Create(members[0])).Write([]byte(members[1])))
	}
	_ = archive.Close()
	return file.String()
}

const charges = `ch-1001 charge restock AAAAABBBBBCCCCCDDDDDEEEEE2 supplier-4421 124950 EUR 2026-12-01T09:30:00Z
ch-1002 charge restock AAAAABBBBBCCCCCDDDDDEEEEE3 supplier-4421 100 JPY 2026-12-14T17:05:10Z
ch-1003 charge restock AAAAABBBBBCCCCCDDDDDEEEEE4 supplier-4421 18600 KWD 2026-12-15T08:00:00Z
ch-1004 charge 10000 USDC 2026-12-20T23:59:59Z
re-1001 refund restock AAAAABBBBBCCCCCDDDDDEEEEE2 supplier-4421 4950 EUR 2026-12-28T12:00:00Z`

func TestACSVReadsTheSameHoweverItIsSaved(t *testing.T) {
	clean := fixture("charges.csv")
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	dates := func(layout string) string {
		return regexp.MustCompile(`2026-\S+`).ReplaceAllStringFunc(clean, func(text string) string {
			return `"` + testbed.Must(time.Parse(time.RFC3339, text)).In(time.FixedZone("",
				3600*strings.Count(layout, "-07"))).Format(layout) + `"`
		})
	}
	for name, file := range map[string]string{
		"as it is":        clean,
		"decimal commas":  replace(",", ";", "1249.50", "1.249,50", ".", ","),
		"tabs and spaces": replace(",", "\t", "1249.50", " 1 249.50 € ", "\n", "\r\n"),
		"thousands":       replace("1249.50", `"1,249.50"`, "49.50,", "-49.50,"),
		"a title": "\ufeffsep=,\n\"Charges\" of Müller, Inc.\n,,\n" + replace("settlement_id", "Settlement ID", "charge,",
			"Charge,", "EUR", "eur"),
		"empty rows":        replace("\n", "\r,,,\r\r") + "Total,,,,,1368.11,,",
		"a small nonce":     replace("AAAAABBBBBCCCCCDDDDDEEEEE", "aaaaabbbbbcccccdddddeeeee", "ch-1001", `"=""ch-1001"""`),
		"UTF-16":            testbed.Must(encoding.UTF16(encoding.LittleEndian, encoding.UseBOM).NewEncoder().String(clean)),
		"zipped":            zipped("__MACOSX/._a.csv", "\x00", "a.CSV", clean),
		"minor units":       replace("amount", "amount_minor", "1249.50", `"124,950"`, "18.60", "18600", "0.01", "10000", "49.50", "4950.0"),
		"dates with points": dates("02.01.2006 15:04:05"), "day first": dates("2/1/06 15:04:05"), "month first": dates("1/2/2006 3:04:05 PM"),
		"month names": dates("Jan 2, 2006, 15:04:05 UTC"), "another zone": dates("2006-01-02 15:04:05.000 -0700"),
	} {
		expect(t, name, read(file, Options{}), charges)
	}
}

func TestAnAmbiguousCSVIsNeverGuessedAt(t *testing.T) {
	table := func(amount, currency, date string) string {
		return fmt.Sprintf("settlement_id;type;nonce;amount;currency;charged_at\n\na;charge;N;%s;%s;%s\n", amount, currency, date)
	}
	for _, each := range []struct {
		file    string
		options Options
		want    string
	}{
		{table("1.234", "EUR", ""), Options{}, `line 3: amount "1.234" may have a decimal mark or a thousands mark`},
		{table("1.234", "EUR", ""), Options{Decimal: "comma"}, "123400 EUR"},
		{table("18,600", "KWD", ""), Options{}, "may have a decimal mark"},
		{table("18,600", "KWD", "") + "b;charge;N;0,5;KWD", Options{}, "18600 KWD"},
		{table("1,50", "EUR", "") + "b;charge;N;2.50;EUR", Options{}, `line 4: amount "2.50" is no number with the decimal mark ","`},
		{table("18.6001", "KWD", ""), Options{}, "at most 3 decimal places"},
		{table("1.5", "JPY", ""), Options{}, "at most 0 decimal places"},
		{table("1.2E+11", "JPY", ""), Options{}, "may have lost digits"},
		{table("1,2495E+03", "EUR", ""), Options{}, "may have lost digits"},
		{table("1,24950E+03", "EUR", ""), Options{}, "124950 EUR"},
		{"nonce;amount_minor;currency\nN;12.000;EUR\nN;1.250;EUR", Options{}, "12000 EUR"},
		{table("$5", "EUR", ""), Options{}, "is no amount in EUR"},
		{table("-5", "EUR", ""), Options{}, "is below zero"},
		{table("5", "EUR", "01/02/2026"), Options{}, `line 3: charged_at "01/02/2026" may have the day or the month first`},
		{table("5", "EUR", "01/02/2026"), Options{Dates: "mdy"}, "2026-01-02T00:00:00Z day"},
		{table("5", "EUR", "01/02/2026") + "b;charge;N;5;EUR;13/02/2026", Options{}, "2026-02-01T00:00:00Z day"},
		{table("5", "EUR", "02/13/2026") + "b;charge;N;5;EUR;13/02/2026", Options{}, "line 4: charged_at"},
		{table("5", "EUR", "46357.5"), Options{}, "2026-12-01T12:00:00Z"},
		{table("5", "EUR", "1796126400"), Options{}, "2026-12-01T12:00:00Z"},
		{table("5", "EUR", "") + "a;charge;N;6;EUR", Options{}, `line 4: the settlement_id "a" has come before`},
		{table("5", "EUR", "") + "b;charge;M\xfcller;6;EUR", Options{}, "line 4: the text is not in UTF-8"},
		{table("5", "EUR", "") + `b;charge;"N;6;EUR`, Options{}, "line 4: a quote is not closed"},
		{"nonce,currency,amount\nN,EUR,12,50", Options{}, "line 2: the row has more cells than the header"},
		{"Title\nnonse,amount,currency\nN,1,EUR", Options{}, `line 2: the layout is not known: the header has ["nonse" `},
		{"", Options{}, "the file is empty"},
		{zipped("[Content_Types].xml", "<Types/>"), Options{}, "the workbook is damaged"},
		{zipped("a.pdf", "%PDF"), Options{}, "the ZIP holds no camt, MT940, CSV or xlsx file"},
		{zipped("a.csv", "x")[:40], Options{}, "the ZIP is damaged"},
	} {
		expect(t, each.file, read(each.file, each.options), each.want)
	}
}

// The ids are in users' logs. If one changed, a file imported again would count again.
func TestEqualRowsWithoutIDsAreTwoRecordsEveryTime(t *testing.T) {
	expect(t, "the ids", read("nonce,amount,currency\nN,1,EUR\nN,1.00,eur\n", Options{}),
		"csv/hciPXZ1ANePOO_9p charge N 100 EUR 0001-01-01T00:00:00Z\ncsv/YUKx_BmhAcaq4D6D charge N 100 EUR")
}

const statement = `R-1/ivj7h7M2tHr3euZ- charge AAAAABBBBBCCCCCDDDDDEEEEE2 DE89370400440532013000 32956 EUR 2026-12-14T00:00:00Z day
R-1/1BEy4KVB48Ww0g4u charge AAAAABBBBBCCCCCDDDDDEEEEE3 10000 EUR 2026-12-14T00:00:00Z day
camt/dxu3JBQxIcNfuYWu charge AAAAABBBBBCCCCCDDDDDEEEEE4 100 JPY 2026-12-14T12:15:00Z
camt/h3khl3pt8aILSTF5 refund AAAAABBBBBCCCCCDDDDDEEEEE5 18600 KWD 2026-12-14T00:00:00Z day
camt/ZYIt9YHJrb0kmGtG credit 500000 EUR 2026-12-14T00:00:00Z day
entries that are not booked were skipped: 1`

func TestAStatementGivesItsBookedPayments(t *testing.T) {
	clean := fixture("statement.xml")
	for name, file := range map[string]string{
		"as it is":   clean,
		"version 02": strings.NewReplacer("001.08", "001.02", "<Sts><Cd>BOOK</Cd>", "<Sts>BOOK", "\n", "\r").Replace(clean),
		"Latin-1":    strings.NewReplacer("UTF-8", "ISO-8859-1", "ü", "\xfc").Replace(clean),
		"UTF-16": testbed.Must(encoding.UTF16(encoding.BigEndian,
			encoding.UseBOM).NewEncoder().String(strings.Replace(clean, "UTF-8", "UTF-16", 1))),
		"prefixed": strings.Replace(regexp.MustCompile(`<(/?)([A-Z])`).ReplaceAllString(clean, "<${1}c:$2"), "xmlns", "xmlns:c", 1),
	} {
		expect(t, name, read(file, Options{}), statement)
	}
	expect(t, "zipped", read(zipped("2026-12-14.C53", clean, "note.pdf", "%PDF"), Options{}),
		"note.pdf: it is not a camt, MT940, CSV or xlsx file, and was skipped")

	for _, each := range [][3]string{
		{"18.60", "18.6001", `line 24: the amount "18.6001" of KWD must have at most 3 decimal places; nothing was imported`},
		{`<Amt Ccy="JPY">100</Amt>`, "", "line 19: an amount is missing"},
		{"<CdtDbtInd>DBIT", "<CdtDbtInd>X", "line 8: an entry needs a CdtDbtInd"},
		{"</Document>", "", "the XML is malformed (unexpected EOF)"},
		{"R-1", "&secret;", "line 10: the XML is malformed"},
		{"camt.053", "camt.055", "line 2: this is a camt.055.001.08"},
		{"BkToCstmrStmt", "Other", "not a camt.052, camt.053 or camt.054"},
		{"R-1", strings.Repeat("<a>", 100), "nests deeper than 64 levels"},
		{"429.56", "430.06", "charge 50 EUR"},
		{"429.56", "400.00", "line 8: the entry's 2 details do not give its amount"},
		{"CRDT</CdtDbtInd><RvslInd>", "DBIT</CdtDbtInd><RvslInd>", "18600 KWD 2026-12-14T00:00:00Z day reverses"},
	} {
		expect(t, each[1], read(strings.ReplaceAll(clean, each[0], each[1]), Options{}), each[2])
	}
	expect(t, "a bad member", read(zipped("a.xml", clean, "b.xml", clean[:900]), Options{}), "b.xml: line 16")
}

func FuzzRead(f *testing.F) {
	f.Add(fixture("charges.csv"))
	f.Add(fixture("statement.xml"))
	f.Add(zipped("a.csv", fixture("charges.csv")))
	f.Fuzz(func(t *testing.T, file string) {
		statement, err := Read(strings.NewReader(file), int64(len(file)), Options{})
		if err != nil {
			return
		}
		for _, record := range recordsOf(statement) {
			if record.AmountMinor < 1 || record.SettlementID == "" || len(record.SettlementID) > 128 {
				t.Errorf("%+v cannot be recorded", record)
			}
		}
	})
}
