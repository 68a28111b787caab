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

// csvReader makes records of one table's rows.
type csvReader struct {
	*reader
	// mark and order are how the file writes numbers and dates, or "" if no row shows it.
	mark, order string
	ids         occurrences
	// refundSign is 1 or -1 once a refund has been read.
	refundSign int
}

// readCSV reads a table twice, since any row may show how the ones before it are meant.
func (r *reader) readCSV(m member) error {
	c := &csvReader{reader: r, mark: map[string]string{"point": point, "comma": comma}[r.Decimal], order: r.Dates, ids: occurrences{}}
	if err := r.text(m, false, func(text *bufio.Reader) error { return eachRow(text, c.survey) }); err != nil {
		return err
	}
	return r.text(m, true, func(text *bufio.Reader) error { return eachRow(text, c.takeRow) })
}

func (t *table) amount() (text string, name column) {
	if minor := t.cell(columnMinor); minor != "" || !t.has(columnMajor) {
		return minor, columnMinor
	}
	return t.cell(columnMajor), columnMajor
}

func (c *csvReader) survey(row *table) error {
	if c.order == "" {
		c.order = orderOf(row.cell(columnTime))
	}
	if text, name := row.amount(); c.mark == "" && strings.ContainsAny(text, point+comma) {
		if written, err := readFigure(text, strings.ToUpper(row.cell(columnCurrency))); err == nil {
			c.mark = cmp.Or(written.mark(), assumedMark(row, written, name, 0))
		}
	}
	return nil
}

func (c *csvReader) takeRow(row *table) (err error) {
	record := events.Record{Settlement: api.Settlement{
		SettlementID: row.cell(columnID), Type: api.SettlementType(row.cell(columnType)), TaskID: row.cell(columnTask),
		Nonce: row.cell(columnNonce), MerchantID: row.cell(columnMerchant), Currency: row.cell(columnCurrency),
	}}
	switch {
	case row.isTotal():
		c.warnf("line %d: it is taken for a total, and was passed over", row.line)
		return nil
	case strings.ContainsRune(record.SettlementID+record.TaskID+record.Nonce+record.MerchantID, utf8.RuneError):
		return errors.New("an id is not in UTF-8; save the file as CSV UTF-8")
	case row.has(columnType) && record.Type == "":
		return errors.New("type must be charge or refund")
	}
	if err := cmp.Or(payment.CleanCurrency(&record.Currency), c.takeAmount(row, &record), c.takeTime(row, &record)); err != nil {
		return err
	}
	derived := record.SettlementID == ""
	record.SettlementID = cmp.Or(record.SettlementID, "csv")
	if err := payment.CleanSettlement(&record.Settlement); err != nil {
		return err
	} else if derived {
		record.SettlementID = "csv/" + c.ids.id(record.Type, record.TaskID, record.Nonce, record.MerchantID, record.AmountMinor, record.Currency, record.ChargedAt.UnixMilli())
	}
	return cmp.Or(c.reader.ids.Check(&record.Settlement), c.add(record))
}

// isTotal is true for a row that says so in its first cell, and is no record.
func (t *table) isTotal() bool {
	first := ""
	for _, cell := range t.cells {
		first = cmp.Or(first, string(columnOf(cell)))
	}
	isLabel := func(name column) bool { return t.cell(name) == "" || string(columnOf(t.cell(name))) == first }
	return (first == "total" || first == "totals" || first == "sum" || first == "grandtotal") && isLabel(columnNonce) && isLabel(columnType) && isLabel(columnTime)
}

func (c *csvReader) takeTime(row *table, record *events.Record) error {
	if text := row.cell(columnTime); text != "" {
		when, err := readMoment(text, c.order)
		if record.ChargedAt, record.DateOnly = when.Time, when.dateOnly; err != nil {
			return fmt.Errorf("charged_at %w", err)
		}
	}
	return nil
}

func (c *csvReader) takeAmount(row *table, record *events.Record) error {
	text, name := row.amount()
	places, known := money.Digits(record.Currency)
	if name == columnMinor {
		places = 0
	} else if !known {
		return fmt.Errorf("%.10q is no currency of ISO 4217, so give its amount_minor", record.Currency)
	}
	written, err := readFigure(text, record.Currency)
	if err == nil {
		record.AmountMinor, err = written.minor(cmp.Or(c.mark, written.mark(), assumedMark(row, written, name, places)), places)
	}
	if err == nil {
		err = c.checkSign(written.negative, strings.EqualFold(string(record.Type), string(api.Refund)))
	}
	if err != nil && name == columnMinor {
		return fmt.Errorf("amount_minor %.30q %w", text, err)
	} else if err != nil {
		return fmt.Errorf("amount %.30q %w", text, err)
	}
	return nil
}

// assumedMark settles a figure such as 18.600 where one reading alone makes sense, and otherwise returns "".
func assumedMark(row *table, written figure, name column, places int) string {
	mark := strings.Trim(written.digits, "0123456789")
	switch {
	case name == columnMinor && mark != "" && !strings.HasSuffix(written.digits, "000"): // minor units have no fractions
		return otherMark(mark)
	case places >= 3 && mark == point && row.separator == ',':
		return point
	default:
		return ""
	}
}

// checkSign lets a file write all its refunds below zero. A sign that differs may mean a reversal, which is not guessed at.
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
