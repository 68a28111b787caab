package events

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// CostDisputed raises the alarm for the BudgetSettled before it, which is disputed.
type CostDisputed struct {
	CallRef
	// One of Tool and Model is set: what the key is refused until an operator has confirmed or corrected the cost.
	Tool    string  `json:"tool,omitempty"`
	Model   string  `json:"model,omitempty"`
	HoldUSD api.USD `json:"hold_usd"`
	CostUSD api.USD `json:"cost_usd"`
}

// CostCorrected replaces the cost of a call, and ends any dispute of it. It has all that the ledger needs, which may have forgotten the call.
type CostCorrected struct {
	Call
	By      Actor   `json:"by"`
	CostUSD api.USD `json:"cost_usd"`
	// Confirms is set if the operator has accepted a disputed cost as it was reported.
	Confirms bool `json:"confirms,omitzero"`
	// ReasonRef finds the operator's reason in the payload store.
	ReasonRef string `json:"reason_ref,omitempty"`
	Before    Charge `json:"before"`
}

// Charge is what a call has cost, and where that counts.
type Charge struct {
	// AllowedAt picks the window that it counts in. It is the stored time of the call's BudgetReserved, whatever the clock has done since.
	AllowedAt time.Time `json:"allowed_at"`
	HoldUSD   api.USD   `json:"hold_usd"`
	CostUSD   api.USD   `json:"cost_usd"`
	Counts    []Count   `json:"counts,omitempty"`
}

// Count is what a call counts for under one limit.
type Count struct {
	// Limit is the limit's name, window and time zone, and then its dimensions.
	Limit   []string `json:"limit"`
	CostUSD api.USD  `json:"cost_usd"`
}

func (*CostDisputed) Type() string  { return "remit.cost.disputed.v1" }
func (*CostCorrected) Type() string { return "remit.cost.corrected.v1" }
