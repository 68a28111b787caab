package ledger

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestSummarizeEndsARunWithOneLastModelCall(t *testing.T) {
	r := newRig(t, `{name: depth, per: [run], max_loop_depth: 1, on_limit: summarize}, {name: cost, per: [run], max_cost_usd: 20}`)
	withTools, costly := chat, chat
	withTools.WithTools, costly.InputTokens = true, 100_000
	for _, call := range []events.Call{withTools, tool("fixed"), withTools} {
		r.expect(call, "")
	}
	testbed.Must(r.complete(r.expect(tool("fixed"), ""), api.Completion{}))
	r.expect(chat, "depth")
	want := &api.Continuation{Mode: "summarize", WrapUp: true, Summary: &api.RunSummary{
		ModelCalls: 2, ToolCalls: 2, Tools: []api.ToolCount{{Tool: "fixed", Calls: 2}}, CostUSD: api.Dollar, HeldUSD: 7_500_000_000,
	}}
	if got := r.refusal().Continuation; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v with %+v", got, got.Summary)
	}
	r.restart()
	r.expect(tool("free"), "depth")
	r.expect(withTools, "depth")
	r.expect(costly, "cost")
	r.expect(chat, "")
	r.restart()
	if r.expect(chat, "depth"); r.refusal().Continuation.WrapUp {
		t.Error("a second wrap-up is offered")
	}
	r.apply(`{name: depth, per: [run], max_loop_depth: 5, on_limit: summarize}`)
	r.expect(withTools, "")
}

func TestAWrapUpPassesNoCostLimitAndNeedsARunThatDidSomething(t *testing.T) {
	r := newRig(t, `{name: cost, per: [run], max_cost_usd: 4, on_limit: summarize}`)
	r.expect(tool("fixed"), "")
	r.expect(tool("metered"), "cost")
	r.expect(chat, "cost")
	r.expect(events.Call{Operation: api.OperationChat, Model: "m", MaxOutputTokens: 100}, "")

	r = newRig(t, `{name: day, per: [tenant], window: day, max_calls: 1, on_limit: summarize}`)
	r.expect(tool("free"), "")
	fresh := chat
	fresh.RunID = "another"
	r.expect(fresh, "day")
	r.expect(fresh, "day")
}

func TestReduceLetsOnlyLoweredCallsPassUpToTheHardMax(t *testing.T) {
	r := newRig(t, `{name: depth, per: [run], max_calls: 1, on_limit: reduce, reduce: {limit: 5}, hard_max: {calls: 2}}`)
	var got []string
	for _, reduction := range []*events.Reduction{{}, nil, {}, {}} {
		r.reduction = reduction
		_, refusedBy := r.ask(tool("free"))
		reserved, _ := r.last.(*events.BudgetReserved)
		got = append(got, fmt.Sprint(refusedBy, reserved != nil && reserved.Reduced))
	}
	if want := "false depthfalse true depthfalse"; strings.Join(got, " ") != want {
		t.Errorf("got %v; want %s", got, want)
	}
}

func TestReadOnlyModeLastsUntilTheWindowEnds(t *testing.T) {
	const limits = `{name: day, per: [tenant], window: day, max_cost_usd: 10, on_limit: read_only, hard_max: {cost_usd: 15}},
		{name: other, tools: [free], per: [run], max_calls: 1}`
	r := newRig(t, limits)
	large := r.expect(tool("metered"), "")
	if r.expect(tool("write"), "day"); r.refusal().Reason != api.ReasonReadOnlyMode {
		t.Errorf("got %+v", r.refusal())
	}
	r.expect(chat, "")
	r.expect(tool("fixed"), "")
	if r.expect(tool("fixed"), "day"); r.refusal().Reason != api.ReasonLimitReached {
		t.Errorf("at the hard max: %+v", r.refusal())
	}
	r.expect(tool("free"), "")
	r.expect(tool("free"), "other")

	testbed.Must(r.complete(large, costing(0)))
	r.restart()
	r.expect(tool("write"), "day")
	r.apply(strings.Replace(limits, "max_cost_usd: 10", "max_cost_usd: 12", 1))
	r.expect(tool("write"), "")
	r.apply(limits)
	r.wait(12 * time.Hour)
	r.expect(tool("write"), "")
}

const rate = `{name: rate, per: [user], window: 1m, max_calls: 2, on_limit: queue}`

// told lists events as their names and intents.
func told(all []events.Data) string {
	var words []string
	for _, data := range all {
		if about, ok := data.(interface{ Ref() *events.CallRef }); ok && events.Name(data) != "budget.expired" {
			words = append(words, strings.TrimPrefix(events.Name(data), "budget.")+" "+about.Ref().IntentID)
		}
	}
	return strings.Join(words, ", ")
}

