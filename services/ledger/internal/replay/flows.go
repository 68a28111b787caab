package replay

import (
	"time"

	"github.com/remit-gateway/remit/events"
)

// grantFlows returns the answer to a call once every approval that flows ask for is granted. Each round grants that of one
// approval policy.
func (c *openCall) grantFlows(now time.Time) events.Data {
	granted := new(events.FlowClearance)
	if actual := c.Approval.Flow; actual != nil {
		granted.Held = actual.Held
	}
	c.Approval.Flow = granted
	for {
		answer := c.request.Decide(now)
		deferred, _ := answer.(*events.BudgetDeferred)
		if deferred == nil || deferred.Opens == nil || deferred.Opens.Flow == nil {
			return answer
		}
		asked := deferred.Opens
		granted.Approvals = append(granted.Approvals, events.FlowApproval{
			Policy: asked.Policy, Flows: asked.Flow.Flows, Labels: asked.Flow.LabelNames(), Grant: new(events.Grant),
		})
	}
}
