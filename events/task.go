package events

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// TaskRef identifies a task. Its id can be used again once Remit no longer retains the task.
type TaskRef struct {
	Tenant string `json:"tenant"`
	TaskID string `json:"task_id"`
}

// TaskOpened records a new task: a budget that certain agents may spend.
type TaskOpened struct {
	By Actor `json:"by"`
	api.TaskRequest
}

// TaskToppedUp adds to a task's budget, or to those of its merchants.
type TaskToppedUp struct {
	By Actor `json:"by"`
	TaskRef
	api.TopUp
	// Until is set if the top-up is for one period of a recurring task, and is the end of that period.
	Until time.Time `json:"until,omitzero"`
}

// TaskExtended gives an open task a later expiry.
type TaskExtended struct {
	By Actor `json:"by"`
	TaskRef
	// ExpiresAt is left out if the task no longer expires.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// TaskTokenForgotten tells every service to drop a recurring task's token that ended long ago from its state. The
// purchase's intent id can then be used again.
type TaskTokenForgotten struct {
	TokenRef
	IntentID string `json:"intent_id"`
}

// TaskClosed ends a task's spending, and revokes its tokens that are still valid. By is empty if the task expired.
type TaskClosed struct {
	By Actor `json:"by"`
	TaskRef
}

// TaskForgotten tells every service to drop a task that closed long ago, and its tokens, from its state.
type TaskForgotten struct {
	TaskRef
}

// Type returns "remit.task.opened.v1".
func (*TaskOpened) Type() string { return "remit.task.opened.v1" }

// Type returns "remit.task.topped_up.v1".
func (*TaskToppedUp) Type() string { return "remit.task.topped_up.v1" }

// Type returns "remit.task.extended.v1".
func (*TaskExtended) Type() string { return "remit.task.extended.v1" }

// Type returns "remit.task.token_forgotten.v1".
func (*TaskTokenForgotten) Type() string { return "remit.task.token_forgotten.v1" }

// Type returns "remit.task.closed.v1".
func (*TaskClosed) Type() string { return "remit.task.closed.v1" }

// Type returns "remit.task.forgotten.v1".
func (*TaskForgotten) Type() string { return "remit.task.forgotten.v1" }
