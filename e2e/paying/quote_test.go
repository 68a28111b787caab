package paying_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestAQuoteNeedsABuyersKeyAndAMerchant(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine)
	challenge := fakes.Challenge(testkit.PayTo, 1234)
	quote := testbed.Must(f.As(f.Buyer).QuoteX402(t.Context(), "x402", challenge))
	testkit.Equal(t, "the quote", *quote, api.X402Quote{AmountMinor: 1234, Currency: "USDC"})

	body := `{"merchant_id":"x402","payment_required":"` + challenge + `"}`
	testkit.Equal(t, "by a merchant", f.Status(f.Merchant.Secret, "POST /v1/x402/quote", body), http.StatusForbidden)
	testkit.Equal(t, "without a merchant", f.Status(f.Buyer.Secret, "POST /v1/x402/quote", strings.Replace(body, `"x402"`, `""`, 1)),
		http.StatusUnprocessableEntity)
}
