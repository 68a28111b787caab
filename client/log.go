package client

import (
	"context"
	"io"

	"github.com/remit-gateway/remit/api"
)

// ExportLog streams the log, for events.VerifyExport. The caller closes it.
func (c *Client) ExportLog(ctx context.Context) (io.ReadCloser, error) {
	return c.open(ctx, Page{}.get("/v1/log"))
}

// Checkpoint returns a signed checkpoint of all that has happened, to be kept outside the log.
func (c *Client) Checkpoint(ctx context.Context) (*api.Checkpoint, error) {
	return fetch[api.Checkpoint](ctx, c, Page{}.get("/v1/log/checkpoint"))
}

// LogKey returns the public key that the log's checkpoints are signed with. It needs no secret.
func (c *Client) LogKey(ctx context.Context) (*api.LogKey, error) {
	return fetch[api.LogKey](ctx, c, Page{}.get("/.well-known/remit-log-key"))
}
