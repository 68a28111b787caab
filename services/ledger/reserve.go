package ledger

import (
	"cmp"
	"fmt"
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

// worstCase returns the most that the call can cost, and the longest that it can take.
func (r *request) worstCase() (api.USD, time.Duration) {
	if r.tool != nil {
		return r.tool.Hold(), r.tool.Timeout()
	}
	output := int64(0)
	if r.Operation == api.OperationChat {
		output = cmp.Or(r.MaxOutputTokens, r.model.MaxOutputTokens)
	}
	return r.model.USDPerMillion.Worst(r.InputTokens, output), policy.ModelTimeout
}

// reserve holds a call in every limit that applies, or in none.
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

	hold, timeout := r.worstCase()
	before, after := make([]use, len(r.limits)), make([]use, len(r.limits))
	var refusal *events.BudgetRefused
	for i, limit := range r.limits {
		before[i] = s.counter(limit, r.keys[i], current).use(now)
		after[i] = before[i].with(&r.Call, hold)
		// A count that asks for approval gives way to any limit, since approval would not help.
		if refusal == nil || (refusal.Reason == api.ReasonUndecidable && limit.Approval == "") {
			refusal = cmp.Or(refuse(limit, before[i], after[i], hold), refusal)
		}
	}
	if refusal != nil {
		refusal.CallRef, refusal.Limits = r.CallRef, allRemaining(r.limits, before)
		return refusal
	}
	return &events.BudgetReserved{
		CallRef: r.CallRef, HoldUSD: hold, ExpiresAt: now.Add(timeout + s.settings.HoldGrace), Limits: allRemaining(r.limits, after),
	}
}

func (u use) with(call *events.Call, hold api.USD) use {
	u.held, u.heldCalls, u.loop = u.held.Add(hold), u.heldCalls+1, u.loop.after(call)
	return u
}

// refuse returns why a limit has no room for a call, or nil if it has.
func refuse(limit *policy.Counter, before, after use, hold api.USD) *events.BudgetRefused {
	var message string
	switch {
	case limit.Zone == nil:
		return &events.BudgetRefused{Reason: api.ReasonUndecidable, Message: "The time zone of the limit " + limit.Name + " is unknown."}
	case limit.MaxCostUSD != nil && after.cost() > *limit.MaxCostUSD:
		message = fmt.Sprintf("The limit %s has %s of %s left, and this call holds %s.",
			limit.Name, limit.MaxCostUSD.Less(before.cost()).Dollars(), limit.MaxCostUSD.Dollars(), hold.Dollars())
	case limit.MaxCalls != nil && after.calls() > *limit.MaxCalls && limit.Approval != "":
		return &events.BudgetRefused{Reason: api.ReasonUndecidable, Limit: limit.Name, Message: fmt.Sprintf(
			"After %d calls, %s needs a person's approval, which this version of Remit cannot ask for.", *limit.MaxCalls, limit.Approval)}
	case limit.MaxCalls != nil && after.calls() > *limit.MaxCalls:
		message = fmt.Sprintf("The limit %s allows %d calls, and they have been made.", limit.Name, *limit.MaxCalls)
	case limit.MaxLoopDepth != nil && after.loop.depth > *limit.MaxLoopDepth:
		message = fmt.Sprintf("The limit %s allows %d loops from model to tool and back, and they have been made.", limit.Name, *limit.MaxLoopDepth)
	default:
		return nil
	}
	advice := " Stop, or ask an operator to raise it."
	if !before.freesAt.IsZero() {
		advice = " Its window next frees at " + before.freesAt.Format(time.RFC3339) + "."
	}
	return &events.BudgetRefused{
		Reason: api.ReasonLimitReached, Limit: limit.Name, Message: message + advice,
		Continuation: &api.Continuation{Mode: string(policy.OnLimitDeny), RetryAt: before.freesAt},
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
	held := &call{Call: &r.Call, tool: r.tool, model: r.model, run: s.touchRun(r, now), hold: reserved.HoldUSD}
	held.run.open++
	for i, limit := range r.limits {
		count := s.counter(limit, r.keys[i], held.run)
		if count == nil {
			count = &counter{key: r.keys[i]}
			s.shared[count.key] = count
			if end := windowEnd(limit, now); !end.IsZero() {
				s.emptying.add(count, end)
			}
		}
		slot := count.slotAt(limit, now)
		slot.held, slot.heldCalls, count.loop = slot.held.Add(held.hold), slot.heldCalls+1, count.loop.after(&r.Call)
		held.slots = append(held.slots, slot)
	}
	held.expiry = s.holds.add(held, reserved.ExpiresAt)
	s.calls[r.IntentKey] = held
}

func (s *state) applyRefused(r *request, refused *events.BudgetRefused, now time.Time) {
	if refused.Limit != "" {
		s.touchRun(r, now)
	}
}
