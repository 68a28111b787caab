// Package money holds exact amounts. Nothing in it is ever a float.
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
	// MaxPerCall bounds one price or one reported cost.
	MaxPerCall = 1_000_000 * Dollar
	// MaxPerLimit bounds a budget.
	MaxPerLimit = 1_000_000_000 * Dollar
	// Max is where sums stop growing. It is above every budget, so a sum that reaches it still refuses.
	Max USD = math.MaxInt64

	places, maxDigits = 9, 19
)

// The ways in which text fails to be an amount. None repeats the text.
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
		exponent, err = strconv.ParseInt(text[at+1:], 10, 32) // one that is too large is the largest, whatever follows it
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

// Less returns what is left of u after other, and never less than nothing.
func (u USD) Less(other USD) USD { return max(u-other, 0) }

// Times returns the product, or Max if it does not fit.
func (u USD) Times(count int64) USD { return u.scale(count, 1) }

// PerMillion prices count units at u for a million. It rounds up, so that no use is free.
func (u USD) PerMillion(count int64) USD { return u.scale(count, 1_000_000) }

// Factor is an exact multiplier. It is written, and held, as an amount is: 1.1 is a tenth more.
type Factor = USD

// By returns the amount multiplied by a factor, rounded up.
func (u USD) By(factor Factor) USD { return u.scale(int64(factor), uint64(Dollar)) }

func (u USD) scale(multiplier int64, divisor uint64) USD {
	high, low := bits.Mul64(uint64(u), uint64(multiplier))
	if high >= divisor {
		return Max
	}
	quotient, remainder := bits.Div64(high, low, divisor)
	return USD(min(quotient, uint64(Max))).Add(USD(min(remainder, 1)))
}

// String gives the shortest exact decimal: "0", "1", "0.95".
func (u USD) String() string {
	text, _ := u.AppendText(nil)
	return string(text)
}

// Dollars is the amount in a sentence, with at least its cents: "$1.00", "$0.001".
func (u USD) Dollars() string {
	whole, fraction, _ := strings.Cut(u.String(), ".")
	return "$" + whole + "." + fraction + "00"[min(len(fraction), 2):]
}

// AppendText appends the String form. JSON therefore carries an amount as a string.
func (u USD) AppendText(text []byte) ([]byte, error) {
	nanos := uint64(u)
	if u < 0 {
		text, nanos = append(text, '-'), -nanos
	}
	text = strconv.AppendUint(text, nanos/uint64(Dollar), 10)
	if fraction := nanos % uint64(Dollar); fraction != 0 {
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
