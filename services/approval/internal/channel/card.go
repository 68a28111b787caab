package channel

import "github.com/remit-gateway/remit/api"

// Card is an approval as a channel shows it. A channel's server keeps whatever it is sent, so the service has already
// left out everything that must not be there.
//
// Agents and people wrote most of the text. A channel must show all of it as plain text: nothing may become a link, a
// mention or formatting, and invisible characters must be spelled out (see package preview).
type Card struct {
	// Approval is what the API would show, except that RedactedArguments is nil, and that Summary, Memo and
	// OrderReference may have been removed.
	api.Approval

	// Handle identifies the approval and the version of its arguments. A channel returns it in each [Action], so that
	// an action counts only for the arguments that its card showed.
	Handle string
	// Revision increases with every change to the approval.
	Revision int
	// Subject says in a few words what is to be approved: a tool's id, "a payment" or "more budget".
	Subject string

	// Arguments are the call's visible arguments, in the policy's order, and HiddenArguments are the sorted names of
	// the others. Both are empty once the approval has ended.
	Arguments       []Argument
	HiddenArguments []string

	// Supporters is the number of votes that count towards the quorum.
	Supporters int
	// CanEdit and CanAsk say whether a pending card offers these actions, in addition to approving and denying.
	CanEdit, CanAsk bool
}

// Pending reports whether the approval is still open. Any other card offers no action, except to withdraw an active
// standing approval.
func (c *Card) Pending() bool { return c.Status == api.ApprovalPending }

// Argument is one of a call's arguments, as text.
type Argument struct {
	Name string
	// Text is the content of a string, or the JSON of any other value. It is empty for a missing argument.
	Text string
	// IsJSON is true if Text is JSON, in which case an edit of it must be JSON too.
	IsJSON bool
}

// StandingForm is what a person needs in order to set the terms of a standing approval.
type StandingForm struct {
	api.StandingOffer
	// Arguments are the fixable arguments, with their values in the call.
	Arguments []Argument
	Quorum    int
}

// EditForm is what a person may change in a call.
type EditForm struct {
	ApprovalID string
	// Arguments are the editable arguments in full, in the policy's order.
	Arguments []Argument
}
