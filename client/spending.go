package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	"github.com/remit-gateway/remit/api"
)

// RequestToken asks for a spend token. A denial is returned as a decision, and not as an error. It retries as
// [Client.Ask] does. Most agents should use [Client.Spend], which also waits for approval.
func (c *Client) RequestToken(ctx context.Context, spend api.SpendRequest) (*api.Decision, error) {
	return post[api.Decision](ctx, c, "/v1/spend-tokens", spend)
}

// Spend asks for a spend token, and waits while the request is pending. On success the decision has the Token and its
// Nonce. If Remit gives no token, the error is a [*Denied]. Unlike Guard, Spend needs the caller to set IntentID.
func (c *Client) Spend(ctx context.Context, spend api.SpendRequest) (*api.Decision, error) {
	decision, err := c.RequestToken(ctx, spend)
	if err == nil && decision.Decision == api.Pending {
		intent := api.Intent{IntentID: spend.IntentID, RunID: spend.RunID, Operation: api.OperationSpend}
		decision, _, err = c.waitAndAnswer(ctx, intent, spend.TaskID)
	}
	if err == nil && decision.Token == "" {
		return nil, &Denied{decision}
	}
	return decision, err
}

func tokenPath(nonce string) string { return "/v1/spend-tokens/" + url.PathEscape(nonce) }

// Redeem charges a spend token on the direct rail, and is called by the token's merchant. A refusal is returned as a
// redemption, and not as an error. It retries as [Client.Ask] does.
func (c *Client) Redeem(ctx context.Context, use api.RedemptionRequest) (*api.Redemption, error) {
	return post[api.Redemption](ctx, c, "/v1/redemptions", use)
}

// Card returns the virtual card of a spend token on the card rail. Every call returns the same card. It retries as
// [Client.Ask] does.
func (c *Client) Card(ctx context.Context, nonce string) (*api.Card, error) {
	return post[api.Card](ctx, c, tokenPath(nonce)+"/card", nil)
}

// Transfer pays with a spend token on the bank rail, by creating a credit transfer. It retries as [Client.Ask] does.
func (c *Client) Transfer(ctx context.Context, nonce string, transfer api.TransferRequest) (*api.Redemption, error) {
	return post[api.Redemption](ctx, c, tokenPath(nonce)+"/transfer", transfer)
}

// PayX402 pays an HTTP 402 challenge with a spend token on the x402 rail. paymentRequired is the value of the
// challenge's PAYMENT-REQUIRED header. It retries as [Client.Ask] does.
func (c *Client) PayX402(ctx context.Context, nonce, paymentRequired string) (*api.X402Payment, error) {
	body := api.X402Request{PaymentRequired: json.RawMessage(strconv.Quote(paymentRequired))}
	return post[api.X402Payment](ctx, c, tokenPath(nonce)+"/x402", body)
}

// Token returns the status, uses and charges of a spend token.
func (c *Client) Token(ctx context.Context, nonce string) (*api.Payment, error) {
	return fetch[api.Payment](ctx, c, Page{}.get(tokenPath(nonce)))
}

// RevokeToken revokes a spend token, so that all later uses are refused.
func (c *Client) RevokeToken(ctx context.Context, nonce string) (*api.Payment, error) {
	return fetch[api.Payment](ctx, c, request{method: http.MethodDelete, path: tokenPath(nonce)})
}

// Filter restricts a list of tokens, transfers or exceptions to those that match every field that is set.
type Filter struct{ TaskID, Status string }

func (f Filter) get(path string, page Page) request {
	return page.get(path, "task_id", f.TaskID, "status", f.Status)
}

// Tokens lists spend tokens with their status, oldest first.
func (c *Client) Tokens(ctx context.Context, filter Filter, page Page) (*api.List[api.Payment], error) {
	return fetch[api.List[api.Payment]](ctx, c, filter.get("/v1/spend-tokens", page))
}
