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
	f := newFixture(t, `{name: depth, per: [run], max_loop_depth: 1, on_limit: summarize}, {name: cost, per: [run], max_cost_usd: 20}`)
	withTools, costly := chat, chat
	withTools.WithTools, costly.InputTokens = true, 100_000
	for _, call := range []events.Call{withTools, tool("fixed"), withTools} {
		f.expect(call, "")
	}
	testbed.Must(f.complete(f.expect(tool("fixed"), ""), api.Completion{}))
	f.expect(chat, "depth")
	want := &api.Continuation{Mode: "summarize", WrapUp: true, Summary: &api.RunSummary{
		ModelCalls: 2, ToolCalls: 2, Tools: []api.ToolCount{{Tool: "fixed", Calls: 2}}, CostUSD: api.Dollar, HeldUSD: 7_500_000_000,
	}}
	if got := f.refusal().Continuation; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v with %+v", got, got.Summary)
	}
	f.restart()
	f.expect(tool("free"), "depth")
	f.expect(withTools, "depth")
	f.expect(costly, "cost")
	f.expect(chat, "")
	f.restart()
	f.expect(chat, "depth")
	if f.refusal().Continuation.WrapUp {
		t.Error("a second wrap-up is offered")
	}
	f.apply(`{name: depth, per: [run], max_loop_depth: 5, on_limit: summarize}`)
	f.expect(withTools, "")
}

func TestAWrapUpPassesNoCostLimitAndNeedsARunThatDidSomething(t *testing.T) {
	f := newFixture(t, `{name: cost, per: [run], max_cost_usd: 4, on_limit: summarize}`)
	f.expect(tool("fixed"), "")
	f.expect(tool("metered"), "cost")
	f.expect(chat, "cost")
	f.expect(events.Call{Operation: api.OperationChat, Model: "m", MaxOutputTokens: 100}, "")

	f = newFixture(t, `{name: day, per: [tenant], window: day, max_calls: 1, on_limit: summarize}`)
	f.expect(tool("free"), "")
	fresh := chat
	fresh.RunID = "another"
	f.expect(fresh, "day")
	f.expect(fresh, "day")
}

func TestReduceLetsOnlyLoweredCallsPassUpToTheHardMax(t *testing.T) {
	f := newFixture(t, `{name: depth, per: [run], max_calls: 1, on_limit: reduce, reduce: {limit: 5}, hard_max: {calls: 2}}`)
	var got []string
	for _, reduction := range []*events.Reduction{{}, nil, {}, {}} {
		f.reduction = reduction
		_, refusedBy := f.ask(tool("free"))
		reserved, _ := f.last.(*events.BudgetReserved)
		got = append(got, fmt.Sprint(refusedBy, reserved != nil && reserved.Reduced))
	}
	if want := "false depthfalse true depthfalse"; strings.Join(got, " ") != want {
		t.Errorf("got %v; want %s", got, want)
	}
}

func TestReadOnlyModeLastsUntilTheWindowEnds(t *testing.T) {
	const limits = `{name: day, per: [tenant], window: day, max_cost_usd: 10, on_limit: read_only, hard_max: {cost_usd: 15}},
		{name: other, tools: [free], per: [run], max_calls: 1}`
	f := newFixture(t, limits)
	large := f.expect(tool("metered"), "")
	f.expect(tool("write"), "day")
	if f.refusal().Reason != api.ReasonReadOnlyMode {
		t.Errorf("got %+v", f.refusal())
	}
	f.expect(chat, "")
	f.expect(tool("fixed"), "")
	f.expect(tool("fixed"), "day")
	if f.refusal().Reason != api.ReasonLimitReached {
		t.Errorf("at the hard max: %+v", f.refusal())
	}
	f.expect(tool("free"), "")
	f.expect(tool("free"), "other")

	testbed.Must(f.complete(large, costing(0)))
	f.restart()
	f.expect(tool("write"), "day")
	f.apply(strings.Replace(limits, "max_cost_usd: 10", "max_cost_usd: 12", 1))
	f.expect(tool("write"), "")
	f.apply(limits)
	f.wait(12 * time.Hour)
	f.expect(tool("write"), "")
}

func TestAWarningComesOnceInAWindow(t *testing.T) {
	f := newFixture(t, `{name: day, per: [tenant], window: day, max_cost_usd: 25, warn_at: 0.8}`)
	ask := func(id string) []events.Data {
		f.clear(tool(id))
		return f.recordDue()
	}
	f.expectEvents(ask("metered"), "reserved 1")
	f.expectEvents(ask("metered"), "reserved 2, limit.warned 2")
	testbed.Must(f.complete("1", costing(0)))
	f.restart()
	f.expectEvents(ask("metered"), "reserved 3")
	f.wait(12 * time.Hour)
	f.expectEvents(ask("metered"), "reserved 4")
	testbed.Must(f.complete("4", costing(21)))
	f.restart() // between the cause and its warning
	f.expectEvents(f.recordDue(), "limit.warned 4")
}

func TestADayIsAsLongAsItsTimeZoneMakesIt(t *testing.T) {
	for midnight, hours := range map[string]time.Duration{"2026-03-28T23:00:00Z": 23, "2026-10-24T22:00:00Z": 25} {
		f := newFixture(t, `{name: day, per: [tenant], window: day, time_zone: Europe/Berlin, max_calls: 1}`)
		f.Now = testbed.Must(time.Parse(time.RFC3339, midnight))
		f.expect(tool("free"), "")
		f.wait(hours*time.Hour - time.Millisecond)
		f.expect(tool("free"), "day")
		f.wait(time.Millisecond)
		f.expect(tool("free"), "")
	}
}
