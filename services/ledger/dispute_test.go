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

const confirm = -1

func otherKeys(call events.Call) events.Call {
	call.KeyID, call.RunID = "other", "other"
	return call
}

func (r *rig) mustCorrect(id string, dollars api.USD) {
	r.t.Helper()
	if err := r.correctTo(id, dollars); err != nil {
		r.t.Fatal(err)
	}
}

func TestADisputedCostCountsInFullOnlyWhereItsKeyIsAlone(t *testing.T) {
	r := newRig(t, `{name: all, per: [tenant], window: day, max_cost_usd: 1000}, {name: key, per: [key], window: 1h, max_cost_usd: 9000},
		{name: run, per: [run], max_cost_usd: 9000}`)
	if testbed.Must(r.complete(r.expect(tool("metered"), ""), costing(100))).Disputed {
		t.Error("ten times the hold is disputed")
	}
	id := r.expect(tool("metered"), "")
	if settled := testbed.Must(r.complete(id, costing(5000))); !settled.Disputed || settled.CostUSD != 5000*api.Dollar {
		t.Errorf("it is settled as %+v", settled)
	}
	r.wait(30 * time.Minute)
	r.restart()
	r.expectBudget("all", "0 110 890")
	r.expectBudget("key", "0 5100 3900")
	r.expectBudget("run", "0 5100 3900")
	r.expect(tool("metered"), "cost_disputed")
	r.expect(tool("free"), "")
	testbed.Must(r.complete(r.expect(otherKeys(tool("metered")), ""), costing(0)))

	r.mustCorrect(id, confirm)
	r.mustCorrect(id, confirm)
	r.expectBudget("all", "0 5100 0")
	r.expectBudget("key", "0 5100 3900")
	r.expect(otherKeys(tool("metered")), "all")

	r.mustCorrect(id, 7)
	r.restart()
	for _, name := range []string{"key", "run"} {
		r.expectBudget(name, "0 107 8893")
	}
	r.expectBudget("all", "0 107 893")
	r.expect(tool("metered"), "")
	if err := r.correctTo(id, confirm); !errors.Is(err, errNoDispute) {
		t.Errorf("confirming a corrected cost gives %v", err)
	}
}

func TestADisputeInASharedRunCountsItsHoldAndStopsOnlyThatModel(t *testing.T) {
	r := newRig(t, `{name: run, per: [run], max_cost_usd: 100}`)
	r.expect(events.Call{CallRef: events.CallRef{IntentKey: events.IntentKey{KeyID: "other"}}, Tool: "free"}, "")
	first, second := r.expect(chat, ""), r.expect(chat, "")
	for _, id := range []string{first, second} {
		testbed.Must(r.complete(id, api.Completion{Usage: &api.Usage{OutputTokens: 1_000_000}}))
	}
	r.expectBudget("run", "0 6.5 93.5")
	r.expect(events.Call{Tool: "free", Model: "m"}, "")
	r.mustCorrect(first, 1)
	r.expect(chat, "cost_disputed")
	r.mustCorrect(second, 1)
	r.expect(chat, "")
}

func TestACostThatRemitMeasuresIsNeverDisputed(t *testing.T) {
	r := newRig(t, ``)
	call := tool("metered")
	call.Metering = events.Metering{ByRemit: true, Forwarded: true}
	found := r.calls.find(r.asked[r.expect(call, "")].IntentKey)
	settled, _, err := found.settle(&commands.Report{Completion: costing(5000), Measured: new(commands.Measured)}, "", "")
	if err != nil || settled.Disputed || !settled.OverHold {
		t.Errorf("it is settled as %+v (%v)", settled, err)
	}
}

