package mcpproxy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/mcpserver"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// maxMessageBytes limits a message to /mcp. The arguments in it are limited as an intent's are.
//
//remit:limit MCP and hooks | bytes | A message to `/mcp`
const maxMessageBytes = 4 << 20

// serveMCP gives an HTTP request to the MCP server, which calls handleMCP for each request that it cannot answer itself.
func (p *Proxy) serveMCP(x *router.Exchange) error {
	body, err := x.ReadBody(maxMessageBytes, messageMemory)
	if err != nil {
		return err
	}
	p.server.Serve(x.Writer, &mcpserver.HTTPRequest{
		Request:        x.Request,
		KeyID:          x.KeyID,
		Tenant:         x.Tenant,
		Claim:          x.Claim,
		Body:           body,
		Stopping:       p.Stopping,
		HasKeyEnded:    func() bool { return p.Registry.HasKeyEnded(x.KeyID) },
		MirroredSchema: func(name string) json.RawMessage { return p.mirroredSchema(x, name) },
	})
	return nil
}

// handleMCP answers one MCP request.
func (p *Proxy) handleMCP(ctx context.Context, request *mcpserver.Request) (response json.RawMessage, err error) {
	incoming := request.HTTP
	// A call can outlast its HTTP request: while it waits for its client's answers and, in the older revisions of MCP,
	// after its client has gone.
	incoming.Claim.Retain()
	defer incoming.Claim.Release()

	caller := p.Registry.Caller(incoming.Header, incoming.KeyID, request.SessionID)
	if isCall := request.Caller != nil; isCall {
		caller.RunID = cmp.Or(incoming.Header.Get("Remit-Run-Id"), p.conversations.runOf(request), caller.RunID)
		response, err = p.handleCall(ctx, request, caller)
	} else {
		response, err = p.handleList(ctx, request, &caller.Intent)
		incoming.Claim.Add(router.ResponseCopies * len(response))
	}
	if _, isRPCError := errors.AsType[*jsonrpc.Error](err); err == nil || isRPCError {
		return response, err
	}
	return problemResponse(request.Method, bus.ProblemOf("/mcp", err))
}

// handleCall answers a request that is judged as an intent: calling a tool, getting a prompt or reading a resource.
func (p *Proxy) handleCall(ctx context.Context, request *mcpserver.Request, caller commands.TracedIntent) (json.RawMessage, error) {
	incoming := request.HTTP
	// The SDK's context has no span, and a message may name a trace of its own.
	ctx, span := telemetry.Begin(ctx, "MCP "+request.Method, cmp.Or(request.Traceparent, telemetry.Traceparent(incoming.Context())))
	defer span.End(nil)

	wait, err := edge.ParseWait("Remit-Wait", incoming.Header.Get("Remit-Wait"), p.DefaultWait)
	if err := cmp.Or(err, edge.CheckArgumentsSize(request.Arguments)); err != nil {
		return nil, err
	}
	c := &call{
		ToolCall: edge.ToolCall{KeyID: incoming.KeyID, Intent: caller, Timeout: wait, OnWait: request.Caller.Waiting},
		proxy:    p,
		request:  request,
		memory:   responseMemory{claim: incoming.Claim},
	}
	// An MCP client has no id with which to retry. So each request is a new intent, which joins an identical one that
	// is pending.
	c.Intent.IntentID = ident.New("mcp_")
	c.Intent.Repeats = events.Repeats{Join: true, AnyRun: incoming.Header.Get("Remit-Run-Id") == ""}
	c.Intent.Arguments = request.Arguments
	c.setTrace(cmp.Or(request.Traceparent, incoming.Header.Get("Traceparent")))
	switch request.Method {
	case mcpserver.CallTool:
		c.offer = policy.OffersTool
		c.ExtractAnswer()
	case mcpserver.GetPrompt:
		c.offer = policy.OffersPrompt
	default:
		c.offer = policy.OffersResources
		c.Intent.Arguments, _ = jsonv2.Marshal(map[string]string{"uri": request.Name})
	}

	// The client stops waiting when it cancels the request, or when it disconnects. In the older revisions of MCP a
	// disconnect does not cancel a call that is running, but no call may be started after one.
	callerCtx, stopWaiting := context.WithCancel(incoming.Context())
	defer stopWaiting()
	unregister := context.AfterFunc(ctx, stopWaiting)
	defer unregister()

	result, err := c.run(ctx, callerCtx)
	if err == nil && result.ConnectURL != "" && request.Caller.OpensLinks() {
		if request.SessionID == "" { // Without a session, the client answers in a new request, and ctx follows that one.
			callerCtx = ctx
		}
		if c.offerToConnect(callerCtx, result.ConnectURL) {
			c.Intent.IntentID = ident.New("mcp_")
			result, err = c.run(ctx, callerCtx)
		}
	}
	if err != nil {
		return nil, err
	}
	response, err := callResponse(c.offer, request.Name, c.tool, result)
	if err != nil || result.Would == nil || result.Result == nil {
		return response, err
	}
	return withWould(response, &result.Decision), nil
}

// mirroredSchema returns the pinned schema of an MCP tool that wants some of its arguments repeated in HTTP headers.
// It returns nil for any other tool, and for one that the caller is not offered.
func (p *Proxy) mirroredSchema(x *router.Exchange, name string) json.RawMessage {
	caller := p.Registry.Caller(x.Header, x.KeyID, "")
	v, err := p.viewFor(x.KeyID, &caller.Intent)
	if err != nil {
		return nil
	}
	tool := v.Policy.Listed(policy.OffersTool, name)
	if !v.offers(policy.OffersTool, tool) || tool.ExecutionType != policy.MCP {
		return nil
	}
	return mcpclient.MirroredSchemaOf(p.Definitions.Find(x.Context(), tool.Hash))
}
