package api

import (
	"bytes"
	"errors"
)

// Quantity is an exact number that a limit adds up, in the unit of the argument that it comes from. It is counted in
// millionths, is written to JSON as a decimal string, and is read from a string or a number. It is never negative.
type Quantity int64

const (
	// Unit is the quantity 1.
	Unit Quantity = 1_000_000
	// MaxQuantity is the largest quantity that can be parsed. A sum of quantities may be larger.
	MaxQuantity = MaxUnits * Unit
	// MaxUnits is MaxQuantity as a plain number.
	//remit:limit Calls | count | A number that a limit adds up, and a limit's `max_sum`
	MaxUnits = 1_000_000_000_000

	// quantityPlaces is the number of decimal places of a Quantity.
	quantityPlaces = 6
)

// The errors of [ParseQuantity] that [ParseUSD] does not have. They are worded to follow the name of a field.
var (
	ErrQuantityPrecision = errors.New("must have at most 6 decimal places")
	ErrQuantityRange     = errors.New("must be at most 1000000000000")
)

// ParseQuantity reads a decimal such as "19.99" exactly, and never rounds. The error is [ErrAmountSyntax],
// [ErrAmountNegative], [ErrQuantityPrecision] or [ErrQuantityRange].
func ParseQuantity(text string) (Quantity, error) {
	quantity, err := parseSum(text)
	if quantity > MaxQuantity {
		return 0, ErrQuantityRange
	}
	return quantity, err
}

// parseSum is ParseQuantity for a sum, which may be above MaxQuantity.
func parseSum(text string) (Quantity, error) {
	millionths, err := parseDecimal(text, quantityPlaces)
	switch {
	case errors.Is(err, ErrAmountPrecision):
		return 0, ErrQuantityPrecision
	case errors.Is(err, ErrAmountRange):
		return 0, ErrQuantityRange
	default:
		return Quantity(millionths), err
	}
}

// Add returns the sum. If that does not fit in 63 bits, it returns the largest number that does.
func (q Quantity) Add(other Quantity) Quantity { return Quantity(USD(q).Add(USD(other))) }

// Less returns q minus other, or zero if that would be negative.
func (q Quantity) Less(other Quantity) Quantity { return max(q-other, 0) }

// String returns the shortest exact decimal: "0", "50000", "19.99".
func (q Quantity) String() string { return string(appendDecimal(nil, int64(q), uint64(Unit))) }

// MarshalText returns the String form.
func (q Quantity) MarshalText() ([]byte, error) { return []byte(q.String()), nil }

// UnmarshalText reads a decimal as [ParseQuantity] does.
func (q *Quantity) UnmarshalText(text []byte) (err error) {
	*q, err = ParseQuantity(string(text))
	return err
}

// UnmarshalJSON reads a JSON number or string. It accepts a sum above [MaxQuantity].
func (q *Quantity) UnmarshalJSON(value []byte) (err error) {
	*q, err = parseSum(string(bytes.Trim(value, `"`)))
	return err
}
