package ledger

import (
	"fmt"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// would describes what the last call, which must have been allowed, would have been answered.
func (f *fixture) would() string {
	reserved, _ := f.last.(*events.BudgetReserved)
	if reserved.Would == nil {
		return ""
	}
	return fmt.Sprint(reserved.Would.Decision, " ", reserved.Would.Reason, " ", reserved.Would.Limit)
}

func TestALimitThatIsObservedCountsAndStopsNothing(t *testing.T) {
	for mode, want := range map[string]string{
		"deny":      "deny limit_reached trial",
		"summarize": "deny limit_reached trial",
		"queue":     "pending queued trial",
		"reduce, reduce: {n: 1}, hard_max: {cost_usd: 5}": "",
		"reduce, reduce: {n: 1}, hard_max: {cost_usd: 1}": "deny limit_reached trial",
	} {
		f := newFixture(t, "{name: trial, observe: true, per: [run], window: 1m, max_cost_usd: 1, on_limit: "+mode+"},"+
			"{name: hard, per: [run], max_calls: 3}")
		for _, want := range []string{"", want, want} {
			f.expect(events.Call{Tool: "fixed"}, "")
			if got := f.would(); got != want {
				t.Errorf("%s: would be %q, want %q", mode, got, want)
			}
			f.restart()
		}
		f.expectBudget("trial", "3 0 0")
		f.expect(events.Call{Tool: "fixed"}, "hard")
	}
}

func TestALimitThatIsObservedDoesNotLowerAModelCallsOutputCap(t *testing.T) {
	f := newFixture(t, "{name: trial, observe: true, per: [run], max_cost_usd: 1}")
	metering := events.Metering{ByRemit: true, HoldUSD: 2 * api.Dollar, MinOutputTokens: 1, MinHoldUSD: 1, CanTighten: true, CanWait: true}
	for _, want := range []string{"", "deny limit_reached trial"} {
		f.expect(events.Call{Operation: api.OperationChat, Model: "m", MaxOutputTokens: 1000, Metering: metering}, "")
		if reserved, _ := f.last.(*events.BudgetReserved); reserved.MaxOutputTokens != 0 || f.would() != want {
			t.Errorf("got %+v, which would be %q", reserved, f.would())
		}
	}
}

func TestAnObservedCallOfAnUnlistedToolCountsInTheLimitsWithTheCostThatItReports(t *testing.T) {
	f := newFixture(t, "{name: cap, per: [tenant], window: day, max_cost_usd: 3}")
	f.expect(events.Call{Tool: "new"}, "undecidable")
	f.observation = &events.Observation{Denials: []api.Would{{Decision: api.Deny, Reason: api.ReasonUnknownTool}}}
	for range 2 {
		id := f.expect(events.Call{Tool: "new"}, "")
		if got := f.would(); got != "deny unknown_tool " {
			t.Errorf("would be %q", got)
		}
		if settled, err := f.complete(id, api.Completion{CostUSD: new(2 * api.Dollar)}); err != nil || settled.Disputed || settled.OverHold {
			t.Fatalf("%+v, %v", settled, err)
		}
	}
	f.restart()
	f.expect(events.Call{Tool: "new"}, "cap")
}

func TestAnImplausibleCostOfAnUnpricedToolIsDisputed(t *testing.T) {
	f := newFixture(t, "")
	f.observation = new(events.Observation)
	settled, err := f.complete(f.expect(events.Call{Tool: "new"}, ""), api.Completion{CostUSD: new(maxUnpricedCost + 1)})
	if err != nil || !settled.Disputed {
		t.Fatalf("%+v, %v", settled, err)
	}
}

func TestAnUnlistedModelIsPricedByTheEntryInItsObservation(t *testing.T) {
	f := newFixture(t, "{name: cap, per: [run], max_cost_usd: 10}")
	f.observation = &events.Observation{Model: []byte(`{"model_id":"new","catalog":"x/new","api":"openai","max_output_tokens":1000,
		"usd_per_million":{"input":"1000","output":"2000"}}`)}
	id := f.expect(events.Call{Operation: api.OperationChat, Model: "new", InputTokens: 1000}, "")
	f.expectBudget("cap", "3 0 7")
	f.restart()
	if _, err := f.complete(id, api.Completion{Usage: &api.Usage{InputTokens: 1000}}); err != nil {
		t.Fatal(err)
	}
	f.expectBudget("cap", "0 1 9")
}

func TestNobodyIsAskedAboutAnObservedCall(t *testing.T) {
	f := newFixture(t, "")
	f.observation = &events.Observation{Cause: api.CauseTool}
	f.expect(events.Call{Tool: "write"}, "")
	if got := f.would(); got != "pending approval_required " {
		t.Errorf("would be %q", got)
	}
}
