package api

import "time"

// DisputeFactor limits the cost that a caller may report for a call, as a multiple of the call's hold. A higher cost is
// recorded, but is disputed until an operator confirms or corrects it.
const DisputeFactor = 10

// CallCost identifies a call, and gives its hold and its cost.
type CallCost struct {
	CallID   string `json:"call_id"`
	Tenant   string `json:"tenant"`
	RunID    string `json:"run_id"`
	IntentID string `json:"intent_id"`
	KeyID    string `json:"key_id"`
	// Exactly one of Tool and Model is set.
	Tool    string `json:"tool,omitempty"`
	Model   string `json:"model,omitempty"`
	HoldUSD USD    `json:"hold_usd"`
	CostUSD USD    `json:"cost_usd"`
}

// Dispute is a reported cost that is far above its hold, and waits for an operator to confirm or correct it.
type Dispute struct {
	CallCost
	DisputedAt time.Time `json:"disputed_at"`
}

// CostCorrection is a request to replace the cost of a call.
type CostCorrection struct {
	CostUSD *USD `json:"cost_usd"`
	// Reason explains the correction. It is stored encrypted, outside the log.
	Reason string `json:"reason"`
}

// CostConfirmation is a request to accept a disputed cost as it was reported.
type CostConfirmation struct {
	Reason string `json:"reason,omitempty"`
}

// CorrectedCost is the response to a CostCorrection or a CostConfirmation.
type CorrectedCost struct {
	CallCost
	PreviousUSD USD `json:"previous_usd"`
	// Replayed is true if an earlier request made the same change, so this one changed nothing.
	Replayed bool `json:"replayed"`
}

// CallCorrection describes the latest correction of a call's cost.
type CallCorrection struct {
	// OriginalUSD is what the call was first charged.
	OriginalUSD USD `json:"original_usd"`
	// By is the operator who made the correction.
	By   string    `json:"by"`
	Time time.Time `json:"time"`
	// Reason is shown only to a key with the scope admin:audit, until it expires. Each such read is recorded.
	Reason string `json:"reason,omitempty"`
}
