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

// moment is a time as a file gives it. One without a zone is in UTC.
type moment struct {
	time.Time
	dateOnly bool
	// day is as the file has it, whatever its zone.
	day string
}

var (
	clock = regexp.MustCompile(`(?i)(?:T|,?\s+(?:at\s+)?)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?\s*([AP]M)?$`)
	zone  = regexp.MustCompile(`(?i)(?:\s*(?:Z|UTC|GMT)|\s*(?:UTC|GMT)?([+-])(\d\d):(\d\d)|(:\d\d(?:\.\d+)?)\s*(?:UTC|GMT)?([+-])(\d\d)(\d\d)?)$`)
	// dayFirstOrNot is a date whose first two numbers may be the day and the month, or the month and the day.
	dayFirstOrNot = regexp.MustCompile(`^(\d{1,2})([/.-]) ?(\d{1,2})[/.-] ?(\d{4}|\d\d)\b`)
	serial        = regexp.MustCompile(`^([3-7]\d{4})(?:[.,](\d+))?$`)
	epoch         = regexp.MustCompile(`^\d{10}(\d{3})?$`)
	dateLayouts   = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "2 Jan 06", "2. January 2006",
		"Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "January 2 2006", "Mon, 2 Jan 2006", "Monday, January 2, 2006", "Monday, 2 January 2006",
	}
)

// orderOf returns dmy or mdy if a date can only be read so, and otherwise "".
func orderOf(text string) string {
	switch parts := dayFirstOrNot.FindStringSubmatch(text); {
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

// number reads digits, of which there may be none.
func number(digits string) int {
	value, _ := strconv.Atoi(digits)
	return value
}

// readMoment takes the order of day and month, which may be "" if nothing has shown it.
func readMoment(text, order string) (read moment, err error) {
	if exact, err := time.Parse(time.RFC3339, text); err == nil {
		read = moment{Time: exact, day: text[:len(time.DateOnly)]}
	} else if read, err = readSpelling(text, order); err != nil {
		return read, fmt.Errorf("%.40q %w", text, err)
	}
	if read.Time = read.UTC(); read.Year() < 1970 || read.Year() > 2200 {
		return read, fmt.Errorf("%.40q is not in the years 1970 to 2200", text)
	}
	return read, nil
}

var errNoDate = errors.New("is no date; write it as 2026-12-01, or 2026-12-01T09:30:00Z")

func readSpelling(text, order string) (moment, error) {
	if counted, ok := readCount(text); ok {
		counted.day = counted.Format(time.DateOnly)
		return counted, nil
	}
	var offset, ofDay time.Duration
	if parts := zone.FindStringSubmatch(text); parts != nil {
		hours, minutes := number(parts[2]+parts[6]), number(parts[3]+parts[7])
		if hours > 23 || minutes > 59 {
			return moment{}, errNoDate
		}
		text, offset = strings.TrimSuffix(text, parts[0])+parts[4], time.Duration(60*hours+minutes)*time.Minute
		if parts[1]+parts[5] == "-" {
			offset = -offset
		}
	}
	parts := clock.FindStringSubmatch(text)
	if parts != nil {
		hour, minute, second := number(parts[1]), number(parts[2]), number(parts[3])
		if hour > 23 || minute > 59 || second > 59 || (parts[5] != "" && hour > 12) {
			return moment{}, errNoDate
		} else if parts[5] != "" {
			hour = hour%12 + 12*strings.Count(strings.ToUpper(parts[5]), "P")
		}
		text = strings.TrimSuffix(text, parts[0])
		ofDay = time.Duration((hour*60+minute)*60+second)*time.Second + time.Duration(number((parts[4] + "000000000")[:9]))
	}
	day, err := readDay(text, order)
	return moment{day.Add(ofDay - offset), parts == nil, day.Format(time.DateOnly)}, err
}

// readCount reads Unix time, in seconds or milliseconds, and a spreadsheet's count of days.
func readCount(text string) (counted moment, ok bool) {
	if epoch.MatchString(text) {
		return moment{Time: time.UnixMilli(int64(number((text + "000")[:13]))).UTC()}, true
	}
	parts := serial.FindStringSubmatch(text)
	if parts == nil {
		return counted, false
	}
	billionths := time.Duration(number((parts[2] + "000000000")[:9]))
	day := time.Date(1899, time.December, 30+number(parts[1]), 0, 0, 0, 0, time.UTC)
	return moment{Time: day.Add(billionths * (24 * time.Hour / 1e9)).Round(time.Second), dateOnly: parts[2] == ""}, true
}

func readDay(text, order string) (time.Time, error) {
	if parts := dayFirstOrNot.FindStringSubmatch(text); parts != nil && parts[0] == text {
		day, month, year := parts[1], parts[3], parts[4]
		if parts[2] == "." || number(day) == number(month) {
			order = cmp.Or(order, "dmy") // nobody writes the month first with points
		}
		switch cmp.Or(order, orderOf(text)) {
		case "":
			return time.Time{}, errors.New("may have the day or the month first; say which with dates=dmy or mdy (--dates)")
		case "mdy":
			day, month = month, day
		}
		text = "2020"[:4-len(year)] + year + "-" + month + "-" + day
	}
	for _, layout := range dateLayouts {
		if day, err := time.Parse(layout, text); err == nil {
			return day, nil
		}
	}
	return time.Time{}, errNoDate
}
