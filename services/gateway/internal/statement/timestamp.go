package statement

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// timestamp is a time from a file. One that has no zone is taken as UTC.
type timestamp struct {
	time.Time
	// dateOnly is true if no time of day is written, and noSeconds if one is written without seconds.
	dateOnly, noSeconds bool
	// day is the date as the file has it, before any conversion to UTC, in the form 2006-01-02.
	day string
}

var (
	// clock matches a time of day at the end of a text. It captures the hour, minute, second, fraction, and AM or PM.
	clock = regexp.MustCompile(`(?i)(?:T|,?\s+(?:at\s+)?)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?\s*([AP]M)?$`)
	// zone matches a zone at the end of a text. It captures the sign, hours and minutes of an offset with a colon (1 to
	// 3) or without (5 to 7). The second form must follow a time, whose end is captured too (4), so that it is not
	// found in a date.
	zone = regexp.MustCompile(`(?i)(?:\s*(?:Z|UTC|GMT)|\s*(?:UTC|GMT)?([+-])(\d\d):(\d\d)|(:\d\d(?:\.\d+)?)\s*(?:UTC|GMT)?([+-])(\d\d)(\d\d)?)$`)
	// ambiguousDate matches a date whose first two numbers could be day and month, or month and day.
	ambiguousDate = regexp.MustCompile(`^(\d{1,2})([/.-]) ?(\d{1,2})[/.-] ?(\d{4}|\d\d)\b`)
	// serial matches a spreadsheet's count of days, with an optional fraction.
	serial = regexp.MustCompile(`^([3-7]\d{4})(?:[.,](\d+))?$`)
	// epoch matches Unix time in seconds or milliseconds.
	epoch = regexp.MustCompile(`^\d{10}(\d{3})?$`)
	// namedMonth captures the day, the name of the month, and the year of a date such as 9. Dez. 2026.
	namedMonth = regexp.MustCompile(`^(\d{1,2})[. -] ?(\pL+)[. -] ?(\d{4}|\d\d)$`)
	// germanMonths has the English names of the months that are spelled otherwise in German.
	germanMonths = map[string]string{
		"januar": "Jan", "jänner": "Jan", "februar": "Feb", "märz": "Mar", "mär": "Mar", "mrz": "Mar", "mai": "May", "juni": "Jun",
		"juli": "Jul", "sept": "Sep", "oktober": "Oct", "okt": "Oct", "dezember": "Dec", "dez": "Dec",
	}
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2 Jan 2006", "2 January 2006", "2 Jan 06",
		"Mon, 2 Jan 2006",
		"Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "January 2 2006", "Monday, January 2, 2006", "Monday, 2 January 2006",
	}
)

// dateOrderOf returns "dmy" or "mdy" if a date can be read in only that order, and otherwise "".
func dateOrderOf(text string) string {
	switch parts := ambiguousDate.FindStringSubmatch(text); {
	case parts == nil:
		return ""
	case number(parts[1]) > 12:
		return "dmy"
	case number(parts[3]) > 12:
		return "mdy"
	default:
		return ""
	}
}

// number returns the value of a string of digits, or 0 for "".
func number(digits string) int {
	value, _ := strconv.Atoi(digits)
	return value
}

// parseTimestamp reads a time in any supported form, and converts it to UTC. order is "dmy" or "mdy", or "" if not known.
func parseTimestamp(text, order string) (timestamp, error) {
	var parsed timestamp
	if exact, err := time.Parse(time.RFC3339, text); err == nil {
		parsed = timestamp{Time: exact, day: text[:len(time.DateOnly)]}
	} else {
		parsed, err = parseFreeForm(text, order)
		if err != nil {
			return parsed, fmt.Errorf("%.40q %w", text, err)
		}
	}
	parsed.Time = parsed.UTC()
	if parsed.Year() < 1970 || parsed.Year() > 2200 {
		return parsed, fmt.Errorf("%.40q is not in the years 1970 to 2200", text)
	}
	return parsed, nil
}

var errNoDate = errors.New("is no date; write it as 2026-12-01, or 2026-12-01T09:30:00Z")

