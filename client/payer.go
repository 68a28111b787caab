package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/remit-gateway/remit/api"
)

// PayerOptions says what a [Payer] may buy. TaskID, Merchants and MaxPriceMinor are required.
type PayerOptions struct {
	// TaskID names the task that pays. Its currency must be USDC.
	TaskID string
	// Merchants maps an origin, such as https://data.example, to the merchant_id that it has in the policy. No other
	// origin is paid, since any server could pass on a merchant's challenge and then spend the signature itself.
	Merchants map[string]string
	// MaxPriceMinor is the most that one request may cost, in millionths of a USDC.
	MaxPriceMinor int64

	// Memo and OrderReference go into each [api.SpendRequest]. Memo defaults to the request's method, host and path.
	Memo, OrderReference string
	// RunID and the fields after it work as those of an [api.Intent] do. RunID defaults to a random id for this Payer.
	RunID                     string
	User, Workspace, Customer string
	Agent                     api.Agent
	PromptVersion             string

	// OnPayment is called each time that a signature is about to be sent to a merchant. A retry has the same Nonce.
	OnPayment func(Payment)
}

// Payment is a payment that Remit has signed for one request.
type Payment struct {
	// IntentID identifies the purchase. A request with it in the header [IntentIDHeader] is a retry.
	IntentID string
	// Nonce identifies the spend token. [Client.Token] tells whether it has been charged.
	Nonce       string
	MerchantID  string
	AmountMinor int64
}

// Payer pays for HTTP requests that are answered with status 402 and an x402 challenge. Create it with [Client.Payer],
// and send requests through its [Payer.Transport]. It is safe for concurrent use. Keep one for as long as its requests
// may be retried, because it remembers those that failed.
type Payer struct {
	client  *Client
	options PayerOptions
	// merchants is options.Merchants with each origin as originOf writes it.
	merchants  map[string]string
	unfinished unfinishedPurchases
}

// Payer returns a payer that buys with this client's key. It fails only if the options are invalid.
func (c *Client) Payer(options PayerOptions) (*Payer, error) {
	if options.TaskID == "" || len(options.Merchants) == 0 || options.MaxPriceMinor < 1 {
		return nil, errors.New("a payer needs a TaskID, Merchants, and a MaxPriceMinor above 0")
	}
	options.RunID = cmp.Or(options.RunID, "run-"+rand.Text())
	payer := &Payer{client: c, options: options, merchants: map[string]string{}}
	for origin, merchantID := range options.Merchants {
		parsed, err := url.Parse(origin)
		if err != nil || !isOrigin(parsed) || merchantID == "" {
			return nil, errors.New("each entry of Merchants must map an origin without a path, such as https://data.example, to a merchant_id")
		}
		payer.merchants[originOf(parsed)] = merchantID
	}
	return payer, nil
}

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

// originOf returns a URL's scheme, host and port, in lower case and without the scheme's default port.
func originOf(address *url.URL) string {
	return address.Scheme + "://" + strings.TrimSuffix(strings.ToLower(address.Host), defaultPorts[address.Scheme])
}

func isOrigin(address *url.URL) bool {
	hasMore := address.User != nil || (address.Path != "" && address.Path != "/") || address.RawQuery != "" || address.Fragment != ""
	return defaultPorts[address.Scheme] != "" && address.Host != "" && !hasMore
}

// sign has Remit price a challenge, issue a token for that price, and sign the payment. Each step is idempotent, so the
// same intent id leads to the same signature.
func (p *Payer) sign(ctx context.Context, intentID, merchantID, memo, challenge string) (*Payment, string, error) {
	quote, err := p.client.QuoteX402(ctx, merchantID, challenge)
	switch {
	case err != nil:
		return nil, "", err
	case quote.Reason != "":
		return nil, "", &NotPaid{Reason: quote.Reason, Message: quote.Message}
	case quote.AmountMinor > p.options.MaxPriceMinor:
		message := fmt.Sprintf("The price is %d, and the maximum is %d, in millionths of a USDC.", quote.AmountMinor, p.options.MaxPriceMinor)
		return nil, "", &NotPaid{Reason: ReasonPriceTooHigh, Message: message}
	}

	options := &p.options
	decision, err := p.client.Spend(ctx, api.SpendRequest{
		IntentID: intentID, RunID: options.RunID, TaskID: options.TaskID,
		MerchantID: merchantID, AmountCeilingMinor: quote.AmountMinor, Currency: quote.Currency,
		Memo: cmp.Or(options.Memo, memo), OrderReference: options.OrderReference,
		User: options.User, Workspace: options.Workspace, Customer: options.Customer,
		Agent: options.Agent, PromptVersion: options.PromptVersion,
	})
	if err != nil {
		return nil, "", err
	}

	signed, err := p.client.PayX402(ctx, decision.Nonce, challenge)
	if err != nil {
		return nil, "", err
	}
	payment := Payment{IntentID: intentID, Nonce: decision.Nonce, MerchantID: merchantID, AmountMinor: quote.AmountMinor}
	if signed.PaymentSignature == "" {
		return nil, "", p.abandon(ctx, payment, signed.Redemption)
	}
	return &payment, signed.PaymentSignature, nil
}

// abandon returns the error for a token that Remit would not sign with. It revokes the token, which frees its hold,
// unless an earlier attempt got a signature. That happens if the merchant's challenge has changed since.
func (p *Payer) abandon(ctx context.Context, payment Payment, refusal api.Redemption) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), attemptTimeout)
	defer cancel()
	token, err := p.client.Token(ctx, payment.Nonce)
	if err != nil {
		return err
	}
	if token.Uses > 0 {
		return &PaymentUnconfirmed{Payment: payment, Cause: errors.New("an earlier attempt was signed, and Remit signs no other: " + refusal.Message)}
	}
	_, _ = p.client.RevokeToken(ctx, payment.Nonce) // If this fails, the token's expiry frees the hold.
	return &NotPaid{Reason: refusal.Reason, Message: refusal.Message}
}
