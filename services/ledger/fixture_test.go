package ledger

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/clock"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

var testSettings = Settings{RetryWindow: time.Hour, HoldGrace: 5 * time.Minute, RunIdle: 24 * time.Hour, PaymentMemory: 20 * 24 * time.Hour}

const testPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
models:
  - {model_id: m, api: openai, max_output_tokens: 1000, usd_per_million: {input: 1000, output: 2000, cache_read: 100, cache_write: 1250}}
tools:
  - {tool_id: fixed, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 1}
  - {tool_id: metered, owner_team: t, execution_type: local_sdk, risk_tier: read_only, max_cost_per_call_usd: 10}
  - {tool_id: free, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {tool_id: write, owner_team: t, execution_type: local_sdk, risk_tier: reversible_write, rollback_owner: t, cost_per_call_usd: 0}
`

// fixture drives the ledger's rules as the runner does, with a log in memory and a clock that the test moves.
type fixture struct {
	t *testing.T
	*testbed.Log
	*state
	asked       map[string]events.Call
	corrections clock.Corrections
	// reduction, cause and observation are put on every cleared intent. last is the ledger's answer to the latest one.
	reduction   *events.Reduction
	cause       api.ApprovalCause
	observation *events.Observation
	last        events.Data
}

func newFixture(t *testing.T, limits string) *fixture {
	f := &fixture{t: t, Log: testbed.NewLog(), state: newState(testSettings), asked: map[string]events.Call{}}
	f.read(f.CreateKey("k", api.Grant{Tenant: "acme"}))
	f.read(f.CreateKey("auditor", api.Grant{Scopes: []string{"admin:audit"}}))
	f.read(f.CreateKey("other", api.Grant{Tenant: "acme"}))
	f.read(f.CreateKey("accountant", api.Grant{Scopes: []string{"admin:reconcile"}}))
	f.apply(limits)
	return f
}

// apply puts testPolicy in force with these limits, which are the items of a YAML list.
func (f *fixture) apply(limits string) {
	known := len(f.Commits)
	f.Log.Apply(testPolicy + "limits: [" + limits + "]")
	for _, commit := range f.Commits[known:] {
		f.read(commit)
	}
}

func (f *fixture) read(commit *events.Commit) {
	if err := f.Observe(commit); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) record(data events.Data) {
	if err := f.state.Apply(events.Event{Time: f.Now, Data: data}); err != nil {
		f.t.Fatal(err)
	}
	f.read(f.Append(events.Ledger, data))
}

// recordDue records every event that is due, and returns them.
func (f *fixture) recordDue() (all []events.Data) {
	for data := f.Due(f.Now); data != nil; data = f.Due(f.Now) {
		f.record(data)
		all = append(all, data)
	}
	return all
}

// wait moves the clock forward, and records the events that have become due.
func (f *fixture) wait(d time.Duration) []events.Data {
	f.Now = f.Now.Add(d)
	return f.recordDue()
}

// restart throws the state away and folds the log again.
func (f *fixture) restart() {
	f.state = newState(testSettings)
	for _, commit := range f.Commits {
		testbed.Check(f.t, testbed.Fold(events.Ledger, f.state, f.corrections.Apply(commit)))
	}
}

// clear puts a cleared intent in the log, and returns its id.
func (f *fixture) clear(call events.Call) string {
	call, id := f.newCall(call)
	f.clearAs(call)
	return id
}

// newCall gives a call its ids and the defaults of its other fields.
func (f *fixture) newCall(call events.Call) (events.Call, string) {
	id := fmt.Sprint(len(f.asked) + 1)
	call.CallID = "call_" + id
	call.IntentID = id
	call.KeyID = cmp.Or(call.KeyID, "k")
	call.Tenant = cmp.Or(call.Tenant, "acme")
	call.RunID = cmp.Or(call.RunID, "run")
	call.RegistryVersion = cmp.Or(call.RegistryVersion, f.Version)
	f.asked[id] = call
	return call, id
}

func (f *fixture) clearAs(call events.Call) {
	f.read(f.Append(events.Authorization, &events.IntentCleared{
		Call: call, Deadline: f.Now.Add(5 * time.Second), Reduction: f.reduction, Approval: events.Clearance{Cause: f.cause},
		Observation: f.observation,
	}))
}

// askAgain clears a pending intent again, as when its caller comes back, and returns the events that follow.
func (f *fixture) askAgain(id string) []events.Data {
	call := f.asked[id]
	call.RegistryVersion = f.Version
	f.clearAs(call)
	return f.recordDue()
}

// ask clears a new intent and lets the ledger answer it. It returns the intent's id, and the limit or reason for which
// it was refused or deferred. That is "" if the call was allowed.
func (f *fixture) ask(call events.Call) (id, refusedBy string) {
	id = f.clear(call)
	for _, data := range f.recordDue() {
		switch data := data.(type) {
		case *events.BudgetRefused:
			f.last, refusedBy = data, cmp.Or(data.Limit, string(data.Reason))
		case *events.BudgetDeferred:
			f.last, refusedBy = data, string(data.Reason)
		case *events.BudgetReserved:
			f.last = data
		}
	}
	return id, refusedBy
}

func (f *fixture) refusal() *events.BudgetRefused {
	refused, _ := f.last.(*events.BudgetRefused)
	return refused
}

// expect is ask, and fails the test unless the call is refused or deferred as given.
func (f *fixture) expect(call events.Call, refusedBy string) (id string) {
	f.t.Helper()
	id, got := f.ask(call)
	if got != refusedBy {
		f.t.Fatalf("call %s was refused by %q; want %q", id, got, refusedBy)
	}
	return id
}

func (f *fixture) complete(id string, report api.Completion) (*events.BudgetSettled, error) {
	found, err := f.callToComplete(events.IntentKey{KeyID: cmp.Or(f.asked[id].KeyID, "k"), IntentID: id}, true, f.Now)
	if err != nil {
		return nil, err
	}
	report.Outcome = cmp.Or(report.Outcome, api.OutcomeSuccess)
	settled, replayed, err := found.settle(&commands.CompletionReport{Completion: report}, fmt.Sprint(report.Outcome, report.CostUSD), "")
	if err != nil || replayed {
		return settled, err
	}
	caused, err := f.settlementEvents(found, settled)
	for _, data := range caused {
		f.record(data)
	}
	return settled, err
}

// correctTo corrects a call's cost to some dollars. Given confirm, it confirms the cost instead.
func (f *fixture) correctTo(id string, dollars api.USD) error {
	change := &commands.CostChange{CallID: "call_" + id, Confirms: dollars == confirm}
	change.CostUSD = new(dollars * api.Dollar)
	history := &callHistory{callID: change.CallID}
	for _, commit := range f.Commits {
		_ = commit.Each(history.read)
	}
	corrected, replayed, err := f.correctCost("accountant", change, history, f.Now)
	if err == nil && !replayed {
		f.record(corrected)
	}
	return err
}

// expectBudget checks a limit's held, spent and remaining dollars, as the API shows them for the run.
func (f *fixture) expectBudget(name, want string) {
	f.t.Helper()
	page := commands.RunPage{Page: commands.Page{Limit: 100}, RunID: "run"}
	for _, budget := range testbed.Must(f.listBudgets("auditor", page, f.Now)).Items {
		if budget.Name != name {
			continue
		}
		if got := fmt.Sprint(budget.HeldUSD, budget.SpentUSD, budget.RemainingUSD); got != want {
			f.t.Fatalf("%s has %s held, spent and left; want %s", name, got, want)
		}
		return
	}
	f.t.Fatalf("%s is not shown", name)
}

func tool(id string) events.Call { return events.Call{Tool: id} }

func costing(dollars api.USD) api.Completion {
	return api.Completion{CostUSD: new(dollars * api.Dollar)}
}

var chat = events.Call{Operation: api.OperationChat, Model: "m", InputTokens: 1000}

// eventNames lists each event's name and intent id, leaving out expiries.
func eventNames(all []events.Data) string {
	var names []string
	for _, data := range all {
		if about, ok := data.(interface{ Ref() *events.CallRef }); ok && events.Name(data) != "budget.expired" {
			names = append(names, strings.TrimPrefix(events.Name(data), "budget.")+" "+about.Ref().IntentID)
		}
	}
	return strings.Join(names, ", ")
}

func (f *fixture) expectEvents(all []events.Data, want string) {
	f.t.Helper()
	if got := eventNames(all); got != want {
		f.t.Fatalf("got %q; want %q", got, want)
	}
}
