package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
)

// Payload returns the stored copy of a call's arguments. The read is recorded.
func (c *Client) Payload(ctx context.Context, callID string) (*api.Payload, error) {
	return fetch[api.Payload](ctx, c, Page{}.get("/v1/payloads/"+url.PathEscape(callID)))
}

// Erase permanently destroys stored payloads. If the result's Remaining is above 0, call it again.
func (c *Client) Erase(ctx context.Context, erasure api.Erasure) (*api.Erased, error) {
	return fetch[api.Erased](ctx, c, request{method: http.MethodPost, path: "/v1/erasures", body: erasure})
}
