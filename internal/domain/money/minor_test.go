package money

import "testing"

func TestMinorUnitsFollowTheirCurrency(t *testing.T) {
	for _, each := range []struct {
		currency, read, written string
		minor                   int64
	}{
		{"EUR", "429.56", "429.56", 42956},
		{"EUR", "8.850", "8.85", 885},
		{"EUR", ".05", "0.05", 5},
		{"EUR", "19.99", "19.99", 1999},
		{"JPY", "79255.00", "79255", 79255},
		{"KWD", "18.60", "18.600", 18600},
		{"USDC", "0.01", "0.010000", 10000},
		{"IQD", "1", "1.000", 1000},
	} {
		digits, _ := Digits(each.currency)
		minor, err := ParseMinor(each.read, digits)
		written := Decimal(minor, each.currency)
		if err != nil || minor != each.minor || written != each.written {
			t.Errorf("%s %s is read as %d (%v), and written as %s", each.read, each.currency, minor, err, written)
		}
	}
	for _, text := range []string{"18.6001", "", ".", "-1", "1e3", "1,5", "1.2.3", "9223372036854775.808"} {
		if minor, err := ParseMinor(text, 3); err == nil {
			t.Errorf("%q is read as %d", text, minor)
		}
	}
}
