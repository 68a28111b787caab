package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
)

// Connections lists people's connections to MCP servers. A key without admin:keys or admin:audit sees only those of its
// own user. The user may be empty, for any.
func (c *Client) Connections(ctx context.Context, user string, page Page) (*api.List[api.Connection], error) {
	return fetch[api.List[api.Connection]](ctx, c, page.get("/v1/connections", "user", user))
}

// ConnectionLinks lists the links at which the key's user can connect their accounts.
func (c *Client) ConnectionLinks(ctx context.Context) (*api.List[api.ConnectionLink], error) {
	return fetch[api.List[api.ConnectionLink]](ctx, c, Page{}.get("/v1/connection-links"))
}

// Disconnect ends a connection. Once it has returned, no call uses the connection, and its tokens are destroyed.
func (c *Client) Disconnect(ctx context.Context, connectionID string) (*api.Disconnected, error) {
	return fetch[api.Disconnected](ctx, c, request{method: http.MethodDelete, path: "/v1/connections/" + url.PathEscape(connectionID)})
}
