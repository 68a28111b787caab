package ledger

import (
	"errors"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// confirm, in place of a cost, makes correctTo confirm the reported cost.
const confirm = -1

func byOtherKey(call events.Call) events.Call {
	call.KeyID, call.RunID = "other", "other"
	return call
}

func (f *fixture) mustCorrect(id string, dollars api.USD) {
	f.t.Helper()
	if err := f.correctTo(id, dollars); err != nil {
		f.t.Fatal(err)
	}
}

func TestADisputedCostCountsInFullOnlyWhereItsKeyIsAlone(t *testing.T) {
	f := newFixture(t, `{name: all, per: [tenant], window: day, max_cost_usd: 1000}, {name: key, per: [key], window: 1h, max_cost_usd: 9000},
		{name: run, per: [run], max_cost_usd: 9000}`)
	if testbed.Must(f.complete(f.expect(tool("metered"), ""), costing(100))).Disputed {
		t.Error("ten times the hold is disputed")
	}
	id := f.expect(tool("metered"), "")
	if settled := testbed.Must(f.complete(id, costing(5000))); !settled.Disputed || settled.CostUSD != 5000*api.Dollar {
		t.Errorf("it is settled as %+v", settled)
	}
	f.wait(30 * time.Minute)
	f.restart()
	f.expectBudget("all", "0 110 890")
	f.expectBudget("key", "0 5100 3900")
	f.expectBudget("run", "0 5100 3900")
	f.expect(tool("metered"), "cost_disputed")
	f.expect(tool("free"), "")
	testbed.Must(f.complete(f.expect(byOtherKey(tool("metered")), ""), costing(0)))

	f.mustCorrect(id, confirm)
	f.mustCorrect(id, confirm)
	f.expectBudget("all", "0 5100 0")
	f.expectBudget("key", "0 5100 3900")
	f.expect(byOtherKey(tool("metered")), "all")

	f.mustCorrect(id, 7)
	f.restart()
	for _, name := range []string{"key", "run"} {
		f.expectBudget(name, "0 107 8893")
	}
	f.expectBudget("all", "0 107 893")
	f.expect(tool("metered"), "")
	if err := f.correctTo(id, confirm); !errors.Is(err, errNoDispute) {
		t.Errorf("confirming a corrected cost gives %v", err)
	}
}

func TestADisputeInASharedRunCountsItsHoldAndStopsOnlyThatModel(t *testing.T) {
	f := newFixture(t, `{name: run, per: [run], max_cost_usd: 100}`)
	f.expect(events.Call{CallRef: events.CallRef{IntentKey: events.IntentKey{KeyID: "other"}}, Tool: "free"}, "")
	first, second := f.expect(chat, ""), f.expect(chat, "")
	for _, id := range []string{first, second} {
		testbed.Must(f.complete(id, api.Completion{Usage: &api.Usage{OutputTokens: 1_000_000}}))
	}
	f.expectBudget("run", "0 6.5 93.5")
	f.expect(events.Call{Tool: "free", Model: "m"}, "")
	f.mustCorrect(first, 1)
	f.expect(chat, "cost_disputed")
	f.mustCorrect(second, 1)
	f.expect(chat, "")
}

func TestACostThatRemitMeasuresIsNeverDisputed(t *testing.T) {
	f := newFixture(t, ``)
	call := tool("metered")
	call.Metering = events.Metering{ByRemit: true, Forwarded: true}
	found := f.calls.find(f.asked[f.expect(call, "")].IntentKey)
	settled, _, err := found.settle(&commands.CompletionReport{Completion: costing(5000), Measured: new(commands.Measured)}, "", "")
	if err != nil || settled.Disputed || !settled.OverHold {
		t.Errorf("it is settled as %+v (%v)", settled, err)
	}
}

func TestDisputesAreBounded(t *testing.T) {
	f := newFixture(t, ``)
	f.disputes.shares.Add("acme", MaxDisputes-1)
	last, past := f.expect(tool("metered"), ""), f.expect(tool("metered"), "")
	testbed.Must(f.complete(last, costing(101)))
	if _, err := f.complete(past, costing(101)); err == nil {
		t.Error("one too many is taken")
	}
	f.mustCorrect(last, 1)
	testbed.Must(f.complete(past, costing(101)))
}

func TestACorrectionReachesOnlyTheCountsThatTheCallWasIn(t *testing.T) {
	const kept = `{name: kept, per: [tenant], window: month, max_cost_usd: 100}, {name: run, per: [run], max_cost_usd: 100}, `
	f := newFixture(t, kept+`{name: widened, tools: [fixed], per: [tenant], window: month, max_cost_usd: 100},
		{name: reset, per: [tenant], window: 30d, max_cost_usd: 100}`)
	f.expect(tool("fixed"), "")
	id := f.expect(tool("metered"), "")
	if err := f.correctTo(id, 1); !errors.Is(err, errStillOpen) {
		t.Errorf("correcting an open call gives %v", err)
	}
	testbed.Must(f.complete(id, costing(50)))
	f.wait(25 * time.Hour)
	f.apply(kept + `{name: widened, per: [tenant], window: month, max_cost_usd: 100},
		{name: reset, per: [tenant], window: 29d, max_cost_usd: 100}`)
	testbed.Must(f.complete(f.expect(tool("metered"), ""), costing(20)))
	f.mustCorrect(id, 2)
	for name, want := range map[string]string{"kept": "0 23 77", "run": "0 20 80", "widened": "0 21 79", "reset": "0 20 80"} {
		f.expectBudget(name, want)
	}
}

func TestACorrectionLiftsAStopThatAWrongCostCaused(t *testing.T) {
	for _, mode := range []string{"summarize", "read_only, hard_max: {cost_usd: 200}"} {
		f := newFixture(t, `{name: cap, per: [run], max_cost_usd: 50, on_limit: `+mode+`}`)
		id := f.expect(tool("metered"), "")
		testbed.Must(f.complete(id, costing(90)))
		f.ask(tool("fixed"))
		f.expect(tool("write"), "cap")
		f.mustCorrect(id, 9)
		f.expect(tool("write"), "")
	}
}

func TestAssertedNamesShareOneCount(t *testing.T) {
	for _, per := range []string{"user", "customer", "workspace", "agent", "model"} {
		f := newFixture(t, `{name: each, per: [`+per+`], window: day, max_calls: 1}`)
		named := func(name string, asserted bool) events.Call {
			return events.Call{
				Tool: "free", User: name, Customer: name, Workspace: name, Agent: name, Model: name,
				Asserted: events.Asserted{User: asserted, Customer: asserted, Workspace: asserted, Agent: asserted, Model: asserted},
			}
		}
		f.expect(named("a", true), "")
		f.expect(named("b", true), "each")
		f.expect(tool("free"), "each")
		f.expect(named("a", false), "")
	}
}

func TestACorrectionFindsItsCallAfterTheClockHasJumped(t *testing.T) {
	f := newFixture(t, `{name: sliding, per: [tenant], window: 30d, max_cost_usd: 100},
		{name: calendar, per: [tenant], window: month, max_cost_usd: 100},
		{name: run, per: [run], max_cost_usd: 100}`)
	present := f.Now
	var ids []string
	for _, jumpTo := range []time.Time{present.AddDate(1, 0, 0), present.Add(time.Hour), present.Add(-time.Hour)} {
		ids = append(ids, f.expect(tool("metered"), ""))
		testbed.Must(f.complete(ids[len(ids)-1], costing(20)))
		f.correctClock(jumpTo, time.Time{})
	}
	for _, id := range ids {
		f.mustCorrect(id, 1)
	}
	f.correctClock(present.Add(2*time.Hour), time.Time{})
	for _, name := range []string{"sliding", "calendar", "run"} {
		f.expectBudget(name, "0 3 97")
	}
}

func TestACorrectionFindsTheCountOfAMatchedTeamOrUser(t *testing.T) {
	forAnn := events.Call{Tool: "metered", User: "Ann@x.example", Team: "red", Identity: events.Identity{
		Person: api.Subject{Issuer: "i", ID: "ann"}, Workload: api.Subject{Issuer: "i", ID: "bot"}, PersonTeam: "blue",
	}}
	for _, counting := range []string{"per: [team]", "match: {team: blue}, per: [team]", "match: {user: ann@x.example}, per: [user]"} {
		for _, reported := range []api.USD{10, 10_000} {
			f := newFixture(t, "{name: cost, "+counting+", window: day, max_cost_usd: 15}")
			id := f.expect(forAnn, "")
			testbed.Must(f.complete(id, costing(reported)))
			f.mustCorrect(id, 2)
			f.expectBudget("cost", "0 2 13")
		}
	}
}
