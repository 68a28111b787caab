// Package table splits CSV files and xlsx workbooks into rows of text, and finds their header below any title. It gives
// no meaning to the columns.
//
//   - csv.go and workbook.go read the two formats.
//   - limit.go keeps a parser from holding too much of a file at once.
package table

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// maxTitleLines limits the lines that are searched for the header.
//
//remit:limit Reconciliation | count | Lines above the header of a CSV or a sheet
const maxTitleLines = 100

// maxColumns limits the width of a table.
//
//remit:limit Reconciliation | count | Columns of a CSV or a sheet
const maxColumns = 1000

var errTooWide = fmt.Errorf("the row has more than %d columns", maxColumns)

// ErrNoHeader is returned if Visitor.Header has accepted none of the first lines.
var ErrNoHeader = errors.New("the header was not found")

// Row is a line of a CSV, or a row of a sheet.
type Row struct {
	// Line counts from 1, as an editor or a spreadsheet does.
	Line int
	// Cells has no white space around its values. It is reused for the next row, and may be shorter than the header.
	Cells []string
	// Separator is that of a CSV. It is 0 in a workbook, where a number has a decimal point whatever its format, and
	// a date is a number of days.
	Separator rune
	// From1904 is true in a workbook that counts its days from 1904, and not from 1900.
	From1904 bool
}

// Cell returns the cell at an index, or "" if the row is too short.
func (r Row) Cell(index int) string {
	if index >= len(r.Cells) {
		return ""
	}
	return r.Cells[index]
}

// Visitor receives the rows of a table. An error from either function ends the reading, and is returned with its line.
type Visitor struct {
	// Header is offered each of the first lines until it accepts one. A line of a CSV is offered once for each separator.
	Header func(Row) (accepted bool, err error)
	// Row gets each later row that is neither blank nor a repetition of the header.
	Row func(Row) error
}

// Reader passes a table to a visitor. It starts from the top each time that it is called.
type Reader func(Visitor) error

// Key reduces a title or a value to its letters and digits in lower case, so that "Settlement ID" equals "settlement_id".
func Key(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKC.String(text))
}

// AtLine puts a line's number before an error. It returns nil for nil.
func AtLine(line int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d: %w", line, err)
}

// clean strips white space from each cell, and the ="..." or ' with which a spreadsheet keeps a value as text.
func clean(cells []string) []string {
	for i, cell := range cells {
		cell = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == '\x1a' })
		if quoted, ok := strings.CutPrefix(cell, `="`); ok && strings.HasSuffix(quoted, `"`) {
			cells[i] = strings.TrimSuffix(quoted, `"`)
		} else {
			cells[i] = strings.TrimPrefix(cell, "'")
		}
	}
	return cells
}

func anyFilled(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool { return cell != "" })
}

// hasData reports whether a row is neither blank nor a repetition of the header.
func hasData(row, header Row) bool {
	for i, cell := range row.Cells {
		// A file that was appended to another may have kept its byte order mark.
		if cell != "" && !strings.EqualFold(strings.TrimPrefix(cell, "\ufeff"), header.Cell(i)) {
			return true
		}
	}
	return false
}
