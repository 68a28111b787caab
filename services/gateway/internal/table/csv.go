package table

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
)

// CSV reads a table from UTF-8 text whose lines end in a line feed. Its separator is a comma, a semicolon, a tab or a bar.
func CSV(text *bufio.Reader, visit Visitor) error {
	header, err := findHeader(text, visit)
	if err != nil {
		return err
	}
	limiter := &Limiter{Reader: text}
	rows := rowReader(limiter, header.Separator)
	row := header
	for {
		cells, err := rows.Read()
		if limiter.read > MaxUnitBytes {
			return AtLine(row.Line+1, errUnitTooLong)
		}
		limiter.EndUnit()
		switch parseErr, malformed := errors.AsType[*csv.ParseError](err); {
		case errors.Is(err, csv.ErrBareQuote):
			return AtLine(header.Line+parseErr.Line, errors.New(`a cell with a " in it must be in quotes, with that one doubled`))
		case malformed:
			return AtLine(header.Line+parseErr.StartLine, errors.New("a quote is not closed where its cell ends"))
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return errors.New("it cannot be unpacked")
		}
		line, _ := rows.FieldPos(0)
		row.Line = header.Line + line
		row.Cells = clean(cells)
		if anyFilled(cells[min(len(header.Cells), len(cells)):]) {
			return AtLine(row.Line, fmt.Errorf("the row has more cells than the header; one with %q in it must be in quotes", row.Separator))
		}
		if !hasData(row, header) {
			continue
		}
		if err := visit.Row(row); err != nil {
			return AtLine(row.Line, err)
		}
	}
}

func rowReader(text io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(text)
	rows.Comma = separator
	rows.FieldsPerRecord = -1
	rows.ReuseRecord = true
	rows.TrimLeadingSpace = separator != '\t'
	return rows
}

// findHeader reads up to the first line that the visitor accepts.
func findHeader(text *bufio.Reader, visit Visitor) (Row, error) {
	for line := 1; line <= maxTitleLines; line++ {
		written, readErr := text.ReadSlice('\n')
		for _, separator := range ",;\t|" {
			titles, _ := rowReader(strings.NewReader(string(written)), separator).Read()
			if len(titles) > maxColumns {
				return Row{}, AtLine(line, errTooWide)
			}
			header := Row{Line: line, Cells: clean(titles), Separator: separator}
			if accepted, err := visit.Header(header); accepted || err != nil {
				return header, AtLine(line, err)
			}
		}
		if readErr != nil {
			break
		}
	}
	return Row{}, ErrNoHeader
}
