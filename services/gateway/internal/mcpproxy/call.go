package mcpproxy

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/mcpserver"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

// traceparentLength is the length of a traceparent header of version 00. Later versions may add fields after it.
const traceparentLength = 55

// call is a call that Remit itself makes, from its judgement to its completion.
type call struct {
	edge.ToolCall
	proxy *Proxy
	// offer says whether it calls a tool, gets a prompt or reads a resource.
	offer policy.Offer
	// request is nil unless the call came over MCP.
	request *mcpserver.Request
	// traceparent is passed on to the tool, unless it is empty.
	traceparent string
	memory      responseMemory

	// The remaining fields are set by plan each time that the call is judged.

	// tool is nil if the caller is not offered it.
	tool *policy.ToolRules
	// secret is the credential of the tool or its server. It is redacted from whatever comes back.
	secret string
	// target is where an internal_api tool is called. Its URL may be a secret too.
	target outbound.Target
	// upstream is nil for an internal_api tool.
	upstream *upstream
	// holder says whose connection the call uses, if its server has auth: oauth_user.
	holder api.ConnectionHolder
}

// setTrace puts the call in the trace that a traceparent header names. It ignores a malformed header.
func (c *call) setTrace(header string) {
	if id := edge.TraceID(header); id != "" {
		c.Intent.TraceID = id
		c.traceparent = header[:traceparentLength]
	}
}

// run is judgeAndSend, and also gives the link to a caller whose user has to connect their account.
func (c *call) run(ctx, callerCtx context.Context) (*callResult, error) {
	result, err := c.judgeAndSend(ctx, callerCtx)
	if result.Reason == api.ReasonConnectionRequired && c.holder.User != "" {
		withLink := *result // The cache of results may hold the original.
		withLink.ConnectURL = c.proxy.Connections.URL(c.holder)
		return &withLink, err
	}
	return result, err
}

// judgeAndSend judges the call and, if it is allowed, sends and completes it.
// callerCtx ends when the caller stops waiting, and ctx ends if a call that has been sent is to be cancelled.
//
// Of all the requests for one intent, exactly one gets an allow that is not replayed, and only that one sends the call.
// That is what makes a call run at most once.
func (c *call) judgeAndSend(ctx, callerCtx context.Context) (*callResult, error) {
	decision, err := c.proxy.Client.AwaitToolCall(callerCtx, &c.ToolCall, c.asker(callerCtx))
	if err != nil || decision.Decision != api.Allow {
		return &callResult{Decision: decision}, err
	}
	key := events.IntentKey{KeyID: c.KeyID, IntentID: decision.IntentID}
	if decision.Replayed {
		return c.proxy.results.replay(callerCtx, key, decision), nil
	}

	// The permit goes to the tool. The caller does not get it, or it could make the call a second time by itself.
	result := &callResult{Decision: decision}
	result.Permit = ""
	// An MCP call that never waited has an id that nobody else knows, so its result need not be kept.
	if !c.Intent.Repeats.Join || decision.ApprovalID != "" || c.WasPending {
		store := c.proxy.results.reserve(key)
		defer store(result)
	}

	obstacle := c.Intent.Proxied.Obstacle
	switch {
	case decision.Permit == "":
		result.setNotRun(decision.Message)
	case obstacle != nil && !obstacle.Temporary: // the call was allowed earlier, when its caller only asked about it
		result.setNotRun(obstacle.Message)
	case obstacle != nil && c.upstream == nil: // likewise, and its user is not connected
		result.setNotRun(obstacle.Message)
		result.Reason = obstacle.Reason
	case c.Intent.Repeats.Join && callerCtx.Err() != nil:
		result.setNotRun("Its caller had gone.")
	default:
		c.send(ctx, decision.Permit, result)
	}
	c.complete(ctx, result)
	return result, nil
}

// asker returns the function that asks for the call. If an identity's key expires while the call is pending, the call
// stays pending: its client renews the key with its next request, and the approval is still open.
func (c *call) asker(ctx context.Context) edge.AskFunc {
	var last api.Decision
	return func() (api.Decision, error) {
		decision, err := c.decide(ctx)
		if last.Decision == api.Pending && edge.HasCode(err, api.CodeUnauthorized) && c.proxy.Registry.AwaitsRenewal(c.KeyID) {
			return last, nil
		}
		last = decision
		return decision, err
	}
}

