package ledger

import (
	"cmp"
	"fmt"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// maxLimitsToDetail limits the size of budget.reserved, which must fit in one event. If a call is let past more
// limits than this, the event names them but omits what each limit has left.
const maxLimitsToDetail = 400

// reserve decides a cleared call, and returns budget.reserved, budget.refused or budget.deferred. The call is held in
// every limit that applies to it, or in none. reserve changes nothing: the hold is booked when the event is applied.
func (s *state) reserve(r *request, now time.Time) events.Data {
	current := s.runs[runKey{r.Tenant, r.RunID}]
	r = s.asItWouldRun(r, current, now)
	switch {
	case now.After(r.Deadline):
		return &events.BudgetRefused{CallRef: r.CallRef, Reason: events.ReasonDeadlinePassed}
	case r.TaskID != "":
		return s.reservePurchase(r, now)
	case r.tool == nil && r.model == nil:
		return undecidable("The ledger knows no price for this call.").event(r, nil)
	case current == nil && !s.shares.runs.Admits(r.Tenant, MaxOpenRuns):
		return undecidable(fmt.Sprintf("%d runs are open already.", MaxOpenRuns)).event(r, nil)
	}
	if refused := cmp.Or(s.refuseSubAgent(r, current), s.disputes.refusal(&r.Call)); refused != nil {
		return refused
	}

	// Work out the hold. For a proxied model call, it depends on how many output tokens the limits can pay for.
	demand, timeout := r.demand()
	var fit modelFit
	if r.model != nil && r.Metering.ByRemit {
		fit = s.fitModelCall(r, current, now)
		if reason := fit.reasonToAskAgain(&r.Metering); reason != "" {
			return &events.BudgetRefused{CallRef: r.CallRef, Reason: reason}
		}
		demand.held = fit.hold
	}

	// Check the call against what its run has done. A refusal here comes before that of any limit.
	verdicts := combinedVerdict{history: s.judgeHistory(r, current, now)}
	verdicts.refused = verdicts.history.refusal(r)

	// Check the hold against each limit.
	verdicts.addUncounted(r.uncounted)
	const usualLimits = 16 // the usages of this many stay on the stack
	before := make([]usage, 0, usualLimits)
	after := make([]usage, 0, usualLimits)
	var exceeded []string
	for i, limit := range r.limits {
		c := s.newLimitCheck(r, current, limit, r.keys[i], demand, now)
		c.heldByOthers = fit.heldByOthers
		if limit.Observe {
			verdicts.tried = firstAnswer(verdicts.tried, s.tryLimit(r, current, limit, c.key, now))
		} else {
			verdicts.add(s.checkLimit(&c), &c)
		}
		if c.after.exceeds(c.effectiveMax()) {
			exceeded = append(exceeded, limit.Name)
		}
		before = append(before, c.before)
		after = append(after, c.after)
	}

	result := s.conclude(&verdicts, r, now)
	if !result.allows() {
		return result.event(r, allRemaining(r.limits, before))
	}
	overtaken := s.overtakenBy(r, now)
	if len(overtaken) > maxOvertaken || !s.hasRoomForLabels(r, current) {
		return undecidable("Remit has no room to keep track of the labels of this call.").event(r, nil)
	}
	reserved := &events.BudgetReserved{
		CallRef:         r.CallRef,
		HoldUSD:         demand.held,
		MaxOutputTokens: fit.outputCap,
		ExpiresAt:       now.Add(timeout + s.settings.HoldGrace),
		Reduced:         result.reduced,
		WrapUp:          result.wrapUp,
		Exceeds:         exceeded,
		Would:           s.would(r, &verdicts, now),
		Standing:        result.standing,
		Labels:          r.newLabels(current),
		Overtakes:       overtaken,
	}
	if len(exceeded) <= maxLimitsToDetail {
		reserved.Limits = allRemaining(r.limits, after)
	}
	return reserved
}

// verdict is what a limit says about a call. The zero verdict lets the call pass unchanged.
type verdict struct {
	refused  *events.BudgetRefused
	deferred *events.BudgetDeferred
	// reduced means that the call may pass only with its arguments lowered.
	reduced bool
	// wrapUp means that the call passes as the last model call of a run that on_limit: summarize has stopped.
	wrapUp bool
	// extend means that the call fits only if an approver extends the limit.
	extend bool
	// needsApproval means that an approval policy's after_calls count has been reached.
	needsApproval bool
	// standing is set if the call needs approval, and a standing approval covers it.
	standing *events.StandingUse
}

// undecidable refuses a call that the ledger cannot decide, since the ledger fails closed.
func undecidable(message string) verdict {
	return verdict{refused: &events.BudgetRefused{Reason: api.ReasonUndecidable, Message: message}}
}

func (v verdict) allows() bool { return v.refused == nil && v.deferred == nil }

// event returns the budget.refused or budget.deferred of a verdict that does not allow the request.
func (v verdict) event(r *request, limits []api.Remaining) events.Data {
	if v.refused != nil {
		v.refused.CallRef = r.CallRef
		v.refused.Limits = limits
		return v.refused
	}
	v.deferred.CallRef = r.CallRef
	v.deferred.Limits = limits
	return v.deferred
}

// combinedVerdict merges the verdicts of all of a call's limits. It keeps the first refusal and the first deferral.
type combinedVerdict struct {
	verdict
	// history is what the rules on the run's history say.
	history historyVerdict
	// reducing is the first limit that would lower the call, and extending is the first that would have to be extended.
	reducing, extending *limitCheck
	// tried is what the limits with observe: true would have answered, or nil if they would have let the call run.
	tried *api.Would
}

// add merges one limit's verdict. It copies a check that it has to keep, so that the usual check stays on the stack.
func (v *combinedVerdict) add(next verdict, c *limitCheck) {
	v.refused = cmp.Or(v.refused, next.refused)
	v.deferred = cmp.Or(v.deferred, next.deferred)
	v.wrapUp = v.wrapUp || next.wrapUp
	v.needsApproval = v.needsApproval || next.needsApproval
	if next.reduced && !v.reduced {
		v.reduced = true
		v.reducing = new(*c)
	}
	if next.extend && !v.extend {
		v.extend = true
		v.extending = new(*c)
	}
}

// conclude picks the one answer to a call. A refusal comes before any wait, so that nobody is asked to approve a call
// that cannot run. Among the waits, a limit's extension comes first and the call's own approval second. A queue comes
// last, because a turn in a queue is kept only briefly.
func (s *state) conclude(all *combinedVerdict, r *request, now time.Time) verdict {
	cause := r.Approval.Cause
	if r.Observation == nil {
		cause = cmp.Or(all.history.cause, cause)
	}
	if all.needsApproval && r.Observation == nil {
		cause = cmp.Or(cause, api.CauseAfterCalls)
	}
	switch {
	case all.refused != nil:
		return all.verdict
	case all.reduced && cause != "":
		const advice = "A call that needs approval is never lowered, because what was approved must be what runs."
		return all.reducing.refuse(all.reducing.effectiveMax(), advice)
	case all.extend:
		return s.askToExtend(all.extending)
	case cause == api.CauseFlow:
		return s.askAboutFlows(all, r, now)
	case cause != "" && r.Approval.Grant == nil:
		all.standing = s.useStanding(r, cause, now)
		if all.standing != nil {
			return all.verdict
		}
		return s.askToApprove(r, cause, now)
	case r.Observation != nil:
		all.standing = s.useStandingIfObserved(r, all, now)
		return all.verdict
	default:
		return all.verdict
	}
}

func allRemaining(limits []*policy.Counter, usages []usage) []api.Remaining {
	all := make([]api.Remaining, len(limits))
	for i, limit := range limits {
		all[i] = remaining(limit, usages[i])
	}
	return all
}

// remaining returns what a limit, with its extensions, has left at some usage. No amount is negative.
func remaining(limit *policy.Counter, u usage) api.Remaining {
	left := api.Remaining{Name: limit.Name}
	ceiling := u.effectiveMax(limit)
	if ceiling.CostUSD != nil {
		left.RemainingUSD = new(ceiling.CostUSD.Less(u.cost()))
	}
	if ceiling.Calls != nil {
		left.RemainingCalls = new(max(*ceiling.Calls-u.calls(), 0))
	}
	if ceiling.LoopDepth != nil {
		left.RemainingLoopDepth = new(max(*ceiling.LoopDepth-u.loop.depth, 0))
	}
	if ceiling.Sum != nil {
		left.RemainingSum = new(ceiling.Sum.Less(u.sum()))
	}
	if ceiling.Repeats != nil {
		left.RemainingRepeats = new(max(*ceiling.Repeats-u.repeats, 0))
	}
	return left
}
