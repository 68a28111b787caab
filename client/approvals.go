package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
)

// Approvals lists those with a status or, for "", with any, oldest first.
func (c *Client) Approvals(ctx context.Context, status api.ApprovalStatus, page Page) (*api.List[api.Approval], error) {
	return fetch[api.List[api.Approval]](ctx, c, page.get("/v1/approvals", "status", string(status)))
}

// Approval returns one that is pending, or has ended within a day.
func (c *Client) Approval(ctx context.Context, approvalID string) (*api.Approval, error) {
	return fetch[api.Approval](ctx, c, Page{}.get("/v1/approvals/"+url.PathEscape(approvalID)))
}

// ApprovalArguments returns a pending call's arguments in full, to one of its approvers. The read is recorded.
func (c *Client) ApprovalArguments(ctx context.Context, approvalID string) (*api.ApprovalArguments, error) {
	return fetch[api.ApprovalArguments](ctx, c, Page{}.get("/v1/approvals/"+url.PathEscape(approvalID)+"/arguments"))
}

// DecideApproval gives the say of the key's user, and returns the approval as it then is.
func (c *Client) DecideApproval(ctx context.Context, approvalID string, decision api.ApprovalDecision) (*api.Approval, error) {
	return fetch[api.Approval](ctx, c, request{method: http.MethodPost, path: "/v1/approvals/" + url.PathEscape(approvalID) + "/decision", body: decision})
}