// decide plans the call by the gateway's copy of the policy, and asks for it. If authorization has another version of
// the policy, it catches up and does both again.
func (c *call) decide(ctx context.Context) (api.Decision, error) {
	for {
		v, err := c.proxy.viewFor(c.KeyID, &c.Intent.Intent)
		if err != nil {
			return api.Decision{}, err
		}
		if c.request != nil {
			c.Intent.Tool = v.toolIDFor(c.offer, c.request.Name)
		}
		c.Intent.Proxied = &judge.Proxied{
			Metering:      events.Metering{ByRemit: true, Forwarded: true},
			PolicyVersion: v.PolicyVersion,
		}
		c.Intent.Proxied.Obstacle = c.plan(ctx, v)
		decision, err := c.proxy.Client.Decide(ctx, c.KeyID, c.Intent)
		if !edge.HasCode(err, api.CodePolicyChanged) {
			return decision, err
		}
		if err := c.proxy.Registry.CatchUp(ctx); err != nil {
			return decision, err
		}
	}
}

// plan finds the call's tool, credential and upstream. If the call cannot be sent, it returns why, and authorization
// records that as the denial. No server is contacted for a caller that is not offered the tool, or is frozen.
func (c *call) plan(ctx context.Context, v *view) (obstacle *judge.Obstacle) {
	c.tool, c.upstream = nil, nil
	tool := v.Policy.Tools[c.Intent.Tool]
	if tool == nil && c.offer == policy.OffersTool && v.isObserved() {
		return c.planUnreviewed(ctx, v)
	}
	if !v.offers(c.offer, tool) || (c.request != nil && !v.isCalled(c.offer, c.request.Name, tool)) {
		return cannotCarryOut(c.Intent.Tool)
	}
	c.tool = tool

	if tool.ExecutionType == policy.InternalAPI {
		return c.planAPI(v.key.Tenant)
	}
	c.upstream, obstacle = c.findUpstream(ctx, v, tool)
	if obstacle != nil {
		return obstacle
	}
	c.secret = c.upstream.secret
	if v.isFrozen(tool) {
		return obstaclef(api.ReasonFrozen, "A freeze stops this call.")
	}
	return c.precheckPin(ctx)
}

func cannotCarryOut(toolID string) *judge.Obstacle {
	return obstaclef(api.ReasonUnknownTool,
		"Remit cannot carry out %s. It can for an mcp tool, and for an internal_api tool with a server_url or an api_server.", toolID)
}

func obstaclef(reason api.Reason, format string, args ...any) *judge.Obstacle {
	return &judge.Obstacle{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// readCredential reads a credential from the environment. The variable is "" if none is needed.
func readCredential(getenv func(string) string, variable string) (string, *judge.Obstacle) {
	if variable == "" {
		return "", nil
	}
	secret := getenv(variable)
	if secret == "" {
		return "", obstaclef(api.ReasonUndecidable, "%s is not set where Remit runs.", variable)
	}
	return secret, nil
}

// send makes the call within its tool's timeout, and fills in the result.
func (c *call) send(ctx context.Context, permit string, result *callResult) {
	ctx, cancel := context.WithTimeout(ctx, c.tool.Timeout())
	defer cancel()
	arguments := c.Intent.Arguments
	if result.Arguments != nil { // an approver or a limit has changed them
		arguments = result.Arguments
	} else if len(arguments) == 0 || string(arguments) == "null" {
		arguments = []byte("{}")
	}

	started := time.Now()
	if c.tool.ExecutionType == policy.InternalAPI {
		c.sendToAPI(ctx, arguments, permit, result)
	} else {
		c.sendToServer(ctx, arguments, permit, result)
	}
	c.memory.resize(len(result.Result))
	result.completion.LatencyMS = time.Since(started).Milliseconds()
	result.explainLoss(ctx.Err(), c.tool.Timeout())
}

// toolHeader returns the headers that a tool gets. None of the caller's own headers are passed on.
func (c *call) toolHeader(permit string) http.Header {
	header := http.Header{api.PermitHeader: {permit}}
	if c.traceparent != "" {
		header.Set("Traceparent", c.traceparent)
	}
	return header
}

// complete reports the call's outcome to the ledger. A call with no outcome, whose response was lost, is not completed.
// Its hold then expires, and is charged in full as an estimate.
func (c *call) complete(ctx context.Context, result *callResult) {
	completion, measured := result.report(c.tool, c.secret)
	if completion.Outcome == "" {
		slog.Warn("a call's outcome is unknown, so its whole hold will be charged",
			"tool", c.tool.ToolID, "intent_id", result.IntentID, "cause", completion.Error)
		return
	}
	c.proxy.Client.Complete(ctx, c.KeyID, completion, measured)
}
