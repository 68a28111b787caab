package money

import (
	"errors"
	"math/big"
	"regexp"
	"strings"
	"testing"
)

var plainDecimal = regexp.MustCompile(`^-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// scaled returns a decimal times ten to a power, unless its exponent is too large for math/big.
func scaled(text string, power int) (*big.Rat, bool) {
	exact, ok := new(big.Rat).SetString(text)
	if !ok {
		return nil, false
	}
	return exact.Mul(exact, new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(power)), nil))), true
}

func FuzzParseAgreesWithBigNumbers(f *testing.F) {
	for _, seed := range []string{
		"0", "-0.0", "1.", ".5", "1e-9", "1e-10", "9223372036.854775807", "9223372036.854775808", "1,5", "0x10", "-1", "1e", "1e99999x",
		"0." + strings.Repeat("0", 1<<15) + "1e40000",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Parse(text)
		var want error
		switch nanos, ok := scaled(text, places); {
		case !plainDecimal.MatchString(text):
			want = ErrSyntax
		case !ok:
			return
		case nanos.Sign() < 0:
			want = ErrNegative
		case !nanos.IsInt():
			want = ErrPrecision
		case !nanos.Num().IsInt64():
			want = ErrRange
		case nanos.Num().Int64() != int64(got):
			t.Errorf("got %d billionths; want %s", got, nanos.Num())
		}
		if !errors.Is(err, want) {
			t.Errorf("got %s, %v; want the error %v", got, err, want)
		}
		if again, err := Parse(got.String()); err != nil || again != got {
			t.Errorf("%s comes back as %s, %v", got, again, err)
		}
	})
}

func FuzzParseMinorAgreesWithBigNumbers(f *testing.F) {
	for _, seed := range []string{"0", "18.600", "1.0000", ".5", "7.", "1.234", "9223372036854775808", "-1", "1e3", "."} {
		f.Add(seed, uint8(len(seed)))
	}
	currencies := []string{"JPY", "EUR", "KWD", USDC}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		currency := currencies[int(choice)%len(currencies)]
		digits, _ := Digits(currency)
		got, err := ParseMinor(text, digits)
		if !plainDecimal.MatchString(text) || strings.ContainsAny(text, "-eE") {
			if !errors.Is(err, ErrSyntax) {
				t.Errorf("got %d, %v; want ErrSyntax", got, err)
			}
			return
		}
		want, _ := scaled(text, digits)
		if fits := want.IsInt() && want.Num().IsInt64(); fits != (err == nil) || (fits && want.Num().Int64() != got) {
			t.Errorf("got %d, %v of %s; want %s", got, err, currency, want)
		}
		if again, err := ParseMinor(Decimal(got, currency), digits); err != nil || again != got {
			t.Errorf("%d comes back as %d, %v", got, again, err)
		}
	})
}
