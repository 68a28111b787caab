package ledger

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

func TestAnObservedCallWouldWaitUnlessItsApproversWereShownTheFlow(t *testing.T) {
	f := newFixture(t, "")
	known := len(f.Commits)
	f.Log.Apply(testPolicy + `
  - {tool_id: page, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, labels: [untrusted]}
approvers: [{user: ann}]
approval_policies: [{name: default, approvers: [ann]}]
flows: [{name: leak, after: [untrusted], tools: [write], action: ask_approval}]`)
	for _, commit := range f.Commits[known:] {
		f.read(commit)
	}
	call := f.asked[f.expect(tool("page"), "")]
	call.Tool = "write"

	grant := &events.Grant{ApprovalID: "appr_1"}
	shown := events.FlowApproval{ApprovalID: "appr_1", Policy: "default", Flows: []string{"leak"}, Labels: []string{"untrusted"}, Grant: grant}
	for id, c := range map[string]struct {
		approval events.Clearance
		waits    bool
	}{
		"for-its-tool": {events.Clearance{Grant: grant}, true},
		"for-the-flow": {events.Clearance{Flow: &events.FlowClearance{Approvals: []events.FlowApproval{shown}}}, false},
	} {
		call.IntentID, call.CallID = id, "call_"+id
		f.read(f.Append(events.Authorization, &events.IntentCleared{
			Call: call, Deadline: f.Now.Add(time.Second), Approval: c.approval, Observation: new(events.Observation),
		}))
		would := f.recordDue()[0].(*events.BudgetReserved).Would
		if waits := would != nil && would.Decision == api.Pending; waits != c.waits {
			t.Errorf("a call that was approved %s would be %+v", id, would)
		}
	}
}
