package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/election"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/schemas"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// statusTimeout limits how long a status waits for the log and the audit service. It is short, because a status is
// needed most when they do not answer.
const statusTimeout = 2 * time.Second

func (a *API) statusRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "GET /v1/status",
			Name:    "getStatus",
			Summary: "Get each instance's role and log position, and any failures. Needs admin:audit and a key with no tenant.",
			Handler: router.JSON(a.status),
		},
		{
			Pattern: "GET /healthz",
			Name:    "health",
			Summary: "Check liveness. Returns 200 while the process runs.",
			Public:  true,
			Handler: router.Static(router.MediaText, []byte("ok\n")),
		},
		{
			Pattern: "GET /readyz",
			Name:    "ready",
			Summary: "Check readiness. Returns 200 once decisions can be made.",
			Public:  true,
			Handler: router.Handler{Media: router.MediaText, Serve: a.ready},
		},
		{
			Pattern: "GET /openapi.json",
			Name:    "getOpenAPI",
			Summary: "Get this OpenAPI description.",
			Public:  true,
			Handler: router.Static(router.MediaJSON, schemas.OpenAPI),
		},
	}
}

// ready succeeds if intents can be decided. That takes authorization and the ledger, and no other service.
func (a *API) ready(x *router.Exchange) error {
	var reason string
	switch {
	case !a.Bus.IsConnected():
		reason = "NATS cannot be reached"
	case !a.Registry.Ready() || !a.AllStarted():
		reason = "it is starting"
	default:
		reason = cmp.Or(a.serviceFault(events.Authorization), a.serviceFault(events.Ledger))
	}
	if reason != "" {
		return api.CodeUnavailable.Problemf("Remit cannot make decisions just now: %s", reason)
	}
	x.Respond(router.MediaText, []byte("ready\n"))
	return nil
}

// status describes every instance, and lists what is wrong. It must work while the log is unreachable, so in that case
// it checks the key against the registry as the gateway last saw it.
func (a *API) status(x *router.Exchange) (api.Status, error) {
	ctx, cancel := context.WithTimeout(x.Context(), statusTimeout)
	defer cancel()
	logErr := a.Registry.CatchUp(ctx)
	var observing []api.Observe
	err := a.Registry.Peek(func(registry *catalog.Catalog, now time.Time) error {
		observing = registry.Policy.Observing("", now)
		_, err := registry.Authorize(x.KeyID, catalog.Need{Scope: scope.AdminAudit, Global: true}, now)
		return err
	})
	if err != nil {
		return api.Status{}, err
	}

	// An instance's lag is measured against the last position of the subject that its service follows.
	lastPositions := map[string]uint64{}
	for _, subject := range []string{events.Registry.Subject(), journal.Everything} {
		if logErr == nil {
			lastPositions[subject], logErr = a.Log.Last(ctx, subject)
		}
	}
	status := api.Status{
		LogPosition:      lastPositions[journal.Everything],
		Instances:        a.Bus.Members.Instances(),
		ClockCorrections: a.Registry.Corrections().Describe(),
		Observing:        observing,
	}
	for i, instance := range status.Instances {
		last := lastPositions[service.Follows(events.Service(instance.Service))]
		status.Instances[i].Lag = max(last, instance.Position) - instance.Position
	}

	if logErr != nil {
		status.Faults = append(status.Faults, "the log cannot be reached")
	}
	for _, name := range events.Services() {
		if fault := a.serviceFault(name); fault != "" {
			status.Faults = append(status.Faults, fault)
		}
	}
	status.Faults = append(status.Faults, clockFaults(status.Instances)...)
	if logErr == nil && a.serviceFault(events.Audit) == "" {
		if err := a.addAuditStatus(ctx, x.KeyID, &status); err != nil {
			status.Faults = append(status.Faults, err.Error())
		}
	}
	return status, nil
}

// serviceFault says why a service cannot work just now, going by its heartbeats. It returns "" if the service can.
func (a *API) serviceFault(name events.Service) string {
	active := a.Bus.Members.Leadership(name).Active
	switch {
	case active.ID == "":
		return fmt.Sprintf("%s has no active instance", name)
	case active.Fault != "":
		return fmt.Sprintf("%s cannot work: %s", name, active.Fault)
	default:
		return ""
	}
}

// clockFaults returns one message for each host whose clock disagrees with the others. It skips instances that have
// stopped sending heartbeats.
func clockFaults(instances []api.Instance) (faults []string) {
	reported := map[string]bool{}
	for _, instance := range instances {
		offset := time.Duration(instance.ClockOffsetMS) * time.Millisecond
		if !election.IsClockWrong(offset) || instance.Role == api.RoleSilent || reported[instance.Host] {
			continue
		}
		reported[instance.Host] = true
		direction := "ahead of"
		if offset < 0 {
			direction = "behind"
		}
		faults = append(faults, fmt.Sprintf("the clock of %s is %s %s the others", instance.Host, offset.Abs().Round(time.Second), direction))
	}
	return faults
}

// addAuditStatus adds the failed deliveries and the projection's progress, which only the audit service knows.
func (a *API) addAuditStatus(ctx context.Context, keyID string, status *api.Status) error {
	failed, err := edge.Send(ctx, a.Client, keyID, commands.GetFailures, commands.None{})
	if err != nil {
		return err
	}
	status.FailedDeliveries = &failed
	projection, err := edge.Send(ctx, a.Client, keyID, commands.GetProjection, commands.None{})
	if err != nil {
		return err
	}
	status.Projection = &projection
	return nil
}
