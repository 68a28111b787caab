package authorization

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/testbed"
)

// newPendingFixture returns a fixture whose call waits for the approval "a".
func newPendingFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.call.Tool, f.call.ArgumentsDigest = "risky", "asked"
	f.read(f.Append(events.Authorization, f.judgeAgain()))
	f.read(f.Append(events.Ledger, &events.BudgetDeferred{CallRef: f.call.CallRef, ApprovalID: "a", Opens: &events.ApprovalRequest{
		Call: f.call, Policy: "default", ToolHash: f.Policy.Tools["risky"].EntryHash(),
	}}))
	f.expect(pending)
	return f
}

func (f *fixture) judgeAgain() events.Data {
	f.call.RegistryVersion = f.Version
	recorded := testbed.Must(f.admit(f.call, judgement{Result: judge.Result{Cause: api.CauseTool}, rules: f.Policy}, f.Now))[0]
	if err := f.state.Apply(events.Event{Time: f.Now, Data: recorded}); err != nil {
		f.t.Fatal(err)
	}
	return recorded
}

// endApproval grants the approval for the arguments with this digest. Given "", it denies it.
func (f *fixture) endApproval(digest string) {
	ended := &events.ApprovalEnded{ApprovalRef: events.ApprovalRef{ApprovalID: "a", CallRef: f.call.CallRef}, Status: api.ApprovalDenied}
	if digest != "" {
		ended.Status, ended.Grant = api.ApprovalGranted, &events.Grant{
			ApprovalID: "a", UseBy: f.Now.Add(time.Hour), ArgumentsDigest: digest, PolicyHash: f.Policy.ApprovalFor(nil).Hash(),
		}
	}
	f.read(f.Append(events.Approval, ended))
}

func (f *fixture) expectDismissal(data events.Data, reason api.Reason) {
	f.t.Helper()
	if _, dismissed := data.(*events.IntentDismissed); !dismissed {
		f.t.Fatalf("got %+v; want a dismissal", data)
	}
	f.read(f.Append(events.Authorization, data))
	decision := new(f.expect(denied)).decision(f.Now)
	if decision.Reason != reason || decision.ApprovalID != "a" || f.Due(f.Now) != nil {
		f.t.Errorf("it is answered %+v", decision)
	}
}

func (f *fixture) applyDue() events.Data {
	due := f.Due(f.Now)
	if err := f.state.Apply(events.Event{Time: f.Now, Data: due}); err != nil {
		f.t.Fatal(err)
	}
	return due
}

func TestADenialIsNotLostWhileItsCallIsBeingJudgedAgain(t *testing.T) {
	f := newPendingFixture(t)
	f.read(f.Log.Apply(testPolicy))
	inFlight := f.judgeAgain()
	f.endApproval("")
	f.read(f.Append(events.Authorization, inFlight))
	if cleared, _ := inFlight.(*events.IntentCleared); cleared.Approval.Open != "a" {
		t.Errorf("it is cleared with %+v", cleared.Approval)
	}
	f.read(f.Append(events.Ledger, &events.BudgetDeferred{CallRef: f.call.CallRef, ApprovalID: "a"}))
	f.expectDismissal(f.applyDue(), api.ReasonApprovalDenied)
}

func TestADenialIsNotLostToAVoidJudgement(t *testing.T) {
	f := newPendingFixture(t)
	f.read(f.Log.Apply(testPolicy))
	inFlight := f.judgeAgain()
	f.read(f.Log.Apply(testPolicy))
	f.read(f.Append(events.Authorization, inFlight))
	f.expect(void)
	f.endApproval("")
	f.expectDismissal(f.judgeAgain(), api.ReasonApprovalDenied)
}

func TestAGrantCoversItsOwnArgumentsAndLapses(t *testing.T) {
	for digest, covers := range map[string]bool{"asked": true, "other": false} {
		f := newPendingFixture(t)
		f.endApproval(digest)
		cleared, _ := f.judgeAgain().(*events.IntentCleared)
		if (cleared.Approval.Grant != nil) != covers || f.Due(f.Now.Add(2*time.Hour)) != nil {
			t.Errorf("with a grant for %s, it is cleared with %+v", digest, cleared.Approval)
		}
	}
	f := newPendingFixture(t)
	f.endApproval("asked")
	f.Now = f.Now.Add(time.Hour)
	if f.Due(f.Now.Add(-time.Millisecond)) != nil {
		t.Error("it lapses early")
	}
	f.expectDismissal(f.applyDue(), api.ReasonApprovalExpired)
}
