package api

import "time"

// ReplayStatus is the state of a replay.
type ReplayStatus string

// The statuses of a replay.
const (
	ReplayRunning ReplayStatus = "running"
	ReplayDone    ReplayStatus = "done"
	ReplayFailed  ReplayStatus = "failed"
)

// Unknown is the verdict, in a replay only, of a call whose decision depends on arguments that were not stored or that
// the key may not read.
const Unknown Verdict = "unknown"

// Replay reports how a candidate policy would have decided the calls in a period of the log.
type Replay struct {
	ReplayID string       `json:"replay_id"`
	Status   ReplayStatus `json:"status"`
	// Position is the number of commits read so far, out of LogPosition.
	Position    uint64 `json:"position"`
	LogPosition uint64 `json:"log_position"`
	Error       string `json:"error,omitempty"`

	// Decisions, Changed and Unknown are set once the replay is done. They count all calls, those whose decision would
	// change, and those that could not be decided. A call that was evaluated several times counts once.
	Decisions int64 `json:"decisions"`
	Changed   int64 `json:"changed"`
	Unknown   int64 `json:"unknown"`
	// Refused counts the changed calls that were not denied and would be. Held counts those that were allowed, and
	// would have to wait.
	Refused int64 `json:"refused"`
	Held    int64 `json:"held"`
	// Observed counts the calls that the candidate policy would observe, and so not enforce its rules on.
	Observed int64 `json:"observed"`
	// Changes groups the changed and unknown calls, with the largest group first.
	Changes []ReplayChange `json:"changes"`
}

// ReplayChange is a group of calls, of one tenant and tool, whose decisions would change in the same way.
type ReplayChange struct {
	Tenant string `json:"tenant"`
	// Call is the tool, model or merchant. Once there are MaxReplayKinds groups, further ones have an empty Call and
	// Tenant.
	Call    string `json:"call"`
	Was     Ruling `json:"was"`
	WouldBe Ruling `json:"would_be"`
	Calls   int64  `json:"calls"`
	// Examples are the first few calls of the group.
	Examples []ReplayedCall `json:"examples"`
}

// MaxReplayKinds limits the number of groups in a Replay that have their own tenant and call.
//
//remit:limit Reports and the console | count | Kinds of change that a replay tells apart | Further ones have no tenant or call
const MaxReplayKinds = 10_000

// Ruling is the part of a decision that a replay compares.
type Ruling struct {
	Decision Verdict `json:"decision"`
	Reason   Reason  `json:"reason,omitempty"`
	Limit    string  `json:"limit,omitempty"`
	// Reduced is true for an allow whose arguments a limit lowered.
	Reduced bool `json:"reduced,omitzero"`
}

// ReplayedCall identifies a call in a replay, so that it can be looked up in its run.
type ReplayedCall struct {
	Time     time.Time `json:"time"`
	RunID    string    `json:"run_id"`
	IntentID string    `json:"intent_id"`
	CallID   string    `json:"call_id"`
	// Message is the message that the denial would have had.
	Message string `json:"message,omitempty"`
}
