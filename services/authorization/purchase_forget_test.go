package authorization

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestOnlyARecurringTaskForgetsItsPurchases(t *testing.T) {
	const memory = 24 * time.Hour
	for every, wantLeft := range map[api.Period][2]int{api.EveryMonth: {1, 0}, "": {2, 2}} {
		f := newFixture(t)
		f.settings.PaymentMemory = memory
		add := func(writer events.Service, data events.Data) {
			testbed.Check(t, testbed.Fold(events.Authorization, f.state, f.Append(writer, data)))
		}
		task := events.TaskRef{Tenant: "acme", TaskID: "task"}
		ask := func(intentID string) events.CallRef {
			ref := events.CallRef{CallID: "call_" + intentID, Tenant: "acme", IntentKey: events.IntentKey{KeyID: "bot", IntentID: intentID, TaskID: "task"}}
			add(events.Authorization, &events.IntentCleared{Call: events.Call{CallRef: ref, RegistryVersion: f.Version}})
			return ref
		}
		add(events.Ledger, &events.TaskOpened{TaskRequest: api.TaskRequest{Tenant: "acme", TaskID: "task", Every: every}})
		add(events.Ledger, &events.BudgetRefused{CallRef: ask("denied"), Reason: api.ReasonTaskBudgetExceeded})
		add(events.Ledger, &events.BudgetReserved{CallRef: ask("allowed")})

		var left [2]int
		f.Now = f.Now.Add(memory + time.Second)
		add(events.Ledger, &events.RunClosed{})
		left[0] = len(f.tasks[task].Own)
		if every != "" {
			add(events.Ledger, &events.TaskTokenForgotten{TokenRef: events.TokenRef{TaskRef: task, CallID: "call_allowed"}, IntentID: "allowed"})
		}
		left[1] = len(f.tasks[task].Own)
		if left != wantLeft {
			t.Errorf("every %q: %v purchases are left; want %v", every, left, wantLeft)
		}
	}
}
