package card

import (
	"math"
	"strings"
	"testing"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
)

func TestAmountsAreConvertedBetweenRemitsUnitsAndStripes(t *testing.T) {
	for _, test := range []struct {
		currency     string
		ours, theirs int64
	}{
		{"USD", 500, 500}, {"JPY", 5, 5}, {"UGX", 5, 500}, {"ISK", 5, 500}, {"HUF", 500, 500}, {"TWD", 500, 500},
		{"MGA", 500, 5}, {"KWD", 5120, 5120}, {"BHD", 5120, 5120}, {"CLP", 5, 5}, {"UGX", api.MaxMinor, 100 * api.MaxMinor},
	} {
		ours := amount{test.ours, test.currency}
		back := fromStripe(-test.theirs, stripe.Currency(strings.ToLower(test.currency)))
		if ours.asStripeLimit() != test.theirs || back != ours {
			t.Errorf("%v is %d at Stripe, and %d there is %v", ours, ours.asStripeLimit(), test.theirs, back)
		}
	}
}

func TestRoundingNeverAllowsMoreSpending(t *testing.T) {
	if got := (amount{599, "MGA"}).asStripeLimit(); got != 5 {
		t.Errorf("the limit for 5.99 MGA is %d", got)
	}
	if got := fromStripe(501, "ugx"); got.minor != 6 {
		t.Errorf("5.01 UGX counts as %v", got)
	}
	if got := fromStripe(math.MinInt64, "mga"); got.minor != api.MaxMinor {
		t.Errorf("the largest debit counts as %v", got)
	}
}
