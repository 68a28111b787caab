package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// request is a cleared intent, with what the policy at its place in the log says about it.
type request struct {
	*events.IntentCleared
	eventID string
	rules   *policy.Policy
	limits  []*policy.Counter
	keys    []counterKey // of each limit
	// One of tool and model is set, unless it is a purchase.
	tool  *policy.ToolRules
	model *policy.Model
}

func newRequest(cleared *events.IntentCleared, eventID string, rules *policy.Policy) *request {
	r := &request{IntentCleared: cleared, eventID: eventID, rules: rules, limits: rules.CountersOf(&cleared.Call), tool: rules.Tools[cleared.Tool]}
	if cleared.Operation != "" {
		r.model = rules.Models[cleared.Model]
	}
	r.keys = make([]counterKey, len(r.limits))
	for i, limit := range r.limits {
		r.keys[i] = keyOf(limit, &cleared.Call)
	}
	return r
}

// demand returns the most that the call can use, at the lowest output cap that it may be given, and the longest that it can take.
func (r *request) demand() (tally, time.Duration) {
	switch metering := r.Metering; {
	case r.TaskID != "":
		return tally{}, 0
	case metering.Uses > 0:
		return tally{held: r.tool.Hold().Times(metering.Uses), heldCalls: metering.Uses}, policy.ProxiedModelTimeout
	case r.tool != nil:
		return tally{held: r.tool.Hold(), heldCalls: 1}, r.tool.Timeout()
	case metering.MinOutputTokens > 0:
		return tally{held: metering.MinHoldUSD, heldCalls: 1}, policy.ProxiedModelTimeout
	case metering.ByRemit:
		return tally{held: metering.HoldUSD, heldCalls: 1}, policy.ProxiedModelTimeout
	}
	output := int64(0)
	if r.Operation == api.OperationChat {
		output = cmp.Or(r.MaxOutputTokens, r.model.MaxOutputTokens)
	}
	return tally{held: r.model.Worst(r.InputTokens, output), heldCalls: 1}, policy.ModelTimeout
}

// maxExceededWithRemaining keeps an answer within one event. That of a call which is let past more limits does not say what each has left.
const maxExceededWithRemaining = 400

// reserve holds a call in every limit that applies, or in none.
func (s *state) reserve(r *request, now time.Time) events.Data {
	current := s.runs[runKey{r.Tenant, r.RunID}]
	switch {
	case now.After(r.Deadline):
		return &events.BudgetRefused{CallRef: r.CallRef, Reason: events.ReasonDeadlinePassed}
	case r.TaskID != "":
		return s.reservePurchase(r, now)
	case r.tool == nil && r.model == nil:
		return &events.BudgetRefused{CallRef: r.CallRef, Reason: api.ReasonUndecidable, Message: "The ledger knows no price for this call."}
	case current == nil && !s.shares.runs.Admits(r.Tenant, MaxOpenRuns):
		return &events.BudgetRefused{CallRef: r.CallRef, Reason: api.ReasonUndecidable, Message: fmt.Sprintf("%d runs are open already.", MaxOpenRuns)}
	}
	if refused := s.disputes.refusal(&r.Call); refused != nil {
		return refused
	}

	demand, timeout := r.demand()
	var fit modelFit
	if r.model != nil && r.Metering.ByRemit {
		fit = s.fitModelCall(r, current, now)
		if reason := fit.reasonToAskAgain(&r.Metering); reason != "" {
			return &events.BudgetRefused{CallRef: r.CallRef, Reason: reason}
		}
		demand.held = fit.hold
	}
	reserved := &events.BudgetReserved{
		CallRef: r.CallRef, HoldUSD: demand.held, MaxOutputTokens: fit.outputCap, ExpiresAt: now.Add(timeout + s.settings.HoldGrace),
	}
	before, after := make([]use, len(r.limits)), make([]use, len(r.limits))
	var sum verdict
	for i, limit := range r.limits {
		t := trial{request: r, run: current, limit: limit, key: r.keys[i], count: s.counter(limit, r.keys[i], current), demand: demand, now: now}
		t.heldByOthers = fit.heldByOthers
		t.before = t.count.use(now)
		t.after = t.before
		t.after.add(demand)
		t.after.loop = t.after.loop.after(&r.Call)
		before[i], after[i] = t.before, t.after
		sum.add(s.rule(&t), &t)
		if t.after.exceeds(t.most()) {
			reserved.Exceeds = append(reserved.Exceeds, limit.Name)
		}
	}
	switch ruled := s.conclude(&sum, r, now); {
	case ruled.refused != nil:
		ruled.refused.CallRef, ruled.refused.Limits = r.CallRef, allRemaining(r.limits, before)
		return ruled.refused
	case ruled.deferred != nil:
		ruled.deferred.CallRef, ruled.deferred.Limits = r.CallRef, allRemaining(r.limits, before)
		return ruled.deferred
	default:
		reserved.Reduced, reserved.WrapUp, reserved.Limits = ruled.reduced, ruled.wrapUp, allRemaining(r.limits, after)
		if len(reserved.Exceeds) > maxExceededWithRemaining {
			reserved.Limits = nil
		}
		return reserved
	}
}

