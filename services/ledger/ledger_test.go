package ledger

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/testbed"
)

const runCap = `{name: run, per: [run], max_cost_usd: 100}`

func TestACallIsHeldInEveryLimitOrInNone(t *testing.T) {
	f := newFixture(t, runCap+`, {name: day, per: [tenant], window: day, max_cost_usd: 15}`)
	f.expect(tool("metered"), "")
	f.expect(tool("metered"), "day")
	f.expectBudget("run", "10 0 90")
	f.expect(tool("fixed"), "")
	f.expectBudget("day", "11 0 4")
}

func TestWhatAReportIsCharged(t *testing.T) {
	usage := &api.Usage{InputTokens: 200, CacheReadTokens: 2000, CacheWriteTokens: 400, OutputTokens: 10}
	for name, test := range map[string]struct {
		call                events.Call
		report              api.Completion
		cost                string
		estimated, overHold bool
	}{
		"a fixed price, whatever is reported": {call: tool("fixed"), report: costing(7), cost: "1"},
		"a fixed price, even if not run":      {call: tool("fixed"), report: api.Completion{Outcome: api.OutcomeNotRun}, cost: "1"},
		"the reported cost":                   {call: tool("metered"), report: costing(7), cost: "7"},
		"in full, above the hold":             {call: tool("metered"), report: costing(500), cost: "500", overHold: true},
		"the hold, if no cost is reported":    {call: tool("metered"), cost: "10", estimated: true},
		"nothing, if it did not run":          {call: tool("metered"), report: api.Completion{Outcome: api.OutcomeNotRun}, cost: "0"},
		"each kind of token at its price":     {call: chat, report: api.Completion{Usage: usage}, cost: "0.92"},
		"usage, if the stated cost is less":   {call: chat, report: api.Completion{Usage: usage, CostUSD: new(api.USD)}, cost: "0.92"},
		"the worst case, for empty usage":     {call: chat, report: api.Completion{Usage: new(api.Usage)}, cost: "3.25", estimated: true},
	} {
		f := newFixture(t, runCap)
		settled := testbed.Must(f.complete(f.expect(test.call, ""), test.report))
		if settled.CostUSD.String() != test.cost || settled.Estimated != test.estimated || settled.OverHold != test.overHold {
			t.Errorf("%s: got %+v", name, settled)
		}
		f.expectBudget("run", "0 "+test.cost+" "+(100*api.Dollar).Less(settled.CostUSD).String())
	}
}

func TestAReportCountsOnce(t *testing.T) {
	f := newFixture(t, runCap)
	id := f.expect(tool("metered"), "")
	testbed.Must(f.complete(id, costing(7)))
	f.restart()
	testbed.Must(f.complete(id, costing(7)))
	if _, err := f.complete(id, costing(1)); err == nil {
		t.Error("another report for the same call is taken")
	}
	f.expectBudget("run", "0 7 93")
}

func TestTheCallCountIsNeverGivenBack(t *testing.T) {
	f := newFixture(t, `{name: once, per: [run], max_calls: 1}`)
	testbed.Must(f.complete(f.expect(tool("free"), ""), api.Completion{Outcome: api.OutcomeNotRun}))
	f.expect(tool("free"), "once")
}

func TestAnExpiredHoldIsChargedInFullAndALateReportCorrectsIt(t *testing.T) {
	f := newFixture(t, runCap)
	corrected, forgotten := f.expect(tool("metered"), ""), f.expect(tool("metered"), "")
	if early := f.wait(5*time.Minute + 29*time.Second); early != nil {
		t.Fatalf("before the time-out and five minutes: %+v", early[0])
	}
	f.wait(time.Second)
	f.expectBudget("run", "0 20 80")
	f.wait(time.Hour)
	testbed.Must(f.complete(corrected, costing(3)))
	f.wait(time.Millisecond)
	if _, err := f.complete(forgotten, costing(3)); err == nil {
		t.Error("a report is taken after the retry window")
	}
	f.restart()
	f.expectBudget("run", "0 13 87")
}

func TestCostIsBookedToTheWindowOfItsHold(t *testing.T) {
	f := newFixture(t, `{name: month, per: [tenant], window: month, max_cost_usd: 50}`)
	f.wait(35*time.Hour + 59*time.Minute) // a minute before February
	late := f.expect(tool("metered"), "")
	testbed.Must(f.complete(f.expect(tool("metered"), ""), costing(40)))
	f.expect(tool("fixed"), "month")
	f.wait(time.Minute)
	f.expect(tool("fixed"), "")
	testbed.Must(f.complete(late, costing(45)))
	f.expectBudget("month", "1 0 49")
}

