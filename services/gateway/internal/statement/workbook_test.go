package statement

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/remit-gateway/remit/internal/testbed"
)

// workbook returns an xlsx file whose first sheet has some rows, after edit has changed it.
func workbook(edit func(*excelize.File), rows ...[]any) string {
	book := excelize.NewFile()
	if edit != nil {
		edit(book)
	}
	for i, row := range rows {
		testbed.Must(0, book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
	}
	return testbed.Must(book.WriteToBuffer()).String()
}

// repack replaces a text in every part of a workbook.
func repack(file, old, replacement string) string {
	var members []string
	for _, part := range testbed.Must(zip.NewReader(strings.NewReader(file), int64(len(file)))).File {
		content := string(testbed.Must(io.ReadAll(testbed.Must(part.Open()))))
		members = append(members, part.Name, strings.ReplaceAll(content, old, replacement))
	}
	return zipped(members...)
}

func TestAWorkbookReadsAsItsCellsAreShown(t *testing.T) {
	noon := time.Date(2026, time.December, 14, 12, 0, 30, 0, time.UTC)
	rows := [][]any{
		{"Card report"}, {}, {"Nonce", "Amount", "Currency", "Charged at", "Terminal"},
		{nonceA, 19.99, "EUR", noon, 7}, {nonceB, 18.6, "KWD", noon}, {}, {nonceB, "1.249,50", "EUR", "14.12.2026 12:00:30"}, {"Total", 1},
	}
	const want = `
charge 1999 EUR nonce=@A at=2026-12-14 12:00:30
charge 18600 KWD nonce=@B at=2026-12-14 12:00:30
charge 124950 EUR nonce=@B at=2026-12-14 12:00:30`
	clean := workbook(nil, rows...)
	from1904 := func(book *excelize.File) {
		testbed.Must(0, book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: new(true)}))
	}
	for name, file := range map[string]string{
		"as it is":          clean,
		"a binary fraction": repack(clean, "19.99", "19.989999999999998"),
		"an exponent":       repack(clean, "19.99", "1.999E+1"),
		"dates from 1904":   workbook(from1904, rows...),
		"beside a blank":    workbook(func(book *excelize.File) { testbed.Must(book.NewSheet("Empty")) }, rows...),
	} {
		equal(t, name, moves(t, file, Options{}, "at"), want+"\n"+`sheet "Sheet1": line 8: it looks like a total, and was skipped`)
	}
	expect(t, "zipped", moves(t, zipped("a.xlsx", clean), Options{}), `a.xlsx: sheet "Sheet1": line 8`)
	expect(t, "an exponent", moves(t, repack(clean, "19.99", "7.0000000000000007E-2"), Options{}), "charge 7 EUR")
	equal(t, "three places", moves(t, workbook(nil, rows[2], []any{nonceA, 18.625, "KWD"}), Options{}), "charge 18625 KWD nonce=@A")

	const csv = "nonce;amount;currency;charged_at;terminal\n@A;19,99;EUR;14.12.2026 12:00:30;7,0"
	if got := countBookings(t, Options{}, workbook(nil, rows[2:4]...), csv); got != 1 {
		t.Errorf("a row and its CSV are %d bookings", got)
	}
	payPal := workbook(nil, []any{"Date", "Time", "TimeZone", "Name", "Type", "Currency", "Gross"},
		[]any{noon.Truncate(24 * time.Hour), 0.75, "CET", "Shop", "General Payment", "EUR", -5})
	equal(t, "a time in its own cell", moves(t, payPal, Options{}, "at"), "charge 500 EUR at=2026-12-14 17:00:00")
}

func TestAWorkbookThatCannotBeReadSaysWhy(t *testing.T) {
	header := []any{"nonce", "amount", "currency"}
	clean := workbook(nil, header, []any{nonceA, 1.5, "EUR"}, []any{nonceB, 2.5, "EUR"})
	notes := func(book *excelize.File) {
		for _, name := range []string{"Notes", "Old"} {
			testbed.Must(book.NewSheet(name))
			testbed.Must(0, book.SetCellValue(name, "A1", "Remember"))
		}
		testbed.Must(0, book.SetSheetVisible("Old", false))
	}
	for want, file := range map[string]string{
		`sheet "Sheet1": line 2: amount "1.555" must have at most 2 decimal places`: repack(clean, "1.5", "1.555"),
		"the workbook is damaged":                 repack(clean, `<row r="3"`, `<row r="3`),
		"line 3: the row has more than 1000":      repack(clean, `r="C3"`, `r="XFD3"`),
		"a row or an element is longer":           repack(clean, `<row r="3">`, `<row r="3">`+strings.Repeat("<c/>", 200_000)),
		`sheet "Sheet1": line 1: the layout is`:   workbook(notes, []any{"Tag", "Betrag"}),
		`sheet "Notes": it has no header that is`: workbook(notes, header),
		`sheet "Old": it is hidden`:               workbook(notes, header),
		"this is an xls workbook":                 "\xd0\xcf\x11\xe0\xa1\xb1",
		"this is an OpenDocument workbook":        zipped("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
		"this is a PDF":                           "%PDF-1.7",
	} {
		expect(t, want, moves(t, file, Options{}), want)
	}

	// A small file can hold styles that take far more memory than their text.
	refusal, left := errors.New("no memory"), parserMemory+8<<20
	_, err := readFile(repack(clean, "</cellXfs>", strings.Repeat("<xf/>", 50_000)+"</cellXfs>"), Options{ClaimMemory: func(bytes int) error {
		left -= bytes
		if left < 0 {
			return refusal
		}
		return nil
	}})
	if !errors.Is(err, refusal) {
		t.Errorf("many styles: %v", err)
	}
}
