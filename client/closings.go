package client

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// PreviewClosing shows what closing a month, such as 2026-12, would lock. It changes nothing. Here and in the other
// methods about closings, an empty tenant means the key's own, or all tenants if the key has none.
func (c *Client) PreviewClosing(ctx context.Context, tenant, month string) (*api.ClosingPreview, error) {
	return fetch[api.ClosingPreview](ctx, c, Page{Tenant: tenant}.get(closingPath(month)+"/preview"))
}

// CloseMonth locks a month for good, and returns its signed statement. If the month is closed already, it returns the
// same statement again, so it is safe to retry.
func (c *Client) CloseMonth(ctx context.Context, month string, closing api.CloseRequest) (*events.SignedStatement, error) {
	return fetch[events.SignedStatement](ctx, c, request{method: http.MethodPost, path: closingPath(month), body: closing})
}

// Closings lists the closed months, in the order in which they were closed.
func (c *Client) Closings(ctx context.Context, page Page) (*api.List[api.Closing], error) {
	return fetch[api.List[api.Closing]](ctx, c, page.get("/v1/closings"))
}

// Statement returns a closed month's signed statement.
func (c *Client) Statement(ctx context.Context, tenant, month string) (*events.SignedStatement, error) {
	return fetch[events.SignedStatement](ctx, c, Page{Tenant: tenant}.get(closingPath(month)))
}

// Journal returns a closed month's journal, as CSV. Its bytes are the same every time.
func (c *Client) Journal(ctx context.Context, tenant, month string) ([]byte, error) {
	file, err := c.send(ctx, Page{Tenant: tenant}.get(closingPath(month)+"/journal"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

func closingPath(month string) string { return "/v1/closings/" + url.PathEscape(month) }
