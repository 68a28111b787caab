// Package books turns the costs of a month into a balanced journal. It does no I/O.
//
// month.go has the calendar month, and journal.go assigns costs to accounts, rounds them, and writes the file.
package books

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

const (
	monthLayout = "2006-01"
	// firstYear is the first year that can be closed. The view purchase_costs dates nothing before it.
	firstYear = 2000
)

// Month is a calendar month in UTC, written as in 2026-12. Months compare as their texts do, and the empty Month comes
// before all others.
type Month string

// ParseMonth reads a month. The error is an *api.Problem.
func ParseMonth(text string) (Month, error) {
	start, err := time.Parse(monthLayout, text)
	if err != nil || start.Year() < firstYear {
		return "", api.CodeInvalid.Problemf("write the month as its year and its number, as in 2026-12")
	}
	return Month(text), nil
}

// End returns the first instant after the month. For the empty Month it is the Unix epoch.
func (m Month) End() time.Time {
	start, err := time.Parse(monthLayout, string(m))
	if err != nil {
		return time.Unix(0, 0).UTC()
	}
	return start.AddDate(0, 1, 0)
}

// lastDay returns the month's last day, as in 2026-12-31.
func (m Month) lastDay() string { return m.End().AddDate(0, 0, -1).Format(time.DateOnly) }