// verdict is the rulings of all of a call's limits together.
type verdict struct {
	ruling
	// The first limit that would lower the call, and the first that would have to be extended.
	reducing, extending *trial
}

func (v *verdict) add(ruled ruling, t *trial) {
	v.refused, v.deferred = cmp.Or(v.refused, ruled.refused), cmp.Or(v.deferred, ruled.deferred)
	v.wrapUp, v.counted = v.wrapUp || ruled.wrapUp, v.counted || ruled.counted
	if ruled.reduced && !v.reduced {
		v.reduced, v.reducing = true, new(*t)
	}
	if ruled.extend && !v.extend {
		v.extend, v.extending = true, new(*t)
	}
}

// conclude puts a refusal before any wait, so that nobody is asked in vain; then a budget's extension, the call's own
// approval, and last a queue, whose turn is short.
func (s *state) conclude(sum *verdict, r *request, now time.Time) ruling {
	cause := r.Approval.Cause
	if sum.counted {
		cause = cmp.Or(cause, api.CauseAfterCalls)
	}
	switch {
	case sum.refused != nil:
		return sum.ruling
	case sum.reduced && cause != "":
		return sum.reducing.refuse(sum.reducing.most(), "A call that needs approval is never lowered, because what was approved must be what runs.")
	case sum.extend:
		return s.askToExtend(sum.extending)
	case cause != "" && r.Approval.Grant == nil:
		return s.askToApprove(r, cause, now)
	default:
		return sum.ruling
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
	left, most := api.Remaining{Name: limit.Name}, u.most(limit)
	if most.CostUSD != nil {
		left.RemainingUSD = new(most.CostUSD.Less(u.cost()))
	}
	if most.Calls != nil {
		left.RemainingCalls = new(max(*most.Calls-u.calls(), 0))
	}
	if most.LoopDepth != nil {
		left.RemainingLoopDepth = new(max(*most.LoopDepth-u.loop.depth, 0))
	}
	return left
}

// applyReserved is also told how far corrections of the clock have moved the event's time.
func (s *state) applyReserved(r *request, reserved *events.BudgetReserved, now time.Time, moved time.Duration) {
	if r.TaskID != "" {
		s.applyPurchase(r, now, moved)
		return
	}
	s.leaveQueue(r.CallID, now)
	current := s.touchRun(r, now)
	current.open++
	allowedAt := now.Add(-moved).UnixMilli()
	current.allowed.add(allowedAt)
	current.wrappedUp = current.wrappedUp || reserved.WrapUp
	entries := make([]booking, len(r.limits))
	for i, limit := range r.limits {
		count := s.openCounter(limit, r.keys[i], current, now)
		if slices.Contains(reserved.Exceeds, limit.Name) && !count.exceeded.holds(limit.Limit, now) {
			count.exceeded = &mark{limit.Limit, windowEnd(limit, now)}
		}
		if limit.MaxLoopDepth != nil && count.loop.restartsAt(&r.Call) {
			current.resume(r.keys[i])
		}
		count.loop = count.loop.after(&r.Call)
		entries[i] = booking{limit, count, count.slotAt(limit, now, moved)}
		entries[i].slot.allowed.add(allowedAt)
	}
	if current.booked == nil || !slices.Equal(current.booked.entries, entries) {
		current.booked = &bookings{current, entries}
	}
	held := &call{&shelvedCall{Call: r.Call, HoldUSD: reserved.HoldUSD, AllowedAt: allowedAt}, callPlaces{r.tool, r.model, current.booked}}
	held.ArgumentsDigest, held.TraceID = "", ""
	s.book(held, tally{}, held.hold(), now)
	s.calls.hold(held, reserved.ExpiresAt)
}

// book makes an amount what a call counts for, everywhere that it counts, in place of what it counted for before.
func (s *state) book(c *call, before, amount tally, now time.Time) {
	for _, entry := range c.bookings.entries {
		entry.slot.remove(before)
		entry.slot.add(amount)
		s.noteWarning(c, entry, now)
		s.planTurn(entry.count.key, now)
	}
	of := c.bookings.run
	of.total.remove(before)
	of.total.add(amount)
	of.count(c.Tool, amount.calls()-before.calls())
}

func (s *state) applyRefused(r *request, refused *events.BudgetRefused, now time.Time) {
	if !events.IsDecision(refused.Reason) {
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
