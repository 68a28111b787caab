package client

import (
	"context"
	"net/http"

	"github.com/remit-gateway/remit/api"
)

// Doctor has the server check its credentials, upstreams and machine. It makes no paid call, calls no tool and posts no
// message, but it starts the stdio MCP servers. [Client.Status] reports on the services and the log.
func (c *Client) Doctor(ctx context.Context) (*api.Diagnosis, error) {
	return fetch[api.Diagnosis](ctx, c, request{method: http.MethodPost, path: "/v1/doctor"})
}
