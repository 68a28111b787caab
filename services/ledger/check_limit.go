package ledger

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// limitCheck holds the inputs for checking one call against one limit.
type limitCheck struct {
	*request
	run   *run // nil if this call would open the run
	limit *policy.Counter
	key   counterKey
	count *counter // nil if nothing has been counted yet

	// demand is what the call would hold. before and after are the counter's usage without and with it.
	demand        tally
	before, after usage
	now           time.Time
	// heldByOthers is set for a model call that would fit every limit if other calls held nothing.
	heldByOthers bool
}

func (s *state) newLimitCheck(r *request, current *run, limit *policy.Counter, key counterKey, demand tally, now time.Time) limitCheck {
	c := limitCheck{request: r, run: current, limit: limit, key: key, demand: demand.withSum(r.sumUnder(limit)), now: now}
	c.count = s.counter(limit, key, current)
	c.before = c.count.usage(now)
	c.before.callID = r.CallID
	if limit.MaxRepeats != nil {
		c.before.repeats = s.repeatsBefore(c.count, &r.Call)
	}
	c.after = c.before
	c.after.add(c.demand)
	if canRepeat(&r.Call) {
		c.after.repeats++
	}
	c.after.loop = c.after.loop.after(&r.Call)
	return c
}

// effectiveMax returns the limit's maximum, including the extensions that approvers have granted.
func (c *limitCheck) effectiveMax() policy.Amounts { return c.before.effectiveMax(c.limit) }

// checkLimit checks one call against one limit. Every entry under the policy's limits is enforced here; the budgets
// of tasks are enforced in refusePurchase. A call that does not fit is refused, unless the limit's on_limit says
// otherwise. The modes queue, summarize and read_only can also stop a call that fits, so they are consulted first.
func (s *state) checkLimit(c *limitCheck) verdict {
	if c.limit.Zone == nil {
		return undecidable("The time zone of the limit " + c.limit.Name + " is unknown.")
	}
	if c.limit.PerArguments != nil {
		if refused := s.refuseValue(c); refused != nil {
			return verdict{refused: refused}
		}
	}
	fits := !c.after.exceeds(c.effectiveMax())
	switch mode := c.limit.OnLimit; {
	case mode == policy.OnLimitQueue:
		return s.checkQueue(c)
	case c.heldByOthers && !fits && mode != policy.OnLimitAskApproval && c.after.exceeds(c.ceilingForModels()):
		return c.refuseForNow()
	case mode == policy.OnLimitSummarize:
		return c.checkSummarize(fits)
	case mode == policy.OnLimitReadOnly:
		return c.checkReadOnly(fits)
	case mode == policy.OnLimitReduce && (!fits || c.isLowered):
		return c.checkReduce()
	case fits:
		return verdict{}
	case mode == policy.OnLimitAskApproval:
		return c.checkExtend()
	case c.limit.Approval != "":
		return verdict{needsApproval: true}
	default:
		return c.refuse(c.limit.Max(), "")
	}
}

// refuse denies a call that would exceed the ceiling. The message says which amount is exceeded, followed by the
// advice. If advice is empty, the message says when or how the caller can continue.
func (c *limitCheck) refuse(ceiling policy.Amounts, advice string) verdict {
	message := "The limit " + c.limit.Name + " has been reached."
	switch {
	case ceiling.CostUSD != nil && c.after.cost() > *ceiling.CostUSD:
		message = fmt.Sprintf("The limit %s has %s of %s left, and this call holds %s.",
			c.limit.Name, ceiling.CostUSD.Less(c.before.cost()).Dollars(), ceiling.CostUSD.Dollars(), c.demand.held.Dollars())
	case ceiling.Calls != nil && c.after.calls() > *ceiling.Calls:
		left := max(*ceiling.Calls-c.before.calls(), 0)
		message = fmt.Sprintf("The limit %s has %d of %d calls left.", c.limit.Name, left, *ceiling.Calls)
	case ceiling.LoopDepth != nil && c.after.loop.depth > *ceiling.LoopDepth:
		message = fmt.Sprintf("The limit %s allows %d loops from model to tool and back, and they have been made.",
			c.limit.Name, *ceiling.LoopDepth)
	case ceiling.Sum != nil && c.after.sum() > *ceiling.Sum:
		message = fmt.Sprintf("The limit %s has %s of %s left, and this call's %s is %s.",
			c.limit.Name, ceiling.Sum.Less(c.before.sum()), ceiling.Sum, c.limit.SumPath(), c.demand.heldSum)
	case ceiling.Repeats != nil && c.after.repeats > *ceiling.Repeats:
		message = fmt.Sprintf("The limit %s allows %d calls in a row of one tool with the same arguments, and they have been made.",
			c.limit.Name, *ceiling.Repeats)
		advice = cmp.Or(advice, "Do something else, or stop.")
	}
	if c.limit.PerArguments != nil {
		message += " It counts each " + strings.Join(c.limit.PerArguments, " and ") + " separately."
	}
	switch {
	case advice != "":
	case ceiling.LoopDepth != nil && !c.after.exceeds(policy.Amounts{CostUSD: ceiling.CostUSD, Calls: ceiling.Calls}):
		advice = "Stop. A new prompt from a person starts the count again."
	case isCap(c.limit):
		advice = "It is the cap of a delegated key, which cannot be raised. Stop, and report what is left to do."
	case c.before.freesAt.IsZero():
		advice = "Stop, or ask an operator to raise it."
	default:
		advice = "Its window next frees at " + c.before.freesAt.Format(time.RFC3339) + "."
	}
	return verdict{refused: &events.BudgetRefused{
		Reason: api.ReasonLimitReached, Limit: c.limit.Name, Message: message + " " + advice,
		Continuation: &api.Continuation{Mode: string(policy.OnLimitDeny), RetryAt: c.before.freesAt},
	}}
}

