package statement

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

// maxTitleLines limits the lines that are searched for the header.
const maxTitleLines = 100

// column is the name of a column, reduced to its letters and digits in lower case; see columnOf.
type column string

// The columns that Remit reads.
const (
	columnID       column = "settlementid"
	columnType     column = "type"
	columnTask     column = "taskid"
	columnNonce    column = "nonce"
	columnMerchant column = "merchantid"
	columnMinor    column = "amountminor"
	columnMajor    column = "amount"
	columnCurrency column = "currency"
	columnTime     column = "chargedat"
)

var columns = []column{columnID, columnType, columnTask, columnNonce, columnMerchant, columnMinor, columnMajor, columnCurrency, columnTime}

// columnOf normalizes a title, so that "Settlement ID" and "settlement_id" name the same column.
func columnOf(title string) column {
	return column(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, title))
}

// table is a cursor in a CSV: its header, and its current row.
type table struct {
	separator rune
	// indexes has the position of each known column that the file has.
	indexes map[column]int
	// width is the number of columns in the header, including unknown ones.
	width int
	// line and cells are those of the current row.
	line  int
	cells []string
}

func (t *table) has(name column) bool {
	_, has := t.indexes[name]
	return has
}

// cell returns a cell of the current row, or "". It strips white space, and the ="..." or ' with which a spreadsheet
// keeps a value as text.
func (t *table) cell(name column) string {
	index, has := t.indexes[name]
	if !has || index >= len(t.cells) {
		return ""
	}
	text := strings.TrimSpace(t.cells[index])
	if quoted, ok := strings.CutPrefix(text, `="`); ok && strings.HasSuffix(quoted, `"`) {
		return strings.TrimSuffix(quoted, `"`)
	}
	return strings.TrimPrefix(text, "'")
}

func rowReader(text io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(text)
	rows.Comma = separator
	rows.FieldsPerRecord = -1
	rows.ReuseRecord = true
	rows.TrimLeadingSpace = separator != '\t'
	return rows
}

// eachRow finds the header, which may be below a title, and then visits each row that is not blank.
func eachRow(text *bufio.Reader, visit func(*table) error) error {
	t, err := findHeader(text)
	if err != nil {
		return err
	}
	limiter := &unitLimiter{Reader: text}
	rows := rowReader(limiter, t.separator)
	headerLine := t.line
	for {
		t.cells, err = rows.Read()
		if limiter.read > maxUnitBytes {
			return atLine(t.line+1, errUnitTooLong)
		}
		limiter.endUnit()
		switch parseErr, malformed := errors.AsType[*csv.ParseError](err); {
		case errors.Is(err, csv.ErrBareQuote):
			return atLine(headerLine+parseErr.Line, errors.New(`a cell with a " in it must be in quotes, with that one doubled`))
		case malformed:
			return atLine(headerLine+parseErr.StartLine, errors.New("a quote is not closed where its cell ends"))
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return errors.New("it cannot be unpacked")
		}
		line, _ := rows.FieldPos(0)
		t.line = headerLine + line
		filled := func(cell string) bool { return strings.Trim(cell, " \t\u00a0\x1a") != "" }
		switch {
		case !slices.ContainsFunc(t.cells, filled) ||
			columnOf(t.cell(columnCurrency)) == columnCurrency: // Skip it, as well as a repeated header.
		case slices.ContainsFunc(t.cells[min(t.width, len(t.cells)):], filled):
			return atLine(t.line, fmt.Errorf("the row has more cells than the header; one with %q in it must be in quotes", t.separator))
		default:
			if err := visit(t); err != nil {
				return atLine(t.line, err)
			}
		}
	}
}

// findHeader reads up to the first line that has the required columns, with any of the usual separators. If there is none,
// its error says what the closest line lacks.
func findHeader(text *bufio.Reader) (*table, error) {
	closest := &table{line: 1}
	for line := 1; line <= maxTitleLines; line++ {
		written, err := text.ReadSlice('\n')
		for _, separator := range ",;\t|" {
			t, duplicate := parseHeader(string(written), separator, line)
			switch {
			case t.missing() == nil && duplicate != "":
				return nil, atLine(line, fmt.Errorf("the header has the column %.30q twice", duplicate))
			case t.missing() == nil:
				return t, nil
			case len(t.indexes) > len(closest.indexes):
				closest = t
			}
		}
		if err != nil {
			break
		}
	}
	missing := strings.Join(closest.missing(), " and ")
	return nil, atLine(closest.line, fmt.Errorf("this is neither a camt file nor a CSV with a header that has %s", missing))
}

// parseHeader reads one line as a header. It also returns the title of a known column that appears twice, or "".
func parseHeader(text string, separator rune, line int) (t *table, duplicate string) {
	titles, _ := rowReader(strings.NewReader(text), separator).Read()
	t = &table{separator: separator, indexes: map[column]int{}, width: len(titles), line: line}
	for index, title := range titles {
		if name := columnOf(title); t.has(name) {
			duplicate = title
		} else if slices.Contains(columns, name) {
			t.indexes[name] = index
		}
	}
	return t, duplicate
}

// missing lists the required columns that the header lacks. Without them, no record could be matched to a payment.
func (t *table) missing() (names []string) {
	if !t.has(columnNonce) {
		names = append(names, "nonce")
	}
	if !t.has(columnMinor) && !t.has(columnMajor) {
		names = append(names, "amount_minor (or amount)")
	}
	if !t.has(columnCurrency) {
		names = append(names, "currency")
	}
	return names
}
