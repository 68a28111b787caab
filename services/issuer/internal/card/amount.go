package card

import (
	"math/big"
	"strings"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// stripePlaces holds the currencies that Stripe does not write with two decimal places. It is not ISO 4217's table:
// ISK and UGX have none there and two at Stripe, and MGA has two there and none at Stripe. HUF and TWD are whole numbers
// only in Stripe's payouts, and not on cards.
var stripePlaces = map[string]int{
	"BIF": 0, "CLP": 0, "DJF": 0, "GNF": 0, "JPY": 0, "KMF": 0, "KRW": 0, "MGA": 0,
	"PYG": 0, "RWF": 0, "VND": 0, "VUV": 0, "XAF": 0, "XOF": 0, "XPF": 0,
	"BHD": 3, "IQD": 3, "JOD": 3, "KWD": 3, "LYD": 3, "OMR": 3, "TND": 3,
}

// units returns how many of Remit's minor units, and how many of Stripe's, make one major unit of a currency.
func units(code string) (ours, theirs int64) {
	places, isListed := stripePlaces[code]
	if !isListed {
		places = 2
	}
	digits, known := money.Digits(code)
	if !known {
		digits = places
	}
	return money.Unit(digits), money.Unit(places)
}

// amount is a number of Remit's minor units, from 0 to api.MaxMinor, in a currency with a code in capitals.
type amount struct {
	minor    int64
	currency string
}

// fromStripe converts an amount of Stripe's, and drops its sign. It rounds up, so no spending goes uncounted.
func fromStripe(value int64, currency stripe.Currency) amount {
	code := strings.ToUpper(string(currency))
	ours, theirs := units(code)
	size := new(big.Int).Abs(big.NewInt(value))
	size.Mul(size, big.NewInt(ours)).Add(size, big.NewInt(theirs-1)).Quo(size, big.NewInt(theirs))
	if size.Cmp(big.NewInt(api.MaxMinor)) > 0 {
		return amount{api.MaxMinor, code}
	}
	return amount{size.Int64(), code}
}

// asStripeLimit converts an amount to a spending limit. It rounds down, but not to zero, which is no valid limit.
func (a amount) asStripeLimit() int64 {
	ours, theirs := units(a.currency)
	return max(a.minor*theirs/ours, 1) // api.MaxMinor leaves room for a factor of 1000
}

// price is what a purchase costs in the card's currency, and in the merchant's.
type price struct{ card, merchant amount }

// in returns the price in a currency, if that is one of its two. Otherwise it returns the price in the card's.
func (p price) in(currency string) amount {
	if p.card.currency != currency && p.merchant.currency == currency && p.merchant.minor > 0 {
		return p.merchant
	}
	return p.card
}

// exchange converts an amount in one of the price's currencies to the other, at the rate that the price implies. It
// returns the zero amount if there is no such rate.
func (p price) exchange(given amount) amount {
	from, to := p.card, p.merchant
	if given.currency == to.currency {
		from, to = to, from
	}
	if given.currency != from.currency || to.currency == from.currency || to.currency == "" || from.minor == 0 || to.minor == 0 {
		return amount{}
	}
	converted := money.Scale(given.minor, big.NewRat(to.minor, from.minor))
	return amount{min(max(converted, 1), api.MaxMinor), to.currency}
}
