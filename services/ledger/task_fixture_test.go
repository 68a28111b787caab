package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const spendingPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
approvers: [{user: ann}]
approval_policies: [{name: default, approvers: [ann]}]
merchants: [{merchant_id: paper, category: office}, {merchant_id: ink, category: office}]
spending: {issuer: acme, currencies: [{currency: EUR}, {currency: GBP, approval_above_minor: 50}]}
`

var (
	testTask     = events.TaskRef{Tenant: "acme", TaskID: "task"}
	testTaskName = commands.TaskPage{Page: commands.Page{Tenant: "acme"}, TaskID: "task"}
)

// taskFixture has one task with a budget of 100, which the key operator has opened at noon on 30 January 2026.
type taskFixture struct {
	*fixture
	request api.TaskRequest
}

func newTaskFixture(t *testing.T, terms api.TaskRequest) *taskFixture {
	f := &taskFixture{fixture: newFixture(t, ""), request: terms}
	f.Log.Apply(spendingPolicy)
	f.CreateKey("operator", api.Grant{Tenant: "acme", Scopes: []string{"admin:tasks"}})
	f.restart()
	f.request.TaskID, f.request.BudgetMinor = "task", 100
	f.request.Currency = cmp.Or(terms.Currency, "EUR")
	f.request.Spenders = append(terms.Spenders, "k") //nolint:gocritic // terms is a copy
	if got := f.open(f.request); got != "recorded" {
		t.Fatalf("opening the task: %s", got)
	}
	return f
}

func date(text string) time.Time { return testbed.Must(time.Parse("2006-01-02 15:04", text)) }

func (f *taskFixture) waitUntil(text string) []events.Data { return f.wait(date(text).Sub(f.Now)) }

// result records a rule's events, and returns "recorded", "retry" or the code of its refusal.
func (f *taskFixture) result(caused []events.Data, err error) string {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return string(problem.Code)
	}
	testbed.Check(f.t, err)
	for _, data := range caused {
		f.record(data)
	}
	if caused == nil {
		return "retry"
	}
	return "recorded"
}

func (f *taskFixture) open(request api.TaskRequest) string {
	return f.result(f.openTask("operator", &request, f.Now))
}

func (f *taskFixture) topUpAs(keyID string, topUp api.TopUp) string {
	return f.result(f.topUpTask(keyID, &commands.OnTask[api.TopUp]{Task: testTaskName, Request: topUp}, f.Now))
}

func (f *taskFixture) extendAs(keyID string, extension api.TaskExtension) string {
	return f.result(f.extendTask(keyID, &commands.OnTask[api.TaskExtension]{Task: testTaskName, Request: extension}, f.Now))
}

// tryBuy asks for a token, and issues it if the ledger allows that. It returns the call's id and the reason for a refusal.
func (f *taskFixture) tryBuy(merchantID string, ceiling int64) (callID, refusedBy string) {
	id, refusedBy := f.ask(events.Call{
		CallRef:   events.CallRef{IntentKey: events.IntentKey{TaskID: "task"}},
		Operation: api.OperationSpend,
		Purchase:  api.Purchase{MerchantID: merchantID, AmountCeilingMinor: ceiling, Currency: f.request.Currency, MaxUses: 1},
	})
	callID = f.asked[id].CallID
	if refusedBy == "" {
		f.read(f.Append(events.Issuer, &events.TokenIssued{TokenRef: tokenOf(callID), AmountCeilingMinor: ceiling, MaxUses: 1}))
	}
	return callID, refusedBy
}

func (f *taskFixture) buy(merchantID string, ceiling int64, refusedBy api.Reason) (callID string) {
	f.t.Helper()
	callID, got := f.tryBuy(merchantID, ceiling)
	f.equal(fmt.Sprint("the refusal of ", ceiling, " at ", merchantID), got, string(refusedBy))
	return callID
}

func tokenOf(callID string) events.TokenRef {
	return events.TokenRef{TaskRef: testTask, CallID: callID}
}

func (f *taskFixture) closeToken(callID string) {
	f.read(f.Append(events.Issuer, &events.TokenClosed{TokenRef: tokenOf(callID)}))
}

// settle books a record to a token or, for "", to the task alone.
func (f *taskFixture) settle(callID string, kind api.SettlementType, amount int64) *events.SettlementRecorded {
	recorded := &events.SettlementRecorded{Tenant: "acme", TaskID: "task", CallID: callID, BookedMinor: amount}
	recorded.Record.Type, recorded.Record.SettlementID = kind, fmt.Sprint("s", len(f.Commits))
	f.read(f.Append(events.Reconciliation, recorded))
	return recorded
}

func (f *taskFixture) shown() api.Task { return f.describeTask(f.tasks[testTask], f.Now) }

// expectBalance checks the task's budget and what it holds and has spent, before and after a restart.
func (f *taskFixture) expectBalance(want string) {
	f.t.Helper()
	for _, when := range []string{"the balance", "the balance after a restart"} {
		shown := f.shown()
		f.equal(when, fmt.Sprint(shown.BudgetMinor, shown.HeldMinor, shown.SpentMinor), want)
		f.restart()
	}
}

func (f *taskFixture) equal(what string, got, want any) {
	f.t.Helper()
	if got != want {
		f.t.Fatalf("at %v, %s is %v; want %v", f.Now, what, got, want)
	}
}
