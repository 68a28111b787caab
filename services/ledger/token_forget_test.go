package ledger

import (
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

// expectForgotten waits, and checks which calls' tokens are forgotten in that time.
func (f *taskFixture) expectForgotten(after time.Duration, want ...string) {
	f.t.Helper()
	var callIDs []string
	for _, data := range f.wait(after) {
		if forgotten, ok := data.(*events.TaskTokenForgotten); ok {
			callIDs = append(callIDs, forgotten.CallID)
		}
	}
	f.equal("what is forgotten", strings.Join(callIDs, " "), strings.Join(want, " "))
}

func TestARecurringTaskForgetsItsTokensAndNotTheirAmounts(t *testing.T) {
	memory := testSettings.PaymentMemory
	f := newTaskFixture(t, api.TaskRequest{Every: api.EveryYear})
	paid, refunded, awaited := f.buy("ink", 10, ""), f.buy("ink", 20, ""), f.buy("ink", 30, "")
	f.buy("ink", 40, "") // never closes
	f.settle(paid, api.Charge, 10)
	f.settle(refunded, api.Charge, 20)
	used := &events.TokenUsed{TokenRef: tokenOf(awaited), Use: events.Use{AmountMinor: 30}, SettleBy: f.Now.Add(3 * memory)}
	f.read(f.Append(events.Issuer, used))
	for _, callID := range []string{paid, refunded, awaited} {
		f.closeToken(callID)
	}

	f.expectForgotten(memory - time.Second)
	f.settle(refunded, api.Refund, 5)
	f.expectForgotten(time.Second, paid)
	f.restart()
	f.expectForgotten(memory, refunded)
	f.expectForgotten(2*memory - time.Second)
	f.expectForgotten(time.Second, awaited)
	f.expectBalance("100 40 55")
	f.equal("the tokens in memory", len(f.tasks[testTask].Own.holds), 1)
	f.equal("room for a second token", f.shares.tokens.Admits("acme", 2), true)
}

func TestNoTokenIsForgottenWhileItsTaskHasAnException(t *testing.T) {
	f := newTaskFixture(t, api.TaskRequest{Every: api.EveryMonth})
	callID := f.buy("ink", 10, "")
	f.closeToken(callID)
	f.read(f.Append(events.Reconciliation, &events.ExceptionRaised{Discrepancy: api.Discrepancy{ExceptionID: "e", Tenant: "acme", TaskID: "task"}}))
	f.expectForgotten(2 * testSettings.PaymentMemory)
	f.read(f.Append(events.Reconciliation, &events.ExceptionResolved{ExceptionID: "e", TaskRef: testTask}))
	f.expectForgotten(0, callID)
}

func TestATaskThatDoesNotRecurKeepsItsTokens(t *testing.T) {
	f := newTaskFixture(t, api.TaskRequest{})
	f.closeToken(f.buy("ink", 10, ""))
	f.expectForgotten(2 * testSettings.PaymentMemory)
}

func TestAChargeThatRacesWithTheForgettingOfItsTokenCounts(t *testing.T) {
	for _, chargeIsFirst := range []bool{true, false} {
		f := newTaskFixture(t, api.TaskRequest{Every: api.EveryYear})
		callID := f.buy("ink", 10, "")
		f.closeToken(callID)
		f.Now = f.Now.Add(testSettings.PaymentMemory)
		forgotten := f.Due(f.Now)
		testbed.Check(t, f.state.Apply(events.Event{Time: f.Now, Data: forgotten}))
		if chargeIsFirst {
			f.settle(callID, api.Charge, 7)
		}
		f.read(f.Append(events.Ledger, forgotten))
		if !chargeIsFirst {
			f.settle(callID, api.Charge, 7)
		}
		f.expectBalance("100 0 7")
		f.expectForgotten(2 * testSettings.PaymentMemory)
	}
}
