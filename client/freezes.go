package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
)

// Freeze denies all calls that match a target, until [Client.Unfreeze]. Once it has returned, no matching call gets a
// permit.
func (c *Client) Freeze(ctx context.Context, freeze api.FreezeRequest) (*api.Freeze, error) {
	return fetch[api.Freeze](ctx, c, request{method: http.MethodPost, path: "/v1/freezes", body: freeze})
}

// Freezes lists the freezes in force.
func (c *Client) Freezes(ctx context.Context, page Page) (*api.List[api.Freeze], error) {
	return fetch[api.List[api.Freeze]](ctx, c, page.get("/v1/freezes"))
}

// Unfreeze lifts a freeze.
func (c *Client) Unfreeze(ctx context.Context, freezeID string) (*api.Freeze, error) {
	return fetch[api.Freeze](ctx, c, request{method: http.MethodDelete, path: "/v1/freezes/" + url.PathEscape(freezeID)})
}
