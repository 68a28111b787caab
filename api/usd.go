package api

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// USD is an exact amount of US dollars, counted in billionths. It is written to JSON as a decimal string, and read from
// a string or a number. Parsing never yields a negative amount, and the arithmetic methods expect none.
type USD int64

const (
	// Dollar is one US dollar. Five cents are 5 * Dollar / 100.
	Dollar USD = 1_000_000_000
	// MaxUSD is the amount at which sums and products saturate. It is above every budget, so an overflow leads to a denial.
	MaxUSD USD = math.MaxInt64

	// usdPlaces is the number of decimal places of a USD, and maxUSDDigits the number of digits of MaxUSD.
	usdPlaces    = 9
	maxUSDDigits = 19
)

// The errors of [ParseUSD]. They are worded to follow the name of a field, and do not quote the input.
var (
	ErrAmountSyntax    = errors.New("must be a plain decimal such as 1234.5, with a point and no commas or currency sign")
	ErrAmountNegative  = errors.New("must not be negative")
	ErrAmountPrecision = errors.New("must have at most 9 decimal places")
	ErrAmountRange     = errors.New("is too large")
)

// ParseUSD reads a decimal such as "0.05" exactly, and never rounds. It accepts an exponent, because JSON encoders write
// small numbers with one. The error is [ErrAmountSyntax], [ErrAmountNegative], [ErrAmountPrecision] or [ErrAmountRange].
func ParseUSD(text string) (USD, error) {
	nanos, err := parseDecimal(text, usdPlaces)
	return USD(nanos), err
}

// parseDecimal returns a decimal multiplied by ten to the power of places. Its errors are those of ParseUSD.
func parseDecimal(text string, places int) (int64, error) {
	text, negative := strings.CutPrefix(text, "-")
	exponent := int64(0)
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		var err error
		// For an exponent that is out of range, ParseInt gives the nearest limit and does not read on. So the rest is
		// checked here.
		exponent, err = strconv.ParseInt(text[at+1:], 10, 32)
		if (err != nil && !errors.Is(err, strconv.ErrRange)) || strings.Trim(text[at+2:], "0123456789") != "" {
			return 0, ErrAmountSyntax
		}
		text = text[:at]
	}
	integer, fraction, _ := strings.Cut(text, ".")
	digits := integer + fraction
	if digits == "" || strings.Trim(digits, "0123456789") != "" {
		return 0, ErrAmountSyntax
	}
	significant := strings.TrimRight(digits, "0")
	// The result is the significant digits followed by this many zeros.
	zeros := int(exponent) + places - len(fraction) + len(digits) - len(significant)
	switch {
	case significant == "":
		return 0, nil
	case negative:
		return 0, ErrAmountNegative
	case zeros < 0:
		return 0, ErrAmountPrecision
	case zeros > maxUSDDigits:
		return 0, ErrAmountRange
	}
	scaled, err := strconv.ParseInt(significant+strings.Repeat("0", zeros), 10, 64)
	if err != nil {
		return 0, ErrAmountRange
	}
	return scaled, nil
}

// Add returns the sum, or [MaxUSD] if it does not fit.
func (u USD) Add(other USD) USD {
	if other > 0 && u > MaxUSD-other {
		return MaxUSD
	}
	return u + other
}

// Less returns u minus other, or zero if that would be negative.
func (u USD) Less(other USD) USD { return max(u-other, 0) }

// Times returns the product, or [MaxUSD] if it does not fit.
func (u USD) Times(count int64) USD { return u.scale(count, 1) }

// PerMillion returns the price of count units if a million cost u. It rounds up, so that no use is free.
func (u USD) PerMillion(count int64) USD { return u.scale(count, 1_000_000) }

// By returns u multiplied by a decimal factor, rounded up, or [MaxUSD] if that does not fit. The factor is written as an
// amount, in which [Dollar] stands for 1: u.By(11 * Dollar / 10) adds ten percent.
func (u USD) By(factor USD) USD { return u.scale(int64(factor), uint64(Dollar)) }

// scale returns u * multiplier / divisor, rounded up, or [MaxUSD] if that does not fit. The product has 128 bits.
func (u USD) scale(multiplier int64, divisor uint64) USD {
	high, low := bits.Mul64(uint64(u), uint64(multiplier))
	if high >= divisor {
		return MaxUSD
	}
	quotient, remainder := bits.Div64(high, low, divisor)
	scaled := USD(min(quotient, uint64(MaxUSD)))
	if remainder > 0 {
		return scaled.Add(1)
	}
	return scaled
}

// String returns the shortest exact decimal: "0", "1", "0.95".
func (u USD) String() string {
	text, _ := u.AppendText(nil)
	return string(text)
}

// Dollars formats the amount for a message, with at least two decimal places: "$1.00", "$0.001".
func (u USD) Dollars() string {
	integer, fraction, _ := strings.Cut(u.String(), ".")
	return "$" + integer + "." + fraction + "00"[min(len(fraction), 2):]
}

// AppendText appends the String form. JSON therefore carries an amount as a string.
func (u USD) AppendText(text []byte) ([]byte, error) {
	return appendDecimal(text, int64(u), uint64(Dollar)), nil
}

// appendDecimal appends scaled divided by one, which is a power of ten, as the shortest exact decimal.
func appendDecimal(text []byte, scaled int64, one uint64) []byte {
	magnitude := uint64(scaled)
	if scaled < 0 {
		text = append(text, '-')
		magnitude = -magnitude
	}
	text = strconv.AppendUint(text, magnitude/one, 10)
	if fraction := magnitude % one; fraction != 0 {
		// Adding one keeps the fraction's leading zeros. The point then overwrites the leading 1.
		point := len(text)
		text = strconv.AppendUint(text, one+fraction, 10)
		text[point] = '.'
		text = bytes.TrimRight(text, "0")
	}
	return text
}

// MarshalText returns the String form.
func (u USD) MarshalText() ([]byte, error) { return u.AppendText(nil) }

// UnmarshalText reads a decimal as [ParseUSD] does.
func (u *USD) UnmarshalText(text []byte) (err error) {
	*u, err = ParseUSD(string(text))
	return err
}

// UnmarshalJSON reads a JSON number or string.
func (u *USD) UnmarshalJSON(value []byte) error {
	return u.UnmarshalText(bytes.Trim(value, `"`))
}
