package ledger

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/clock"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

var testSettings = Settings{RetryWindow: time.Hour, HoldGrace: 5 * time.Minute, RunIdle: 24 * time.Hour}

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

// rig drives the ledger's rules as the runner does, with a log in memory and a clock that the test moves.
type rig struct {
	t *testing.T
	*testbed.Log
	*state
	asked       map[string]events.Call
	corrections clock.Corrections
	// reduction and cause come with each intent, and last is the ledger's answer to the last one.
	reduction *events.Reduction
	cause     api.ApprovalCause
	last      events.Data
}

func newRig(t *testing.T, limits string) *rig {
	r := &rig{t: t, Log: testbed.NewLog(), state: newState(testSettings), asked: map[string]events.Call{}}
	r.read(r.CreateKey("k", api.Grant{Tenant: "acme"}))
	r.read(r.CreateKey("auditor", api.Grant{Scopes: []string{"admin:audit"}}))
	r.read(r.CreateKey("other", api.Grant{Tenant: "acme"}))
	r.read(r.CreateKey("accountant", api.Grant{Scopes: []string{"admin:reconcile"}}))
	r.apply(limits)
	return r
}

func (r *rig) apply(limits string) {
	known := len(r.Commits)
	r.Log.Apply(testPolicy + "limits: [" + limits + "]")
	for _, commit := range r.Commits[known:] {
		r.read(commit)
	}
}

func (r *rig) read(commit *events.Commit) {
	if err := r.Observe(commit); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) record(data events.Data) {
	if err := r.state.Apply(events.Event{Time: r.Now, Data: data}); err != nil {
		r.t.Fatal(err)
	}
	r.read(r.Append(events.Ledger, data))
}

// react records all that is due.
func (r *rig) react() (all []events.Data) {
	for data := r.Due(r.Now); data != nil; data = r.Due(r.Now) {
		r.record(data)
		all = append(all, data)
	}
	return all
}

func (r *rig) wait(d time.Duration) []events.Data {
	r.Now = r.Now.Add(d)
	return r.react()
}

// restart throws the state away and folds the log again.
func (r *rig) restart() {
	r.state = newState(testSettings)
	for _, commit := range r.Commits {
		testbed.Check(r.t, testbed.Fold(events.Ledger, r.state, r.corrections.Apply(commit)))
	}
}

// clear puts a cleared intent in the log, and returns its id.
func (r *rig) clear(call events.Call) string {
	id := fmt.Sprint(len(r.asked) + 1)
	call.CallID, call.KeyID, call.IntentID = "call_"+id, cmp.Or(call.KeyID, "k"), id
	call.Tenant, call.RunID = cmp.Or(call.Tenant, "acme"), cmp.Or(call.RunID, "run")
	call.RegistryVersion = cmp.Or(call.RegistryVersion, r.Version)
	r.asked[id] = call
	r.clearAs(call)
	return id
}

func (r *rig) clearAs(call events.Call) {
	r.read(r.Append(events.Authorization, &events.IntentCleared{
		Call: call, Deadline: r.Now.Add(5 * time.Second), Reduction: r.reduction, Approval: events.Clearance{Cause: r.cause},
	}))
}

// again is a caller who comes back for a pending intent.
func (r *rig) again(id string) []events.Data {
	call := r.asked[id]
	call.RegistryVersion = r.Version
	r.clearAs(call)
	return r.react()
}

// ask returns the intent's id, and the limit that refused it, the reason that it is pending, or "".
func (r *rig) ask(call events.Call) (id, refusedBy string) {
	id = r.clear(call)
	for _, data := range r.react() {
		switch data := data.(type) {
		case *events.BudgetRefused:
			r.last, refusedBy = data, cmp.Or(data.Limit, string(data.Reason))
		case *events.BudgetDeferred:
			r.last, refusedBy = data, string(data.Reason)
		case *events.BudgetReserved:
			r.last = data
		}
	}
	return id, refusedBy
}

func (r *rig) refusal() *events.BudgetRefused {
	refused, _ := r.last.(*events.BudgetRefused)
	return refused
}

func (r *rig) expect(call events.Call, refusedBy string) (id string) {
	r.t.Helper()
	id, got := r.ask(call)
	if got != refusedBy {
		r.t.Fatalf("call %s was refused by %q; want %q", id, got, refusedBy)
	}
	return id
}

func (r *rig) complete(id string, report api.Completion) (*events.BudgetSettled, error) {
	found, err := r.completable(events.IntentKey{KeyID: cmp.Or(r.asked[id].KeyID, "k"), IntentID: id}, true, r.Now)
	if err != nil {
		return nil, err
	}
	report.Outcome = cmp.Or(report.Outcome, api.OutcomeSuccess)
	settled, replayed, err := found.settle(&commands.Report{Completion: report}, fmt.Sprint(report.Outcome, report.CostUSD), "")
	if err != nil || replayed {
		return settled, err
	}
	caused, err := r.completion(found, settled)
	for _, data := range caused {
		r.record(data)
	}
	return settled, err
}

// correctTo gives a call a cost in dollars or, for a negative one, confirms its cost.
func (r *rig) correctTo(id string, dollars api.USD) error {
	change := &commands.CostChange{CallID: "call_" + id, Confirms: dollars < 0, CostCorrection: api.CostCorrection{CostUSD: new(dollars * api.Dollar)}}
	history := &callHistory{callID: change.CallID}
	for _, commit := range r.Commits {
		_ = commit.Each(history.read)
	}
	corrected, replayed, err := r.correctCost("accountant", change, history, r.Now)
	if err == nil && !replayed {
		r.record(corrected)
	}
	return err
}

// expectBudget checks a limit's held, spent and remaining dollars, as the API shows them for the run.
func (r *rig) expectBudget(name, want string) {
	r.t.Helper()
	for _, budget := range testbed.Must(r.budgets("auditor", commands.RunPage{Page: commands.Page{Limit: 100}, RunID: "run"}, r.Now)).Items {
		if got := fmt.Sprint(budget.HeldUSD, budget.SpentUSD, budget.RemainingUSD); budget.Name == name && got == want {
			return
		} else if budget.Name == name {
			r.t.Fatalf("%s has %s held, spent and left; want %s", name, got, want)
		}
	}
	r.t.Fatalf("%s is not shown", name)
}

func tool(id string) events.Call { return events.Call{Tool: id} }

func costing(dollars api.USD) api.Completion {
	return api.Completion{CostUSD: new(dollars * api.Dollar)}
}

var chat = events.Call{Operation: api.OperationChat, Model: "m", InputTokens: 1000}
