package api

import "time"

// Budget is the state of one limit for one tenant, run, user or whatever else it is per.
type Budget struct {
	Remaining
	Tenant string `json:"tenant"`
	// Per gives the value of each of the limit's dimensions.
	Per map[string]string `json:"per"`

	MaxUSD   *USD `json:"max_usd,omitzero"`
	HeldUSD  *USD `json:"held_usd,omitzero"`
	SpentUSD *USD `json:"spent_usd,omitzero"`

	MaxCalls   *int64 `json:"max_calls,omitzero"`
	HeldCalls  *int64 `json:"held_calls,omitzero"`
	SpentCalls *int64 `json:"spent_calls,omitzero"`

	MaxLoopDepth *int64 `json:"max_loop_depth,omitzero"`
	LoopDepth    *int64 `json:"loop_depth,omitzero"`

	// ResetsAt is when a calendar window ends, or a sliding one next frees something.
	ResetsAt time.Time `json:"resets_at,omitzero"`
}
