package money

import (
	"errors"
	"math/big"
	"regexp"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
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
			if !errors.Is(err, api.ErrAmountSyntax) {
				t.Errorf("got %d, %v; want api.ErrAmountSyntax", got, err)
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
