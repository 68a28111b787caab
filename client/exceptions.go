package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
)

// ResolveExceptions resolves up to [api.MaxResolutions] exceptions with one note, and returns them.
func (c *Client) ResolveExceptions(ctx context.Context, resolutions api.Resolutions) (*api.List[api.Exception], error) {
	return fetch[api.List[api.Exception]](ctx, c, request{method: http.MethodPost, path: "/v1/exceptions/resolve", body: resolutions})
}

// MatchException books the charge of an unauthorized_charge to the token that it belongs to, and resolves the exception.
// The charge is then checked against that token, and can raise another.
func (c *Client) MatchException(ctx context.Context, exceptionID string, match api.ExceptionMatch) (*api.Matched, error) {
	return fetch[api.Matched](ctx, c, request{method: http.MethodPost, path: "/v1/exceptions/" + url.PathEscape(exceptionID) + "/match", body: match})
}

// WithdrawSettlement takes a wrong record out of the books, with any exception that it has raised, and returns it.
// Importing its file again does not bring it back.
func (c *Client) WithdrawSettlement(ctx context.Context, withdrawal api.Withdrawal) (*api.Settlement, error) {
	return fetch[api.Settlement](ctx, c, request{method: http.MethodPost, path: "/v1/settlements/withdraw", body: withdrawal})
}
