package client

import (
	"context"
	"net/http"

	"github.com/remit-gateway/remit/api"
)

// Status says who is active, how far each instance has read, and what has failed.
func (c *Client) Status(ctx context.Context) (*api.Status, error) {
	return fetch[api.Status](ctx, c, request{method: http.MethodGet, path: "/v1/status"})
}
