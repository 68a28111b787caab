package api

import "time"

// DisputeFactor is how many times its hold a caller may report for a call. A higher cost is disputed.
const DisputeFactor = 10

// CallCost names a call, and says what was held for it and what it costs.
type CallCost struct {
	CallID   string `json:"call_id"`
	Tenant   string `json:"tenant"`
	RunID    string `json:"run_id"`
	IntentID string `json:"intent_id"`
	KeyID    string `json:"key_id"`
	// One of Tool and Model is set.
	Tool    string `json:"tool,omitempty"`
	Model   string `json:"model,omitempty"`
	HoldUSD USD    `json:"hold_usd"`
	CostUSD USD    `json:"cost_usd"`
}

// Dispute is a reported cost that waits for an operator.
type Dispute struct {
	CallCost
	DisputedAt time.Time `json:"disputed_at"`
}

// CostCorrection replaces the cost of a call.
type CostCorrection struct {
	CostUSD *USD `json:"cost_usd"`
	// Reason is kept encrypted, outside the log.
	Reason string `json:"reason"`
}

// CostConfirmation accepts a disputed cost as it was reported.
type CostConfirmation struct {
	Reason string `json:"reason,omitempty"`
}

// CorrectedCost is the answer to a CostCorrection or a CostConfirmation.
type CorrectedCost struct {
	CallCost
	PreviousUSD USD `json:"previous_usd"`
	// Replayed is true if an earlier request had done the same, and so nothing has changed.
	Replayed bool `json:"replayed"`
}

// CallCorrection is the last correction of a call's cost.
type CallCorrection struct {
	// OriginalUSD is what the call was first charged.
	OriginalUSD USD       `json:"original_usd"`
	By          string    `json:"by"`
	Time        time.Time `json:"time"`
	// Reason is shown to a key with admin:audit until it expires, and each such read is recorded.
	Reason string `json:"reason,omitempty"`
}
