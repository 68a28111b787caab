package ledger

import (
	"cmp"
	"maps"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// replay runs the log through a ledger of its own, as if a policy had been applied at the start of a span and kept to its end.
// Up to there that ledger takes in what happened. From there it decides each call anew, at the place and time of the real answer.
//
// It takes agents and approvers to act as they did. A call that would newly be allowed is charged its hold,
// and one that ran and would now need approval is taken to get it.
type replay struct {
	*state
	tried *policy.Policy
	span  commands.Span
	// argumentsOf gives a call's logged arguments, or nil.
	argumentsOf func(callID, ref string) map[string]any

	started bool
	// moved is how far corrections of the clock have moved the event that is being read.
	moved time.Duration
	// actual is the policy that was in force.
	actual *policy.Policy
	// open holds the calls that have been judged, and have no last answer yet.
	open map[string]*retrial
	// stopped holds the calls that were allowed and would not be, so that a correction of their cost counts for nothing.
	stopped map[string]bool
	differences
}

// retrial is a call's latest judgement, made again.
type retrial struct {
	*request
	denial  *judge.Denial
	unknown bool
	// unsure is set if it could be lowered in another way than it was judged for.
	unsure bool

	// These last from one judgement to the next.
	loggedRef     string
	noted, isHeld bool
}

func newReplay(settings Settings, tried *policy.Policy, span commands.Span) *replay {
	settings.RetryWindow = 0 // nobody retries
	s := newState(settings)
	return &replay{state: s, tried: tried, span: span, actual: s.Policy, open: map[string]*retrial{}, stopped: map[string]bool{}}
}

// take reads the log's next commit.
func (r *replay) take(commit *events.Commit) error {
	isLedgers := commit.Subject == events.Ledger.Subject()
	return commit.Each(func(event events.Event) error {
		r.moved = event.Moved
		if !r.started && !event.Time.Before(r.span.Since) {
			r.start()
		}
		switch {
		case !r.span.Until.IsZero() && !event.Time.Before(r.span.Until):
			return nil
		case !r.started && isLedgers:
			return r.Apply(event)
		case isLedgers:
			r.takeLedgers(event)
			return nil
		case r.started && r.takeJudgement(event):
			return nil
		}
		err := r.observe(event)
		if _, applied := event.Data.(*events.PolicyApplied); applied {
			if r.actual = r.Policy; r.started {
				r.Policy = r.tried
			}
		}
		return err
	})
}

func (r *replay) start() {
	r.started, r.Policy = true, r.tried
	for _, waiting := range r.waiting {
		r.takeJudgement(events.Event{ID: waiting.eventID, Data: waiting.IntentCleared})
	}
	r.waiting = nil
}

func (r *replay) takeJudgement(event events.Event) (isOne bool) {
	switch data := event.Data.(type) {
	case *events.IntentCleared:
		r.judgeAgain(data, event.ID, judge.Ruling{Cause: data.Approval.Cause})
	case *events.IntentDenied:
		cleared := &events.IntentCleared{Call: data.Call, Deadline: event.Time, LoggedRef: data.LoggedRef}
		if t := r.judgeAgain(cleared, event.ID, judge.Ruling{Denial: &judge.Denial{Reason: data.Reason, Message: data.Message}}); t != nil {
			r.decideAgain(t, &events.BudgetRefused{CallRef: data.CallRef, Reason: data.Reason}, event.Time)
		}
	case *events.IntentDismissed:
		delete(r.open, data.CallID)
	default:
		return false
	}
	return true
}

// judgeAgain returns nil for a judgement that was void.
func (r *replay) judgeAgain(cleared *events.IntentCleared, eventID string, ruled judge.Ruling) *retrial {
	if r.Voids(&cleared.Call) {
		return nil
	}
	t := r.open[cleared.CallID]
	if t == nil {
		t = new(retrial)
		r.open[cleared.CallID] = t
		r.decisions++
	}
	t.loggedRef = cmp.Or(cleared.LoggedRef, t.loggedRef)
	anew := *cleared
	anew.Asserted = r.assertedAgain(&cleared.Call)
	ruling, known := judge.Again(r.Snapshot, r.Key(cleared.KeyID), &anew.Call, judge.Past{
		Policy: r.actual, Ruling: ruled, Asserted: cleared.Asserted,
		Arguments: func() map[string]any { return r.argumentsOf(cleared.CallID, t.loggedRef) },
	})
	if t.denial, t.unknown = ruling.Denial, !known; !known {
		ruling, t.denial = ruled, ruled.Denial // so that later budgets count what happened
	}
	anew.Approval.Cause = ruling.Cause
	ceilings := r.tried.Ceilings(&anew.Call)
	if t.unsure = ruled.Denial != nil || !maps.Equal(ceilings, r.actual.Ceilings(&anew.Call)); t.unsure {
		if anew.Reduction = nil; ceilings != nil && anew.Tool != "" && !anew.Metering.HidesArguments() {
			anew.Reduction = &events.Reduction{Ceilings: ceilings}
		}
	}
	if prices := r.newPrices(&anew.Call); prices != nil && anew.Metering.ByRemit {
		anew.Metering.HoldUSD = prices.Worst(anew.InputTokens, anew.MaxOutputTokens)
		anew.Metering.MinHoldUSD = prices.Worst(anew.InputTokens, anew.Metering.MinOutputTokens)
	}
	anew.Metering.CanTighten, anew.Metering.MayTighten, anew.Metering.CanWait = false, false, false // a replay cannot ask again
	t.request = newRequest(&anew, eventID, r.tried)
	return t
}

// assertedAgain returns a call's asserted names, which differ only if the policy that is tried gives or takes assert:user.
func (r *replay) assertedAgain(call *events.Call) events.Asserted {
	key, then := r.Key(call.KeyID), catalog.Snapshot{Policy: r.actual}
	if then.Scopes(key).Has(scope.AssertUser) == r.Scopes(key).Has(scope.AssertUser) {
		return call.Asserted
	}
	return r.Asserted(key, call)
}

// newPrices returns a call's model, if the policy that is tried changes its prices.
func (r *replay) newPrices(call *events.Call) *policy.Model {
	then, now := r.actual.Models[call.Model], r.tried.Models[call.Model]
	if call.Operation == "" || now == nil || (then != nil && then.HasPricesOf(now)) {
		return nil
	}
	return now
}

func (r *replay) takeLedgers(event events.Event) {
	switch data := event.Data.(type) {
	case *events.BudgetReserved, *events.BudgetRefused, *events.BudgetDeferred:
		ref, _ := data.(interface{ Ref() *events.CallRef })
		if t := r.open[ref.Ref().CallID]; t != nil {
			r.decideAgain(t, data, event.Time)
		}
	case *events.BudgetSettled:
		if held, err := r.find(&data.CallRef); err == nil {
			r.chargeReport(held, r.chargeAgain(held, *data), event.Time)
			r.calls.drop(held)
			r.forget(event.Time)
		}
	case *events.BudgetExpired:
		r.chargeHold(&data.CallRef, event.Time, data.CorrectableUntil)
	case *events.CostCorrected:
		r.correctAgain(*data, event.Time)
	default:
		_ = r.Apply(event) // it may be about what this ledger never did
	}
	r.warnings = r.warnings[:0]
}

func (r *replay) chargeAgain(held *call, settled events.BudgetSettled) *events.BudgetSettled {
	switch prices := r.newPrices(&held.Call); {
	case settled.Uses != nil && (*settled.Uses == 0 || held.tool == nil):
	case held.tool != nil && held.tool.CostPerCallUSD != nil:
		settled.CostUSD = held.tool.CostPerCallUSD.Times(*cmp.Or(settled.Uses, new(int64(1))))
	case prices != nil && settled.Usage != api.Usage{}:
		settled.CostUSD = prices.Cost(settled.Usage)
	case settled.Estimated && !held.Metering.HidesArguments():
		settled.CostUSD = held.HoldUSD
	}
	settled.Disputed = settled.Disputed && held.isFarAboveHold(settled.CostUSD)
	return &settled
}

func (r *replay) chargeHold(ref *events.CallRef, now, correctableUntil time.Time) {
	if held, err := r.find(ref); err == nil && held.isHeld() {
		_ = r.applyExpired(&events.BudgetExpired{CallRef: *ref, CostUSD: held.HoldUSD, CorrectableUntil: correctableUntil}, now)
	}
}

// decideAgain sets the real answer to a judgement against the one that it would have had.
func (r *replay) decideAgain(t *retrial, actual events.Data, now time.Time) {
	was := rulingOf(actual)
	if was.Decision != api.Pending {
		delete(r.open, t.CallID)
	}
	if !events.IsDecision(was.Reason) {
		r.decisions--
		return
	} else if t.isHeld {
		return
	}
	var answer events.Data
	if t.denial != nil {
		answer = &events.BudgetRefused{CallRef: t.CallRef, Reason: t.denial.Reason, Message: t.denial.Message}
	} else {
		answer = r.reserve(t.request, now)
	}
	wouldBe := rulingOf(answer)
	if t.unknown || (t.unsure && wouldBe.Reduced) {
		r.note(t, was, api.Ruling{Decision: api.Unknown}, nil, now)
	} else if wouldBe != was {
		r.note(t, was, wouldBe, answer, now)
	}

	if was.Decision == api.Allow && wouldBe.Reason == api.ReasonApprovalRequired && wouldBe.Limit == "" {
		t.Approval.Grant = new(events.Grant)
		answer = r.reserve(t.request, now)
	}
	if _, allowed := answer.(*events.BudgetReserved); was.Decision == api.Allow && !allowed {
		r.stopped[t.CallID] = true
	}
	switch answer := answer.(type) {
	case *events.BudgetReserved:
		r.applyReserved(t.request, answer, now, r.moved)
		if t.isHeld = true; was.Decision != api.Allow {
			r.chargeHold(&t.CallRef, now, answer.ExpiresAt)
		}
	case *events.BudgetDeferred:
		if wouldBe == was {
			r.applyDeferred(t.request, answer, now)
		}
	case *events.BudgetRefused:
		r.applyRefused(t.request, answer, now)
	}
	r.forget(now)
}

func rulingOf(answer events.Data) api.Ruling {
	switch answer := answer.(type) {
	case *events.BudgetRefused:
		return api.Ruling{Decision: api.Deny, Reason: answer.Reason, Limit: answer.Limit}
	case *events.BudgetDeferred:
		return api.Ruling{Decision: api.Pending, Reason: answer.Reason, Limit: answer.Limit}
	default:
		reserved, _ := answer.(*events.BudgetReserved)
		return api.Ruling{Decision: api.Allow, Reduced: reserved.Reduced}
	}
}
