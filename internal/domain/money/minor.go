package money

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/bojanz/currency"

	"github.com/remit-gateway/remit/api"
)

// USDC is the code of the stablecoin that x402 pays in. It is the one currency of Remit's that is not in ISO 4217.
const USDC = "USDC"

// Digits returns how many decimal places a currency's minor unit has, and whether Remit knows the currency.
func Digits(code string) (digits int, known bool) {
	if code == USDC {
		return 6, true
	}
	places, known := currency.GetDigits(code)
	return int(places), known && code != ""
}

// ParseMinor reads an unsigned decimal in major units, such as 19.99, and returns it in a minor unit with this many
// digits. It never rounds: any further decimal places must be zeros.
func ParseMinor(text string, digits int) (int64, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	if whole+fraction == "" || strings.Trim(whole+fraction, "0123456789") != "" {
		return 0, api.ErrAmountSyntax
	}
	fraction = strings.TrimRight(fraction, "0")
	if len(fraction) > digits {
		return 0, fmt.Errorf("must have at most %d decimal places", digits)
	}
	minor, err := strconv.ParseInt("0"+whole+fraction+strings.Repeat("0", digits-len(fraction)), 10, 64)
	if err != nil {
		return 0, api.ErrAmountRange
	}
	return minor, nil
}

// Decimal formats an amount of minor units in major units, with all the decimal places of its currency. For example,
// 18600 in KWD gives 18.600.
func Decimal(minor int64, code string) string {
	digits, _ := Digits(code)
	text := fmt.Sprintf("%0*d", digits+1, minor)
	if minor < 0 {
		text = fmt.Sprintf("%0*d", digits+2, minor) // the width includes the sign
	}
	if digits == 0 {
		return text
	}
	point := len(text) - digits
	return text[:point] + "." + text[point:]
}

// Format formats an amount of minor units for a message, as in 12.50 EUR.
func Format(minor int64, code string) string { return Decimal(minor, code) + " " + code }

// Sum adds two amounts of minor units that are not negative. It saturates at the largest int64, which is above every
// budget, so an overflow cannot make room for more spending.
func Sum(a, b int64) int64 { return min(a, math.MaxInt64-b) + b }

// Add is Sum for amounts that may be negative. It saturates in both directions.
func Add(a, b int64) int64 {
	if b < 0 {
		return max(a, -math.MaxInt64-b) + b
	}
	return Sum(a, b)
}
