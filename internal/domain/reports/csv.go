package reports

import (
	"encoding/csv"
	"io"
	"strings"

	"github.com/remit-gateway/remit/api"
)

// WriteCSV writes a report so that a spreadsheet reads it as UTF-8, and takes no cell for a formula.
func WriteCSV(to io.Writer, report *api.Report) error {
	if _, err := io.WriteString(to, "\uFEFF"); err != nil {
		return err
	}
	out := csv.NewWriter(to)
	out.UseCRLF = true
	_ = out.Write(report.Columns) // Error has any failure
	for _, row := range report.Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = disarm(cell)
		}
		_ = out.Write(cells)
	}
	out.Flush()
	return out.Error()
}

// disarm also minds a spreadsheet that splits at semicolons or tabs, where a cell would begin in the middle of one.
// No report has a negative number.
func disarm(cell string) string {
	var safe strings.Builder
	begins := true
	for _, character := range cell {
		if begins && strings.ContainsRune("=+-@＝＋－＠", character) {
			safe.WriteByte('\'')
		}
		safe.WriteRune(character)
		begins = strings.ContainsRune(";\t\r\n", character) || (begins && (character == ' ' || character == '"'))
	}
	return safe.String()
}
