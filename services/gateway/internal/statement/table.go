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

// maxTitleLines is how far down a header is looked for.
const maxTitleLines = 100

// column is one that Remit reads, named by its letters alone.
type column string

// The columns.
const (
	columnID, columnType, columnTask, columnNonce, columnMerchant column = "settlementid", "type", "taskid", "nonce", "merchantid"
	columnMinor, columnMajor, columnCurrency, columnTime          column = "amountminor", "amount", "currency", "chargedat"
)

var columns = []column{columnID, columnType, columnTask, columnNonce, columnMerchant, columnMinor, columnMajor, columnCurrency, columnTime}

func columnOf(title string) column {
	return column(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, title))
}

// table is a CSV, at one of its rows.
type table struct {
	separator rune
	// places says where each column is that the file has. width counts all of the header's.
	places map[column]int
	width  int
	line   int
	cells  []string
}

func (t *table) has(name column) bool {
	_, has := t.places[name]
	return has
}

// cell is without the spaces around it, and without what a spreadsheet puts there to keep it text.
func (t *table) cell(name column) string {
	place, has := t.places[name]
	if !has || place >= len(t.cells) {
		return ""
	}
	text := strings.TrimSpace(t.cells[place])
	if quoted, ok := strings.CutPrefix(text, `="`); ok && strings.HasSuffix(quoted, `"`) {
		return strings.TrimSuffix(quoted, `"`)
	}
	return strings.TrimPrefix(text, "'")
}

func rowReader(text io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(text)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord, rows.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return rows
}

// eachRow finds the header below any title, and visits each row after it that has something in it.
func eachRow(text *bufio.Reader, visit func(*table) error) error {
	t, err := findHeader(text)
	if err != nil {
		return err
	}
	pieces := &pieceReader{Reader: text}
	rows, headerLine := rowReader(pieces, t.separator), t.line
	for {
		t.cells, err = rows.Read()
		if pieces.read > maxPieceBytes {
			return atLine(t.line+1, errLongPiece)
		}
		pieces.endPiece()
		switch fault, malformed := errors.AsType[*csv.ParseError](err); {
		case errors.Is(err, csv.ErrBareQuote):
			return atLine(headerLine+fault.Line, errors.New(`a cell with a " in it must be in quotes, with that one doubled`))
		case malformed:
			return atLine(headerLine+fault.StartLine, errors.New("a quote is not closed where its cell ends"))
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return errors.New("it cannot be unpacked")
		}
		line, _ := rows.FieldPos(0)
		t.line = headerLine + line
		filled := func(cell string) bool { return strings.Trim(cell, " \t\u00a0\x1a") != "" }
		switch {
		case !slices.ContainsFunc(t.cells, filled) || columnOf(t.cell(columnCurrency)) == columnCurrency: // or the header again
		case slices.ContainsFunc(t.cells[min(t.width, len(t.cells)):], filled):
			return atLine(t.line, fmt.Errorf("the row has more cells than the header; one with %q in it must be in quotes", t.separator))
		default:
			if err := visit(t); err != nil {
				return atLine(t.line, err)
			}
		}
	}
}

func findHeader(text *bufio.Reader) (*table, error) {
	closest := &table{line: 1}
	for line, end := 1, error(nil); line <= maxTitleLines && end == nil; line++ {
		var written []byte
		written, end = text.ReadSlice('\n')
		for _, separator := range ",;\t|" {
			titles, _ := rowReader(strings.NewReader(string(written)), separator).Read()
			t := &table{separator: separator, places: map[column]int{}, width: len(titles), line: line}
			var twice string
			for place, title := range titles {
				if name := columnOf(title); t.has(name) {
					twice = title
				} else if slices.Contains(columns, name) {
					t.places[name] = place
				}
			}
			switch {
			case t.missing() == nil && twice != "":
				return nil, atLine(line, fmt.Errorf("the header has the column %.30q twice", twice))
			case t.missing() == nil:
				return t, nil
			case len(t.places) > len(closest.places):
				closest = t
			}
		}
	}
	return nil, atLine(closest.line, fmt.Errorf("this is no camt file, and no CSV with a header that has %s", strings.Join(closest.missing(), " and ")))
}

// missing names the columns without which no record could match.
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
