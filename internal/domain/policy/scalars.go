package policy

import (
	"errors"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// MaxDuration limits every duration in a policy, and the lifetime of a key.
const MaxDuration = 3660 * day

const day = 24 * time.Hour

// Duration is a positive length of time, written as in Go, with d for 24 hours as well: 90s, 1h30m, 30d.
type Duration time.Duration

var (
	leadingDays = regexp.MustCompile(`^(\d{1,5})d(.*)$`)
	// splitsWord matches a space whose removal would join two numbers or two units.
	splitsWord = regexp.MustCompile(`[\d.] +[\d.]|\d *\pL+ +\pL`)
)

// ParseDuration reads a Duration from a millisecond up to MaxDuration. It accepts spaces around a unit, but not within a
// number. It accepts D, H and S in capitals, and refuses a capital M, which could mean months.
func ParseDuration(text string) (time.Duration, error) {
	if splitsWord.MatchString(text) {
		return 0, errors.New("has a space within a number or a unit; give each number its unit, as in 1h 30m")
	}
	text = strings.NewReplacer(" ", "", "D", "d", "H", "h", "S", "s").Replace(text)
	if parts := leadingDays.FindStringSubmatch(text); parts != nil {
		days, _ := strconv.Atoi(parts[1]) // digits
		text = strconv.Itoa(24*days) + "h" + parts[2]
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < time.Millisecond || duration > MaxDuration {
		return 0, errors.New("must be a duration above zero and up to 3660d, with its unit: such as 90s, 15m, 1h30m or 30d")
	}
	return duration, nil
}

// UnmarshalText reads the duration as ParseDuration does.
func (d *Duration) UnmarshalText(text []byte) error {
	duration, err := ParseDuration(string(text))
	*d = Duration(duration)
	return err
}

// MarshalText gives the String form.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// String formats the duration without trailing units that are zero: 1h, not 1h0m0s.
func (d Duration) String() string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(time.Duration(d).String())
}

// InDays is String, except that it gives whole days as days: 30d, not 720h. It is for people, and is never stored.
func (d Duration) InDays() string {
	if d > 0 && time.Duration(d)%day == 0 {
		return strconv.Itoa(int(time.Duration(d)/day)) + "d"
	}
	return d.String()
}

// Date is a calendar day. It is stored as 2026-12-01, however it was written.
type Date string

// dayLayouts lists the ways to write a day in which the day and the month cannot be mistaken for each other.
var dayLayouts = []string{
	"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2.1.2006",
	"2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2, 2006", "January 2, 2006",
}

// timestampLayouts lists what YAML and JSON encoders turn a date into when a program rewrites a policy file.
var timestampLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime}

// ParseDay returns the start of a day in UTC. It returns false if the text is not a day, which includes any text that
// has a time of day.
func ParseDay(text string) (time.Time, bool) { return parseAny(dayLayouts, text) }

// UnmarshalText accepts what ParseDay accepts. It also accepts a timestamp, of which it keeps only the day, so it must
// not be used for input in which the time of day matters.
func (d *Date) UnmarshalText(text []byte) error {
	date, ok := parseAny(slices.Concat(dayLayouts, timestampLayouts), string(text))
	if !ok {
		return errors.New("must be a date with the year first, such as 2026-12-01, so that day and month cannot be mixed up")
	}
	*d = Date(date.Format(time.DateOnly))
	return nil
}

func parseAny(layouts []string, text string) (time.Time, bool) {
	for _, layout := range layouts {
		if parsed, err := time.Parse(layout, text); err == nil {
			return parsed, true
		}
	}
	return time.Time{}, false
}

// IBAN is an account number, stored in capitals and without spaces.
type IBAN string

var ibanShape = regexp.MustCompile(`^[A-Z]{2}\d{2}[A-Z0-9]{11,30}$`)

// UnmarshalText accepts an IBAN in any letter case and spacing, and verifies its check digits (ISO 7064, mod 97-10).
func (i *IBAN) UnmarshalText(text []byte) error {
	iban := strings.ToUpper(strings.Join(strings.Fields(string(text)), ""))
	if !ibanShape.MatchString(iban) {
		return errors.New("must be an IBAN, such as NL91ABNA0417164300")
	}
	var digits strings.Builder
	for _, character := range iban[4:] + iban[:4] {
		value, _ := strconv.ParseInt(string(character), 36, 64) // a digit or a letter
		digits.WriteString(strconv.FormatInt(value, 10))
	}
	number, _ := new(big.Int).SetString(digits.String(), 10)
	remainder := new(big.Int).Mod(number, big.NewInt(97))
	if remainder.Int64() != 1 {
		return errors.New("has wrong check digits; look for a typing error")
	}
	*i = IBAN(iban)
	return nil
}
