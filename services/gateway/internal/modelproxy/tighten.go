package modelproxy

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

// countTimeout limits how long a provider may take to count a request's input. If it times out, the call keeps its
// current upper estimate of input tokens.
const countTimeout = 10 * time.Second

// tightenByEarlierRequest looks for the longest earlier request that this one extends, and bounds the input by the
// tokens that the provider reported for that request.
func (c *modelCall) tightenByEarlierRequest() {
	for _, prefix := range c.plan.Prefixes(c.cache.hasher) {
		if tokens, known := c.cache.inputTokens.Get(c.requestKey(prefix)); known {
			c.plan.TightenByPrefix(prefix, tokens)
			return
		}
	}
}

// tightenByCount lowers the upper estimate of input tokens, using the provider's free token-counting endpoint. If there
// is none, or it fails, the bound stays as it is.
func (c *modelCall) tightenByCount() {
	if c.plan.Counter == nil {
		return
	}
	ctx, cancel := context.WithTimeout(c.Context(), countTimeout)
	defer cancel()
	response, _, err := c.send(ctx, http.MethodPost, c.plan.Counter.Path, c.forwardedQuery(), c.plan.CountBody())
	if err != nil {
		return
	}
	defer response.Body.Close()
	count, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	if err == nil && response.StatusCode == http.StatusOK {
		c.plan.TightenByCount(count)
	}
}

// rememberInput caches the input tokens that the provider has reported, for the conversation's next request.
func (c *modelCall) rememberInput(bill *modelapi.Bill) {
	tokens := bill.Usage.InputTokens + bill.Usage.CacheReadTokens + bill.Usage.CacheWriteTokens
	if bill.Estimated || tokens == 0 || !c.plan.CanTighten() {
		return
	}
	if prefixes := c.plan.Prefixes(c.cache.hasher); prefixes != nil {
		c.cache.inputTokens.Put(c.requestKey(prefixes[0]), tokens, 1)
	}
}

func (c *modelCall) requestKey(prefix modelapi.Prefix) requestKey {
	return requestKey{c.Tenant, serverOf(c.plan.Target), prefix.Hash}
}
