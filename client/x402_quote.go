package client

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
)

// QuoteX402 returns what Remit would pay a merchant for an HTTP 402 challenge. paymentRequired is the value of the
// challenge's PAYMENT-REQUIRED header. If Remit cannot pay it, the quote has a Reason. It retries as [Client.Ask] does.
func (c *Client) QuoteX402(ctx context.Context, merchantID, paymentRequired string) (*api.X402Quote, error) {
	header, _ := json.Marshal(strings.ToValidUTF8(paymentRequired, "?")) // valid UTF-8 cannot fail
	body := api.X402QuoteRequest{MerchantID: merchantID, X402Request: api.X402Request{PaymentRequired: header}}
	return post[api.X402Quote](ctx, c, "/v1/x402/quote", body)
}
