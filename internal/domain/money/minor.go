package money

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/bojanz/currency"
)

// USDC is the one currency that is not in ISO 4217.
const USDC = "USDC"

// Digits returns how many decimal places a currency's minor unit has.
func Digits(code string) (digits int, known bool) {
	if code == USDC {
		return 6, true
	}
	places, known := currency.GetDigits(code)
	return int(places), known && code != ""
}

// ParseMinor reads unsigned digits, with a point or without, as minor units. It rounds nothing: places past the last must be zero.
func ParseMinor(text string, digits int) (int64, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	if whole+fraction == "" || strings.Trim(whole+fraction, "0123456789") != "" {
		return 0, ErrSyntax
	}
	if fraction = strings.TrimRight(fraction, "0"); len(fraction) > digits {
		return 0, fmt.Errorf("must have at most %d decimal places", digits)
	}
	minor, err := strconv.ParseInt("0"+whole+fraction+strings.Repeat("0", digits-len(fraction)), 10, 64)
	if err != nil {
		return 0, ErrRange
	}
	return minor, nil
}

// Decimal writes minor units as major ones, with all the places of their currency: 18600 of KWD is 18.600.
func Decimal(minor int64, code string) string {
	digits, _ := Digits(code)
	text := fmt.Sprintf("%0*d", digits+1, minor)
	return strings.TrimSuffix(text[:len(text)-digits]+"."+text[len(text)-digits:], ".")
}

// Format is an amount in a sentence: 12.50 EUR.
func Format(minor int64, code string) string { return Decimal(minor, code) + " " + code }

// Sum adds minor units that are not negative. It stops at the largest number, which is above every budget.
func Sum(a, b int64) int64 { return min(a, math.MaxInt64-b) + b }
