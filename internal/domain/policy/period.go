package policy

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// PeriodAround returns the start and the end of the calendar period that contains a time. Days and months are those of
// a limit's [Window], and a week starts on Monday. It returns zero times if every is not one of the periods.
func PeriodAround(every api.Period, at time.Time, zone *time.Location) (start, end time.Time) {
	local := at.In(zone)
	year, month, date := local.Date()
	var months, days int
	switch every {
	case api.EveryDay:
		days = 1
	case api.EveryWeek:
		days = 7
		date -= (int(local.Weekday()) + 6) % 7
	case api.EveryMonth:
		months, date = 1, 1
	case api.EveryQuarter:
		months, date = 3, 1
		month -= (month - 1) % 3
	case api.EveryYear:
		months, month, date = 12, time.January, 1
	default:
		return time.Time{}, time.Time{}
	}
	first := time.Date(year, month, date, 0, 0, 0, 0, time.UTC)
	dayBefore := first.Add(-day).In(zone) // no zone is a whole day ahead of UTC
	return firstMoment(first, dayBefore), firstMoment(first.AddDate(0, months, days), local)
}
