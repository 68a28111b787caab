package policy

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
)

func loadZone(t *testing.T, name string) *time.Location {
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestAPeriodFollowsTheCalendarOfItsZone(t *testing.T) {
	const layout = "2006-01-02 15:04"
	for _, c := range []struct {
		every                api.Period
		zone, at, start, end string
	}{
		{api.EveryDay, "UTC", "2027-01-01 00:00", "2027-01-01 00:00", "2027-01-02 00:00"},
		{api.EveryDay, "Europe/Berlin", "2027-03-28 12:00", "2027-03-27 23:00", "2027-03-28 22:00"},
		{api.EveryDay, "America/Santiago", "2026-09-06 12:00", "2026-09-06 04:00", "2026-09-07 03:00"}, // it has no midnight
		{api.EveryWeek, "UTC", "2027-01-03 23:59", "2026-12-28 00:00", "2027-01-04 00:00"},
		{api.EveryWeek, "UTC", "2027-01-04 00:00", "2027-01-04 00:00", "2027-01-11 00:00"},
		{api.EveryMonth, "UTC", "2028-02-29 23:59", "2028-02-01 00:00", "2028-03-01 00:00"},
		{api.EveryMonth, "Pacific/Kiritimati", "2026-12-31 10:00", "2026-12-31 10:00", "2027-01-31 10:00"},
		{api.EveryQuarter, "UTC", "2026-12-31 23:59", "2026-10-01 00:00", "2027-01-01 00:00"},
		{api.EveryQuarter, "America/New_York", "2027-04-01 03:59", "2027-01-01 05:00", "2027-04-01 04:00"},
		{api.EveryYear, "Asia/Kolkata", "2026-12-31 18:30", "2026-12-31 18:30", "2027-12-31 18:30"},
	} {
		at, _ := time.Parse(layout, c.at)
		start, end := PeriodAround(c.every, at, loadZone(t, c.zone))
		if start.Format(layout) != c.start || end.Format(layout) != c.end {
			t.Errorf("the %s around %s in %s is from %v to %v", c.every, c.at, c.zone, start, end)
		}
	}
}

func TestPeriodsLeaveNoGapAndEndWithTheWindowsOfLimits(t *testing.T) {
	for _, name := range []string{"UTC", "America/Havana", "America/Santiago", "Australia/Lord_Howe", "Asia/Beirut", "Pacific/Pago_Pago"} {
		zone := loadZone(t, name)
		for _, every := range []api.Period{api.EveryDay, api.EveryWeek, api.EveryMonth, api.EveryQuarter, api.EveryYear} {
			_, at := PeriodAround(every, time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC), zone)
			for at.Year() < 2029 {
				start, end := PeriodAround(every, at, zone)
				lastStart, lastEnd := PeriodAround(every, end.Add(-time.Millisecond), zone)
				windowEnd := Window{Calendar: string(every)}.End(at, zone)
				if !start.Equal(at) || !lastStart.Equal(at) || !lastEnd.Equal(end) || (!windowEnd.IsZero() && !windowEnd.Equal(end)) {
					t.Fatalf("%s: the %s at %v is from %v to %v, and at its end from %v to %v", name, every, at, start, end, lastStart, lastEnd)
				}
				at = end
			}
		}
	}
}
