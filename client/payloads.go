package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
)

// Payload returns what is kept of a call's arguments. The read is recorded.
func (c *Client) Payload(ctx context.Context, callID string) (*api.Payload, error) {
	return fetch[api.Payload](ctx, c, Page{}.get("/v1/payloads/"+url.PathEscape(callID)))
}

// Erase destroys payloads for good. If the answer has some remaining, call it again.
func (c *Client) Erase(ctx context.Context, erasure api.Erasure) (*api.Erased, error) {
	return fetch[api.Erased](ctx, c, request{method: http.MethodPost, path: "/v1/erasures", body: erasure})
}
