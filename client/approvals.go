package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
)

// Approvals lists the approvals that have a status, oldest first. The empty status lists all of them.
func (c *Client) Approvals(ctx context.Context, status api.ApprovalStatus, page Page) (*api.List[api.Approval], error) {
	return fetch[api.List[api.Approval]](ctx, c, page.get("/v1/approvals", "status", string(status)))
}

// Approval returns an approval that is pending, or that ended within the last day.
func (c *Client) Approval(ctx context.Context, approvalID string) (*api.Approval, error) {
	return fetch[api.Approval](ctx, c, Page{}.get("/v1/approvals/"+url.PathEscape(approvalID)))
}

// ApprovalArguments returns a pending call's unredacted arguments. Only its approvers may read them, and the read is
// recorded.
func (c *Client) ApprovalArguments(ctx context.Context, approvalID string) (*api.ApprovalArguments, error) {
	return fetch[api.ApprovalArguments](ctx, c, Page{}.get("/v1/approvals/"+url.PathEscape(approvalID)+"/arguments"))
}

// DecideApproval responds to an approval as the key's user, and returns the updated approval.
func (c *Client) DecideApproval(ctx context.Context, approvalID string, decision api.ApprovalDecision) (*api.Approval, error) {
	return fetch[api.Approval](ctx, c, request{
		method: http.MethodPost,
		path:   "/v1/approvals/" + url.PathEscape(approvalID) + "/decision",
		body:   decision,
	})
}