func TestDisputesAreBounded(t *testing.T) {
	r := newRig(t, ``)
	r.disputes.shares.Add("acme", MaxDisputes-1)
	last, past := r.expect(tool("metered"), ""), r.expect(tool("metered"), "")
	testbed.Must(r.complete(last, costing(101)))
	if _, err := r.complete(past, costing(101)); err == nil {
		t.Error("one too many is taken")
	}
	r.mustCorrect(last, 1)
	testbed.Must(r.complete(past, costing(101)))
}

func TestACorrectionReachesOnlyTheCountsThatTheCallWasIn(t *testing.T) {
	const kept = `{name: kept, per: [tenant], window: month, max_cost_usd: 100}, {name: run, per: [run], max_cost_usd: 100}, `
	r := newRig(t, kept+`{name: widened, tools: [fixed], per: [tenant], window: month, max_cost_usd: 100}, {name: reset, per: [tenant], window: 30d, max_cost_usd: 100}`)
	r.expect(tool("fixed"), "")
	id := r.expect(tool("metered"), "")
	if err := r.correctTo(id, 1); !errors.Is(err, errStillOpen) {
		t.Errorf("correcting an open call gives %v", err)
	}
	testbed.Must(r.complete(id, costing(50)))
	r.wait(25 * time.Hour)
	r.apply(kept + `{name: widened, per: [tenant], window: month, max_cost_usd: 100}, {name: reset, per: [tenant], window: 29d, max_cost_usd: 100}`)
	testbed.Must(r.complete(r.expect(tool("metered"), ""), costing(20)))
	r.mustCorrect(id, 2)
	for name, want := range map[string]string{"kept": "0 23 77", "run": "0 20 80", "widened": "0 21 79", "reset": "0 20 80"} {
		r.expectBudget(name, want)
	}
}

func TestACorrectionEndsTheStopThatAWrongCostBroughtAbout(t *testing.T) {
	for _, mode := range []string{"summarize", "read_only, hard_max: {cost_usd: 200}"} {
		r := newRig(t, `{name: cap, per: [run], max_cost_usd: 50, on_limit: `+mode+`}`)
		id := r.expect(tool("metered"), "")
		testbed.Must(r.complete(id, costing(90)))
		r.ask(tool("fixed"))
		r.expect(tool("write"), "cap")
		r.mustCorrect(id, 9)
		r.expect(tool("write"), "")
	}
}

func TestAssertedNamesShareOneCount(t *testing.T) {
	for _, per := range []string{"user", "customer", "workspace", "agent", "model"} {
		r := newRig(t, `{name: each, per: [`+per+`], window: day, max_calls: 1}`)
		named := func(name string, asserted bool) events.Call {
			return events.Call{
				Tool: "free", User: name, Customer: name, Workspace: name, Agent: name, Model: name,
				Asserted: events.Asserted{User: asserted, Customer: asserted, Workspace: asserted, Agent: asserted, Model: asserted},
			}
		}
		r.expect(named("a", true), "")
		r.expect(named("b", true), "each")
		r.expect(tool("free"), "each")
		r.expect(named("a", false), "")
	}
}

func TestACorrectionFindsItsCallAfterTheClockHasJumped(t *testing.T) {
	r := newRig(t, `{name: sliding, per: [tenant], window: 30d, max_cost_usd: 100}, {name: calendar, per: [tenant], window: month, max_cost_usd: 100},
		{name: run, per: [run], max_cost_usd: 100}`)
	present := r.Now
	var ids []string
	for _, jumpTo := range []time.Time{present.AddDate(1, 0, 0), present.Add(time.Hour), present.Add(-time.Hour)} {
		ids = append(ids, r.expect(tool("metered"), ""))
		testbed.Must(r.complete(ids[len(ids)-1], costing(20)))
		r.correct(jumpTo, time.Time{})
	}
	for _, id := range ids {
		r.mustCorrect(id, 1)
	}
	r.correct(present.Add(2*time.Hour), time.Time{})
	for _, name := range []string{"sliding", "calendar", "run"} {
		r.expectBudget(name, "0 3 97")
	}
}
