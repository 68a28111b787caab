package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/remit-gateway/remit/api"
)

// typedUnits has the unit that a constant must be given if its type already says what it measures.
var typedUnits = map[string]string{"Duration": "duration", "USD": "dollars"}

// formatFigure writes a constant's value in a directive's unit, as people write it. It never rounds.
func formatFigure(value int64, typeName, unit string) (string, error) {
	if want, typed := typedUnits[typeName]; typed && unit != want {
		return "", fmt.Errorf("the unit of a %s is %q", typeName, want)
	}
	switch {
	case unit == "count":
		return withCommas(value), nil
	case unit == "characters", unit == "levels", unit == "units", unit == "minor units":
		return withCommas(value) + " " + unit, nil
	case unit == "bytes":
		return formatBytes(value), nil
	case unit == "duration" && typeName == "Duration":
		return formatDuration(time.Duration(value)), nil
	case unit == "dollars" && typeName == "USD" && api.USD(value)%api.Dollar == 0:
		return "$" + withCommas(value/int64(api.Dollar)), nil
	}
	return "", fmt.Errorf("the unit %q is unknown, or does not fit this constant", unit)
}

// formatBytes uses the largest binary unit that divides size.
func formatBytes(size int64) string {
	unit := "bytes"
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if size%1024 != 0 {
			break
		}
		size /= 1024
		unit = larger
	}
	return withCommas(size) + " " + unit
}

// formatDuration uses the largest unit that fits into d a whole number of times, and more than once, as in "24 hours".
func formatDuration(d time.Duration) string {
	units := []struct {
		length time.Duration
		name   string
	}{{24 * time.Hour, "days"}, {time.Hour, "hours"}, {time.Minute, "minutes"}, {time.Second, "seconds"}}
	for _, unit := range units {
		if d > unit.length && d%unit.length == 0 {
			return withCommas(int64(d/unit.length)) + " " + unit.name
		}
	}
	return d.String()
}

// withCommas separates the thousands of a positive number.
func withCommas(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", withCommas(n/1000), n%1000)
}
