package client

import (
	"context"

	"github.com/remit-gateway/remit/api"
)

// ToolAccess returns one page of who could call a tool. A page can be short, so follow NextCursor until it is nil.
func (c *Client) ToolAccess(ctx context.Context, toolID string, page Page) (*api.Access, error) {
	return fetch[api.Access](ctx, c, page.get("/v1/access", "tool", toolID))
}

// UserAccess returns one page of what could be done in a user's name. It is paged like [Client.ToolAccess].
func (c *Client) UserAccess(ctx context.Context, user string, page Page) (*api.Access, error) {
	return fetch[api.Access](ctx, c, page.get("/v1/access", "user", user))
}
