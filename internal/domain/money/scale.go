package money

import (
	"math"
	"math/big"
)

// Unit returns how many minor units make one major unit of a currency with this many decimal places.
func Unit(digits int) int64 {
	unit := int64(1)
	for range digits {
		unit *= 10
	}
	return unit
}

// Scale multiplies an amount by a factor that is not negative, and rounds a half away from zero. Like Sum, it saturates.
func Scale(minor int64, factor *big.Rat) int64 {
	if minor < 0 {
		return -Scale(-minor, factor)
	}
	exact := new(big.Rat).Mul(big.NewRat(minor, 1), factor)
	exact.Add(exact, big.NewRat(1, 2))
	rounded := new(big.Int).Quo(exact.Num(), exact.Denom())
	if !rounded.IsInt64() {
		return math.MaxInt64
	}
	return rounded.Int64()
}
