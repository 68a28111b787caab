package events

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// CostDisputed is the alert that the preceding remit.budget.settled event reported a cost far above its hold.
type CostDisputed struct {
	CallRef
	// Exactly one of Tool and Model is set. The key is denied it until an operator confirms or corrects the cost.
	Tool    string  `json:"tool,omitempty"`
	Model   string  `json:"model,omitempty"`
	HoldUSD api.USD `json:"hold_usd"`
	CostUSD api.USD `json:"cost_usd"`
}

// CostCorrected replaces the cost of a call, and ends any dispute about it. It repeats everything that the ledger
// needs, because the ledger may no longer retain the call.
type CostCorrected struct {
	Call
	By      Actor   `json:"by"`
	CostUSD api.USD `json:"cost_usd"`
	// Confirms is true if the operator accepted a disputed cost as it was reported.
	Confirms bool `json:"confirms,omitzero"`
	// ReasonRef locates the operator's reason in the payload store.
	ReasonRef string `json:"reason_ref,omitempty"`
	// Before is the charge that this correction replaces.
	Before Charge `json:"before"`
}

// Charge is the cost of a call, and the limits in which it counts.
type Charge struct {
	// AllowedAt determines the window in which the cost counts. It is the stored time of the call's
	// remit.budget.reserved event, without any later clock correction.
	AllowedAt time.Time `json:"allowed_at"`
	HoldUSD   api.USD   `json:"hold_usd"`
	CostUSD   api.USD   `json:"cost_usd"`
	Counts    []Count   `json:"counts,omitempty"`
	// Values has the digests of the arguments by which limits count the call.
	Values Values `json:"values,omitempty"`
}

// Count is the amount that a call contributes to one limit.
type Count struct {
	// Limit identifies the counter: the limit's name, window and time zone, followed by its dimensions.
	Limit []string `json:"limit"`
	// Team and User are those that the limit matched, which can decide where a call counts.
	Team    string  `json:"team,omitempty"`
	User    string  `json:"user,omitempty"`
	CostUSD api.USD `json:"cost_usd"`
}

// Type returns "remit.cost.disputed.v1".
func (*CostDisputed) Type() string { return "remit.cost.disputed.v1" }

// Type returns "remit.cost.corrected.v1".
func (*CostCorrected) Type() string { return "remit.cost.corrected.v1" }
