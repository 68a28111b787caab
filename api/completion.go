package api

// Outcome is how a call ended.
type Outcome string

// The outcomes that a caller can report.
const (
	OutcomeSuccess Outcome = "success"
	OutcomeError   Outcome = "error"
	OutcomeTimeout Outcome = "timeout"
	OutcomeNotRun  Outcome = "not_run"
)

// Completion reports how an allowed call ended.
type Completion struct {
	// IntentID is needed over NATS; over HTTP the path gives it.
	IntentID string  `json:"intent_id,omitempty"`
	Outcome  Outcome `json:"outcome"`
	// CostUSD is what the call cost. A tool with a fixed price is charged that price instead.
	CostUSD   *USD   `json:"cost_usd,omitzero"`
	Usage     *Usage `json:"usage,omitzero"`
	LatencyMS int64  `json:"latency_ms,omitzero"`
	Retries   int64  `json:"retries,omitzero"`
	// Error is kept encrypted, outside the log.
	Error string `json:"error,omitempty"`
	// RollbackRef says what to undo, such as a ticket's id. It is kept like Error.
	RollbackRef string `json:"rollback_ref,omitempty"`
}

// Usage counts a model call's tokens. No token is in two counts.
type Usage struct {
	// InputTokens leaves out those read from or written to a cache.
	InputTokens      int64 `json:"input_tokens,omitzero"`
	OutputTokens     int64 `json:"output_tokens,omitzero"`
	CacheReadTokens  int64 `json:"cache_read_tokens,omitzero"`
	CacheWriteTokens int64 `json:"cache_write_tokens,omitzero"`
}

// Receipt is the answer to a Completion.
type Receipt struct {
	IntentID string  `json:"intent_id"`
	Outcome  Outcome `json:"outcome"`
	// CostUSD is what was charged.
	CostUSD USD `json:"cost_usd"`
	// Estimated is true if no cost was reported, so that the whole hold was charged.
	Estimated bool `json:"estimated"`
	// OverHold is true if the call cost more than was held for it.
	OverHold bool `json:"over_hold"`
	// Disputed is true if it cost over DisputeFactor times that. The key is then refused the tool or model until an operator has decided.
	Disputed bool `json:"disputed,omitzero"`
	Replayed bool `json:"replayed"`
}
