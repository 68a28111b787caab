package replay

import (
	"cmp"
	"maps"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// openCall is a call that has been judged by the proposed policy, and whose real answer is not final yet.
type openCall struct {
	// IntentCleared is the call's latest judgement, as it would have been under the proposed policy.
	*events.IntentCleared
	request Request
	// denial is set if the proposed policy's rules deny the call before it reaches the ledger.
	denial *judge.Denial
	// unknown is set if the judgement needs arguments that are not available.
	unknown bool
	// reductionUnchecked is set if the call's arguments could be lowered in a way that authorization never judged.
	reductionUnchecked bool

	// These fields carry over from one judgement of the call to the next.
	loggedRef string // where its logged arguments are
	reported  bool   // whether it has been counted as a difference
	held      bool   // whether the replay's ledger has allowed it
}

// rejudge judges a call by the proposed policy, given the real result. It returns nil if the real judgement was void.
func (r *replay) rejudge(cleared *events.IntentCleared, eventID string, actual judge.Result, now time.Time) *openCall {
	if r.registry.Voids(&cleared.Call) {
		return nil
	}
	c := r.open[cleared.CallID]
	if c == nil {
		c = new(openCall)
		r.open[cleared.CallID] = c
		r.decisions++
	}
	c.IntentCleared = new(*cleared)
	c.loggedRef = cmp.Or(cleared.LoggedRef, c.loggedRef)
	c.Asserted = r.assertedNames(&cleared.Call)

	result, known := judge.Rejudge(r.registry.Snapshot, r.registry.Key(c.KeyID), &c.Call, judge.Recorded{
		Policy:    r.actual,
		Result:    actual,
		Time:      now,
		Asserted:  cleared.Asserted,
		Arguments: func() map[string]any { return r.parsedArgumentsOf(c) },
	})
	if !known {
		result = actual // so that the counters go on from what really happened
	}
	c.unknown = !known
	c.denial = result.Denial
	c.Approval.Cause = result.Cause
	c.Observation = result.Observation

	ceilings := r.proposed.Ceilings(&c.Call)
	c.reductionUnchecked = actual.Denial != nil || !maps.Equal(ceilings, r.actual.Ceilings(&c.Call))
	if c.reductionUnchecked {
		c.Reduction = nil
		if ceilings != nil && c.Tool != "" && !c.Metering.HidesArguments() {
			c.Reduction = &events.Reduction{Ceilings: ceilings}
		}
	}

	r.findValues(c)

	metering := &c.Metering
	if prices := r.newPrices(&c.Call); prices != nil && metering.ByRemit {
		metering.HoldUSD = prices.Worst(c.InputTokens, c.MaxOutputTokens)
		metering.MinHoldUSD = prices.Worst(c.InputTokens, metering.MinOutputTokens)
	}
	metering.CanTighten, metering.MayTighten, metering.CanWait = false, false, false // a replay cannot ask again
	c.request = r.ledger.NewRequest(c.IntentCleared, eventID)
	return c
}

// parsedArgumentsOf returns a call's logged arguments, or nil if they are not available.
func (r *replay) parsedArgumentsOf(c *openCall) map[string]any {
	raw := r.argumentsOf(c.CallID, c.loggedRef)
	if raw == nil {
		return nil
	}
	parsed, _ := arguments.Parse(raw) // they were parsed before they were logged
	return parsed.Values
}

// assertedNames returns which of a call's names are merely asserted under the proposed policy. That differs from the
// record only if the policy gives the key assert:user, or takes it away.
func (r *replay) assertedNames(call *events.Call) events.Asserted {
	key := r.registry.Key(call.KeyID)
	actual := catalog.Snapshot{Policy: r.actual}
	if actual.Scopes(key).Has(scope.AssertUser) == r.registry.Scopes(key).Has(scope.AssertUser) {
		return call.Asserted
	}
	return r.registry.Asserted(key, call)
}

// redecide compares the real answer to a call with the one that the proposed policy gives, and books the latter.
func (r *replay) redecide(c *openCall, actual events.Data, now time.Time) {
	was := rulingOf(actual)
	if was.Decision != api.Pending {
		delete(r.open, c.CallID)
	}
	if !events.IsDecision(was.Reason) {
		r.decisions--
		return
	}
	if c.held {
		return
	}

	var answer events.Data
	if c.denial != nil {
		answer = &events.BudgetRefused{CallRef: c.CallRef, Reason: c.denial.Reason, Message: c.denial.Message}
	} else {
		answer = c.request.Decide(now)
		c.unknown = c.unknown || (rulingOf(answer).Decision != api.Deny && c.request.IsUnknown(now))
	}
	wouldBe := rulingOf(answer)
	switch {
	case c.unknown || (c.reductionUnchecked && wouldBe.Reduced):
		r.add(c, was, api.Ruling{Decision: api.Unknown}, nil, now)
	case wouldBe != was:
		r.add(c, was, wouldBe, answer, now)
	}

	// A call that ran, and would now need its own approval, is assumed to get it.
	ran := was.Decision == api.Allow
	if ran && wouldBe.Reason == api.ReasonApprovalRequired && wouldBe.Limit == "" {
		c.Approval.Grant = new(events.Grant)
		answer = c.grantFlows(now)
	}
	if _, allowed := answer.(*events.BudgetReserved); ran && !allowed {
		r.stopped[c.CallID] = true
	}

	switch answer := answer.(type) {
	case *events.BudgetReserved:
		c.request.Book(answer, now, r.moved)
		c.held = true
		if c.Observation != nil {
			r.observed++
		}
		if !ran { // no completion follows in the log
			r.ledger.Expire(&c.CallRef, now, answer.ExpiresAt)
			c.request.NoteUnknownOutcome(now)
		}
	case *events.BudgetDeferred:
		if wouldBe == was { // only a wait that really happened is ended by later events in the log
			c.request.Book(answer, now, r.moved)
		}
	case *events.BudgetRefused:
		c.request.Book(answer, now, r.moved)
	}
	r.ledger.Forget(now)
}

// rulingOf reduces one of the ledger's three answers to the fields that a replay compares.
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
