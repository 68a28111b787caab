package mcpproxy

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ttlcache"
)

const (
	// resultLifetime is how long a call's result is kept for a retry.
	resultLifetime = 10 * time.Minute
	// maxResultBytes limits all kept results together.
	//remit:limit MCP and hooks | bytes | All results kept for retries | The oldest are forgotten
	maxResultBytes = 128 << 20
	// resultOverhead is what an entry counts for without its texts.
	resultOverhead = 1 << 10

	// senderGrace is how long a replayed request waits for the sending request to reserve its entry, and
	// senderPollInterval is how often it checks.
	senderGrace        = time.Second
	senderPollInterval = 10 * time.Millisecond
)

// resultCache gives a retry the result of a call that this gateway is making, or has just made. It is only in memory,
// because no logging mode allows a result to be stored.
type resultCache struct {
	entries *ttlcache.Map[events.IntentKey, *futureResult]
}

// futureResult is the result of a call that may still be running. It can be read once done is closed.
type futureResult struct {
	done   chan struct{}
	result *callResult
}

func newResultCache() resultCache {
	return resultCache{entries: ttlcache.New[events.IntentKey, *futureResult](resultLifetime, maxResultBytes)}
}

// reserve notes that a call is about to be sent. Retries wait until the returned function is given its result.
func (c resultCache) reserve(key events.IntentKey) (store func(*callResult)) {
	future := &futureResult{done: make(chan struct{})}
	c.entries.Put(key, future, resultOverhead)
	return func(result *callResult) {
		future.result = result
		close(future.done)
		c.entries.Put(key, future, resultOverhead+len(result.Result)+len(result.Arguments)+len(result.completion.Error))
	}
}

// replay answers a request that repeats an allowed call, without sending the call again. It returns the first request's
// result, and waits for that if the call is still running. If the result is not here, it returns what the decision
// says. A call whose outcome is unknown is returned as a denial, so that the caller does not run it either.
func (c resultCache) replay(ctx context.Context, key events.IntentKey, decision api.Decision) *callResult {
	// When identical requests are answered together, a replayed one can get here before the one that sends the call.
	future, found := c.entries.Get(key)
	for waited := time.Duration(0); !found && decision.Outcome == "" && waited < senderGrace; waited += senderPollInterval {
		time.Sleep(senderPollInterval)
		future, found = c.entries.Get(key)
	}

	result := resultFromDecision(decision)
	if found {
		select {
		case <-future.done:
			result = *future.result
		case <-ctx.Done():
		}
	}
	result.Replayed = true
	if result.Reason == api.ReasonOutcomeUnknown {
		result.Decision.Decision = api.Deny
	}
	return &result
}

// resultFromDecision describes an earlier call by its recorded outcome alone.
func resultFromDecision(decision api.Decision) callResult {
	result := callResult{Decision: decision}
	switch decision.Outcome {
	case "", api.OutcomeTimeout:
		result.Reason = api.ReasonOutcomeUnknown
		result.Message = outcomeUnknown
	case api.OutcomeNotRun:
		result.setNotRun("A new call needs a new intent_id.")
	default:
		result.Message = "The call has ended, and its result is no longer kept."
	}
	return result
}
