package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/loosejson"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/mcpserver"
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

// inspectPatience is how long a judgement waits for a server's list. The pin is checked again before a call is sent.
const inspectPatience = 2 * time.Second

var kindOf = map[policy.Offer]mcpclient.Kind{policy.OffersTool: mcpclient.Tools, policy.OffersPrompt: mcpclient.Prompts, policy.OffersResources: mcpclient.Tools}

// checkPin says why an entry cannot be used on a server that gives this listing.
func checkPin(server *policy.MCPServer, tool *policy.ToolRules, listing *mcpclient.Listing) *judge.Obstacle {
	const review = "It is blocked until %s has reviewed it, with remit mcp review %s."
	switch found := listing.Find(tool.UpstreamName()); {
	case !policy.IsUnsetOr(server.Version, listing.Version):
		return obstaclef(api.ReasonSchemaChanged, "The server of %s reports another version than %s. "+review, tool.ToolID, server.Version, server.OwnerTeam, server.ServerID)
	case tool.Offer() == policy.OffersResources:
		return nil
	case found == nil && listing.Fault != nil:
		return outage(server)
	case found == nil:
		return obstaclef(api.ReasonSchemaChanged, "%s is no longer on its server. "+review, tool.ToolID, server.OwnerTeam, server.ServerID)
	case found.Hash != tool.Hash:
		return obstaclef(api.ReasonSchemaChanged, "%s has changed on its server, to %s. "+review, tool.ToolID, found.Hash, server.OwnerTeam, server.ServerID)
	default:
		return nil
	}
}

func outage(server *policy.MCPServer) *judge.Obstacle {
	obstacle := obstaclef(api.ReasonUndecidable, "The MCP server %s does not answer as it should; remit mcp review %[1]s says why.", server.ServerID)
	obstacle.Passing = true
	return obstacle
}

// listAge is how old a listing may be. After a wait, in which a person has looked at the call, it is asked for anew.
func (f *forwarding) listAge(end *ending) time.Duration {
	if f.WasPending || end.ApprovalID != "" {
		return 0
	}
	return f.MCPRecheck
}

func (f *forwarding) inspect(ctx context.Context) *judge.Obstacle {
	ctx, cancel := context.WithTimeout(ctx, inspectPatience)
	defer cancel()
	switch listing, err := f.upstream.list(ctx, kindOf[f.offer], f.MCPRecheck); {
	case ctx.Err() != nil:
		return nil
	case err != nil:
		return outage(f.upstream.entry)
	default:
		obstacle := checkPin(f.upstream.entry, f.tool, listing)
		if obstacle == nil && f.offer != policy.OffersResources {
			f.Definitions.Keep(ctx, listing.Find(f.tool.UpstreamName()))
		}
		return obstacle
	}
}

func (f *forwarding) callFor(arguments []byte, permit string) *mcpclient.Call {
	call := &mcpclient.Call{
		Method: mcpserver.CallTool, Params: map[string]any{"name": f.tool.UpstreamName(), "arguments": jsontext.Value(arguments)},
		Traceparent: f.traceparent, Header: f.headerFor(permit),
	}
	if f.request == nil {
		return call
	}
	call.Method, call.Params, call.Caller = f.request.Method, f.request.Params(f.tool.UpstreamName(), arguments), f.request.Caller
	if f.request.Answers != nil && len(f.upstream.entry.MayAsk) > 0 {
		call.Params["inputResponses"] = f.request.Answers
	}
	return call
}

func (f *forwarding) sendToServer(ctx context.Context, arguments []byte, permit string, end *ending) {
	if f.offer == policy.OffersResources && end.Arguments != nil {
		end.notRun("Its URI was changed, and only the one that was asked for is known to be listed.")
		return
	}
	defer f.upstream.use()()
	call, obstacle := f.callFor(arguments, permit), (*judge.Obstacle)(nil)
	call.BeforeLarge = func() error { return f.answerMemory.claimLargest(ctx) }
	result, err := f.upstream.DoIf(ctx, call, kindOf[f.offer], f.listAge(end), func(listing *mcpclient.Listing) error {
		if obstacle = checkPin(f.upstream.entry, f.tool, listing); obstacle != nil {
			return errors.New(obstacle.Message)
		} else if f.offer == policy.OffersTool {
			listing.Find(f.tool.UpstreamName()).MirrorArguments(call.Header, arguments)
		}
		return nil
	})
	refusal, refused := errors.AsType[*jsonrpc.Error](err)
	switch {
	case errors.Is(err, mcpclient.ErrNotRun):
		obstacle = cmp.Or(obstacle, outage(f.upstream.entry))
		end.notRun(obstacle.Message)
		end.Reason, end.report.Error = obstacle.Reason, err.Error()
	case errors.Is(err, mcpclient.ErrUnusable) && ctx.Err() == nil:
		end.Outcome, end.Message = api.OutcomeError, "The call was sent, and "+outbound.Redact(err.Error(), f.secret)+"."
	case refused:
		end.refusal = &jsonrpc.Error{Code: refusal.Code, Message: outbound.Redact(refusal.Message, f.secret), Data: outbound.Redact(refusal.Data, f.secret)}
		end.Outcome, end.Message = api.OutcomeError, "The server answered with an error: "+edge.Truncate(end.refusal.Message)
	case err != nil:
		end.lost(err)
	default:
		end.takeResult(outbound.Redact(result, f.secret))
	}
}

// takeResult counts a result as an error unless its isError is missing, null or false.
func (e *ending) takeResult(result []byte) {
	members := loosejson.Members(result)
	if len(members) == 0 && !jsontext.Value(result).IsValid() { // cutting out a credential can break it
		e.Outcome, e.Message = api.OutcomeError, "The call was sent, and the server's answer is malformed."
		return
	}
	e.Outcome, e.Result = api.OutcomeSuccess, result
	if isError := loosejson.Text(members["isError"]); isError != "" && isError != "false" {
		e.Outcome, e.report.Error = api.OutcomeError, edge.Truncate(string(result))
	}
	meta := loosejson.Members(members["_meta"])
	var rollbackRef string
	_ = json.Unmarshal(meta[api.RollbackRefMeta], &rollbackRef) // most have none
	e.takeReport(loosejson.Text(meta[api.CostMeta]), rollbackRef)
}
