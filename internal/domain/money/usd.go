// Package money parses, adds and formats amounts exactly, and never uses a float. It has two kinds of amount. The costs
// of model and tool calls are [USD], in billionths of a dollar. Purchases are plain integers in the minor unit of their
// currency, such as cents, and use the functions in minor.go.
package money

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// USD is an amount of US dollars, in billionths. Parsing never yields a negative one.
type USD int64

const (
	// Dollar is one US dollar.
	Dollar USD = 1_000_000_000
	// MaxPerCall limits one price or one reported cost.
	MaxPerCall = 1_000_000 * Dollar
	// MaxPerLimit limits the size of a budget.
	MaxPerLimit = 1_000_000_000 * Dollar
	// Max is where sums and products saturate. It is above every budget, so an overflow leads to a refusal.
	Max USD = math.MaxInt64

	// places is the number of decimal places of a USD, and maxDigits the number of digits of Max.
	places    = 9
	maxDigits = 19
)

// The errors of parsing an amount. They are worded to follow the name of a field, and do not quote the text.
var (
	ErrSyntax    = errors.New("must be a plain decimal such as 1234.5, with a point and no commas or currency sign")
	ErrNegative  = errors.New("must not be negative")
	ErrPrecision = errors.New("must have at most 9 decimal places")
	ErrRange     = errors.New("is too large")
)

// Parse reads a decimal exactly. An exponent is accepted, since JSON encoders write small numbers with one.
func Parse(text string) (USD, error) {
	text, negative := strings.CutPrefix(text, "-")
	exponent := int64(0)
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		var err error
		// For an exponent that is out of range, ParseInt gives the nearest limit and does not read on. So the rest is
		// checked here.
		exponent, err = strconv.ParseInt(text[at+1:], 10, 32)
		if (err != nil && !errors.Is(err, strconv.ErrRange)) || strings.Trim(text[at+2:], "0123456789") != "" {
			return 0, ErrSyntax
		}
		text = text[:at]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	digits := whole + fraction
	if digits == "" || strings.Trim(digits, "0123456789") != "" {
		return 0, ErrSyntax
	}
	significant := strings.TrimRight(digits, "0")
	// The amount in billionths is the significant digits followed by this many zeros.
	zeros := int(exponent) + places - len(fraction) + len(digits) - len(significant)
	switch {
	case significant == "":
		return 0, nil
	case negative:
		return 0, ErrNegative
	case zeros < 0:
		return 0, ErrPrecision
	case zeros > maxDigits:
		return 0, ErrRange
	}
	nanos, err := strconv.ParseInt(significant+strings.Repeat("0", zeros), 10, 64)
	if err != nil {
		return 0, ErrRange
	}
	return USD(nanos), nil
}

// Add returns the sum, or Max if it does not fit.
func (u USD) Add(other USD) USD {
	if other > 0 && u > Max-other {
		return Max
	}
	return u + other
}

// Less returns u minus other, or zero if that would be negative.
func (u USD) Less(other USD) USD { return max(u-other, 0) }

// Times returns the product, or Max if it does not fit.
func (u USD) Times(count int64) USD { return u.scale(count, 1) }

// PerMillion returns the price of count units if a million cost u. It rounds up, so that no use is free.
func (u USD) PerMillion(count int64) USD { return u.scale(count, 1_000_000) }

// Factor is an exact multiplier, such as 1.1. It is parsed and stored as a USD is, in billionths.
type Factor = USD

// By returns the amount multiplied by a factor, rounded up.
func (u USD) By(factor Factor) USD { return u.scale(int64(factor), uint64(Dollar)) }

// scale returns u * multiplier / divisor, rounded up, or Max if that does not fit. The product has 128 bits.
func (u USD) scale(multiplier int64, divisor uint64) USD {
	high, low := bits.Mul64(uint64(u), uint64(multiplier))
	if high >= divisor {
		return Max
	}
	quotient, remainder := bits.Div64(high, low, divisor)
	scaled := USD(min(quotient, uint64(Max)))
	if remainder > 0 {
		return scaled.Add(1)
	}
	return scaled
}

// String gives the shortest exact decimal: "0", "1", "0.95".
func (u USD) String() string {
	text, _ := u.AppendText(nil)
	return string(text)
}

// Dollars formats the amount for a message, with at least two decimal places: "$1.00", "$0.001".
func (u USD) Dollars() string {
	whole, fraction, _ := strings.Cut(u.String(), ".")
	return "$" + whole + "." + fraction + "00"[min(len(fraction), 2):]
}

// AppendText appends the String form. JSON therefore carries an amount as a string.
func (u USD) AppendText(text []byte) ([]byte, error) {
	nanos := uint64(u)
	if u < 0 {
		text = append(text, '-')
		nanos = -nanos
	}
	text = strconv.AppendUint(text, nanos/uint64(Dollar), 10)
	if fraction := nanos % uint64(Dollar); fraction != 0 {
		// Adding a dollar keeps the fraction's leading zeros. The point then overwrites the leading 1.
		point := len(text)
		text = strconv.AppendUint(text, uint64(Dollar)+fraction, 10)
		text[point] = '.'
		text = bytes.TrimRight(text, "0")
	}
	return text, nil
}

// MarshalText gives the String form.
func (u USD) MarshalText() ([]byte, error) { return u.AppendText(nil) }

// UnmarshalText reads a decimal as Parse does.
func (u *USD) UnmarshalText(text []byte) (err error) {
	*u, err = Parse(string(text))
	return err
}

// UnmarshalJSON reads a JSON number or string.
func (u *USD) UnmarshalJSON(value []byte) error {
	return u.UnmarshalText(bytes.Trim(value, `"`))
}
