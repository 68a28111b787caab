package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/policy"
)

// request is a cleared intent, with what the policy at its place in the log says about it.
type request struct {
	*events.IntentCleared
	limits []*policy.Counter
	keys   []counterKey // of each limit
	// One of tool and model is set.
	tool  *policy.ToolRules
	model *policy.Model
}

func newRequest(cleared *events.IntentCleared, rules *policy.Policy) *request {
	r := &request{IntentCleared: cleared, limits: rules.CountersOf(&cleared.Call), tool: rules.Tools[cleared.Tool]}
	if cleared.Operation != "" {
		r.model = rules.Models[cleared.Model]
	}
	r.keys = make([]counterKey, len(r.limits))
	for i, limit := range r.limits {
		r.keys[i] = keyOf(limit, &cleared.Call)
	}
	return r
}

// demand returns the most that the call can use, and the longest that it can take.
func (r *request) demand() (tally, time.Duration) {
	switch metering := r.Metering; {
	case metering.Uses > 0:
		return tally{held: r.tool.Hold().Times(metering.Uses), heldCalls: metering.Uses}, policy.ModelTimeout
	case r.tool != nil:
		return tally{held: r.tool.Hold(), heldCalls: 1}, r.tool.Timeout()
	case metering.ByRemit:
		return tally{held: metering.HoldUSD, heldCalls: 1}, policy.ModelTimeout
	}
	output := int64(0)
	if r.Operation == api.OperationChat {
		output = cmp.Or(r.MaxOutputTokens, r.model.MaxOutputTokens)
	}
	return tally{held: r.model.USDPerMillion.Worst(r.InputTokens, output), heldCalls: 1}, policy.ModelTimeout
}

// reserve holds a call in every limit that applies, or in none. A refusal by any limit comes before a wait for another.
func (s *state) reserve(r *request, now time.Time) events.Data {
	current := s.runs[runKey{r.Tenant, r.RunID}]
	switch {
	case now.After(r.Deadline):
		return &events.BudgetRefused{CallRef: r.CallRef, Reason: events.ReasonDeadlinePassed}
	case r.tool == nil && r.model == nil:
		return &events.BudgetRefused{CallRef: r.CallRef, Reason: api.ReasonUndecidable, Message: "The ledger knows no price for this call."}
	case current == nil && len(s.runs) >= MaxOpenRuns:
		return &events.BudgetRefused{CallRef: r.CallRef, Reason: api.ReasonUndecidable, Message: fmt.Sprintf("%d runs are open already.", MaxOpenRuns)}
	}

	demand, timeout := r.demand()
	reserved := &events.BudgetReserved{CallRef: r.CallRef, HoldUSD: demand.held, ExpiresAt: now.Add(timeout + s.settings.HoldGrace)}
	before, after := make([]use, len(r.limits)), make([]use, len(r.limits))
	var refused *events.BudgetRefused
	var deferred *events.BudgetDeferred
	for i, limit := range r.limits {
		t := trial{request: r, run: current, limit: limit, key: r.keys[i], count: s.counter(limit, r.keys[i], current), demand: demand, now: now}
		t.before = t.count.use(now)
		t.after = t.before
		t.after.add(demand)
		t.after.loop = t.after.loop.after(&r.Call)
		before[i], after[i] = t.before, t.after

		ruled := s.rule(&t)
		refused, deferred = cmp.Or(refused, ruled.refused), cmp.Or(deferred, ruled.deferred)
		reserved.Reduced, reserved.WrapUp = reserved.Reduced || ruled.reduced, reserved.WrapUp || ruled.wrapUp
		if t.after.exceeds(limit.Max()) {
			reserved.Exceeds = append(reserved.Exceeds, limit.Name)
		}
	}
	switch {
	case refused != nil:
		refused.CallRef, refused.Limits = r.CallRef, allRemaining(r.limits, before)
		return refused
	case deferred != nil:
		deferred.CallRef, deferred.Limits = r.CallRef, allRemaining(r.limits, before)
		return deferred
	default:
		reserved.Limits = allRemaining(r.limits, after)
		return reserved
	}
}

func allRemaining(limits []*policy.Counter, uses []use) []api.Remaining {
	all := make([]api.Remaining, len(limits))
	for i, limit := range limits {
		all[i] = remaining(limit, uses[i])
	}
	return all
}

func remaining(limit *policy.Counter, u use) api.Remaining {
	left := api.Remaining{Name: limit.Name}
	if limit.MaxCostUSD != nil {
		left.RemainingUSD = new(limit.MaxCostUSD.Less(u.cost()))
	}
	if limit.MaxCalls != nil {
		left.RemainingCalls = new(max(*limit.MaxCalls-u.calls(), 0))
	}
	if limit.MaxLoopDepth != nil {
		left.RemainingLoopDepth = new(max(*limit.MaxLoopDepth-u.loop.depth, 0))
	}
	return left
}

func (s *state) applyReserved(r *request, reserved *events.BudgetReserved, now time.Time) {
	s.leaveQueue(r.CallID, now)
	held := &call{Call: &r.Call, tool: r.tool, model: r.model, run: s.touchRun(r, now)}
	held.hold = tally{held: reserved.HoldUSD, heldCalls: max(r.Metering.Uses, 1)}
	held.run.open++
	held.run.wrappedUp = held.run.wrappedUp || reserved.WrapUp
	held.entries = make([]booking, len(r.limits))
	for i, limit := range r.limits {
		count := s.counter(limit, r.keys[i], held.run)
		if count == nil {
			count = &counter{key: r.keys[i]}
			s.shared[count.key] = count
			if end := windowEnd(limit, now); !end.IsZero() {
				s.emptying.add(count, end)
			}
		}
		if slices.Contains(reserved.Exceeds, limit.Name) && !count.exceeded.holds(limit.Limit, now) {
			count.exceeded = &mark{limit.Limit, windowEnd(limit, now)}
		}
		count.loop = count.loop.after(&r.Call)
		held.entries[i] = booking{limit, count, count.slotAt(limit, now)}
	}
	s.book(held, held.hold, now)
	held.expiry = s.holds.add(held, reserved.ExpiresAt)
	s.calls[r.IntentKey] = held
}

// booking is where a call counts under one limit.
type booking struct {
	limit *policy.Counter
	count *counter
	slot  *slot
}

// book makes an amount what a call counts for, everywhere that it counts, in place of what it counted for before.
func (s *state) book(c *call, amount tally, now time.Time) {
	for _, entry := range c.entries {
		entry.slot.remove(c.booked)
		entry.slot.add(amount)
		s.noteWarning(c, entry, now)
		s.planTurn(entry.count.key, now)
	}
	c.run.total.remove(c.booked)
	c.run.total.add(amount)
	c.run.count(c.Tool, amount.calls()-c.booked.calls())
	c.booked = amount
}

func (s *state) applyRefused(r *request, refused *events.BudgetRefused, now time.Time) {
	if refused.Reason == events.ReasonDeadlinePassed {
		return
	}
	s.leaveQueue(r.CallID, now)
	if at := r.indexOf(refused.Limit); at >= 0 {
		current := s.touchRun(r, now)
		if next := refused.Continuation; next != nil && next.Summary != nil && !current.stops[r.keys[at]].holds(r.limits[at].Limit, now) {
			if current.stops == nil {
				current.stops = map[counterKey]*mark{}
			}
			current.stops[r.keys[at]] = &mark{r.limits[at].Limit, next.RetryAt}
		}
	}
}

func (r *request) indexOf(limit string) int {
	return slices.IndexFunc(r.limits, func(counter *policy.Counter) bool { return counter.Name == limit })
}
