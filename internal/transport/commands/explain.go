package commands

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// The two halves of an explanation, which follow the two halves of a decision. Neither records anything.
var (
	ExplainJudgement = define[api.ExplainRequest, ExplainedJudgement](events.Authorization, "explain", Quick)
	ExplainLimits    = define[LimitsQuestion, api.Explanation](events.Ledger, "explain", Quick)
)

// ExplainedJudgement is authorization's half of an explanation. Its decision is either api.Deny or empty.
type ExplainedJudgement struct {
	api.Explanation
	// Cleared is the event that the ledger would read, if the policy's checks all passed. It is never appended.
	Cleared *events.IntentCleared `json:"cleared"`
	// InFull is set if the key that asks is an operator's. Any other key is told only a part.
	InFull bool `json:"in_full"`
}

// LimitsQuestion asks what the ledger would answer to a cleared intent.
type LimitsQuestion struct {
	Cleared *events.IntentCleared `json:"cleared"`
	// NamesRun is set if the run's id comes from the request, and was not made up for a new run.
	NamesRun bool `json:"names_run"`
}