// parseFreeForm reads a number, or a date that may be followed by a time of day and a zone.
func parseFreeForm(text, order string) (timestamp, error) {
	if numeric, ok := parseNumericTime(text); ok {
		numeric.day = numeric.Format(time.DateOnly)
		return numeric, nil
	}
	text, offset, err := cutZone(text)
	if err != nil {
		return timestamp{}, err
	}
	date, timeOfDay, err := cutClock(text)
	if err != nil {
		return timestamp{}, err
	}
	day, err := parseDate(date, order)
	return timestamp{
		Time: day.Add(timeOfDay - offset), day: day.Format(time.DateOnly), dateOnly: date == text, noSeconds: strings.Count(text, ":") == 1,
	}, err
}

// cutZone removes the zone from the end of a text, if it has one, and returns the zone's offset from UTC.
func cutZone(text string) (rest string, offset time.Duration, err error) {
	parts := zone.FindStringSubmatch(text)
	if parts == nil {
		return text, 0, nil
	}
	sign, hours, minutes := parts[1]+parts[5], number(parts[2]+parts[6]), number(parts[3]+parts[7])
	if hours > 23 || minutes > 59 {
		return "", 0, errNoDate
	}
	offset = time.Duration(60*hours+minutes) * time.Minute
	if sign == "-" {
		offset = -offset
	}
	return strings.TrimSuffix(text, parts[0]) + parts[4], offset, nil
}

// cutClock removes the time of day from the end of a text, if it has one, and returns that time.
func cutClock(text string) (rest string, timeOfDay time.Duration, err error) {
	parts := clock.FindStringSubmatch(text)
	if parts == nil {
		return text, 0, nil
	}
	hour, minute, second := number(parts[1]), number(parts[2]), number(parts[3])
	meridiem := strings.ToUpper(parts[5])
	if hour > 23 || minute > 59 || second > 59 || (meridiem != "" && hour > 12) {
		return "", 0, errNoDate
	}
	switch meridiem {
	case "AM":
		hour %= 12
	case "PM":
		hour = hour%12 + 12
	}
	timeOfDay = time.Duration((hour*60+minute)*60+second)*time.Second + billionths(parts[4])
	return strings.TrimSuffix(text, parts[0]), timeOfDay, nil
}

// billionths reads the digits after a decimal mark. For a fraction of a second, the result is its duration.
func billionths(fraction string) time.Duration {
	return time.Duration(number((fraction + "000000000")[:9]))
}

// parseNumericTime reads Unix time in seconds or milliseconds, or a spreadsheet's count of days since 30 December 1899.
func parseNumericTime(text string) (parsed timestamp, ok bool) {
	if epoch.MatchString(text) {
		return timestamp{Time: time.UnixMilli(int64(number((text + "000")[:13]))).UTC()}, true
	}
	parts := serial.FindStringSubmatch(text)
	if parts == nil {
		return parsed, false
	}
	day := time.Date(1899, time.December, 30+number(parts[1]), 0, 0, 0, 0, time.UTC)
	timeOfDay := billionths(parts[2]) * (24 * time.Hour / 1e9)
	return timestamp{Time: day.Add(timeOfDay).Round(time.Second), dateOnly: parts[2] == ""}, true
}

func parseDate(text, order string) (time.Time, error) {
	if parts := ambiguousDate.FindStringSubmatch(text); parts != nil && parts[0] == text {
		day, month, year := parts[1], parts[3], parts[4]
		if parts[2] == "." || number(day) == number(month) {
			order = cmp.Or(order, "dmy") // Dates with points have the day first, and for equal numbers either order will do.
		}
		switch cmp.Or(order, dateOrderOf(text)) {
		case "":
			return time.Time{}, errors.New("may have the day or the month first; say which with dates=dmy or mdy (--dates)")
		case "mdy":
			day, month = month, day
		}
		if len(year) == 2 {
			year = "20" + year
		}
		text = year + "-" + month + "-" + day
	}
	if parts := namedMonth.FindStringSubmatch(text); parts != nil {
		month := cmp.Or(germanMonths[strings.ToLower(parts[2])], parts[2])
		text = parts[1] + " " + month + " " + parts[3]
	}
	for _, layout := range dateLayouts {
		if day, err := time.Parse(layout, text); err == nil {
			return day, nil
		}
	}
	return time.Time{}, errNoDate
}
