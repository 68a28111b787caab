package events

import "github.com/remit-gateway/remit/api"

// TaskRef names a task. Once Remit has forgotten a task, the name can be used again.
type TaskRef struct {
	Tenant string `json:"tenant"`
	TaskID string `json:"task_id"`
}

// TaskOpened gives some agents a budget.
type TaskOpened struct {
	By Actor `json:"by"`
	api.TaskRequest
}

// TaskClosed ends a task's spending, and revokes its tokens that are still good. By is empty if it has expired.
type TaskClosed struct {
	By Actor `json:"by"`
	TaskRef
}

// TaskForgotten has every service drop a task that closed long ago, and its tokens.
type TaskForgotten struct {
	TaskRef
}

func (*TaskOpened) Type() string    { return "remit.task.opened.v1" }
func (*TaskClosed) Type() string    { return "remit.task.closed.v1" }
func (*TaskForgotten) Type() string { return "remit.task.forgotten.v1" }
