package client

import (
	"context"
	"net/http"

	"github.com/remit-gateway/remit/api"
)

// Status returns the health of the installation: each service's instances, their positions in the log, and any
// failures.
func (c *Client) Status(ctx context.Context) (*api.Status, error) {
	return fetch[api.Status](ctx, c, request{method: http.MethodGet, path: "/v1/status"})
}
