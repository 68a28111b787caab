package commands

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// The registry's commands that change the policy's observe and nothing else.
var (
	Observe      = define[api.ObserveRequest, api.Observed](events.Registry, "observe", Slow)
	EndObserving = define[ObserveTarget, api.Observed](events.Registry, "end_observing", Slow)
)

// ObserveTarget names the entry for a tenant's role or, if Role is empty, all of the tenant's entries.
type ObserveTarget struct {
	Tenant string `json:"tenant"`
	Role   string `json:"role"`
}
