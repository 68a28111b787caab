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
	r := newRig(t, runCap+`, {name: day, per: [tenant], window: day, max_cost_usd: 15}`)
	r.expect(tool("metered"), "")
	r.expect(tool("metered"), "day")
	r.expectBudget("run", "10 0 90")
	r.expect(tool("fixed"), "")
	r.expectBudget("day", "11 0 4")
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
		r := newRig(t, runCap)
		settled := testbed.Must(r.complete(r.expect(test.call, ""), test.report))
		if settled.CostUSD.String() != test.cost || settled.Estimated != test.estimated || settled.OverHold != test.overHold {
			t.Errorf("%s: got %+v", name, settled)
		}
		r.expectBudget("run", "0 "+test.cost+" "+(100*api.Dollar).Less(settled.CostUSD).String())
	}
}

func TestAReportCountsOnce(t *testing.T) {
	r := newRig(t, runCap)
	id := r.expect(tool("metered"), "")
	testbed.Must(r.complete(id, costing(7)))
	r.restart()
	testbed.Must(r.complete(id, costing(7)))
	if _, err := r.complete(id, costing(1)); err == nil {
		t.Error("another report for the same call is taken")
	}
	r.expectBudget("run", "0 7 93")
}

func TestTheCallCountIsNeverGivenBack(t *testing.T) {
	r := newRig(t, `{name: once, per: [run], max_calls: 1}`)
	testbed.Must(r.complete(r.expect(tool("free"), ""), api.Completion{Outcome: api.OutcomeNotRun}))
	r.expect(tool("free"), "once")
}

func TestSilenceIsChargedInFullAndALateReportCorrectsIt(t *testing.T) {
	r := newRig(t, runCap)
	corrected, forgotten := r.expect(tool("metered"), ""), r.expect(tool("metered"), "")
	if early := r.wait(5*time.Minute + 29*time.Second); early != nil {
		t.Fatalf("before the time-out and five minutes: %+v", early[0])
	}
	r.wait(time.Second)
	r.expectBudget("run", "0 20 80")
	r.wait(time.Hour)
	testbed.Must(r.complete(corrected, costing(3)))
	r.wait(time.Millisecond)
	if _, err := r.complete(forgotten, costing(3)); err == nil {
		t.Error("a report is taken after the retry window")
	}
	r.restart()
	r.expectBudget("run", "0 13 87")
}

func TestCostIsBookedToTheWindowOfItsHold(t *testing.T) {
	r := newRig(t, `{name: month, per: [tenant], window: month, max_cost_usd: 50}`)
	r.wait(35*time.Hour + 59*time.Minute) // a minute before February
	late := r.expect(tool("metered"), "")
	testbed.Must(r.complete(r.expect(tool("metered"), ""), costing(40)))
	r.expect(tool("fixed"), "month")
	r.wait(time.Minute)
	r.expect(tool("fixed"), "")
	testbed.Must(r.complete(late, costing(45)))
	r.expectBudget("month", "1 0 49")
}

func TestASlidingWindowFreesCallByCall(t *testing.T) {
	r := newRig(t, `{name: rate, per: [user], window: 1m, max_calls: 2}`)
	r.expect(tool("free"), "")
	r.wait(30 * time.Second)
	r.expect(tool("free"), "")
	r.expect(events.Call{Tool: "free", User: "other"}, "")
	r.wait(30*time.Second - time.Millisecond)
	r.expect(tool("free"), "rate")
	r.wait(time.Millisecond)
	r.expect(tool("free"), "")
	r.expect(tool("free"), "rate")
}

func TestEveryDimensionHasItsOwnCountInsideATenant(t *testing.T) {
	for per, other := range map[string]events.Call{
		"workspace": {Workspace: "x"}, "team": {Team: "x"}, "customer": {Customer: "x"}, "user": {User: "x"}, "agent": {Agent: "x"},
		"model": {Model: "x"}, "run": {CallRef: events.CallRef{RunID: "x"}}, "tool": {Tool: "fixed"}, "key": {CallRef: events.CallRef{Tenant: "globex"}},
	} {
		r := newRig(t, `{name: one, per: [`+per+`], window: day, max_calls: 1}`)
		if other.Tool == "" {
			other.Tool = "free"
		}
		r.expect(tool("free"), "")
		r.expect(tool("free"), "one")
		r.expect(other, "")
		r.expect(other, "one")
	}
}

func TestACountOutlivesAnEditUnlessItsPerOrWindowChanges(t *testing.T) {
	r := newRig(t, `{name: cap, per: [tenant, user], window: day, max_cost_usd: 10}`)
	r.expect(tool("metered"), "")
	r.apply(`{name: cap, per: [user], window: day, max_cost_usd: 11}`)
	r.expectBudget("cap", "10 0 1")
	r.apply(`{name: cap, per: [user], window: month, max_cost_usd: 11}`)
	r.expect(tool("metered"), "")
}

func TestAJudgementByAnOlderRegistryIsNotAnswered(t *testing.T) {
	r := newRig(t, runCap)
	stale := events.Call{Tool: "free", RegistryVersion: r.Version}
	r.read(r.CreateKey("another", api.Grant{}))
	r.expect(stale, "") // a new key changes no judgement
	r.read(r.Append(events.Registry, &events.FreezeSet{Revision: r.Revision()}))
	if r.clear(stale); r.react() != nil {
		t.Error("the ledger answers a void judgement")
	}
}

func TestAnIntentWhoseCallerHasGoneHoldsNothing(t *testing.T) {
	r := newRig(t, runCap)
	r.clear(tool("metered"))
	r.restart()
	if refused, _ := r.wait(6 * time.Second)[0].(*events.BudgetRefused); refused == nil || refused.Reason != events.ReasonDeadlinePassed {
		t.Fatalf("got %+v", refused)
	}
	r.expect(tool("fixed"), "")
	r.expectBudget("run", "1 0 99")
}

func TestARunClosesOnlyWhenItStopsAsking(t *testing.T) {
	r := newRig(t, `{name: once, per: [run], max_calls: 1}, {name: rate, per: [user], window: 1h, max_calls: 9}`)
	r.expect(tool("free"), "")
	for range 3 {
		r.wait(23 * time.Hour)
		r.expect(tool("free"), "once")
	}
	r.wait(24 * time.Hour)
	if size := len(r.runs) + r.calls.held.Len() + r.calls.charged.Len() + len(r.calls.expiries) + len(r.shared) + r.emptying.Len() + r.shares.runs.Total(); size != 0 {
		t.Errorf("the state still holds %d things", size)
	}
	r.expect(tool("free"), "")
}

func TestLoopDepthCountsEachReturnFromAToolToTheModel(t *testing.T) {
	r := newRig(t, `{name: depth, per: [run], max_loop_depth: 2}`)
	embed := events.Call{Operation: api.OperationEmbeddings, Model: "m"}
	for _, call := range []events.Call{tool("free"), chat, chat, tool("free"), tool("free"), embed, chat, tool("free"), chat, chat, tool("free")} {
		r.expect(call, "")
	}
	r.expect(chat, "depth")
}

func TestReportedCostsCannotOverflowABudget(t *testing.T) {
	r := newRig(t, `{name: run, per: [run], max_cost_usd: 1000000000}`)
	var ids []string
	for range 9300 {
		ids = append(ids, r.expect(tool("metered"), ""))
	}
	for _, id := range ids {
		testbed.Must(r.complete(id, api.Completion{CostUSD: new(money.MaxPerCall)}))
	}
	r.expect(tool("fixed"), "run")
}
