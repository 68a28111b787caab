package gateway

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/election"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// statusPatience keeps a status quick when it is needed most.
const statusPatience = 2 * time.Second

// faultOf says why a service cannot work just now, or is empty.
func (g *gateway) faultOf(name events.Service) string {
	switch active := g.Bus.Members.Leadership(name).Active; {
	case active.ID == "":
		return fmt.Sprintf("%s has no active instance", name)
	case active.Fault != "":
		return fmt.Sprintf("%s cannot work: %s", name, active.Fault)
	default:
		return ""
	}
}

// ready does not ask after the services without which calls can still be decided.
func (g *gateway) ready(x *router.Exchange) error {
	fault := cmp.Or(g.faultOf(events.Authorization), g.faultOf(events.Ledger))
	if !g.Bus.IsConnected() {
		fault = "NATS cannot be reached"
	} else if !g.Ready() || !g.AllStarted() {
		fault = "it is starting"
	}
	if fault != "" {
		return api.CodeUnavailable.Problemf("Remit cannot make decisions just now: %s", fault)
	}
	x.Respond(router.MediaText, []byte("ready\n"))
	return nil
}

// status judges the key by the registry as the gateway last saw it, so that it answers while the log is away.
func (g *gateway) status(x *router.Exchange) error {
	ctx, cancel := context.WithTimeout(x.Context(), statusPatience)
	defer cancel()
	logErr := g.CatchUp(ctx)
	if err := g.Peek(func(registry *catalog.Catalog, now time.Time) error {
		_, err := registry.Authorize(x.KeyID, catalog.Need{Scope: scope.AdminAudit, Global: true}, now)
		return err
	}); err != nil {
		return err
	}
	var status api.Status
	ends := map[string]uint64{}
	for _, part := range []string{events.Registry.Subject(), journal.Everything} {
		if logErr == nil {
			ends[part], logErr = g.Log.Last(ctx, part)
		}
	}
	if status.LogPosition, status.Instances = ends[journal.Everything], g.Bus.Members.Instances(); logErr != nil {
		status.Faults = append(status.Faults, "the log cannot be reached")
	}
	for i, instance := range status.Instances {
		status.Instances[i].Lag = max(ends[service.Follows(events.Service(instance.Service))], instance.Position) - instance.Position
	}
	for _, name := range events.Services() {
		if fault := g.faultOf(name); fault != "" {
			status.Faults = append(status.Faults, fault)
		}
	}
	status.Faults, status.ClockCorrections = append(status.Faults, clockFaults(status.Instances)...), g.Corrections().Describe()
	if logErr == nil && g.faultOf(events.Audit) == "" {
		g.addAudit(ctx, x.KeyID, &status)
	}
	return x.RespondJSON(status)
}

// clockFaults names each machine whose clock is wrong.
func clockFaults(instances []api.Instance) (faults []string) {
	named := map[string]bool{}
	for _, instance := range instances {
		offset, direction := time.Duration(instance.ClockOffsetMS)*time.Millisecond, "ahead of"
		if !election.IsClockWrong(offset) || instance.Role == api.RoleSilent || named[instance.Host] {
			continue
		} else if offset < 0 {
			direction = "behind"
		}
		named[instance.Host] = true
		faults = append(faults, fmt.Sprintf("the clock of %s is %s %s the others", instance.Host, offset.Abs().Round(time.Second), direction))
	}
	return faults
}

func (g *gateway) addAudit(ctx context.Context, keyID string, status *api.Status) {
	failed, err := edge.Send(ctx, g.client, keyID, commands.GetFailures, commands.None{})
	if err == nil {
		var projection api.Projection
		status.FailedDeliveries = &failed
		if projection, err = edge.Send(ctx, g.client, keyID, commands.GetProjection, commands.None{}); err == nil {
			status.Projection = &projection
			return
		}
	}
	status.Faults = append(status.Faults, err.Error())
}
