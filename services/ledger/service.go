package ledger

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/ledger/internal/replay"
)

// Settings holds the ledger's settings that operators can tune.
type Settings struct {
	// RetryWindow is how long a call is remembered after it has been charged.
	RetryWindow time.Duration
	// HoldGrace is how long a hold outlasts its call's timeout.
	HoldGrace time.Duration
	// RunIdle is how long a run stays open without a call.
	RunIdle time.Duration
	// NotesLifetime is how long error texts and rollback references are kept, unless the tool has a retention policy.
	NotesLifetime time.Duration
	// PaymentMemory is how long a task is remembered after it has closed, and a recurring task's token after it has ended.
	PaymentMemory time.Duration
}

// Config holds the ledger's dependencies and settings.
type Config struct {
	service.Platform
	Settings
	Digester *keyring.Digester
}

// ledger is the running service. Its methods are the command handlers.
type ledger struct {
	Config
	*runner.Runner[*state]
	replays *replay.Jobs
	// serviceCtx ends when the service stops. Replays run under it, because they outlive the command that starts them.
	serviceCtx context.Context
}

// New returns the budget-ledger service.
func New(config Config) service.Service {
	empty := func() *state {
		s := newState(config.Settings)
		s.digests = newDigestKeys(config.Digester)
		return s
	}
	return &ledger{
		Config:  config,
		Runner:  service.NewRunner(config.Platform, events.Ledger, empty),
		replays: replay.NewJobs(config.Log, config.Payloads),
	}
}

// Run implements service.Service. No route decides an intent: the runner does that by calling state.Due.
func (l *ledger) Run(ctx context.Context, started func()) error {
	l.serviceCtx = ctx
	parts := service.Parts{
		Runner: l.Runner,
		Routes: []bus.Route{
			commands.Complete.Handle(l.complete),
			commands.ListBudgets.Handle(l.listBudgets),
			commands.ExplainLimits.Handle(l.explain),
			commands.FindStored.Handle(l.findStored),
			commands.OpenTask.Handle(l.openTask),
			commands.TopUpTask.Handle(l.topUpTask),
			commands.ExtendTask.Handle(l.extendTask),
			commands.GetTask.Handle(l.getTask),
			commands.CloseTask.Handle(l.closeTask),
			commands.ListTasks.Handle(l.listTasks),
			commands.StartReplay.Handle(l.startReplay),
			commands.GetReplay.Handle(l.getReplay),
			commands.ListDisputes.Handle(l.listDisputes),
			commands.CorrectCost.Handle(l.correctCost),
		},
	}
	return parts.Run(ctx, l.Platform, started)
}
