package authorization

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/testbed"
)

// newPendingRig has a call that waits for the approval "a".
func newPendingRig(t *testing.T) *rig {
	r := newRig(t)
	r.call.Tool, r.call.ArgumentsDigest = "risky", "asked"
	r.read(r.Append(events.Authorization, r.judgeAgain()))
	r.read(r.Append(events.Ledger, &events.BudgetDeferred{CallRef: r.call.CallRef, ApprovalID: "a", Opens: &events.ApprovalRequest{
		Call: r.call, Policy: "default", ToolHash: r.Policy.Tools["risky"].EntryHash(),
	}}))
	r.expect(pending)
	return r
}

func (r *rig) judgeAgain() events.Data {
	r.call.RegistryVersion = r.Version
	recorded := testbed.Must(r.admit(r.call, judgement{Ruling: judge.Ruling{Cause: api.CauseTool}, rules: r.Policy}, r.Now))[0]
	if err := r.state.Apply(events.Event{Time: r.Now, Data: recorded}); err != nil {
		r.t.Fatal(err)
	}
	return recorded
}

// end gives a grant for the arguments with this digest or, for "", a denial.
func (r *rig) end(digest string) {
	ended := &events.ApprovalEnded{ApprovalRef: events.ApprovalRef{ApprovalID: "a", CallRef: r.call.CallRef}, Status: api.ApprovalDenied}
	if digest != "" {
		ended.Status, ended.Grant = api.ApprovalGranted, &events.Grant{
			ApprovalID: "a", UseBy: r.Now.Add(time.Hour), ArgumentsDigest: digest, PolicyHash: r.Policy.ApprovalFor(nil).Hash(),
		}
	}
	r.read(r.Append(events.Approval, ended))
}

func (r *rig) expectDismissal(data events.Data, reason api.Reason) {
	r.t.Helper()
	if _, dismissed := data.(*events.IntentDismissed); !dismissed {
		r.t.Fatalf("got %+v; want a dismissal", data)
	}
	r.read(r.Append(events.Authorization, data))
	if decision := new(r.expect(denied)).decision(r.Now); decision.Reason != reason || decision.ApprovalID != "a" || r.Due(r.Now) != nil {
		r.t.Errorf("it is answered %+v", decision)
	}
}

func (r *rig) applyDue() events.Data {
	due := r.Due(r.Now)
	if err := r.state.Apply(events.Event{Time: r.Now, Data: due}); err != nil {
		r.t.Fatal(err)
	}
	return due
}

func TestADenialIsNotLostWhileItsCallIsBeingJudgedAgain(t *testing.T) {
	r := newPendingRig(t)
	r.read(r.Log.Apply(testPolicy))
	inFlight := r.judgeAgain()
	r.end("")
	r.read(r.Append(events.Authorization, inFlight))
	if cleared, _ := inFlight.(*events.IntentCleared); cleared.Approval.Open != "a" {
		t.Errorf("it is cleared with %+v", cleared.Approval)
	}
	r.read(r.Append(events.Ledger, &events.BudgetDeferred{CallRef: r.call.CallRef, ApprovalID: "a"}))
	r.expectDismissal(r.applyDue(), api.ReasonApprovalDenied)
}

func TestADenialIsNotLostToAVoidJudgement(t *testing.T) {
	r := newPendingRig(t)
	r.read(r.Log.Apply(testPolicy))
	inFlight := r.judgeAgain()
	r.read(r.Log.Apply(testPolicy))
	r.read(r.Append(events.Authorization, inFlight))
	r.expect(void)
	r.end("")
	r.expectDismissal(r.judgeAgain(), api.ReasonApprovalDenied)
}

func TestAGrantCoversItsOwnArgumentsAndLapses(t *testing.T) {
	for digest, covers := range map[string]bool{"asked": true, "other": false} {
		r := newPendingRig(t)
		r.end(digest)
		if cleared, _ := r.judgeAgain().(*events.IntentCleared); (cleared.Approval.Grant != nil) != covers || r.Due(r.Now.Add(2*time.Hour)) != nil {
			t.Errorf("with a grant for %s, it is cleared with %+v", digest, cleared.Approval)
		}
	}
	r := newPendingRig(t)
	r.end("asked")
	if r.Now = r.Now.Add(time.Hour); r.Due(r.Now.Add(-time.Millisecond)) != nil {
		t.Error("it lapses early")
	}
	r.expectDismissal(r.applyDue(), api.ReasonApprovalExpired)
}
