package ledger

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// applyReserved books an allowed call's hold in its run and in every one of its counters. The duration moved is how far
// clock corrections have moved the event's time.
func (s *state) applyReserved(r *request, reserved *events.BudgetReserved, now time.Time, moved time.Duration) {
	if r.TaskID != "" {
		s.applyPurchase(r, now, moved)
		return
	}
	if reserved.Reduced {
		r = r.lowered()
	}
	s.leaveQueue(r.CallID, now)
	allowedAt := now.Add(-moved).UnixMilli()
	current := s.touchRun(r, now)
	current.openHolds++
	current.allowed.add(allowedAt)
	current.wrappedUp = current.wrappedUp || reserved.WrapUp
	s.takeLabels(r, current, now)
	s.standings.applyReserved(r, reserved.Standing)
	s.unsent.applyReserved(r, reserved)

	entries := make([]booking, len(r.limits))
	for i, limit := range r.limits {
		count := s.openCounter(limit, r.keys[i], current, now)
		if slices.Contains(reserved.Exceeds, limit.Name) && !count.exceeded.isActive(limit.Limit, now) {
			count.exceeded = &mark{limit.Limit, windowEnd(limit, now)}
		}
		if restartsAtPrompts(limit) && count.loop.restartsAt(&r.Call) {
			current.resume(r.keys[i])
		}
		s.rememberCall(limit, count, &r.Call)
		count.loop = count.loop.after(&r.Call)
		entries[i] = booking{limit, count, count.slotAt(limit, now, moved), r.sumUnder(limit)}
		entries[i].slot.allowed.add(allowedAt)
	}
	if current.booked == nil || !slices.Equal(current.booked.entries, entries) {
		current.booked = &bookings{current, entries}
	}

	held := &call{
		packedCall: &packedCall{Call: r.Call, HoldUSD: reserved.HoldUSD, AllowedAt: allowedAt, Unpriced: r.isUnpriced()},
		callRefs:   callRefs{tool: r.tool, model: r.model, bookings: current.booked},
	}
	held.ArgumentsDigest, held.TraceID = "", "" // the ledger never reads these, and they would take memory
	held.awaited = r.awaitSuccess(reserved.ExpiresAt)
	if r.tool != nil && r.tool.CostPerCallUSD == nil { // only a dispute needs them, and a fixed price is never disputed
		held.CountedBy = countedBy(r.Values)
	}
	s.book(held, tally{}, held.hold(), now)
	s.calls.hold(held, reserved.ExpiresAt)
}

// book replaces what a call counted for before with a new amount, in each of its counters and in its run's totals.
func (s *state) book(c *call, before, amount tally, now time.Time) {
	for _, entry := range c.bookings.entries {
		entry.slot.remove(before.withSum(entry.sum))
		entry.slot.add(amount.withSum(entry.sum))
		s.queueWarning(c, entry, now)
		s.planTurn(entry.count.key, now)
	}
	inRun := c.bookings.run
	inRun.total.remove(before)
	inRun.total.add(amount)
	inRun.count(c.Tool, amount.calls()-before.calls())
}

// applyRefused takes a refused call out of its queue. If a limit refused it, the call keeps its run open, and a limit
// with on_limit: summarize stops the run.
func (s *state) applyRefused(r *request, refused *events.BudgetRefused, now time.Time) {
	if !events.IsDecision(refused.Reason) {
		return
	}
	s.leaveQueue(r.CallID, now)
	if refused.Reason == api.ReasonFlowBlocked {
		s.touchRun(r, now) // or an agent could keep asking until its run had closed and lost its labels
	}
	at := r.indexOf(refused.Limit)
	if at < 0 {
		return
	}
	current := s.touchRun(r, now)
	key, limit := r.keys[at], r.limits[at].Limit
	next := refused.Continuation
	if next == nil || next.Summary == nil || current.stops[key].isActive(limit, now) {
		return
	}
	if current.stops == nil {
		current.stops = map[counterKey]*mark{}
	}
	current.stops[key] = &mark{limit, next.RetryAt}
}
