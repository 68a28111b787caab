package api

import "time"

// ReplayStatus is how far a replay has come.
type ReplayStatus string

// The statuses.
const (
	ReplayRunning ReplayStatus = "running"
	ReplayDone    ReplayStatus = "done"
	ReplayFailed  ReplayStatus = "failed"
)

// Unknown stands, in a replay, for a verdict that rests on arguments which were not kept, or which the key may not read.
const Unknown Verdict = "unknown"

// Replay is what a policy would have made of the calls in a span of the log.
type Replay struct {
	ReplayID string       `json:"replay_id"`
	Status   ReplayStatus `json:"status"`
	// Position counts the commits that have been read, of LogPosition.
	Position    uint64 `json:"position"`
	LogPosition uint64 `json:"log_position"`
	Error       string `json:"error,omitempty"`

	// These are set once it is done. Each counts calls, however often one was judged.
	Decisions int64 `json:"decisions"`
	Changed   int64 `json:"changed"`
	Unknown   int64 `json:"unknown"`
	// Changes has the changed and the unknown calls by kind, the most frequent first.
	Changes []ReplayChange `json:"changes"`
}

// ReplayChange is the calls of one tenant and tool that would change in one way.
type ReplayChange struct {
	Tenant string `json:"tenant"`
	// Call is the tool, the model or the merchant. Past MaxReplayKinds, it and the tenant are empty.
	Call    string `json:"call"`
	Was     Ruling `json:"was"`
	WouldBe Ruling `json:"would_be"`
	Calls   int64  `json:"calls"`
	// Examples are the first few.
	Examples []ReplayedCall `json:"examples"`
}

// MaxReplayKinds bounds the changes that are told apart by tenant and call.
const MaxReplayKinds = 10_000

// Ruling is a decision in short.
type Ruling struct {
	Decision Verdict `json:"decision"`
	Reason   Reason  `json:"reason,omitempty"`
	Limit    string  `json:"limit,omitempty"`
	// Reduced is set on an allow with lowered arguments.
	Reduced bool `json:"reduced,omitzero"`
}

// ReplayedCall finds a call in its run.
type ReplayedCall struct {
	Time     time.Time `json:"time"`
	RunID    string    `json:"run_id"`
	IntentID string    `json:"intent_id"`
	CallID   string    `json:"call_id"`
	// Message is the one that a denial would have had.
	Message string `json:"message,omitempty"`
}
