package client

import (
	"context"
	"io"

	"github.com/remit-gateway/remit/api"
)

// ExportLog streams the entire log, in the format that [github.com/remit-gateway/remit/events.VerifyExport] reads. The
// caller must close the result.
func (c *Client) ExportLog(ctx context.Context) (io.ReadCloser, error) {
	return c.send(ctx, Page{}.get("/v1/log"))
}

// Checkpoint returns a signed checkpoint of the log so far. Store it outside Remit, to detect a later truncation or
// rewrite.
func (c *Client) Checkpoint(ctx context.Context) (*api.Checkpoint, error) {
	return fetch[api.Checkpoint](ctx, c, Page{}.get("/v1/log/checkpoint"))
}

// LogKey returns the public key that verifies the log's checkpoints. It needs no API key.
func (c *Client) LogKey(ctx context.Context) (*api.LogKey, error) {
	return fetch[api.LogKey](ctx, c, Page{}.get("/.well-known/remit-log-key"))
}
