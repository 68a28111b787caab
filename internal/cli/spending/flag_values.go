package spending

import (
	"errors"
	"strconv"
	"time"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	expiryForms = "a duration from now such as 30d, a date such as 2027-03-31 (the end of that day in UTC), " +
		"a time such as 2026-12-01T09:30:00Z, or never"
	expiresHelp = "when the task closes: " + expiryForms
)

// parseExpiry parses the value of --expires. For "" and never it returns the zero time.
func parseExpiry(text string, now time.Time) (time.Time, error) {
	if text == "" || text == "never" {
		return time.Time{}, nil
	}
	if duration, err := policy.ParseDuration(text); err == nil {
		return now.Add(duration).Truncate(time.Second), nil
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day.AddDate(0, 0, 1), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return time.Time{}, errors.New("--expires must be " + expiryForms)
	}
	return at, nil
}

// minorUnits is the value of a flag that takes an amount. Unlike pflag's integers it is always decimal, so 0100 is 100.
type minorUnits int64

func (m *minorUnits) Set(text string) error {
	minor, err := strconv.ParseInt(text, 10, 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return errors.New("it has too many digits")
	case err != nil:
		return errors.New("it takes whole minor units, such as 10000 for 100.00")
	}
	*m = minorUnits(minor)
	return nil
}

func (m *minorUnits) String() string { return strconv.FormatInt(int64(*m), 10) }
func (*minorUnits) Type() string     { return "int" }
