package gateway

import (
	"context"
	"log/slog"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/ttlcache"
)

const (
	// ResultMemory is how long a forwarded call's result is kept for a retry, and MaxResultBytes bounds all that are.
	// They are kept in memory alone, since a result is stored under no logging mode.
	ResultMemory   = 10 * time.Minute
	MaxResultBytes = 128 << 20

	outcomeUnknown = "The outcome is unknown: the call may have run. Remit does not send it again; find out what happened before you make a new one."
)

// ending is a forwarded call's decision, and what came of it.
type ending struct {
	api.Decision
	// refusal is an MCP server's error.
	refusal *jsonrpc.Error
	// report holds what is recorded beside the outcome.
	report api.Completion
}

func (e *ending) notRun(message string) {
	e.Outcome, e.Message = api.OutcomeNotRun, "The call has not run. "+message
}

func (e *ending) lost(cause error) {
	e.Reason, e.Message, e.report.Error = api.ReasonOutcomeUnknown, "The tool's answer was lost. "+outcomeUnknown, cause.Error()
}

func (e *ending) warn(tool *policy.ToolRules, cause string) {
	slog.Warn("a call's outcome is unknown, so its whole hold will be charged", "tool", tool.ToolID, "intent_id", e.IntentID, "cause", cause)
}

// takeReport passes over a cost that is no amount, so that the whole hold is charged.
func (e *ending) takeReport(cost, rollbackRef string) {
	if amount, err := money.Parse(cost); err == nil && amount <= money.MaxPerCall {
		e.report.CostUSD = &amount
	}
	e.report.RollbackRef = edge.Truncate(rollbackRef)
}

// endings lets a retry have the result of the call that this gateway is making, or has just made.
type endings struct {
	*ttlcache.Map[events.IntentKey, *comingEnd]
}

type comingEnd struct {
	done chan struct{}
	end  *ending
}

func newEndings() endings {
	return endings{ttlcache.New[events.IntentKey, *comingEnd](ResultMemory, MaxResultBytes)}
}

func (e endings) begin(key events.IntentKey) (finish func(*ending)) {
	const overhead = 1 << 10
	coming := &comingEnd{done: make(chan struct{})}
	e.Put(key, coming, overhead)
	return func(end *ending) {
		coming.end = end
		close(coming.done)
		e.Put(key, coming, overhead+len(end.Result)+len(end.Arguments)+len(end.report.Error))
	}
}

// recall answers whoever repeats a call that has been sent. A call that may have run is denied a second run.
func (e endings) recall(ctx context.Context, key events.IntentKey, decision api.Decision) *ending {
	// Of requests that are answered together, the one that sends the call may not be the first to go on.
	const headStart, poll = time.Second, 10 * time.Millisecond
	coming, known := e.Get(key)
	for waited := time.Duration(0); !known && decision.Outcome == "" && waited < headStart; waited += poll {
		time.Sleep(poll)
		coming, known = e.Get(key)
	}
	end := ending{Decision: decision}
	if end.Message = "The call has ended, and its result is no longer kept."; decision.Outcome == "" || decision.Outcome == api.OutcomeTimeout {
		end.Reason, end.Message = api.ReasonOutcomeUnknown, outcomeUnknown
	} else if decision.Outcome == api.OutcomeNotRun {
		end.notRun("A new call needs a new intent_id.")
	}
	if known {
		select {
		case <-coming.done:
			end = *coming.end
		case <-ctx.Done():
		}
	}
	if end.Replayed = true; end.Reason == api.ReasonOutcomeUnknown {
		end.Decision.Decision = api.Deny
	}
	return &end
}
