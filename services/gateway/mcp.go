package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/mcpserver"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

// MaxMCPBodyBytes bounds a message to /mcp. Its arguments are bounded as an intent's are.
const MaxMCPBodyBytes = 4 << 20

func (g *gateway) toolRoutes() []router.Route {
	mcp := func(method, name, summary string) router.Route {
		return router.Route{Pattern: method + " /mcp", Name: name, Summary: summary, MaxInFlight: edge.MaxWaiting, Handler: router.Handler{Media: "text/event-stream", Serve: g.serveMCP}}
	}
	return []router.Route{
		{
			Pattern: "POST /v1/calls", Name: "call", Summary: "Ask for a call and, if it is allowed, have Remit make it, at most once.",
			Query: []string{"wait"}, Body: api.Intent{}, Handler: router.Handler{Reply: api.Decision{}, Serve: g.carryOut},
		},
		mcp(http.MethodPost, "mcp", "Send an MCP message, over Streamable HTTP."),
		mcp(http.MethodGet, "mcpListen", "Listen to an MCP session of the older revisions."),
		mcp(http.MethodDelete, "mcpEnd", "End an MCP session of the older revisions."),
		{
			Pattern: "GET /v1/mcp-servers/{id}/tools", Name: "reviewMCPServer", Summary: "Ask an MCP server what it offers. Needs admin:policy and no tenant.",
			Query: []string{"tenant"}, Handler: router.Handler{Reply: api.MCPReview{}, Serve: g.review},
		},
	}
}

func (g *gateway) serveMCP(x *router.Exchange) (err error) {
	visit := &mcpserver.Visit{Request: x.Request, KeyID: x.KeyID, Tenant: x.Tenant, Claim: x.Claim, Stopping: g.stopping}
	visit.MirroredSchema = func(name string) json.RawMessage { return g.mirroredSchema(x, name) }
	if visit.Body, err = x.ReadBody(MaxMCPBodyBytes, mcpMemory); err == nil {
		g.front.Serve(x.Writer, visit)
	}
	return err
}

// handleMCP is the front's handler.
func (g *gateway) handleMCP(ctx context.Context, request *mcpserver.Request) (result json.RawMessage, err error) {
	visit := request.Visit
	visit.Claim.Retain() // a call goes on while it waits for its client's answers and, in the older revisions, when its client has gone
	defer visit.Claim.Release()
	who := g.Registry.Caller(visit.Header, visit.KeyID, request.SessionID)
	if request.Caller != nil {
		who.RunID = g.conversations.join(request, who.RunID)
		result, err = g.callOverMCP(ctx, request, who)
	} else {
		result, err = g.browse(ctx, request, &who.Intent)
		visit.Claim.Add(router.ResponseCopies * len(result))
	}
	if _, worded := errors.AsType[*jsonrpc.Error](err); err == nil || worded {
		return result, err
	}
	problem := bus.ProblemOf("/mcp", err)
	switch {
	case request.Method == mcpserver.CallTool:
		return textResult("Remit: this call has not run: "+problem.Detail, nil)
	case problem.Status < http.StatusTooManyRequests:
		return nil, mcpserver.InvalidParams(problem.Detail)
	default:
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: problem.Detail}
	}
}

func (g *gateway) callOverMCP(ctx context.Context, request *mcpserver.Request, who commands.TracedIntent) (_ json.RawMessage, err error) {
	visit := request.Visit
	who.IntentID, who.Arguments = ident.New("mcp_"), request.Arguments
	who.Repeats = events.Repeats{Join: true, AnyRun: visit.Header.Get("Remit-Run-Id") == ""}
	f := &forwarding{gateway: g, ToolCall: edge.ToolCall{KeyID: visit.KeyID, Intent: who, OnWait: request.Caller.Waiting}, request: request}
	f.answerMemory.claim = visit.Claim
	f.find = f.findNamed
	traceparent := cmp.Or(request.Traceparent, visit.Header.Get("Traceparent"))
	f.trace(traceparent)
	// The SDK's context has no span, and a message may name a trace of its own.
	ctx, span := telemetry.Begin(ctx, "MCP "+request.Method, cmp.Or(request.Traceparent, telemetry.Traceparent(visit.Context())))
	defer span.End(nil)
	f.Timeout, err = edge.ParseWait("Remit-Wait", visit.Header.Get("Remit-Wait"), g.ApprovalHold)
	if err := cmp.Or(err, edge.CheckArgumentsSize(request.Arguments)); err != nil {
		return nil, err
	}
	switch request.Method {
	case mcpserver.CallTool:
		f.offer = policy.OffersTool
		f.ExtractAnswer()
	case mcpserver.GetPrompt:
		f.offer = policy.OffersPrompt
	default:
		f.offer = policy.OffersResources
		f.Intent.Arguments, _ = jsonv2.Marshal(map[string]string{"uri": request.Name})
	}

	// In the older revisions a client that has gone cancels nothing, but nothing may be started for it either.
	present, leave := context.WithCancel(visit.Context())
	defer leave()
	defer context.AfterFunc(ctx, leave)()
	end, err := f.run(ctx, present)
	if err != nil {
		return nil, err
	}
	return f.toClient(end)
}

// findNamed gives an id also for what the policy lacks, so that the attempt is on the record.
func (f *forwarding) findNamed(v *view) string {
	if f.offer == policy.OffersResources {
		return cmp.Or(v.covering(f.request.Name), &policy.ToolRules{Tool: &policy.Tool{ToolID: "(resource)"}}).ToolID
	} else if tool := v.Policy.Listed(f.offer, f.request.Name); tool != nil {
		return tool.ToolID
	} else if f.request.Name == "" || ident.Fault(f.request.Name) != "" {
		return "(unnamed)"
	}
	return strings.ReplaceAll(f.request.Name, "__", ".")
}

func (f *forwarding) isNamed(v *view, tool *policy.ToolRules) bool {
	return f.offer == policy.OffersResources || v.Policy.Listed(f.offer, f.request.Name) == tool
}

// covering returns the first entry for a resource that the caller could use, or else the first at all, or nil.
func (v *view) covering(uri string) (first *policy.ToolRules) {
	for i := range v.Policy.Document.Tools {
		if entry := &v.Policy.Document.Tools[i]; entry.MCPResources != nil && entry.Covers(uri) {
			tool := v.Policy.Tools[entry.ToolID]
			if first = cmp.Or(first, tool); v.offers(policy.OffersResources, tool) {
				return tool
			}
		}
	}
	return first
}