func TestASlidingWindowFreesCallByCall(t *testing.T) {
	f := newFixture(t, `{name: rate, per: [user], window: 1m, max_calls: 2}`)
	f.expect(tool("free"), "")
	f.wait(30 * time.Second)
	f.expect(tool("free"), "")
	f.expect(events.Call{Tool: "free", User: "other"}, "")
	f.wait(30*time.Second - time.Millisecond)
	f.expect(tool("free"), "rate")
	f.wait(time.Millisecond)
	f.expect(tool("free"), "")
	f.expect(tool("free"), "rate")
}

func TestEveryDimensionHasItsOwnCountInsideATenant(t *testing.T) {
	for per, other := range map[string]events.Call{
		"workspace": {Workspace: "x"}, "team": {Team: "x"}, "customer": {Customer: "x"}, "user": {User: "x"}, "agent": {Agent: "x"},
		"model": {Model: "x"}, "run": {CallRef: events.CallRef{RunID: "x"}}, "tool": {Tool: "fixed"},
		"key": {CallRef: events.CallRef{Tenant: "globex"}},
	} {
		f := newFixture(t, `{name: one, per: [`+per+`], window: day, max_calls: 1}`)
		if other.Tool == "" {
			other.Tool = "free"
		}
		f.expect(tool("free"), "")
		f.expect(tool("free"), "one")
		f.expect(other, "")
		f.expect(other, "one")
	}
}

func TestACounterSurvivesAPolicyEditUnlessItsPerOrWindowChanges(t *testing.T) {
	f := newFixture(t, `{name: cap, per: [tenant, user], window: day, max_cost_usd: 10}`)
	f.expect(tool("metered"), "")
	f.apply(`{name: cap, per: [user], window: day, max_cost_usd: 11}`)
	f.expectBudget("cap", "10 0 1")
	f.apply(`{name: cap, per: [user], window: month, max_cost_usd: 11}`)
	f.expect(tool("metered"), "")
}

func TestAJudgementByAnOlderRegistryIsNotAnswered(t *testing.T) {
	f := newFixture(t, runCap)
	stale := events.Call{Tool: "free", RegistryVersion: f.Version}
	f.read(f.CreateKey("another", api.Grant{}))
	f.expect(stale, "") // a new key changes no judgement
	f.read(f.Append(events.Registry, &events.FreezeSet{Revision: f.Revision()}))
	f.clear(stale)
	if f.recordDue() != nil {
		t.Error("the ledger answers a void judgement")
	}
}

func TestAnIntentPastItsDeadlineHoldsNothing(t *testing.T) {
	f := newFixture(t, runCap)
	f.clear(tool("metered"))
	f.restart()
	if refused, _ := f.wait(6 * time.Second)[0].(*events.BudgetRefused); refused == nil || refused.Reason != events.ReasonDeadlinePassed {
		t.Fatalf("got %+v", refused)
	}
	f.expect(tool("fixed"), "")
	f.expectBudget("run", "1 0 99")
}

func TestARunClosesOnlyWhenItStopsAsking(t *testing.T) {
	f := newFixture(t, `{name: once, per: [run], max_calls: 1}, {name: rate, per: [user], window: 1h, max_calls: 9}`)
	f.expect(tool("free"), "")
	for range 3 {
		f.wait(23 * time.Hour)
		f.expect(tool("free"), "once")
	}
	f.wait(24 * time.Hour)
	size := len(f.runs) + f.shares.runs.Total() + len(f.shared) + f.counterTimers.Len() +
		f.calls.held.Len() + f.calls.charged.Len() + len(f.calls.expiries)
	if size != 0 {
		t.Errorf("the state still holds %d things", size)
	}
	f.expect(tool("free"), "")
}

func TestLoopDepthCountsEachReturnFromAToolToTheModel(t *testing.T) {
	f := newFixture(t, `{name: depth, per: [run], max_loop_depth: 2}`)
	embed := events.Call{Operation: api.OperationEmbeddings, Model: "m"}
	free := tool("free")
	for _, call := range []events.Call{free, chat, chat, free, free, embed, chat, free, chat, chat, free} {
		f.expect(call, "")
	}
	f.expect(chat, "depth")
}

func TestReportedCostsCannotOverflowABudget(t *testing.T) {
	f := newFixture(t, `{name: run, per: [run], max_cost_usd: 1000000000}`)
	var ids []string
	for range 9300 {
		ids = append(ids, f.expect(tool("metered"), ""))
	}
	for _, id := range ids {
		testbed.Must(f.complete(id, api.Completion{CostUSD: new(money.MaxPerCall)}))
	}
	f.expect(tool("fixed"), "run")
}
