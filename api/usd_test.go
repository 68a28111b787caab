package api

import (
	"errors"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestParseUSD(t *testing.T) {
	for text, want := range map[string]USD{
		"0": 0, "-0": 0, "0.0e999": 0, "1": Dollar, "1.00": Dollar, ".5": Dollar / 2, "0.000000001": 1, "1e-06": 1000,
		"2.5E3": 2500 * Dollar, "0.1000000000000": Dollar / 10, "9223372036.854775807": MaxUSD,
	} {
		if got, err := ParseUSD(text); got != want || err != nil {
			t.Errorf("ParseUSD(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for text, want := range map[string]error{
		"": ErrAmountSyntax, ".": ErrAmountSyntax, "1,50": ErrAmountSyntax, "$1": ErrAmountSyntax,
		"1.2.3": ErrAmountSyntax, "NaN": ErrAmountSyntax,
		"1e": ErrAmountSyntax, "0x10": ErrAmountSyntax, "1 000": ErrAmountSyntax,
		"--1": ErrAmountSyntax, "1_0": ErrAmountSyntax,
		"-0.01": ErrAmountNegative, "0.0000000001": ErrAmountPrecision, "1e-99999999": ErrAmountPrecision,
		"9223372036.854775808": ErrAmountRange, "1e30": ErrAmountRange, "1e99999999999": ErrAmountRange,
	} {
		if _, err := ParseUSD(text); !errors.Is(err, want) {
			t.Errorf("ParseUSD(%q) fails with %v; want %v", text, err, want)
		}
	}
}

func TestArithmeticAgreesWithBigIntegers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	capped := func(n *big.Int) USD {
		if n.IsInt64() {
			return USD(n.Int64())
		}
		return MaxUSD
	}
	for range 20_000 {
		a := USD(random.Int64() >> random.IntN(63))
		b := random.Int64() >> random.IntN(63)
		if got, err := ParseUSD(a.String()); got != a || err != nil {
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

var plainDecimal = regexp.MustCompile(`^-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

func FuzzParseUSDAgreesWithBigNumbers(f *testing.F) {
	for _, seed := range []string{
		"0", "-0.0", "1.", ".5", "1e-9", "1e-10", "9223372036.854775807", "9223372036.854775808", "1,5", "0x10", "-1", "1e", "1e99999x",
		"0." + strings.Repeat("0", 1<<15) + "1e40000",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseUSD(text)
		var want error
		nanos, ok := new(big.Rat).SetString(text) // This fails if the exponent is too large for math/big.
		if ok {
			nanos.Mul(nanos, big.NewRat(int64(Dollar), 1))
		}
		switch {
		case !plainDecimal.MatchString(text):
			want = ErrAmountSyntax
		case !ok:
			return
		case nanos.Sign() < 0:
			want = ErrAmountNegative
		case !nanos.IsInt():
			want = ErrAmountPrecision
		case !nanos.Num().IsInt64():
			want = ErrAmountRange
		case nanos.Num().Int64() != int64(got):
			t.Errorf("got %d billionths; want %s", got, nanos.Num())
		}
		if !errors.Is(err, want) {
			t.Errorf("got %s, %v; want the error %v", got, err, want)
		}
		if again, err := ParseUSD(got.String()); err != nil || again != got {
			t.Errorf("%s comes back as %s, %v", got, again, err)
		}
	})
}
