package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
)

// Disputes lists the disputed costs that wait for an operator, oldest first.
func (c *Client) Disputes(ctx context.Context, page Page) (*api.List[api.Dispute], error) {
	return fetch[api.List[api.Dispute]](ctx, c, page.get("/v1/costs/disputed"))
}

// CorrectCost replaces the cost of a call that has ended. If the cost was disputed, this ends the dispute.
func (c *Client) CorrectCost(ctx context.Context, callID string, cost api.USD, reason string) (*api.CorrectedCost, error) {
	return fetch[api.CorrectedCost](ctx, c, request{
		method: http.MethodPost,
		path:   "/v1/costs/" + url.PathEscape(callID) + "/correct",
		body:   api.CostCorrection{CostUSD: &cost, Reason: reason},
	})
}

// ConfirmCost accepts a disputed cost, which then counts in every limit. The reason may be empty.
func (c *Client) ConfirmCost(ctx context.Context, callID, reason string) (*api.CorrectedCost, error) {
	return fetch[api.CorrectedCost](ctx, c, request{
		method: http.MethodPost,
		path:   "/v1/costs/" + url.PathEscape(callID) + "/confirm",
		body:   api.CostConfirmation{Reason: reason},
	})
}
