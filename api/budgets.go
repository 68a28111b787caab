package api

import "time"

// Budget is the current state of one limit for one subject, such as a tenant, a run or a user. Only the fields for the
// units that the limit counts are set.
type Budget struct {
	Remaining
	Tenant string `json:"tenant"`
	// Per identifies the subject. It maps each of the limit's dimensions, such as user, to its value. Remit does not keep
	// the value of an argument, so for a dimension such as arguments.order_id it names a call that had it: "(as in call_…)".
	Per map[string]string `json:"per"`
	// Observe is true if the limit has observe: true, so that it counts calls and stops none.
	Observe bool `json:"observe,omitzero"`

	// MaxUSD is the limit, HeldUSD is reserved for calls in progress, and SpentUSD has been charged.
	MaxUSD   *USD `json:"max_usd,omitzero"`
	HeldUSD  *USD `json:"held_usd,omitzero"`
	SpentUSD *USD `json:"spent_usd,omitzero"`

	// MaxCalls is the limit, HeldCalls counts calls in progress, and SpentCalls counts those that have ended.
	MaxCalls   *int64 `json:"max_calls,omitzero"`
	HeldCalls  *int64 `json:"held_calls,omitzero"`
	SpentCalls *int64 `json:"spent_calls,omitzero"`

	// MaxLoopDepth is the limit on LoopDepth, which counts a run's model calls for one human prompt.
	MaxLoopDepth *int64 `json:"max_loop_depth,omitzero"`
	LoopDepth    *int64 `json:"loop_depth,omitzero"`

	// Sum names the argument that the limit adds up, such as arguments.amount. MaxSum is the limit, HeldSum is the total
	// of the calls in progress, and SpentSum of those that have ended.
	Sum      string    `json:"sum,omitempty"`
	MaxSum   *Quantity `json:"max_sum,omitzero"`
	HeldSum  *Quantity `json:"held_sum,omitzero"`
	SpentSum *Quantity `json:"spent_sum,omitzero"`

	// MaxRepeats is the limit on Repeats, which counts the run's latest calls of one tool with the same arguments.
	MaxRepeats *int64 `json:"max_repeats,omitzero"`
	Repeats    *int64 `json:"repeats,omitzero"`

	// ResetsAt is when a calendar window ends, or when a sliding window next frees some of the budget.
	ResetsAt time.Time `json:"resets_at,omitzero"`
}
