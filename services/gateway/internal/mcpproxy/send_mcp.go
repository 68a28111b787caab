package mcpproxy

import (
	"cmp"
	"context"
	"errors"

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
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

// sendToServer checks the call against its pin once more, sends it to its MCP server, and fills in the result.
func (c *call) sendToServer(ctx context.Context, arguments []byte, permit string, result *callResult) {
	if c.offer == policy.OffersResources && result.Arguments != nil {
		result.setNotRun("Its URI was changed, and only the one that was asked for is known to be listed.")
		return
	}
	release := c.upstream.acquire()
	defer release()

	request := c.upstreamRequest(arguments, permit)
	request.BeforeLarge = func() error { return c.memory.claimMax(ctx) }
	// The tool may have changed while the call was waiting or a person was reviewing it, so then the list is fetched again.
	maxListAge := c.proxy.MaxListAge
	if c.WasPending || result.ApprovalID != "" {
		maxListAge = 0
	}
	var obstacle *judge.Obstacle
	response, err := c.upstream.DoIf(ctx, request, pinnedIn(c.offer), maxListAge, func(listing *mcpclient.Listing) error {
		obstacle = checkPin(c.upstream.entry, c.tool, listing)
		if obstacle != nil {
			return errors.New(obstacle.Message)
		}
		if c.offer == policy.OffersTool {
			listing.Find(c.tool.UpstreamName()).MirrorArguments(request.Header, arguments)
		}
		return nil
	})

	rpcError, isRPCError := errors.AsType[*jsonrpc.Error](err)
	switch {
	case errors.Is(err, mcpclient.ErrNotRun):
		obstacle = cmp.Or(obstacle, c.explainFailure(c.upstream.entry, err))
		result.setNotRun(obstacle.Message)
		result.Reason = obstacle.Reason
		result.completion.Error = err.Error()
	case errors.Is(err, mcpclient.ErrUnusable) && ctx.Err() == nil:
		result.setFailed("The call was sent, and " + outbound.Redact(err.Error(), c.secret) + ".")
	case isRPCError:
		result.setRPCError(rpcError, c.secret)
	case err != nil:
		result.setOutcomeUnknown(err)
	default:
		result.setMCPResponse(outbound.Redact(response, c.secret))
	}
}

// upstreamRequest returns the request for the MCP server, under the server's own name for the tool.
func (c *call) upstreamRequest(arguments []byte, permit string) *mcpclient.Call {
	name := c.tool.UpstreamName()
	request := &mcpclient.Call{Traceparent: c.traceparent, Header: c.toolHeader(permit)}
	if c.request == nil {
		request.Method = mcpserver.CallTool
		request.Params = map[string]any{"name": name, "arguments": jsontext.Value(arguments)}
		return request
	}
	request.Method = c.request.Method
	request.Params = c.request.Params(name, arguments)
	request.Caller = c.request.Caller
	if c.request.Answers != nil && len(c.upstream.entry.MayAsk) > 0 {
		request.Params["inputResponses"] = c.request.Answers
	}
	return request
}

// setRPCError records a server's JSON-RPC error, with the credential redacted.
func (r *callResult) setRPCError(err *jsonrpc.Error, secret string) {
	r.rpcError = &jsonrpc.Error{Code: err.Code, Message: outbound.Redact(err.Message, secret), Data: outbound.Redact(err.Data, secret)}
	r.setFailed("The server answered with an error: " + edge.Truncate(r.rpcError.Message))
}

// setMCPResponse records a server's result. It counts as an error unless its isError is missing, null or false.
func (r *callResult) setMCPResponse(response []byte) {
	members := loosejson.Members(response)
	if len(members) == 0 && !jsontext.Value(response).IsValid() { // redacting a credential can break the JSON
		r.setFailed("The call was sent, and the server's answer is malformed.")
		return
	}
	r.Outcome = api.OutcomeSuccess
	r.Result = response
	if isError := loosejson.Text(members["isError"]); isError != "" && isError != "false" {
		r.Outcome = api.OutcomeError
		r.completion.Error = edge.Truncate(string(response))
	}
	meta := loosejson.Members(members["_meta"])
	var rollbackRef string
	_ = json.Unmarshal(meta[api.RollbackRefMeta], &rollbackRef) // most results have none
	r.setReported(loosejson.Text(meta[api.CostMeta]), rollbackRef)
}
