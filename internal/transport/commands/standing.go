package commands

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// The approval service's commands for standing approvals.
var (
	ListStanding     = define[StandingFilter, api.List[api.StandingApproval]](events.Approval, "list_standing", Quick)
	WithdrawStanding = define[string, api.StandingApproval](events.Approval, "withdraw_standing", Quick)
)

// StandingFilter asks for a page of the standing approvals that are active or, for "", of all.
type StandingFilter struct {
	Page
	Status api.StandingStatus `json:"status"`
	// User, if set, keeps those that cover calls in this name, or that this person granted.
	User string `json:"user,omitempty"`
}
