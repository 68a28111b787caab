package statement

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// daysTo1904 is the difference between a spreadsheet's two ways of counting days.
const daysTo1904 = 1462

// dayFraction matches a time of day as a workbook stores it.
var dayFraction = regexp.MustCompile(`^0(?:\.(\d+))?$`)

// zoneOffsets has the offsets of the zones that exports name by their initials. Initials that several zones share are
// left out, except that CST is Chicago's.
var zoneOffsets = map[string]string{
	"UTC": "Z", "GMT": "Z", "WET": "Z", "BST": "+01:00", "WEST": "+01:00", "CET": "+01:00", "MEZ": "+01:00", "CEST": "+02:00",
	"MESZ": "+02:00", "EET": "+02:00", "EEST": "+03:00", "JST": "+09:00", "AEST": "+10:00", "AEDT": "+11:00", "EDT": "-04:00",
	"EST": "-05:00", "CDT": "-05:00", "CST": "-06:00", "MDT": "-06:00", "MST": "-07:00", "PDT": "-07:00", "PST": "-08:00",
}

// readTime reads when a row was booked. The day of a row that has a time is the day in UTC, so that it is the same in
// an export that is set to another zone.
func (t *tableReader) readTime(r *row, b *booking, p *part) error {
	text := r.writtenTime()
	if text == "" {
		return nil
	}
	when, err := parseTimestamp(text, t.order)
	if err != nil {
		return fmt.Errorf("charged_at %w", err)
	}
	p.ChargedAt, p.DateOnly = when.Time, when.dateOnly
	b.day = when.Format(time.DateOnly)
	if when.dateOnly {
		b.day = when.day
	}
	return nil
}

// writtenTime joins a row's date, time of day and zone. A time in an unknown zone is left out.
func (r *row) writtenTime() string {
	date, timeOfDay := r.cell(fieldDate), r.cell(fieldTime)
	if parts := serial.FindStringSubmatch(date); parts != nil && r.From1904 {
		date = strconv.Itoa(number(parts[1])+daysTo1904) + date[len(parts[1]):]
	}
	if date == "" || timeOfDay == "" || strings.Contains(date, ":") {
		return date
	}
	offset := r.cell(fieldZone)
	if known, found := zoneOffsets[strings.ToUpper(offset)]; found {
		offset = known
	} else if rest, _, _ := cutZone(offset); rest != "" {
		return date
	}
	if day, isNumber := parseNumericTime(date); isNumber {
		date = day.Format(time.DateOnly)
	}
	if parts := dayFraction.FindStringSubmatch(timeOfDay); parts != nil {
		timeOfDay = time.Time{}.Add(billionths(parts[1]) * (24 * time.Hour / 1e9)).Round(time.Second).Format(time.TimeOnly)
	}
	return strings.TrimSpace(date + " " + timeOfDay + " " + offset)
}
