package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/mcpserver"
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

// forwarding is a call that Remit itself sends to a tool, from its judgement to its completion.
type forwarding struct {
	*gateway
	edge.ToolCall
	offer policy.Offer
	// find gives the id of the tool that is meant, in a policy.
	find func(*view) string
	// request is nil unless the call came over MCP.
	request      *mcpserver.Request
	traceparent  string
	answerMemory toolAnswer

	// These are as the policy stood when the call was last judged. The tool is nil unless the caller could be shown it.
	tool     *policy.ToolRules
	secret   string
	upstream *upstream
}

// view is the registry as one caller sees it.
type view struct {
	catalog.Snapshot
	key  *catalog.Key
	call *events.Call
}

func (g *gateway) viewOf(keyID string, who *api.Intent) (v *view, err error) {
	err = g.Peek(func(registry *catalog.Catalog, now time.Time) error {
		key, err := registry.Usable(keyID, now)
		if err == nil {
			v = &view{registry.Snapshot, key, registry.Call(key, who, events.Metering{})}
		}
		return err
	})
	return v, err
}

// offers reports whether Remit would carry out a tool, which may be nil, for the caller.
func (v *view) offers(offer policy.Offer, tool *policy.ToolRules) bool {
	return tool != nil && tool.Offer() == offer && judge.Reaches(v.Snapshot, v.key, v.call, tool)
}

func (v *view) isFrozen(tool *policy.ToolRules) bool {
	call := *v.call
	call.Tool = tool.ToolID
	return v.Stopping(&call) != nil
}

// trace takes a traceparent, if it is well formed.
func (f *forwarding) trace(header string) {
	const length = 55 // of all that version 00 has
	if id := edge.TraceID(header); id != "" {
		f.Intent.TraceID, f.traceparent = id, header[:length]
	}
}

// run judges the call and, if it is allowed, carries it out. The caller is there for as long as present lasts,
// and a call that is under way is cancelled with ctx.
func (f *forwarding) run(ctx, present context.Context) (*ending, error) {
	decision, err := f.client.AwaitToolCall(present, &f.ToolCall, func() (api.Decision, error) { return f.ask(present) })
	if err != nil || decision.Decision != api.Allow {
		return &ending{Decision: decision}, err
	}
	key := events.IntentKey{KeyID: f.KeyID, IntentID: decision.IntentID}
	if decision.Replayed {
		return f.endings.recall(present, key, decision), nil
	}
	permit := decision.Permit
	end := &ending{Decision: decision}
	if end.Permit = ""; !f.Intent.Repeats.Join || decision.ApprovalID != "" || f.WasPending { // otherwise nobody can ask for it again
		defer f.endings.begin(key)(end)
	}
	switch obstacle := f.Intent.Proxied.Obstacle; {
	case permit == "":
		end.notRun(decision.Message)
	case obstacle != nil && !obstacle.Passing: // it was allowed earlier, when its caller only asked
		end.notRun(obstacle.Message)
	case f.Intent.Repeats.Join && present.Err() != nil:
		end.notRun("Its caller had gone.")
	default:
		f.send(ctx, permit, end)
	}
	f.complete(ctx, end)
	return end, nil
}

func (f *forwarding) ask(ctx context.Context) (api.Decision, error) {
	for {
		v, err := f.viewOf(f.KeyID, &f.Intent.Intent)
		if err != nil {
			return api.Decision{}, err
		}
		f.Intent.Tool = f.find(v)
		f.Intent.Proxied = &judge.Proxied{
			Metering: events.Metering{ByRemit: true, Forwarded: true}, PolicyVersion: v.PolicyVersion, Obstacle: f.plan(ctx, v),
		}
		decision, err := f.client.Decide(ctx, f.KeyID, f.Intent)
		if problem, ok := errors.AsType[*api.Problem](err); !ok || problem.Code != api.CodePolicyChanged {
			return decision, err
		}
		if err := f.CatchUp(ctx); err != nil {
			return decision, err
		}
	}
}

func obstaclef(reason api.Reason, format string, args ...any) *judge.Obstacle {
	return &judge.Obstacle{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// plan finds where the call would go, or why it cannot. No server hears of a caller who may not use it.
func (f *forwarding) plan(ctx context.Context, v *view) (obstacle *judge.Obstacle) {
	tool := v.Policy.Tools[f.Intent.Tool]
	if f.tool = nil; !v.offers(f.offer, tool) || (f.request != nil && !f.isNamed(v, tool)) {
		return obstaclef(api.ReasonUnknownTool, "Remit cannot carry out %s. It can for an mcp tool, and for an internal_api tool with a server_url.", f.Intent.Tool)
	}
	if f.tool = tool; tool.ExecutionType == policy.InternalAPI {
		f.secret, obstacle = f.credential(tool.SecretVariableFor(v.key.Tenant))
		return obstacle
	}
	if f.upstream, obstacle = f.upstreamOf(v.Policy.MCPServers[tool.MCPServer], v.owner()); obstacle != nil {
		return obstacle
	}
	if f.secret = f.upstream.secret; v.isFrozen(tool) {
		return &judge.Obstacle{Reason: api.ReasonFrozen, Message: "A freeze stops this call."}
	}
	return f.inspect(ctx)
}

func (g *gateway) credential(variable string) (secret string, obstacle *judge.Obstacle) {
	if variable == "" {
		return "", nil
	}
	if secret = g.Getenv(variable); secret == "" {
		return "", obstaclef(api.ReasonUndecidable, "%s is not set where Remit runs.", variable)
	}
	return secret, nil
}

func (f *forwarding) send(ctx context.Context, permit string, end *ending) {
	ctx, cancel := context.WithTimeout(ctx, f.tool.Timeout())
	defer cancel()
	arguments := f.Intent.Arguments
	if end.Arguments != nil {
		arguments = end.Arguments
	} else if len(arguments) == 0 || string(arguments) == "null" {
		arguments = []byte("{}")
	}
	started := time.Now()
	if f.tool.ExecutionType == policy.InternalAPI {
		f.sendToAPI(ctx, arguments, permit, end)
	} else {
		f.sendToServer(ctx, arguments, permit, end)
	}
	f.answerMemory.settle(len(end.Result))
	end.report.LatencyMS = time.Since(started).Milliseconds()
	switch {
	case end.Reason != api.ReasonOutcomeUnknown:
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		end.Outcome, end.Message = api.OutcomeTimeout, fmt.Sprintf("The tool did not answer within %s. %s", f.tool.Timeout(), outcomeUnknown)
	case ctx.Err() != nil:
		end.Outcome, end.report.Error = api.OutcomeError, "the caller cancelled it while it ran"
	}
}

// complete leaves the hold of a call whose answer was lost, so that it is charged in full, and as an estimate, when it expires.
func (f *forwarding) complete(ctx context.Context, end *ending) {
	report, measured := end.report, commands.Measured{}
	report.IntentID, report.Outcome = end.IntentID, end.Outcome
	report.Error = edge.Truncate(outbound.Redact(cmp.Or(report.Error, end.Message), f.secret))
	switch end.Outcome {
	case "":
		end.warn(f.tool, report.Error)
		return
	case api.OutcomeNotRun:
		report.CostUSD, measured.Uses = new(api.USD), new(int64)
	default:
		if f.tool.CostPerCallUSD != nil {
			report.CostUSD = nil
		}
	}
	f.client.Complete(ctx, f.KeyID, report, measured)
}
