package ledger

import (
	"fmt"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// trial is one call before one limit.
type trial struct {
	*request
	run   *run // nil if this call would open it
	limit *policy.Counter
	key   counterKey
	count *counter // nil if it is empty

	demand        tally
	before, after use
	now           time.Time
	// heldByOthers is set for a model call that would fit every limit, but for other calls' holds.
	heldByOthers bool
}

// ruling is what one limit says of a call. The zero ruling lets it pass.
type ruling struct {
	refused         *events.BudgetRefused
	deferred        *events.BudgetDeferred
	reduced, wrapUp bool
	// extend asks for the limit's extension. counted says that the calls which need no approval have been made.
	extend, counted bool
}

func undecidable(message string) ruling {
	return ruling{refused: &events.BudgetRefused{Reason: api.ReasonUndecidable, Message: message}}
}

func (t *trial) most() policy.Amounts { return t.before.most(t.limit) }

func (s *state) rule(t *trial) ruling {
	if t.limit.Zone == nil {
		return undecidable("The time zone of the limit " + t.limit.Name + " is unknown.")
	}
	switch fits := !t.after.exceeds(t.most()); {
	case t.limit.OnLimit == policy.OnLimitQueue:
		return s.ruleQueue(t)
	case t.heldByOthers && !fits && t.limit.OnLimit != policy.OnLimitAskApproval && t.after.exceeds(t.ceilingForModels()):
		return t.refuseForNow()
	case t.limit.OnLimit == policy.OnLimitSummarize:
		return t.ruleSummarize(fits)
	case t.limit.OnLimit == policy.OnLimitReadOnly:
		return t.ruleReadOnly(fits)
	case fits:
		return ruling{}
	case t.limit.OnLimit == policy.OnLimitReduce:
		return t.ruleReduce()
	case t.limit.OnLimit == policy.OnLimitAskApproval:
		return t.ruleExtend()
	case t.limit.Approval != "":
		return ruling{counted: true}
	default:
		return t.refuse(t.limit.Max(), "")
	}
}

// refuse denies a call that would pass some amounts. Without advice of its own, it says how to wait.
func (t *trial) refuse(most policy.Amounts, advice string) ruling {
	message := "The limit " + t.limit.Name + " has been reached."
	switch {
	case most.CostUSD != nil && t.after.cost() > *most.CostUSD:
		message = fmt.Sprintf("The limit %s has %s of %s left, and this call holds %s.",
			t.limit.Name, most.CostUSD.Less(t.before.cost()).Dollars(), most.CostUSD.Dollars(), t.demand.held.Dollars())
	case most.Calls != nil && t.after.calls() > *most.Calls:
		message = fmt.Sprintf("The limit %s has %d of %d calls left.", t.limit.Name, max(*most.Calls-t.before.calls(), 0), *most.Calls)
	case most.LoopDepth != nil && t.after.loop.depth > *most.LoopDepth:
		message = fmt.Sprintf("The limit %s allows %d loops from model to tool and back, and they have been made.", t.limit.Name, *most.LoopDepth)
	}
	switch {
	case advice != "":
	case most.LoopDepth != nil && !t.after.exceeds(policy.Amounts{CostUSD: most.CostUSD, Calls: most.Calls}):
		advice = "Stop. A new prompt from a person starts the count again."
	case t.before.freesAt.IsZero():
		advice = "Stop, or ask an operator to raise it."
	default:
		advice = "Its window next frees at " + t.before.freesAt.Format(time.RFC3339) + "."
	}
	return ruling{refused: &events.BudgetRefused{
		Reason: api.ReasonLimitReached, Limit: t.limit.Name, Message: message + " " + advice,
		Continuation: &api.Continuation{Mode: string(policy.OnLimitDeny), RetryAt: t.before.freesAt},
	}}
}

// refuseForNow denies a model call that only other calls' holds are in the way of. That does not end its run.
func (t *trial) refuseForNow() ruling {
	ruled := t.refuse(t.ceilingForModels(), fmt.Sprintf("Other calls hold %s of it. Try again when they have ended.", t.before.held.Dollars()))
	ruled.refused.Continuation.RetryAt, ruled.refused.Continuation.HeldByOthers = t.now.Add(time.Second), true
	return ruled
}

// ceilingForModels is the most that the limit lets model calls use without an approval or a wait.
func (t *trial) ceilingForModels() policy.Amounts {
	if t.limit.OnLimit == policy.OnLimitReadOnly {
		return t.hardMax()
	}
	return t.most()
}

// isStopped reports whether the limit has ended the run. A new human prompt lifts the stop of a limit on loop depth.
func (t *trial) isStopped() bool {
	if t.limit.MaxLoopDepth != nil && t.before.loop.restartsAt(&t.Call) {
		return false
	}
	return t.run != nil && t.run.stops[t.key].holds(t.limit.Limit, t.now)
}

// hardMax is the limit itself if it names none.
func (t *trial) hardMax() policy.Amounts {
	if t.limit.HardMax == nil {
		return t.limit.Max()
	}
	return *t.limit.HardMax
}

func (t *trial) ruleReduce() ruling {
	switch {
	case t.after.exceeds(t.hardMax()):
		return t.refuse(t.hardMax(), "")
	case t.Reduction == nil:
		return t.refuse(t.limit.Max(), "Past it only calls with lowered arguments pass, and this call's cannot be lowered.")
	default:
		return ruling{reduced: true}
	}
}

// ruleReadOnly keeps writes out from the moment that the limit is used up, even those that cost nothing. Once a call
// has gone past it they stay out until the window ends, so that they do not come and go as holds are settled.
func (t *trial) ruleReadOnly(fits bool) ruling {
	if t.tool == nil || t.tool.RiskTier == policy.ReadOnly {
		if t.after.exceeds(t.hardMax()) {
			return t.refuse(t.hardMax(), "")
		}
		return ruling{}
	}
	exceeded := t.count != nil && t.count.exceeded.holds(t.limit.Limit, t.now)
	if fits && !exceeded && !t.before.reaches(t.limit.Max()) {
		return ruling{}
	}
	ruled := t.refuse(t.limit.Max(), "Only read-only tools and model calls pass.")
	ruled.refused.Reason, ruled.refused.Continuation.Mode = api.ReasonReadOnlyMode, string(policy.OnLimitReadOnly)
	if exceeded {
		ruled.refused.Continuation.RetryAt = t.count.exceeded.until
	}
	return ruled
}

// ruleSummarize ends a run at its first refusal, but for one chat call without tools. That call may pass the limit's
// calls and loop depth, and never its cost. A run that has done nothing gets none, or each new run id would be a free call.
func (t *trial) ruleSummarize(fits bool) ruling {
	stopped := t.isStopped()
	mayWrapUp := t.run != nil && !t.run.wrappedUp && t.run.total.calls() > 0
	switch {
	case fits && !stopped:
		return ruling{}
	case stopped && mayWrapUp && t.Operation == api.OperationChat && !t.WithTools && !t.after.exceeds(policy.Amounts{CostUSD: t.limit.MaxCostUSD}):
		return ruling{wrapUp: true}
	}
	summary := t.run.summary()
	advice := fmt.Sprintf("The run has made %d model calls and %d tool calls, for %s.", summary.ModelCalls, summary.ToolCalls, summary.CostUSD.Dollars())
	if mayWrapUp {
		advice += " Make one last model call, without tools, to wrap up."
	}
	ruled := t.refuse(t.limit.Max(), advice)
	next := ruled.refused.Continuation
	next.Mode, next.Summary, next.WrapUp = string(policy.OnLimitSummarize), summary, mayWrapUp
	if next.RetryAt.IsZero() {
		next.RetryAt = windowEnd(t.limit, t.now)
	}
	return ruled
}
