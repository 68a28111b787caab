package modelproxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

// countTimeout is how long a provider has to count a request's input. After that the call goes on with the bound that it has.
const countTimeout = 10 * time.Second

// mayRun is false for an allow with a message, which it has only if the call has since been frozen.
func mayRun(decision *api.Decision) bool {
	return decision.Decision == api.Allow && decision.Message == ""
}

// admit asks for the call. Unless the answer is that it may run, nothing stays held.
func (c *modelCall) admit() (api.Decision, error) {
	return c.underCurrentPolicy(func() (api.Decision, error) {
		decision, err := c.askForAll()
		if err != nil || !mayRun(&decision) {
			c.settle(api.Completion{Outcome: api.OutcomeNotRun}, modelapi.Bill{}, nil)
		}
		return decision, err
	})
}

// underCurrentPolicy plans the call and asks for it, and does both again if the policy has changed in between.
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

// askForAll asks for the hosted tools first, because one that did not run counts for nothing, while a model call always counts.
func (c *modelCall) askForAll() (api.Decision, error) {
	for i := 0; i < len(c.plan.Hosted) && c.plan.Obstacle == nil; i++ {
		intent := c.intentForTool(c.plan.Hosted[i])
		decision, err := c.awaitDecision(intent)
		if err == nil && decision.Decision == api.Allow {
			c.toolIntents = append(c.toolIntents, intent.IntentID)
		}
		if err != nil || !mayRun(&decision) {
			return decision, err
		}
	}
	return c.askForModel()
}

// askForModel asks until the ledger gives a decision. Before it refuses a call, the ledger sends it back for a tighter bound,
// and then to wait for other calls' holds.
func (c *modelCall) askForModel() (api.Decision, error) {
	canTighten, canWait := c.plan.CanTighten(), c.plan.Obstacle == nil
	// The call whose cost leaves no room for this one may be the very one that tells this one's input, and may end just after
	// the look for it. So a call without a tighter bound is sent back once more before it is refused.
	mayTighten := canTighten
	place := c.models.lines.placeFor(c.lineKey(), c.HoldWait, c.Stopping)
	defer place.leave()
	if canWait && place.joinIfOthersWait() {
		canWait = place.await(c.Context())
	}
	for c.Context().Err() == nil {
		intent := c.intentForModel()
		intent.Proxied.CanTighten, intent.Proxied.CanWait = canTighten, canWait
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
			canWait = place.await(c.Context())
			c.tightenByEarlierRequest() // it may be one that has only now been answered
		default:
			c.Writer.Header().Set("Remit-Intent-Id", intent.IntentID)
			if err == nil && decision.Decision == api.Allow {
				c.takeAllow(&decision)
			}
			return decision, err
		}
	}
	return api.Decision{}, api.CodeUnavailable.Problemf("the caller has gone")
}

// takeAllow notes the hold, and gives the call the output cap that it was allowed with.
func (c *modelCall) takeAllow(decision *api.Decision) {
	c.modelIntent = decision.IntentID
	if decision.MaxOutputTokens > 0 {
		c.plan.OutputTokens = decision.MaxOutputTokens
	}
	if decision.MaxOutputTokens > 0 || c.plan.OutputTokens < c.plan.AskedOutputTokens {
		c.Writer.Header().Set("Remit-Max-Output-Tokens", strconv.FormatInt(c.plan.OutputTokens, 10))
	}
}

// awaitDecision keeps the caller waiting while the intent is pending.
func (c *modelCall) awaitDecision(intent commands.TracedIntent) (api.Decision, error) {
	return c.Client.Await(c.Context(), events.IntentKey{KeyID: c.KeyID, IntentID: intent.IntentID}, api.MaxWait, func() (api.Decision, error) {
		return c.Client.Decide(c.Context(), c.KeyID, intent)
	})
}

func (c *modelCall) lineKey() lineKey { return lineKey{c.Tenant, c.caller.RunID} }

// tightenByEarlierRequest uses the input that the provider has reported for a request that this one begins with, if there is one.
func (c *modelCall) tightenByEarlierRequest() {
	for _, prefix := range c.plan.Prefixes(c.models.hasher) {
		if tokens, known := c.models.inputTokens.Get(c.requestKey(prefix)); known {
			c.plan.TightenByPrefix(prefix, tokens)
			return
		}
	}
}

// tightenByCount asks the provider for its free count. A provider may have none.
func (c *modelCall) tightenByCount() {
	if c.plan.Counter == nil {
		return
	}
	ctx, cancel := context.WithTimeout(c.Context(), countTimeout)
	defer cancel()
	response, _, err := c.send(ctx, http.MethodPost, c.plan.Counter.Path, c.modelQuery(), c.plan.CountBody())
	if err != nil {
		return
	}
	defer response.Body.Close()
	if answer, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)); err == nil && response.StatusCode == http.StatusOK {
		c.plan.TightenByCount(answer)
	}
}

// rememberInput keeps the input that the provider has reported, for the conversation's next request.
func (c *modelCall) rememberInput(bill *modelapi.Bill) {
	tokens := bill.Usage.InputTokens + bill.Usage.CacheReadTokens + bill.Usage.CacheWriteTokens
	if bill.Estimated || tokens == 0 || !c.plan.CanTighten() {
		return
	}
	if prefixes := c.plan.Prefixes(c.models.hasher); prefixes != nil {
		c.models.inputTokens.Put(c.requestKey(prefixes[0]), tokens, 1)
	}
}

func (c *modelCall) requestKey(prefix modelapi.Prefix) requestKey {
	return requestKey{c.Tenant, serverOf(c.plan.Target), prefix.Hash}
}
