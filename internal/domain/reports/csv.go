package reports

import (
	"encoding/csv"
	"io"
	"strings"

	"github.com/remit-gateway/remit/api"
)

const (
	// byteOrderMark makes spreadsheets read a file as UTF-8.
	byteOrderMark = "\uFEFF"
	// formulaStarts has the characters that make a spreadsheet evaluate a cell, with their full-width forms.
	formulaStarts = "=+-@＝＋－＠"
	// otherSeparators has the characters other than the comma at which some spreadsheets start a new cell.
	otherSeparators = ";\t\r\n"
)

// WriteCSV writes a report as CSV that is safe to open in a spreadsheet. Agents choose some of the text in a report,
// such as run ids, so no cell may be evaluated as a formula. Numbers are written as they are, so that a negative one
// stays a number.
func WriteCSV(to io.Writer, report *api.Report) error {
	if _, err := io.WriteString(to, byteOrderMark); err != nil {
		return err
	}
	out := csv.NewWriter(to)
	out.UseCRLF = true
	_ = out.Write(report.Columns) // out.Error reports any failed write.
	numeric := make([]bool, len(report.Columns))
	for i, column := range report.Columns {
		numeric[i] = IsNumeric(column)
	}
	for _, row := range report.Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cell
			if !numeric[i] {
				cells[i] = escapeFormulas(cell)
			}
		}
		_ = out.Write(cells)
	}
	out.Flush()
	return out.Error()
}

// escapeFormulas puts an apostrophe before any character that would start a formula. A spreadsheet that splits at
// semicolons or tabs would start a cell in the middle of this one, so those places are escaped too.
func escapeFormulas(cell string) string {
	var escaped strings.Builder
	atCellStart := true
	for _, character := range cell {
		if atCellStart && strings.ContainsRune(formulaStarts, character) {
			escaped.WriteByte('\'')
		}
		escaped.WriteRune(character)
		isSkipped := character == ' ' || character == '"' // Spreadsheets skip these at the start of a cell.
		atCellStart = strings.ContainsRune(otherSeparators, character) || (atCellStart && isSkipped)
	}
	return escaped.String()
}
