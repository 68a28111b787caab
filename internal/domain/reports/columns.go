package reports

import (
	"regexp"
	"slices"

	"github.com/remit-gateway/remit/api"
)

// adjustmentColumn is the last column of a cost report. It names the closed month that a row belongs to, if any.
const adjustmentColumn = "adjustment_for"

var numericColumn = regexp.MustCompile(
	`_(usd|minor|s|in|out)$|^(calls|allowed|denied|pending|waiting|let_past|runs|users|asked|granted|expired|purchases)$`)

// IsNumeric reports whether the reports' column with this name holds numbers.
func IsNumeric(column string) bool { return numericColumn.MatchString(column) }

// OmitUnusedAdjustments removes the column adjustment_for from a result that has no adjustments.
func OmitUnusedAdjustments(report *api.Report) {
	last := len(report.Columns) - 1
	isAdjustment := func(row []string) bool { return row[last] != "" }
	if report.Columns[last] != adjustmentColumn || slices.ContainsFunc(report.Rows, isAdjustment) {
		return
	}
	report.Columns = report.Columns[:last]
	for i, row := range report.Rows {
		report.Rows[i] = row[:last]
	}
}
