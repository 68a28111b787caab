package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
)

// StandingApprovals lists standing approvals, oldest first. The status is [api.StandingActive], or empty to include those
// that ended within the last day.
func (c *Client) StandingApprovals(ctx context.Context, status api.StandingStatus, page Page) (*api.List[api.StandingApproval], error) {
	return fetch[api.List[api.StandingApproval]](ctx, c, page.get("/v1/standing-approvals", "status", string(status)))
}

// WithdrawStandingApproval ends a standing approval, so that it covers no call that is made afterwards. One that has
// already ended is returned as it is.
func (c *Client) WithdrawStandingApproval(ctx context.Context, approvalID string) (*api.StandingApproval, error) {
	return fetch[api.StandingApproval](ctx, c, request{method: http.MethodDelete, path: "/v1/standing-approvals/" + url.PathEscape(approvalID)})
}
