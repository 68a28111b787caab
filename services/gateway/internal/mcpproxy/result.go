package mcpproxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

// outcomeUnknown is the message for a call that was sent, and got no response.
const outcomeUnknown = "The outcome is unknown: the call may have run. " +
	"Remit does not send it again; find out what happened before you make a new one."

// callResult is a call's decision, and what came of the call. The embedded Decision is what POST /v1/calls returns.
type callResult struct {
	api.Decision
	// rpcError is set if an MCP server responded with an error.
	rpcError *jsonrpc.Error
	// isFile is set if Result is an apiFile.
	isFile bool
	// completion collects what only the ledger gets: the cost, the latency, the error's details and the rollback
	// reference. The method report finishes it.
	completion api.Completion
}

// setNotRun records that the tool certainly has not run.
func (r *callResult) setNotRun(message string) {
	r.Outcome = api.OutcomeNotRun
	r.Message = "The call has not run. " + message
}

// setFailed records that the tool got the call, and did not succeed.
func (r *callResult) setFailed(message string) {
	r.Outcome = api.OutcomeError
	r.Message = message
}

// setOutcomeUnknown records that the call was sent and its response was lost, so that it may have run. It sets no outcome.
func (r *callResult) setOutcomeUnknown(cause error) {
	r.Reason = api.ReasonOutcomeUnknown
	r.Message = "The tool's answer was lost. " + outcomeUnknown
	r.completion.Error = cause.Error()
}

// explainLoss gives a lost call an outcome if the error of its context explains the loss.
func (r *callResult) explainLoss(contextErr error, timeout time.Duration) {
	if r.Reason != api.ReasonOutcomeUnknown || contextErr == nil {
		return
	}
	if errors.Is(contextErr, context.DeadlineExceeded) {
		r.Outcome = api.OutcomeTimeout
		r.Message = fmt.Sprintf("The tool did not answer within %s. %s", timeout, outcomeUnknown)
		return
	}
	r.Outcome = api.OutcomeError
	r.completion.Error = "the caller cancelled it while it ran"
}

// setReported records the cost and the rollback reference that a tool has reported. A cost that is not a valid amount
// is ignored, so that the full hold is charged.
func (r *callResult) setReported(cost, rollbackRef string) {
	if amount, err := api.ParseUSD(cost); err == nil && amount <= money.MaxPerCall {
		r.completion.CostUSD = &amount
	}
	r.completion.RollbackRef = edge.Truncate(rollbackRef)
}

// report returns what the ledger is told, with the credential redacted. The tool may be nil if the call has not run.
func (r *callResult) report(tool *policy.ToolRules, secret string) (api.Completion, commands.Measured) {
	completion := r.completion
	completion.IntentID = r.IntentID
	completion.Outcome = r.Outcome
	completion.Error = edge.Truncate(outbound.Redact(cmp.Or(completion.Error, r.Message), secret))

	var measured commands.Measured
	switch {
	case r.Outcome == api.OutcomeNotRun: // it costs nothing, and counts as no use
		completion.CostUSD = new(api.USD)
		measured.Uses = new(int64)
	case tool.CostPerCallUSD != nil: // the policy's fixed price wins over what the tool reports
		completion.CostUSD = nil
	}
	return completion, measured
}
