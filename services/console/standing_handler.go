package console

import (
	"net/url"

	"github.com/remit-gateway/remit/api"
)

func loadStanding(r *request) (any, error) {
	status := api.StandingActive
	if r.Value("status") == "all" {
		status = ""
	}
	return r.api.StandingApprovals(r.ctx, status, r.listPage())
}

// submitWithdrawal withdraws the standing approval whose button was pressed, and returns to the list.
func submitWithdrawal(r *request) (next string, err error) {
	_, err = r.api.WithdrawStandingApproval(r.ctx, r.Posted("withdraw"))
	return link("standing", "done", "withdrawn"), err
}

// withdrawOnApprovalPage withdraws the standing approval that the page shows, and returns to that page.
func withdrawOnApprovalPage(r *request) (next string, err error) {
	approvalID := r.pathValue("id")
	_, err = r.api.WithdrawStandingApproval(r.ctx, approvalID)
	return link("approvals/"+url.PathEscape(approvalID), "done", "withdrawn"), err
}
