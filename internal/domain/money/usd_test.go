package money

import (
	"errors"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]USD{
		"0": 0, "-0": 0, "0.0e999": 0, "1": Dollar, "1.00": Dollar, ".5": Dollar / 2, "0.000000001": 1, "1e-06": 1000,
		"2.5E3": 2500 * Dollar, "0.1000000000000": Dollar / 10, "9223372036.854775807": Max,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for text, want := range map[string]error{
		"": ErrSyntax, ".": ErrSyntax, "1,50": ErrSyntax, "$1": ErrSyntax, "1.2.3": ErrSyntax, "NaN": ErrSyntax,
		"1e": ErrSyntax, "0x10": ErrSyntax, "1 000": ErrSyntax, "--1": ErrSyntax, "1_0": ErrSyntax,
		"-0.01": ErrNegative, "0.0000000001": ErrPrecision, "1e-99999999": ErrPrecision,
		"9223372036.854775808": ErrRange, "1e30": ErrRange, "1e99999999999": ErrRange,
	} {
		if _, err := Parse(text); !errors.Is(err, want) {
			t.Errorf("Parse(%q) fails with %v; want %v", text, err, want)
		}
	}
}

func TestArithmeticAgreesWithBigIntegers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	capped := func(n *big.Int) USD {
		if n.IsInt64() {
			return USD(n.Int64())
		}
		return Max
	}
	for range 20_000 {
		a := USD(random.Int64() >> random.IntN(63))
		b := random.Int64() >> random.IntN(63)
		if got, err := Parse(a.String()); got != a || err != nil {
			t.Fatalf("%d came back from %q as %d, %v", a, a, got, err)
		}
		if got, want := a.Add(USD(b)), capped(new(big.Int).Add(big.NewInt(int64(a)), big.NewInt(b))); got != want {
			t.Fatalf("%d + %d = %d; want %d", a, b, got, want)
		}
		product := new(big.Int).Mul(big.NewInt(int64(a)), big.NewInt(b))
		product.Add(product, big.NewInt(999_999)).Div(product, big.NewInt(1_000_000))
		if got, want := a.PerMillion(b), capped(product); got != want {
			t.Fatalf("%d per million, times %d = %d; want %d", a, b, got, want)
		}
	}
}

func TestStringIsShortest(t *testing.T) {
	for amount, want := range map[USD]string{0: "0", 10 * Dollar: "10", 950_000_000: "0.95", 1: "0.000000001", -Dollar / 2: "-0.5"} {
		if got := amount.String(); got != want {
			t.Errorf("%d prints as %q; want %q", int64(amount), got, want)
		}
	}
}
