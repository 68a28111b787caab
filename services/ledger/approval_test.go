package ledger

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

const (
	approvalSections = "]\napprovers: [{user: a}]\napproval_policies: [{name: default, approvers: [a]}"
	waits            = string(api.ReasonApprovalRequired)
)

// newApprovalRig has a policy with someone to ask. The rig closes the list that is left open.
func newApprovalRig(t *testing.T, limits string) *rig { return newRig(t, limits+approvalSections) }

// grant ends the approval that the last call waits for, as given under an approval policy with this hash.
func (r *rig) grant(policyHash string) {
	deferred, _ := r.last.(*events.BudgetDeferred)
	r.read(r.Append(events.Approval, &events.ApprovalEnded{
		ApprovalRef: events.ApprovalRef{ApprovalID: deferred.ApprovalID}, Status: api.ApprovalGranted, Grant: &events.Grant{PolicyHash: policyHash},
	}))
	r.react()
}

func TestAnExtensionLastsForItsWindowAndItsCountAlone(t *testing.T) {
	for window, length := range map[string]time.Duration{"day": 12 * time.Hour, "1h": time.Hour} {
		r := newApprovalRig(t, "{name: cost, per: [user], window: "+window+", max_cost_usd: 0.5, on_limit: ask_approval, extend_by: {cost_usd: 2}}")
		r.expect(tool("metered"), "cost") // $10 would not fit even then
		r.expect(tool("fixed"), waits)    // the count is still empty
		r.grant(r.Policy.ApprovalFor(nil).Hash())
		r.restart()
		r.expect(events.Call{Tool: "fixed", User: "other"}, waits)
		r.wait(length - time.Second)
		r.expect(tool("fixed"), "")
		r.expectBudget("cost", "1 0 1.5")
		r.wait(length + time.Second)
		r.expect(tool("fixed"), waits)
	}
}

func TestAnExtensionCountsOnlyUnderThePolicyThatGaveIt(t *testing.T) {
	const limit = "{name: calls, per: [run], max_calls: 0, on_limit: ask_approval, extend_by: {calls: 5}}"
	r := newApprovalRig(t, limit)
	r.expect(tool("free"), waits)
	r.grant("of an earlier approval policy")
	r.expect(tool("free"), waits)
	r.grant(r.Policy.ApprovalFor(nil).Hash())
	r.expect(tool("free"), "")
	r.apply("{name: calls, per: [run], max_calls: 1}")
	r.expect(tool("free"), "calls")
}

func TestNobodyIsAskedAboutACallThatAnotherLimitRefusesOrWouldLower(t *testing.T) {
	r := newApprovalRig(t, `{name: ask, tools: [fixed], per: [run], max_calls: 0, on_limit: ask_approval, extend_by: {calls: 1}},
		{name: hard, tools: [fixed], per: [run], max_cost_usd: 0.5},
		{name: lower, tools: [free], per: [run], max_calls: 0, on_limit: reduce, reduce: {n: 1}, hard_max: {calls: 9}}`)
	r.expect(tool("fixed"), "hard")
	r.reduction, r.cause = &events.Reduction{}, api.CauseScope
	r.expect(tool("free"), "lower")
	r.expect(tool("write"), waits)
	r.approvals.inTenant["acme"] = MaxTenantApprovals
	r.expect(tool("write"), string(api.ReasonUndecidable))
	r.expect(events.Call{CallRef: events.CallRef{Tenant: "globex"}, Tool: "write"}, waits)
}