func (r *rig) hears(all []events.Data, want string) {
	r.t.Helper()
	if got := told(all); got != want {
		r.t.Fatalf("got %q; want %q", got, want)
	}
}

func TestAQueueAdmitsInOrderAlsoAfterARestart(t *testing.T) {
	r := newRig(t, rate)
	r.expect(tool("free"), "")
	r.wait(10 * time.Second)
	r.expect(tool("free"), "")
	start := r.Now
	for _, wait := range []time.Duration{50 * time.Second, time.Minute, time.Minute} {
		r.expect(tool("free"), "queued")
		if deferred, _ := r.last.(*events.BudgetDeferred); deferred.RetryAt != start.Add(wait) {
			t.Errorf("its turn is expected after %v; want %v", deferred.RetryAt.Sub(start), wait)
		}
	}
	r.restart()
	r.hears(r.wait(50*time.Second-time.Millisecond), "")
	r.hears(r.wait(time.Millisecond), "ready 3")
	r.hears(r.again("4"), "deferred 4") // there is room, but it is kept for 3
	r.expect(tool("free"), "queued")
	r.restart()
	r.hears(r.wait(10*time.Second), "ready 4")
	r.hears(r.again("4"), "reserved 4")
	r.hears(r.wait(20*time.Second), "lapsed 3, ready 5")
	r.hears(r.again("3"), "deferred 3")
	r.hears(r.again("5"), "reserved 5")
	r.hears(r.wait(40*time.Second), "ready 6")
}

func TestAQueueFollowsCostsThePolicyAndDenials(t *testing.T) {
	const hourly = `{name: hour, per: [tenant], window: hour, max_cost_usd: 11, on_limit: queue}, {name: cap, tools: [free], per: [run], max_calls: 0}`
	r := newRig(t, hourly)
	r.expect(tool("metered"), "")
	r.expect(tool("metered"), "queued")
	r.expect(tool("fixed"), "queued") // it would fit, but not ahead of 2
	r.expect(tool("free"), "cap")     // nobody waits only to be refused
	r.expect(events.Call{Operation: api.OperationChat, Model: "m", InputTokens: 100_000}, "hour")
	testbed.Must(r.complete("1", costing(1)))
	r.hears(r.react(), "ready 2")
	r.read(r.Append(events.Authorization, &events.IntentDenied{Call: r.asked["2"]}))
	r.hears(r.react(), "ready 3")
	r.expect(tool("metered"), "queued")
	r.apply(strings.Replace(hourly, "11", "12", 1))
	r.hears(r.react(), "ready 6")
	if r.wait(time.Minute); len(r.queues)+len(r.queued)+r.turns.Len()+r.lapses.Len() != 0 {
		t.Error("an empty queue is kept")
	}
}

func TestAQueueIsBounded(t *testing.T) {
	r := newRig(t, rate)
	for range 2 + MaxQueue {
		r.ask(tool("free"))
	}
	r.expect(tool("free"), "rate")
	r.expect(events.Call{Tool: "free", User: "other"}, "")

	r = newRig(t, `{name: month, per: [tenant], window: month, max_calls: 1, on_limit: queue}`)
	r.expect(tool("free"), "")
	r.expect(tool("free"), "month")
	r.wait(12 * time.Hour)
	r.expect(tool("free"), "queued")
}

func TestAWarningComesOnceInAWindow(t *testing.T) {
	r := newRig(t, `{name: day, per: [tenant], window: day, max_cost_usd: 25, warn_at: 0.8}`)
	ask := func(id string) []events.Data { r.clear(tool(id)); return r.react() }
	r.hears(ask("metered"), "reserved 1")
	r.hears(ask("metered"), "reserved 2, limit.warned 2")
	testbed.Must(r.complete("1", costing(0)))
	r.restart()
	r.hears(ask("metered"), "reserved 3")
	r.wait(12 * time.Hour)
	r.hears(ask("metered"), "reserved 4")
	testbed.Must(r.complete("4", costing(21)))
	r.restart() // between the cause and its warning
	r.hears(r.react(), "limit.warned 4")
}

func TestADayIsAsLongAsItsTimeZoneMakesIt(t *testing.T) {
	for midnight, hours := range map[string]time.Duration{"2026-03-28T23:00:00Z": 23, "2026-10-24T22:00:00Z": 25} {
		r := newRig(t, `{name: day, per: [tenant], window: day, time_zone: Europe/Berlin, max_calls: 1}`)
		r.Now = testbed.Must(time.Parse(time.RFC3339, midnight))
		r.expect(tool("free"), "")
		r.wait(hours*time.Hour - time.Millisecond)
		r.expect(tool("free"), "day")
		r.wait(time.Millisecond)
		r.expect(tool("free"), "")
	}
}
