package modelproxy

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

// mayRun reports whether a decision lets the call go ahead. An allow has a message only if a freeze has reached the
// call since it was decided, and then it must not run.
func mayRun(decision *api.Decision) bool {
	return decision.Decision == api.Allow && decision.Message == ""
}

// admit gets the decision on a paid call. Unless the call may run, everything that was held for it is released.
func (c *modelCall) admit() (api.Decision, error) {
	return c.underCurrentPolicy(func() (api.Decision, error) {
		decision, err := c.requestAll()
		if err != nil || !mayRun(&decision) {
			c.settle(api.Completion{Outcome: api.OutcomeNotRun}, modelapi.Bill{}, nil)
		}
		return decision, err
	})
}

// underCurrentPolicy plans the call and asks for a decision. If the policy changes between the two, it repeats both.
func (c *modelCall) underCurrentPolicy(ask func() (api.Decision, error)) (api.Decision, error) {
	for {
		if err := c.makePlan(); err != nil {
			return api.Decision{}, err
		}
		decision, err := ask()
		if problem, ok := errors.AsType[*api.Problem](err); !ok || problem.Code != api.CodePolicyChanged {
			return decision, err
		}
		if err := c.Registry.CatchUp(c.Context()); err != nil {
			return decision, err
		}
	}
}

// requestAll asks for the hosted tools before the model. If a later intent is denied, a tool that did not run counts in
// no limit, whereas an allowed model call would always count.
//
// If the request runs only because it is observed, the decision has the Would of the first intent that would have
// stopped it.
func (c *modelCall) requestAll() (api.Decision, error) {
	var would *api.Would
	for i := 0; i < len(c.plan.Hosted) && c.plan.Obstacle == nil; i++ {
		intent := c.intentForTool(c.plan.Hosted[i])
		decision, err := c.awaitDecision(intent)
		if err == nil && decision.Decision == api.Allow {
			c.toolIntents = append(c.toolIntents, intent.IntentID)
		}
		if err != nil || !mayRun(&decision) {
			return decision, err
		}
		would = cmp.Or(would, decision.Would)
	}
	decision, err := c.requestModel()
	if err == nil && mayRun(&decision) {
		decision.Would = cmp.Or(would, decision.Would)
	}
	return decision, err
}

// requestModel sends intents for the model until one gets a decision. Each intent tells the ledger what the proxy could
// still do about a hold that does not fit, and the ledger sends it back for that before it denies the call: first with
// loose_bound, to tighten the bound on the input, and then with held_by_others, to wait for other calls to settle.
func (c *modelCall) requestModel() (api.Decision, error) {
	canTighten := c.plan.CanTighten()
	canWait := c.plan.Obstacle == nil
	// The previous call of the conversation may settle just after the cache was searched for its input tokens. Its cost
	// could then leave no room for this call, although its usage would tighten this call's bound enough. So a call
	// whose bound is still loose gets one more search before it is denied.
	mayTighten := canTighten
	waiter := c.holdQueues.newWaiter(c.runKey(), c.HoldWait, c.Stopping)
	defer waiter.leave()
	if canWait && waiter.joinIfOthersWait() {
		canWait = waiter.await(c.Context())
	}
	for c.Context().Err() == nil {
		intent := c.intentForModel()
		intent.Proxied.CanTighten = canTighten
		intent.Proxied.CanWait = canWait
		intent.Proxied.MayTighten = !canTighten && mayTighten && !c.plan.IsTightened()
		if intent.Operation == api.OperationChat {
			intent.PromptID = c.promptID()
		}
		decision, err := c.awaitDecision(intent)
		switch {
		case err == nil && decision.Reason == events.ReasonLooseBound && canTighten:
			c.tightenByEarlierRequest()
			c.tightenByCount()
			canTighten = false
		case err == nil && decision.Reason == events.ReasonLooseBound:
			c.tightenByEarlierRequest()
			mayTighten = false
		case err == nil && decision.Reason == events.ReasonHeldByOthers:
			canWait = waiter.await(c.Context())
			c.tightenByEarlierRequest() // The call that was waited for may be the earlier request.
		default:
			c.Writer.Header().Set("Remit-Intent-Id", intent.IntentID)
			if err == nil && decision.Decision == api.Allow {
				c.applyAllow(&decision)
			}
			return decision, err
		}
	}
	return api.Decision{}, api.CodeUnavailable.Problemf("the caller has gone")
}

// applyAllow remembers the intent that holds the budget, and applies the output cap that the ledger allowed. If that is
// not the cap that the caller asked for, a header says so.
func (c *modelCall) applyAllow(decision *api.Decision) {
	c.modelIntent = decision.IntentID
	if decision.MaxOutputTokens > 0 {
		c.plan.OutputTokens = decision.MaxOutputTokens
	}
	if decision.MaxOutputTokens > 0 || c.plan.OutputTokens < c.plan.AskedOutputTokens {
		c.Writer.Header().Set("Remit-Max-Output-Tokens", strconv.FormatInt(c.plan.OutputTokens, 10))
	}
}

// awaitDecision sends an intent, and keeps the caller waiting while it is pending, up to api.MaxWait.
func (c *modelCall) awaitDecision(intent commands.TracedIntent) (api.Decision, error) {
	key := events.IntentKey{KeyID: c.KeyID, IntentID: intent.IntentID}
	return c.Client.Await(c.Context(), key, api.MaxWait, func() (api.Decision, error) {
		return c.Client.Decide(c.Context(), c.KeyID, intent)
	})
}

func (c *modelCall) runKey() runKey { return runKey{c.Tenant, c.caller.RunID} }
