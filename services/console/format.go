package console

import (
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/reports"
)

// templateFuncs are the functions that templates can call. None of them returns markup, so html/template escapes all
// their results.
var templateFuncs = template.FuncMap{
	"link":            link,
	"list":            func(items ...any) []any { return items },
	"join":            strings.Join,
	"usd":             api.USD.Dollars,
	"money":           money.Format,
	"count":           formatCount,
	"time":            formatTime,
	"label":           formatLabel,
	"json":            formatJSON,
	"showInvisible":   showInvisible,
	"meter":           newMeter,
	"cell":            reportCell,
	"isNumericColumn": reports.IsNumeric,
	"freezeKinds":     freezeKinds,
	"freezeFilters":   freezeFilters,
}

// formatCount puts a comma between each three digits of a count, which may be an integer or a string of digits.
func formatCount(count any) string {
	digits := fmt.Sprint(count)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func formatTime(t time.Time) string { return t.UTC().Format("2 Jan 2006 15:04:05") }

// formatLabel turns a code, such as read_only, into words.
func formatLabel(code any) string { return strings.ReplaceAll(fmt.Sprint(code), "_", " ") }

// formatJSON indents a JSON value, and spells out its invisible characters.
func formatJSON(value []byte) string {
	indented := jsontext.Value(value).Clone()
	_ = indented.Indent(jsontext.WithIndent("  ")) // on failure, as for a missing value, it is left unchanged
	return showInvisible(string(indented))
}

// showInvisible spells out the characters that a browser shows as nothing, or that reorder the text around them. Line
// feeds and tabs stay. It uses JSON's escapes, so that formatted JSON still has the same value.
func showInvisible(text string) string {
	var shown strings.Builder
	for _, character := range text {
		if character == '\n' || character == '\t' || !unicode.In(character, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) {
			shown.WriteRune(character)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, character) {
			fmt.Fprintf(&shown, `\u%04x`, unit)
		}
	}
	return shown.String()
}

// reportCell returns a row's value in the named column, or "" if the report has no such column.
func reportCell(report *api.Report, row []string, column string) string {
	if at := slices.Index(report.Columns, column); at >= 0 {
		return row[at]
	}
	return ""
}
