package ledger

import (
	"fmt"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/commands"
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
		r := newRig(t, `{name: cost, per: [run], `+test.limit+`}`)
		for i := range test.spent + test.held {
			if id := r.expect(tool("fixed"), ""); i < test.spent {
				_, _ = r.complete(id, api.Completion{})
			}
		}
		_, got := r.ask(proxiedChat(test.canTighten, test.canWait))
		if reserved, allowed := r.last.(*events.BudgetReserved); allowed {
			got = fmt.Sprint(reserved.MaxOutputTokens, " tokens for $", reserved.HoldUSD)
		}
		if got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestACallWhoseBoundMayHaveTightenedIsSentBackOnlyInPlaceOfARefusal(t *testing.T) {
	r, call := newRig(t, `{name: cost, per: [run], max_cost_usd: 5}`), proxiedChat(false, true)
	call.Metering.MayTighten = true
	for range 4 {
		_, _ = r.complete(r.expect(tool("fixed"), ""), api.Completion{})
	}
	r.expect(call, "loose_bound")
	call.Metering.MinHoldUSD = api.Dollar
	r.expect(call, "")
}

func TestOtherCallsHoldsDoNotEndARun(t *testing.T) {
	r := newRig(t, `{name: cost, per: [run], max_cost_usd: 11, on_limit: summarize}`)
	holder := r.expect(tool("metered"), "")
	r.expect(proxiedChat(false, false), "cost")
	if next := r.refusal().Continuation; !next.HeldByOthers || next.Summary != nil {
		t.Errorf("the continuation is %+v", next)
	}
	_, _ = r.complete(holder, costing(1))
	r.expect(tool("fixed"), "")
}

func TestANewPromptStartsLoopDepthAgainAndLiftsOnlyItsStop(t *testing.T) {
	r := newRig(t, `{name: depth, per: [run], max_loop_depth: 0, on_limit: summarize}, {name: calls, per: [run], max_calls: 4, on_limit: summarize}`)
	prompted := func(id string) events.Call {
		call := chat
		call.PromptID, call.WithTools = id, true
		return call
	}
	r.expect(prompted("1"), "")
	r.expect(tool("free"), "")
	r.expect(prompted("1"), "depth")
	r.restart()
	r.expect(prompted(""), "depth")
	r.expect(prompted("2"), "")
	r.expect(tool("free"), "")
	r.expect(prompted("3"), "calls")
	r.expect(prompted("4"), "calls")
}

func TestAStoredObjectKeepsItsFirstOwnerAndOnlyResponsesAreForgotten(t *testing.T) {
	stored, now := newStoredObjects(), time.Now()
	of := func(tenant string) *events.Call {
		return &events.Call{CallRef: events.CallRef{Tenant: tenant}, Model: "m"}
	}
	stored.add(of("acme"), []events.StoredObject{{Digest: "file", Lasting: true}, {Digest: "old", Tokens: 7}}, now)
	stored.add(of("globex"), []events.StoredObject{{Digest: "file", Lasting: true}}, now)
	if own, other := stored.owner("old", "acme"), stored.owner("old", "globex"); own.Tokens != 7 || other != (commands.StoredOwner{Foreign: true}) {
		t.Errorf("its tenant is told %+v, and another %+v", own, other)
	}
	stored.add(of("acme"), []events.StoredObject{{Digest: "new"}, {Digest: "another file", Lasting: true}}, now.Add(StoredResponseLifetime+time.Second))
	if got := fmt.Sprint(stored.owner("file", "acme").Own, stored.owner("old", "acme").Own, stored.owner("new", "acme").Own); got != "true false true" {
		t.Errorf("the file, the old response and the new one are owned: %s", got)
	}
}
