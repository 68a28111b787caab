package issuer

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestACheckOfACardGivesWayToThePurchase(t *testing.T) {
	runTable(t, `
		buy       A card-shop 1000 EUR
		get-card  A               -> accepted
		authorize A check 100     -> approved
		get-card  A               -> accepted replayed
		events                    -> none
		authorize A small 100     -> declined
		authorize A large 1001    -> declined
		events                    -> token.refused(already_used)
		authorize A real 1000     -> approved
		events                    -> use.ended token.used
		authorize A second 101    -> declined
		authorize A third 100     -> declined
		authorize A check 500 increment=1  -> declined
		show      A               -> used held=1000 spent=0
	`)
}

func TestASmallAuthorizationIsAPurchaseOnceItIsCapturedOrRaised(t *testing.T) {
	runTable(t, `
		buy       A card-shop 1000 EUR
		get-card  A             -> accepted
		authorize A small 100   -> approved
		authorization A small 100 pending captured=100
		authorize A real 500    -> declined

		buy       B card-shop 1000 EUR
		get-card  B             -> accepted
		authorize B small 100   -> approved
		authorize B small 50 increment=1  -> approved
		authorize B real 500    -> declined

		buy       C card-shop 1000 EUR uses=2
		get-card  C             -> accepted
		authorize C small 100   -> approved
		authorize C real 500    -> approved
		events                  -> token.used  # there is room for both
	`)
}

func TestACheckEndsWhenItExpiresOrStripeApprovesThePurchase(t *testing.T) {
	runTable(t, `
		buy       A card-shop 1000 EUR
		get-card  A            -> accepted
		authorize A check 100  -> approved
		authorization A check 100 expired
		events                 -> use.ended
		authorize A again 100  -> approved
		authorization A real 1000 pending
		events                 -> use.ended token.used
	`)
}

func cardInCurrency(t *testing.T, currency string, ceiling int64) (*fixture, string) {
	f := newFixture(t)
	nonce := f.buy("A", api.Purchase{MerchantID: "card-shop", AmountCeilingMinor: ceiling, Currency: currency, MaxUses: 1})
	testbed.Must(f.getCard(nonce))
	return f, nonce
}

func TestAnAuthorizationIsJudgedInTheTokensCurrency(t *testing.T) {
	for _, test := range []struct{ token, card, merchant, want string }{
		{"EUR", "920 eur", "1100 usd", "used 920"},
		{"EUR", "1001 eur", "900 gbp", "over_ceiling"},
		{"EUR", "1100 usd", "1000 eur", "used 1000"},
		{"EUR", "900 gbp", "1001 eur", "over_ceiling"},
		{"EUR", "500 usd", "400 gbp", "currency_mismatch"},
		{"EUR", "500 usd", "0 eur", "currency_mismatch"},
		{"EUR", "0 usd", "0 usd", ""},
		{"EUR", "118 eur", "100 gbp", "check 118"},
		{"UGX", "100000 ugx", "100000 ugx", "used 1000"},
		{"ISK", "730 usd", "100100 isk", "over_ceiling"},
		{"MGA", "300 usd", "11 mga", "over_ceiling"},
	} {
		f, nonce := cardInCurrency(t, test.token, 1000)
		card, merchant := strings.Fields(test.card), strings.Fields(test.merchant)
		authorization := f.stripeObject(nonce, "auth")
		authorization["pending_request"] = map[string]any{
			"amount": number(card[0]), "currency": card[1], "merchant_amount": number(merchant[0]), "merchant_currency": merchant[1],
		}
		reply := testbed.Must(f.webhook(stripe.EventTypeIssuingAuthorizationRequest, testbed.Must(json.Marshal(authorization))))
		got := ""
		for _, used := range recorded[*events.TokenUsed](f, 0) {
			got += fmt.Sprint(map[bool]string{false: "used ", true: "check "}[used.MayBeCheck], used.AmountMinor)
		}
		refusals := recorded[*events.TokenRefused](f, 0)
		for _, refused := range refusals {
			got += string(refused.Reason)
		}
		if got != test.want || *reply.Approved != (len(refusals) == 0) {
			t.Errorf("%+v: got %q, approved: %t", test, got, *reply.Approved)
		}
	}
}

func TestATransactionsRecordHasItsOriginalAmountAndFeeAndNoName(t *testing.T) {
	for _, test := range []struct{ fields, want string }{
		{`"amount":-920,"merchant_amount":-920,"merchant_currency":"eur"`, "charge 920 EUR, fee 0, was 0 "},
		{`"amount":-920,"merchant_amount":-1000,"merchant_currency":"usd"`, "charge 920 EUR, fee 0, was 1000 USD"},
		{`"amount":920,"merchant_amount":130000,"merchant_currency":"isk"`, "refund 920 EUR, fee 0, was 1300 ISK"},
		{`"amount":-50000,"currency":"ugx"`, "charge 500 UGX, fee 0, was 0 "},
		{`"amount":-1000,"amount_details":{"atm_fee":200},"merchant_amount":-2000,"merchant_currency":"usd"`, "charge 1000 EUR, fee 200, was 1600 USD"},
	} {
		f, nonce := cardInCurrency(t, "EUR", 1000)
		transaction := f.stripeObject(nonce, "ipi_1")
		var fields map[string]any
		testbed.Check(t, json.Unmarshal([]byte(`{"merchant_data":{"network_id":"1","name":"Ann Example"},`+test.fields+`}`), &fields))
		maps.Copy(transaction, fields)
		testbed.Must(f.webhook(stripe.EventTypeIssuingTransactionCreated, testbed.Must(json.Marshal(transaction))))
		r := recorded[*events.RailReported](f, 0)[0].Record
		got := fmt.Sprintf("%s %d %s, fee %d, was %d %s", r.Type, r.AmountMinor, r.Currency, r.FeeMinor, r.OriginalAmountMinor, r.OriginalCurrency)
		if got != test.want || r.Nonce != nonce || r.PayeeName != "" {
			t.Errorf("%s: got %s in %+v", test.fields, got, r)
		}
	}
}
