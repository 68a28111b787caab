// Package doctor serves POST /v1/doctor. It checks what the gateway itself uses: the policy and the clock (policy.go),
// identity providers (identity.go), model providers (models.go), and MCP servers and internal APIs (tools.go). It asks
// the other services to check the credentials that they hold, and joins their findings.
package doctor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/probe"
	"github.com/remit-gateway/remit/services/gateway/internal/browser"
	"github.com/remit-gateway/remit/services/gateway/internal/cloudauth"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/mcpproxy"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// maxInFlight limits the diagnoses that a gateway makes at once, since each one contacts every upstream.
//
//remit:limit Requests | count | Runs of `remit doctor` that one gateway serves at once
const maxInFlight = 4

// serviceName is what advice calls the service whose environment holds the credentials of models and tools.
const serviceName = string(bus.Gateway)

// Handler holds what the route needs.
type Handler struct {
	Registry *edge.Registry
	Client   *edge.Client
	MCP      *mcpproxy.Proxy
	// Getenv reads the variables that hold the policy's credentials.
	Getenv func(variable string) string
	// Clouds has the machine's credentials for the models with a cloud.
	Clouds *cloudauth.Identities
	// SignIn is nil if people cannot sign in.
	SignIn *browser.SignIn
	// MachineChecks returns the checks of the machine that the gateway runs on. It may be nil.
	MachineChecks func() []probe.Check
}

// Routes declares the handler's one operation.
func (h *Handler) Routes() []router.Route {
	return []router.Route{{
		Pattern:     "POST /v1/doctor",
		Name:        "doctor",
		Summary:     "Check the credentials, the upstreams and the gateway's machine. Needs admin:policy and a key with no tenant.",
		MaxInFlight: maxInFlight,
		Handler:     router.JSON(h.serve),
	}}
}

// otherServices lists the commands by which other services check their part, and the group of each one's findings.
var otherServices = []struct {
	group   string
	command bus.Command[commands.By[commands.None], []api.SetupFinding]
}{
	{probe.Approvals, commands.CheckApprovals},
	{probe.Webhooks, commands.CheckWebhooks},
	{probe.Rails, commands.CheckRails},
}

func (h *Handler) serve(x *router.Exchange) (api.Diagnosis, error) {
	ctx := x.Context()
	registry, err := h.Registry.Authorize(ctx, x.KeyID, probe.Need)
	if err != nil {
		return api.Diagnosis{}, err
	}
	var asking sync.WaitGroup
	others := make([][]api.SetupFinding, len(otherServices))
	for i := range otherServices {
		asking.Go(func() { others[i] = h.askService(ctx, x.KeyID, i) })
	}

	var checks []probe.Check
	if h.MachineChecks != nil {
		checks = h.MachineChecks()
	}
	now := h.Registry.Now()
	checks = append(checks, probe.Known(probe.Clock, "the log", checkLogClock(now, time.Now(), h.Registry.Corrections().Describe())))
	checks = slices.Concat(checks, policyChecks(registry, now), h.modelChecks(registry.Policy), h.mcpChecks(registry), h.apiChecks(registry.Policy))
	checks = append(checks, h.identityChecks(registry.Policy)...)
	own := probe.Run(ctx, checks)
	asking.Wait()
	return api.Diagnosis{Findings: probe.Sort(append(own, slices.Concat(others...)...)), Time: time.Now().UTC()}, nil
}

// askService returns the findings of otherServices[i], or one that says why there are none.
func (h *Handler) askService(ctx context.Context, keyID string, i int) []api.SetupFinding {
	other := otherServices[i]
	findings, err := edge.Send(ctx, h.Client, keyID, other.command, commands.None{})
	if err != nil {
		failure := probe.Failure("It could not make its checks: %v.", err).WithFix("Start the service, and run remit doctor again.")
		return []api.SetupFinding{failure.Of(other.group, string(other.command.Service))}
	}
	return findings
}
