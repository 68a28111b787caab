package ledger

import (
	"fmt"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// proxiedChat holds $1 for its input, and a dollar for each 10,000 of its 100,000 output tokens.
func proxiedChat(canTighten, canWait bool) events.Call {
	return events.Call{Operation: api.OperationChat, Model: "m", MaxOutputTokens: 100_000, Metering: events.Metering{
		ByRemit: true, HoldUSD: 11 * api.Dollar, MinOutputTokens: 1000, MinHoldUSD: 1_100_000_000, CanTighten: canTighten, CanWait: canWait,
	}}
}

func TestAModelCallIsTightenedLoweredAndKeptWaitingBeforeItIsRefused(t *testing.T) {
	for _, test := range []struct {
		limit               string
		spent, held         int
		canTighten, canWait bool
		want                string
	}{
		{`max_cost_usd: 11`, 0, 0, true, true, "0 tokens for $11"},
		{`max_cost_usd: 5`, 0, 0, true, true, "loose_bound"},
		{`max_cost_usd: 5`, 1, 1, false, true, "20000 tokens for $3"},
		{`max_cost_usd: 5`, 0, 4, false, true, "held_by_others"},
		{`max_cost_usd: 5`, 0, 4, false, false, "cost"},
		{`max_cost_usd: 5`, 4, 0, false, true, "cost"},
		{`max_cost_usd: 5, max_calls: 4`, 0, 4, false, true, "cost"},
		{`max_cost_usd: 5.5`, 0, 4, false, true, "held_by_others"},
		{`max_cost_usd: 5.5`, 0, 4, false, false, "5000 tokens for $1.5"},
		{`max_cost_usd: 5.5`, 4, 0, false, true, "5000 tokens for $1.5"},
		{`max_cost_usd: 2, on_limit: read_only, hard_max: {cost_usd: 4}`, 0, 0, false, true, "30000 tokens for $4"},
		{`max_cost_usd: 5, window: 1h, on_limit: queue`, 0, 0, false, true, "40000 tokens for $5"},
		{`max_cost_usd: 5, window: 1h, on_limit: queue`, 0, 4, false, true, "queued"},
	} {
		f := newFixture(t, `{name: cost, per: [run], `+test.limit+`}`)
		for i := range test.spent + test.held {
			if id := f.expect(tool("fixed"), ""); i < test.spent {
				_, _ = f.complete(id, api.Completion{})
			}
		}
		_, got := f.ask(proxiedChat(test.canTighten, test.canWait))
		if reserved, allowed := f.last.(*events.BudgetReserved); allowed {
			got = fmt.Sprint(reserved.MaxOutputTokens, " tokens for $", reserved.HoldUSD)
		}
		if got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestMayTightenSendsACallBackOnlyInsteadOfARefusal(t *testing.T) {
	f, call := newFixture(t, `{name: cost, per: [run], max_cost_usd: 5}`), proxiedChat(false, true)
	call.Metering.MayTighten = true
	for range 4 {
		_, _ = f.complete(f.expect(tool("fixed"), ""), api.Completion{})
	}
	f.expect(call, "loose_bound")
	call.Metering.MinHoldUSD = api.Dollar
	f.expect(call, "")
}

func TestOtherCallsHoldsDoNotEndARun(t *testing.T) {
	f := newFixture(t, `{name: cost, per: [run], max_cost_usd: 11, on_limit: summarize}`)
	holder := f.expect(tool("metered"), "")
	f.expect(proxiedChat(false, false), "cost")
	if next := f.refusal().Continuation; !next.HeldByOthers || next.Summary != nil {
		t.Errorf("the continuation is %+v", next)
	}
	_, _ = f.complete(holder, costing(1))
	f.expect(tool("fixed"), "")
}

func TestANewPromptResetsLoopDepthAndLiftsOnlyThatLimitsStop(t *testing.T) {
	f := newFixture(t, `{name: depth, per: [run], max_loop_depth: 0, on_limit: summarize},
		{name: calls, per: [run], max_calls: 4, on_limit: summarize}`)
	prompted := func(id string) events.Call {
		call := chat
		call.PromptID, call.WithTools = id, true
		return call
	}
	f.expect(prompted("1"), "")
	f.expect(tool("free"), "")
	f.expect(prompted("1"), "depth")
	f.restart()
	f.expect(prompted(""), "depth")
	f.expect(prompted("2"), "")
	f.expect(tool("free"), "")
	f.expect(prompted("3"), "calls")
	f.expect(prompted("4"), "calls")
}
