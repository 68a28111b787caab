package approval

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// Settings are what operators can configure.
type Settings struct {
	// RetryWindow is how long an agent can retry an intent. Edited arguments are kept long enough for such a retry.
	RetryWindow time.Duration
	// NotesLifetime is how long summaries and comments are kept, unless the tool has its own retention.
	NotesLifetime time.Duration
	// DeliveryPatience is how long the delivery of a card is retried before the service gives up on it.
	DeliveryPatience time.Duration

	Slack SlackSettings
}

// Config is what the service needs to run.
type Config struct {
	service.Platform
	Settings
	// Digester converts between the hash of some arguments and the keyed digest that the log has in its place.
	Digester *keyring.Digester
}

// approvalService does the service's I/O. It reads and changes the state only through the runner.
type approvalService struct {
	Config
	*runner.Runner[*state]
}

// New returns the approval service.
func New(config Config) service.Service {
	return &approvalService{Config: config, Runner: service.NewRunner(config.Platform, events.Approval, newState)}
}

// Run serves commands, delivers cards and listens to every channel, until the context ends.
func (svc *approvalService) Run(ctx context.Context, started func()) error {
	cards := newCardWorker(svc)
	parts := service.Parts{
		Runner:  svc.Runner,
		Workers: []func(context.Context) error{cards.run},
		Routes: []bus.Route{
			commands.ListApprovals.Handle(svc.list),
			commands.GetApproval.Handle(svc.get),
			commands.GetApprovalArguments.Handle(svc.getArguments),
			commands.DecideApproval.Handle(svc.decide),
			commands.ListStanding.Handle(svc.listStanding),
			commands.WithdrawStanding.Handle(svc.withdrawStanding),
			commands.Answer.Handle(svc.answer),
			commands.CheckApprovals.Handle(svc.doctor),
			commands.FindAffectedVotes.Handle(svc.findAffectedVotes),
		},
	}
	for _, registered := range channels {
		ch := registered.new(svc.Settings, channelHandler{svc})
		cards.addChannel(registered.Binding, ch)
		parts.Routes = append(parts.Routes, ch.Routes()...)
		parts.Workers = append(parts.Workers, ch.Listen)
	}
	return parts.Run(ctx, svc.Platform, started)
}
