package console

import (
	"cmp"
	"net/url"

	"github.com/remit-gateway/remit/api"
)

func loadApprovals(r *request) (any, error) {
	status := cmp.Or(api.ApprovalStatus(r.Value("status")), api.ApprovalPending)
	return r.api.Approvals(r.ctx, status, r.listPage())
}

// loadApproval fetches the full arguments only when the person asks for them, because the log records each such read.
func loadApproval(r *request) (any, error) {
	approval, err := r.api.Approval(r.ctx, r.pathValue("id"))
	if err != nil {
		return nil, err
	}
	if r.Value("full") == "" || approval.Status != api.ApprovalPending {
		return newApprovalPage(approval, nil), nil
	}
	full, err := r.api.ApprovalArguments(r.ctx, approval.ApprovalID)
	if err != nil {
		return nil, err
	}
	return newApprovalPage(approval, full), nil
}

func submitDecision(r *request) (next string, err error) {
	if r.Posted("withdraw") != "" {
		return withdrawOnApprovalPage(r)
	}
	decision, err := readDecision(r.input)
	if err != nil {
		return "", err
	}
	approvalID := r.pathValue("id")
	_, err = r.api.DecideApproval(r.ctx, approvalID, decision)
	return link("approvals/"+url.PathEscape(approvalID), "done", string(decision.Verdict)), err
}
