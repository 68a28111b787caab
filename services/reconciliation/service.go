package reconciliation

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ttlcache"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// Settings is what operators can tune.
type Settings struct {
	// PaymentMemory is how long the service remembers a rail's report, and a resolved exception with its note.
	PaymentMemory time.Duration
}

// Config is what the service needs.
type Config struct {
	service.Platform
	Settings
}

type reconciler struct {
	Config
	*runner.Runner[*state]
	// batchSlot is a semaphore that admits one batch of records at a time. Several at once could exceed the runner's
	// limit on uncommitted events.
	batchSlot chan struct{}
	// dryRuns holds the dry runs that may get another batch. Only the holder of batchSlot may use one.
	dryRuns *ttlcache.Map[string, *dryRun]
}

// New returns the service.
func New(config Config) service.Service {
	return &reconciler{
		Config:    config,
		Runner:    service.NewRunner(config.Platform, events.Reconciliation, func() *state { return newState(config.Settings) }),
		batchSlot: make(chan struct{}, 1),
		dryRuns:   ttlcache.New[string, *dryRun](dryRunIdle, maxDryRuns),
	}
}

func (r *reconciler) Run(ctx context.Context, started func()) error {
	parts := service.Parts{
		Runner: r.Runner,
		Routes: []bus.Route{
			commands.Reconcile.Handle(r.reconcile),
			commands.ListExceptions.Handle(r.listExceptions),
			commands.ResolveExceptions.Handle(r.resolveExceptions),
			commands.WithdrawRecord.Handle(r.withdrawRecord),
			commands.MatchException.Handle(r.matchException),
		},
	}
	return parts.Run(ctx, r.Platform, started)
}
