package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
)

// Transfers lists credit transfers, oldest first.
func (c *Client) Transfers(ctx context.Context, filter Filter, page Page) (*api.List[api.Transfer], error) {
	return fetch[api.List[api.Transfer]](ctx, c, filter.get("/v1/transfers", page))
}

// CancelTransfer cancels a credit transfer that has not been exported, and returns its amount to the task's budget.
func (c *Client) CancelTransfer(ctx context.Context, nonce string) (*api.Transfer, error) {
	return fetch[api.Transfer](ctx, c, request{method: http.MethodDelete, path: "/v1/transfers/" + url.PathEscape(nonce)})
}

// ExportTransfers collects a tenant's pending transfers into a pain.001 file for the bank. If tenant is empty, it
// collects those of every tenant that the key sees.
func (c *Client) ExportTransfers(ctx context.Context, tenant string, file api.TransferFileRequest) (*api.TransferFile, error) {
	r := Page{Tenant: tenant}.get("/v1/transfer-files")
	r.method = http.MethodPost
	r.body = file
	return fetch[api.TransferFile](ctx, c, r)
}
