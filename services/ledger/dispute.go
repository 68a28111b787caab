package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// MaxDisputes limits the open disputes. Beyond it, a completion that would open another is refused, and must be sent
// again later.
//
//remit:limit Calls | count | Disputed costs | A report that would add another gets 429
const MaxDisputes = 100_000

// dispute is a cost that a caller has reported far above its hold, and that waits for an operator to confirm or correct
// it.
type dispute struct {
	call   *events.Call
	charge events.Charge
	// number orders the disputes by when they were opened, and serves as the cursor of a listing.
	number   uint64
	openedAt time.Time
}

// disputeKey names what a dispute blocks: the calls of one tool or model by one top key and its sub-agents.
type disputeKey struct{ keyID, tool, model string }

func disputeKeyOf(call *events.Call) disputeKey {
	tool, model := toolOrModel(call)
	return disputeKey{call.TopKeyID(), tool, model}
}

// disputes indexes the open disputes. Every list in it is ordered oldest first.
type disputes struct {
	byCall   map[string]*dispute
	byTarget map[disputeKey][]*dispute
	listed   []*dispute
	opened   uint64
	shares   fair.Count
}

func newDisputes() disputes {
	return disputes{byCall: map[string]*dispute{}, byTarget: map[disputeKey][]*dispute{}}
}

func (all *disputes) open(d *dispute) {
	all.opened++
	d.number = all.opened
	target := disputeKeyOf(d.call)
	all.byCall[d.call.CallID] = d
	all.byTarget[target] = append(all.byTarget[target], d)
	all.listed = append(all.listed, d)
	all.shares.Add(d.call.Tenant, 1)
}

func (all *disputes) close(callID string) {
	d := all.byCall[callID]
	if d == nil {
		return
	}
	isClosed := func(other *dispute) bool { return other == d }
	target := disputeKeyOf(d.call)
	delete(all.byCall, callID)
	all.listed = slices.DeleteFunc(all.listed, isClosed)
	all.byTarget[target] = slices.DeleteFunc(all.byTarget[target], isClosed)
	if len(all.byTarget[target]) == 0 {
		delete(all.byTarget, target)
	}
	all.shares.Add(d.call.Tenant, -1)
}

// toolOrModel returns what a call invokes. For a tool call the model is "", even if the intent names the model that
// asked.
func toolOrModel(call *events.Call) (tool, model string) {
	if call.Tool != "" {
		return call.Tool, ""
	}
	return "", call.Model
}

// refusal denies a call whose key has an open dispute for the same tool or model. For any other call it returns nil.
func (all *disputes) refusal(call *events.Call) *events.BudgetRefused {
	open := all.byTarget[disputeKeyOf(call)]
	if len(open) == 0 {
		return nil
	}
	reporter, blocked := "This key", "It"
	if open[0].call.KeyID != call.KeyID {
		reporter, blocked = "The key "+open[0].call.KeyID, "This key has the same top key, and"
	}
	return &events.BudgetRefused{CallRef: call.CallRef, Reason: api.ReasonCostDisputed, Message: fmt.Sprintf(
		"%s reported %s for a call of %s that held %s. %s cannot call that again until an operator confirms or corrects the cost of %s.",
		reporter, open[0].charge.CostUSD.Dollars(), cmp.Or(call.Tool, call.Model), open[0].charge.HoldUSD.Dollars(), blocked, open[0].call.CallID)}
}

// isFarAboveHold reports whether a cost is high enough to be disputed, if the call's own caller reports it.
func (c *call) isFarAboveHold(cost api.USD) bool {
	if c.Unpriced {
		return cost > maxUnpricedCost
	}
	return cost > c.HoldUSD.Times(api.DisputeFactor)
}

// settlementEvents returns the events that record a completion: budget.settled, and cost.disputed if the cost is
// disputed.
func (s *state) settlementEvents(c *call, settled *events.BudgetSettled) ([]events.Data, error) {
	if !settled.Disputed {
		return []events.Data{settled}, nil
	}
	if !s.disputes.shares.Admits(c.Tenant, MaxDisputes) {
		return nil, api.CodeOverloaded.Problemf(
			"%d costs are disputed already; report this one again once an operator has seen to them", MaxDisputes)
	}
	disputed := &events.CostDisputed{CallRef: c.CallRef, HoldUSD: c.HoldUSD, CostUSD: settled.CostUSD}
	disputed.Tool, disputed.Model = toolOrModel(&c.Call)
	return []events.Data{settled, disputed}, nil
}

// openDispute opens the dispute of a call that has just been charged its hold. The rest of the reported cost is booked
// only to the counters that no other key shares, so that one key's wrong report cannot use up other keys' budgets.
func (s *state) openDispute(c *call, cost api.USD, now time.Time) {
	d := &dispute{
		call:     new(c.Call),
		charge:   events.Charge{AllowedAt: time.UnixMilli(c.AllowedAt).UTC(), HoldUSD: c.HoldUSD, CostUSD: cost, Values: c.CountedBy},
		openedAt: now,
	}
	rest := tally{spent: cost.Less(c.HoldUSD)}
	inRun := c.bookings.run
	for _, entry := range c.bookings.entries {
		counted := c.HoldUSD
		isOwn := slices.Contains(entry.limit.Dimensions, policy.PerKey) || isCap(entry.limit)
		if isOwn || (isPerRun(entry.limit) && inRun.hasOnlyCaller(c.TopKeyID())) {
			counted = cost
			entry.slot.add(rest)
			s.queueWarning(c, entry, now)
			s.planTurn(entry.count.key, now)
		}
		d.charge.Counts = append(d.charge.Counts, countOf(entry.limit, counted))
	}
	inRun.total.add(rest)
	s.disputes.open(d)
}

func describeCost(call *events.Call, hold, cost api.USD) api.CallCost {
	described := api.CallCost{
		CallID: call.CallID, Tenant: call.Tenant, RunID: call.RunID, IntentID: call.IntentID, KeyID: call.KeyID,
		HoldUSD: hold, CostUSD: cost,
	}
	described.Tool, described.Model = toolOrModel(call)
	return described
}

// listDisputes returns one page of the open disputes, oldest first.
func (s *state) listDisputes(keyID string, page commands.Page, now time.Time) (api.List[api.Dispute], error) {
	tenant, err := s.AuthorizeSpendingList(keyID, page.Tenant, now)
	after, cursorErr := commands.After[uint64](page)
	if err := cmp.Or(err, cursorErr); err != nil {
		return api.List[api.Dispute]{}, err
	}
	return commands.PageOf(page, s.disputes.listed, after, func(d *dispute) uint64 { return d.number },
		func(d *dispute) bool { return policy.IsUnsetOr(tenant, d.call.Tenant) },
		func(d *dispute) api.Dispute {
			return api.Dispute{CallCost: describeCost(d.call, d.charge.HoldUSD, d.charge.CostUSD), DisputedAt: d.openedAt}
		}), nil
}