// refuseForNow denies a model call that is blocked only by other calls' holds. The caller is told to retry in a second,
// and the refusal does not stop its run.
func (c *limitCheck) refuseForNow() verdict {
	advice := fmt.Sprintf("Other calls hold %s of it. Try again when they have ended.", c.before.held.Dollars())
	result := c.refuse(c.ceilingForModels(), advice)
	result.refused.Continuation.RetryAt = c.now.Add(time.Second)
	result.refused.Continuation.HeldByOthers = true
	return result
}

// ceilingForModels returns how much of the limit model calls may use without an approval or a wait. In read-only mode
// they continue up to hard_max.
func (c *limitCheck) ceilingForModels() policy.Amounts {
	if c.limit.OnLimit == policy.OnLimitReadOnly {
		return c.hardMax()
	}
	return c.effectiveMax()
}

// isStopped reports whether this limit has stopped the run. A new human prompt lifts a stop by a limit on loop depth
// or repeats.
func (c *limitCheck) isStopped() bool {
	if restartsAtPrompts(c.limit) && c.before.loop.restartsAt(&c.Call) {
		return false
	}
	return c.run != nil && c.run.stops[c.key].isActive(c.limit.Limit, c.now)
}

// hardMax returns the limit's hard_max, or its ordinary maximum if it has none.
func (c *limitCheck) hardMax() policy.Amounts {
	if c.limit.HardMax == nil {
		return c.limit.Max()
	}
	return *c.limit.HardMax
}

// checkReduce handles a call that does not fit a limit with on_limit: reduce. The call passes with lowered arguments,
// up to hard_max. Authorization has already worked out whether its arguments can be lowered.
func (c *limitCheck) checkReduce() verdict {
	switch {
	case c.after.exceeds(c.hardMax()):
		return c.refuse(c.hardMax(), "")
	case c.Reduction == nil:
		return c.refuse(c.limit.Max(), "Over this limit a call must run with smaller arguments, and this call's arguments cannot be reduced.")
	default:
		return verdict{reduced: true}
	}
}

// checkReadOnly handles on_limit: read_only. Read-only tools and model calls pass up to hard_max. Tools that write are
// refused as soon as the limit is used up, even if they cost nothing. Once any call has gone past the limit, they are
// refused until the window ends, so that the mode does not switch on and off as holds are settled.
func (c *limitCheck) checkReadOnly(fits bool) verdict {
	if c.tool == nil || c.tool.RiskTier == policy.ReadOnly {
		if c.after.exceeds(c.hardMax()) {
			return c.refuse(c.hardMax(), "")
		}
		return verdict{}
	}
	exceeded := c.count != nil && c.count.exceeded.isActive(c.limit.Limit, c.now)
	if fits && !exceeded && !c.before.reaches(c.limit.Max()) {
		return verdict{}
	}
	result := c.refuse(c.limit.Max(), "Only read-only tools and model calls pass.")
	result.refused.Reason = api.ReasonReadOnlyMode
	result.refused.Continuation.Mode = string(policy.OnLimitReadOnly)
	if exceeded {
		result.refused.Continuation.RetryAt = c.count.exceeded.until
	}
	return result
}

// checkSummarize handles on_limit: summarize. The first refusal stops the run. The run may then make one wrap-up call,
// a chat call without tools, which may exceed the limit's calls and loop depth but never its cost. A run that has made
// no calls gets no wrap-up, because otherwise each new run id would be worth a free call.
func (c *limitCheck) checkSummarize(fits bool) verdict {
	stopped := c.isStopped()
	if fits && !stopped {
		return verdict{}
	}
	mayWrapUp := c.run != nil && !c.run.wrappedUp && c.run.total.calls() > 0
	isWrapUp := stopped && c.Operation == api.OperationChat && !c.WithTools
	if mayWrapUp && isWrapUp && !c.after.exceeds(policy.Amounts{CostUSD: c.limit.MaxCostUSD}) {
		return verdict{wrapUp: true}
	}

	summary := c.run.summary()
	advice := fmt.Sprintf("The run has made %d model calls and %d tool calls, for %s.",
		summary.ModelCalls, summary.ToolCalls, summary.CostUSD.Dollars())
	if mayWrapUp {
		advice += " Make one last model call, without tools, to wrap up."
	}
	result := c.refuse(c.limit.Max(), advice)
	next := result.refused.Continuation
	next.Mode = string(policy.OnLimitSummarize)
	next.Summary = summary
	next.WrapUp = mayWrapUp
	if next.RetryAt.IsZero() {
		next.RetryAt = windowEnd(c.limit, c.now)
	}
	return result
}
