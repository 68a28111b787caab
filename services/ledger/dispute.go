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

// MaxDisputes bounds those that are open. Past it, a report that would open another is turned away, to be sent again later.
const MaxDisputes = 100_000

// dispute is a cost that a caller has reported, and that waits for an operator.
type dispute struct {
	call   *events.Call
	charge events.Charge
	// number is its place in the order of opening.
	number   uint64
	openedAt time.Time
}

// usage is one key's calls of one tool or model.
type usage struct{ keyID, tool, model string }

func usageOf(call *events.Call) usage {
	tool, model := calledBy(call)
	return usage{call.KeyID, tool, model}
}

// disputes holds those that are open. Its lists are in the order of opening.
type disputes struct {
	byCall  map[string]*dispute
	byUsage map[usage][]*dispute
	listed  []*dispute
	opened  uint64
	shares  fair.Count
}

func newDisputes() disputes {
	return disputes{byCall: map[string]*dispute{}, byUsage: map[usage][]*dispute{}}
}

func (all *disputes) open(d *dispute) {
	all.opened++
	d.number = all.opened
	all.byCall[d.call.CallID], all.listed = d, append(all.listed, d)
	all.byUsage[usageOf(d.call)] = append(all.byUsage[usageOf(d.call)], d)
	all.shares.Add(d.call.Tenant, 1)
}

func (all *disputes) close(callID string) {
	d := all.byCall[callID]
	if d == nil {
		return
	}
	isClosed, stopped := func(other *dispute) bool { return other == d }, usageOf(d.call)
	delete(all.byCall, callID)
	all.listed = slices.DeleteFunc(all.listed, isClosed)
	all.byUsage[stopped] = slices.DeleteFunc(all.byUsage[stopped], isClosed)
	if len(all.byUsage[stopped]) == 0 {
		delete(all.byUsage, stopped)
	}
	all.shares.Add(d.call.Tenant, -1)
}

// calledBy returns the tool that a call is of or else, in second place, the model.
func calledBy(call *events.Call) (tool, model string) {
	if call.Tool != "" {
		return call.Tool, ""
	}
	return "", call.Model
}

// refusal denies a call if its key has a disputed cost for the same tool or model. Otherwise it is nil.
func (all *disputes) refusal(call *events.Call) *events.BudgetRefused {
	open := all.byUsage[usageOf(call)]
	if len(open) == 0 {
		return nil
	}
	return &events.BudgetRefused{CallRef: call.CallRef, Reason: api.ReasonCostDisputed, Message: fmt.Sprintf(
		"This key reported %s for a call of %s that held %s. It cannot call that again until an operator confirms or corrects the cost of %s.",
		open[0].charge.CostUSD.Dollars(), cmp.Or(call.Tool, call.Model), open[0].charge.HoldUSD.Dollars(), open[0].call.CallID)}
}

// isFarAboveHold reports whether a cost that the call's own caller reports is to be disputed.
func (c *call) isFarAboveHold(cost api.USD) bool { return cost > c.HoldUSD.Times(api.DisputeFactor) }

// completion returns the events of a call's completion.
func (s *state) completion(c *call, settled *events.BudgetSettled) ([]events.Data, error) {
	if !settled.Disputed {
		return []events.Data{settled}, nil
	}
	if !s.disputes.shares.Admits(c.Tenant, MaxDisputes) {
		return nil, api.CodeOverloaded.Problemf("%d costs are disputed already; report this one again once an operator has seen to them", MaxDisputes)
	}
	alarm := &events.CostDisputed{CallRef: c.CallRef, HoldUSD: c.HoldUSD, CostUSD: settled.CostUSD}
	alarm.Tool, alarm.Model = calledBy(&c.Call)
	return []events.Data{settled, alarm}, nil
}

// openDispute is for a call that has just been charged its hold. The rest of its cost goes only to the counts that are its key's alone.
func (s *state) openDispute(c *call, cost api.USD, now time.Time) {
	d := &dispute{call: new(c.Call), openedAt: now, charge: events.Charge{AllowedAt: time.UnixMilli(c.AllowedAt).UTC(), HoldUSD: c.HoldUSD, CostUSD: cost}}
	rest, of := tally{spent: cost.Less(c.HoldUSD)}, c.bookings.run
	for _, entry := range c.bookings.entries {
		counted := c.HoldUSD
		if slices.Contains(entry.limit.Dimensions, policy.PerKey) || (isPerRun(entry.limit) && len(of.keyIDs) == 1) {
			counted = cost
			entry.slot.add(rest)
			s.noteWarning(c, entry, now)
			s.planTurn(entry.count.key, now)
		}
		d.charge.Counts = append(d.charge.Counts, countOf(entry.limit, counted))
	}
	of.total.add(rest)
	s.disputes.open(d)
}

func describeCost(call *events.Call, hold, cost api.USD) api.CallCost {
	shown := api.CallCost{CallID: call.CallID, Tenant: call.Tenant, RunID: call.RunID, IntentID: call.IntentID, KeyID: call.KeyID, HoldUSD: hold, CostUSD: cost}
	shown.Tool, shown.Model = calledBy(call)
	return shown
}

// listDisputes gives the oldest first.
func (s *state) listDisputes(keyID string, page commands.Page, now time.Time) (api.List[api.Dispute], error) {
	tenant, err := s.SpendingOverseer(keyID, page.Tenant, now)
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
