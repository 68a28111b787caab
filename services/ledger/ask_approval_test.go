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

// newApprovalFixture returns a fixture whose policy has an approver. approvalSections closes the list of limits and
// leaves its own last list open, for fixture.apply to close.
func newApprovalFixture(t *testing.T, limits string) *fixture {
	return newFixture(t, limits+approvalSections)
}

// grant approves what the last call waits for, under the approval policy with this hash.
func (f *fixture) grant(policyHash string) {
	deferred, _ := f.last.(*events.BudgetDeferred)
	f.read(f.Append(events.Approval, &events.ApprovalEnded{
		ApprovalRef: events.ApprovalRef{ApprovalID: deferred.ApprovalID},
		Status:      api.ApprovalGranted,
		Grant:       &events.Grant{PolicyHash: policyHash},
	}))
	f.recordDue()
}

func TestAnExtensionLastsForItsWindowAndItsCountAlone(t *testing.T) {
	for window, length := range map[string]time.Duration{"day": 12 * time.Hour, "1h": time.Hour} {
		f := newApprovalFixture(t, "{name: cost, per: [user], window: "+window+", max_cost_usd: 0.5,"+
			" on_limit: ask_approval, extend_by: {cost_usd: 2}}")
		f.expect(tool("metered"), "cost") // $10 would not fit even then
		f.expect(tool("fixed"), waits)    // the count is still empty
		f.grant(f.Policy.ApprovalFor(nil).Hash())
		f.restart()
		f.expect(events.Call{Tool: "fixed", User: "other"}, waits)
		f.wait(length - time.Second)
		f.expect(tool("fixed"), "")
		f.expectBudget("cost", "1 0 1.5")
		f.wait(length + time.Second)
		f.expect(tool("fixed"), waits)
	}
}

func TestAnExtensionCountsOnlyUnderThePolicyThatGaveIt(t *testing.T) {
	const limit = "{name: calls, per: [run], max_calls: 0, on_limit: ask_approval, extend_by: {calls: 5}}"
	f := newApprovalFixture(t, limit)
	f.expect(tool("free"), waits)
	f.grant("of an earlier approval policy")
	f.expect(tool("free"), waits)
	f.grant(f.Policy.ApprovalFor(nil).Hash())
	f.expect(tool("free"), "")
	f.apply("{name: calls, per: [run], max_calls: 1}")
	f.expect(tool("free"), "calls")
}

func TestNobodyIsAskedAboutACallThatAnotherLimitRefusesOrWouldLower(t *testing.T) {
	f := newApprovalFixture(t, `{name: ask, tools: [fixed], per: [run], max_calls: 0, on_limit: ask_approval, extend_by: {calls: 1}},
		{name: hard, tools: [fixed], per: [run], max_cost_usd: 0.5},
		{name: lower, tools: [free], per: [run], max_calls: 0, on_limit: reduce, reduce: {n: 1}, hard_max: {calls: 9}}`)
	f.expect(tool("fixed"), "hard")
	f.reduction, f.cause = &events.Reduction{}, api.CauseScope
	f.expect(tool("free"), "lower")
	f.expect(tool("write"), waits)
	f.approvals.inTenant["acme"] = MaxTenantApprovals
	f.expect(tool("write"), string(api.ReasonUndecidable))
	f.expect(events.Call{CallRef: events.CallRef{Tenant: "globex"}, Tool: "write"}, waits)
}
