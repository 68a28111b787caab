package client

import (
	"context"
	"net/http"

	"github.com/remit-gateway/remit/api"
)

// Explain returns what would be decided for a call, check by check. It records and holds nothing, and gives no permit.
func (c *Client) Explain(ctx context.Context, call api.ExplainRequest) (*api.Explanation, error) {
	return fetch[api.Explanation](ctx, c, request{method: http.MethodPost, path: "/v1/explain", body: call})
}
