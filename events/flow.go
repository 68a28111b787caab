package events

import "github.com/remit-gateway/remit/api"

// FlowReason is why flows hold a call. It is what the call's approvers are shown.
type FlowReason struct {
	// Flows are the names of the flows.
	Flows []string `json:"flows"`
	// Labels are the labels that those flows come after, each with the call that gave it.
	Labels []api.Label `json:"labels"`
}

// FlowClearance is the approval state of a call that flows have held.
type FlowClearance struct {
	// Held is the reason for the call's latest approval. Its labels still count for this call if the run has closed or the
	// flow's window has passed, because the arguments were written while they applied.
	Held FlowReason `json:"held"`
	// Approvals are the call's approvals with the cause flow that still apply to it: at most one for each approval policy,
	// and the latest last.
	Approvals []FlowApproval `json:"approvals,omitempty"`
}

// FlowApproval is an open or granted approval with the cause flow.
type FlowApproval struct {
	ApprovalID string `json:"approval_id"`
	Policy     string `json:"approval_policy"`
	// Flows and Labels are the names of those that the approvers were shown.
	Flows  []string `json:"flows"`
	Labels []string `json:"labels"`
	// Grant is left out while the approval is open.
	Grant *Grant `json:"grant,omitzero"`
}

// LabelNames returns the names of the labels.
func (r *FlowReason) LabelNames() []string {
	names := make([]string, len(r.Labels))
	for i, label := range r.Labels {
		names[i] = label.Label
	}
	return names
}

// FlowGrants returns the grants of the call's approvals with the cause flow, the latest last.
func (c *Clearance) FlowGrants() (grants []*Grant) {
	if c.Flow == nil {
		return nil
	}
	for _, approval := range c.Flow.Approvals {
		if approval.Grant != nil {
			grants = append(grants, approval.Grant)
		}
	}
	return grants
}

// LastGrant returns the latest grant that covers the call itself, whatever its cause, or nil.
func (c *Clearance) LastGrant() *Grant {
	if grants := c.FlowGrants(); c.Grant == nil && len(grants) > 0 {
		return grants[len(grants)-1]
	}
	return c.Grant
}
