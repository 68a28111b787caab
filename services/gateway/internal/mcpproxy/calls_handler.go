package mcpproxy

import (
	"context"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// serveCall handles POST /v1/calls. A call that has been sent goes on if its caller leaves, so that a retry finds its
// result.
func (p *Proxy) serveCall(x *router.Exchange) (api.Decision, error) {
	intent, err := router.ReadJSON[api.Intent](x)
	if err != nil {
		return api.Decision{}, err
	}
	if err := ident.Require("tool", intent.Tool); err != nil {
		return api.Decision{}, err
	}
	wait, err := edge.ParseWait("wait", x.Query.Get("wait"), 0)
	if err != nil {
		return api.Decision{}, err
	}
	c := &call{
		ToolCall: edge.ToolCall{KeyID: x.KeyID, Intent: commands.TracedIntent{Intent: intent}, Timeout: wait},
		proxy:    p,
		offer:    policy.OffersTool,
		memory:   responseMemory{claim: x.Claim},
	}
	c.setTrace(x.Header.Get("Traceparent"))
	result, err := c.run(context.WithoutCancel(x.Context()), x.Context())
	if err != nil {
		return api.Decision{}, err
	}
	return result.Decision, nil
}
