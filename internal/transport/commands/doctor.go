package commands

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// The commands by which a service checks the credentials and upstreams that only it uses, in its own environment.
var (
	CheckApprovals = define[None, []api.SetupFinding](events.Approval, "doctor", Slow)
	CheckWebhooks  = define[None, []api.SetupFinding](events.Audit, "doctor", Slow)
	CheckRails     = define[None, []api.SetupFinding](events.Issuer, "doctor", Slow)
)
