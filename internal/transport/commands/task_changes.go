package commands

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// The ledger's commands that raise a task's limits.
var (
	TopUpTask  = define[OnTask[api.TopUp], api.Task](events.Ledger, "top_up_task", Quick)
	ExtendTask = define[OnTask[api.TaskExtension], api.Task](events.Ledger, "extend_task", Quick)
)

// OnTask is a request about one task.
type OnTask[Request any] struct {
	Task    TaskPage `json:"task"`
	Request Request  `json:"request"`
}
