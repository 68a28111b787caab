package statement

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

// csvReader turns the rows of one CSV into records.
type csvReader struct {
	*reader
	// mark is the file's decimal mark, and order is its order of day and month. Each is "" if no row has shown it.
	mark, order string
	ids         idGenerator
	// refundSign is the sign with which the file writes refunds: 1 or -1, or 0 before the first.
	refundSign int
}

// readCSV reads a CSV twice, because any row may be the one that shows how the numbers and dates before it are written.
func (r *reader) readCSV(m member) error {
	marks := map[string]string{"point": point, "comma": comma}
	c := &csvReader{reader: r, mark: marks[r.Decimal], order: r.Dates, ids: idGenerator{}}
	if err := r.withText(m, false, func(text *bufio.Reader) error { return eachRow(text, c.detectFormats) }); err != nil {
		return err
	}
	return r.withText(m, true, func(text *bufio.Reader) error { return eachRow(text, c.addRow) })
}

// amount returns the row's amount and the column that it is from. amount_minor takes precedence where it is filled.
func (t *table) amount() (text string, name column) {
	if minor := t.cell(columnMinor); minor != "" || !t.has(columnMajor) {
		return minor, columnMinor
	}
	return t.cell(columnMajor), columnMajor
}

// detectFormats takes the decimal mark and the date order from the first rows that show them.
func (c *csvReader) detectFormats(row *table) error {
	if c.order == "" {
		c.order = dateOrderOf(row.cell(columnTime))
	}
	if text, name := row.amount(); c.mark == "" && strings.ContainsAny(text, point+comma) {
		if written, err := parseAmount(text, strings.ToUpper(row.cell(columnCurrency))); err == nil {
			c.mark = cmp.Or(written.mark(), assumedMark(row, written, name, 0))
		}
	}
	return nil
}

func (c *csvReader) addRow(row *table) (err error) {
	record := events.Record{Settlement: api.Settlement{
		SettlementID: row.cell(columnID), Type: api.SettlementType(row.cell(columnType)), TaskID: row.cell(columnTask),
		Nonce: row.cell(columnNonce), MerchantID: row.cell(columnMerchant), Currency: row.cell(columnCurrency),
	}}
	switch {
	case row.isTotal():
		c.warnf("line %d: it looks like a total, and was skipped", row.line)
		return nil
	case strings.ContainsRune(record.SettlementID+record.TaskID+record.Nonce+record.MerchantID, utf8.RuneError):
		return errors.New("an id is not in UTF-8; save the file as CSV UTF-8")
	case row.has(columnType) && record.Type == "":
		return errors.New("type must be charge or refund")
	}
	if err := cmp.Or(payment.CleanCurrency(&record.Currency), c.readAmount(row, &record), c.readTime(row, &record)); err != nil {
		return err
	}
	hasID := record.SettlementID != ""
	if !hasID {
		record.SettlementID = "csv" // The id is derived from the cleaned fields, and cleaning requires some id.
	}
	if err := payment.CleanSettlement(&record.Settlement); err != nil {
		return err
	}
	if !hasID {
		record.SettlementID = "csv/" + c.ids.id(
			record.Type, record.TaskID, record.Nonce, record.MerchantID, record.AmountMinor, record.Currency, record.ChargedAt.UnixMilli())
	}
	return cmp.Or(c.reader.ids.Check(&record.Settlement), c.add(record))
}

// isTotal reports whether the row is a total: its first filled cell says so, and it has no nonce, type or time of its
// own.
func (t *table) isTotal() bool {
	first := ""
	for _, cell := range t.cells {
		first = cmp.Or(first, string(columnOf(cell)))
	}
	isLabel := func(name column) bool { return t.cell(name) == "" || string(columnOf(t.cell(name))) == first }
	saysTotal := first == "total" || first == "totals" || first == "sum" || first == "grandtotal"
	return saysTotal && isLabel(columnNonce) && isLabel(columnType) && isLabel(columnTime)
}

func (c *csvReader) readTime(row *table, record *events.Record) error {
	text := row.cell(columnTime)
	if text == "" {
		return nil
	}
	when, err := parseTimestamp(text, c.order)
	if err != nil {
		return fmt.Errorf("charged_at %w", err)
	}
	record.ChargedAt = when.Time
	record.DateOnly = when.dateOnly
	return nil
}

func (c *csvReader) readAmount(row *table, record *events.Record) error {
	text, name := row.amount()
	places, known := money.Digits(record.Currency)
	if name == columnMinor {
		places = 0
	} else if !known {
		return fmt.Errorf("%.10q is not an ISO 4217 currency, so give its amount_minor", record.Currency)
	}
	written, err := parseAmount(text, record.Currency)
	if err == nil {
		record.AmountMinor, err = written.minor(cmp.Or(c.mark, written.mark(), assumedMark(row, written, name, places)), places)
	}
	if err == nil {
		err = c.checkSign(written.negative, strings.EqualFold(string(record.Type), string(api.Refund)))
	}
	switch {
	case err == nil:
		return nil
	case name == columnMinor:
		return fmt.Errorf("amount_minor %.30q %w", text, err)
	default:
		return fmt.Errorf("amount %.30q %w", text, err)
	}
}

// assumedMark returns the decimal mark of an ambiguous amount such as 18.600, if only one reading makes sense, and
// otherwise "". places is the number of decimal places of the amount's currency.
func assumedMark(row *table, written writtenAmount, name column, places int) string {
	mark := strings.Trim(written.digits, "0123456789")
	switch {
	case name == columnMinor && mark != "" && !strings.HasSuffix(written.digits,
		"000"): // Minor units have no fraction, so the mark separates thousands.
		return otherMark(mark)
	case places >= 3 && mark == point && row.separator == ',': // A comma-separated file does not use a decimal comma.
		return point
	default:
		return ""
	}
}

// checkSign allows a file to write its refunds as negative, if it does so for all of them. Any other sign could mean a
// reversal, and is rejected.
func (c *csvReader) checkSign(negative, refund bool) error {
	sign := 1
	if negative {
		sign = -1
	}
	switch {
	case !refund && negative:
		return errors.New("is below zero; write a charge above zero, and give money that came back the type refund")
	case refund && cmp.Or(c.refundSign, sign) != sign:
		return errors.New("has another sign than the refunds before it")
	case refund:
		c.refundSign = sign
	}
	return nil
}
