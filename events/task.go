package events

import "github.com/remit-gateway/remit/api"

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

// Type returns "remit.task.closed.v1".
func (*TaskClosed) Type() string { return "remit.task.closed.v1" }

// Type returns "remit.task.forgotten.v1".
func (*TaskForgotten) Type() string { return "remit.task.forgotten.v1" }
