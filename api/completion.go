package api

// Outcome is how a call ended.
type Outcome string

// The outcomes that a caller can report.
const (
	OutcomeSuccess Outcome = "success"
	OutcomeError   Outcome = "error"
	OutcomeTimeout Outcome = "timeout"
	// OutcomeNotRun means that the call was allowed but never started.
	OutcomeNotRun Outcome = "not_run"
)

// Completion reports how an allowed call ended, so that Remit can replace the call's hold with its cost.
type Completion struct {
	// IntentID is needed over NATS; over HTTP the path gives it.
	IntentID string  `json:"intent_id,omitempty"`
	Outcome  Outcome `json:"outcome"`
	// CostUSD is what the call cost. A tool with a fixed price is charged that price instead.
	CostUSD *USD `json:"cost_usd,omitzero"`
	// Usage is the token usage of a model call.
	Usage     *Usage `json:"usage,omitzero"`
	LatencyMS int64  `json:"latency_ms,omitzero"`
	// Retries counts the caller's own retries of the call.
	Retries int64 `json:"retries,omitzero"`
	// Error is the text of the call's error. It is stored encrypted, outside the log.
	Error string `json:"error,omitempty"`
	// RollbackRef identifies what would have to be undone, such as a ticket's id. It is stored encrypted, outside the
	// log.
	RollbackRef string `json:"rollback_ref,omitempty"`
}

// Usage counts the tokens of a model call. The counts do not overlap.
type Usage struct {
	// InputTokens excludes the tokens that were read from or written to a cache.
	InputTokens      int64 `json:"input_tokens,omitzero"`
	OutputTokens     int64 `json:"output_tokens,omitzero"`
	CacheReadTokens  int64 `json:"cache_read_tokens,omitzero"`
	CacheWriteTokens int64 `json:"cache_write_tokens,omitzero"`
}

// Receipt is the response to a Completion.
type Receipt struct {
	IntentID string  `json:"intent_id"`
	Outcome  Outcome `json:"outcome"`
	// CostUSD is what was charged.
	CostUSD USD `json:"cost_usd"`
	// Estimated is true if no cost was reported, so that the whole hold was charged.
	Estimated bool `json:"estimated"`
	// OverHold is true if the call cost more than was held for it.
	OverHold bool `json:"over_hold"`
	// Disputed is true if the reported cost is more than DisputeFactor times the hold. The key is then denied the tool
	// or model until an operator confirms or corrects the cost.
	Disputed bool `json:"disputed,omitzero"`
	// Replayed is true if an earlier request had already completed the call.
	Replayed bool `json:"replayed"`
}
