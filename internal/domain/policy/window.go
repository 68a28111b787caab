package policy

import (
	"errors"
	"strings"
	"time"
	_ "time/tzdata" // a calendar window must work on a machine that has no zone files
)

// Window is the period over which a limit counts. At most one field is set; the zero Window never ends.
type Window struct {
	// Calendar is "hour", "day" or "month" for a window that follows the calendar.
	Calendar string
	// Sliding is the length of a sliding window.
	Sliding time.Duration
}

// UnmarshalText reads hour, day, month or a duration.
func (w *Window) UnmarshalText(text []byte) error {
	switch unit := strings.ToLower(string(text)); unit {
	case "hour", "day", "month":
		*w = Window{Calendar: unit}
		return nil
	}
	sliding, err := ParseDuration(string(text))
	if err != nil {
		return errors.New("must be hour, day or month, or a duration with its unit, such as 90s, 15m or 7d")
	}
	*w = Window{Sliding: sliding}
	return nil
}

// MarshalText gives the String form.
func (w Window) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

func (w Window) String() string {
	if w.Sliding > 0 {
		return Duration(w.Sliding).String()
	}
	return w.Calendar
}

// InDays is String, except that it gives several whole days as days. It keeps 24h, because 1d could be mistaken for the
// calendar's day.
func (w Window) InDays() string {
	if w.Sliding > day {
		return Duration(w.Sliding).InDays()
	}
	return w.String()
}

// End returns the time at which a call that was counted at the given time stops counting, or the zero time if it never
// does. An hour is always 60 minutes, even when clocks go back. A day or a month is as long as it is in the zone.
func (w Window) End(at time.Time, zone *time.Location) time.Time {
	if w.Sliding > 0 {
		return at.Add(w.Sliding)
	}
	local := at.In(zone)
	year, month, date := local.Date()
	switch w.Calendar {
	case "hour":
		_, seconds := local.Zone()
		offset := time.Duration(seconds) * time.Second
		return at.Add(offset).Truncate(time.Hour).Add(time.Hour - offset)
	case "day":
		return firstMoment(time.Date(year, month, date+1, 0, 0, 0, 0, time.UTC), local)
	case "month":
		return firstMoment(time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC), local)
	default:
		return time.Time{}
	}
}

// firstMoment returns the first instant, from the time from on, at which the clocks in from's zone show midnight or
// later. midnight gives that clock reading as if it were UTC.
//
// time.Date cannot be used for this. In a zone that changes its clocks at midnight, midnight is skipped or comes twice,
// and time.Date may then pick an instant of the day before.
func firstMoment(midnight, from time.Time) time.Time {
	for {
		_, seconds := from.Zone()
		_, change := from.ZoneBounds()
		moment := midnight.Add(-time.Duration(seconds) * time.Second)
		switch {
		case moment.Before(from):
			return from.UTC()
		case change.IsZero() || moment.Before(change) || !change.After(from):
			return moment
		}
		from = change
	}
}
