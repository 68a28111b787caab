package authorization

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/secrets/signing"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/authorization/internal/refusals"
)

// Settings holds authorization's settings that operators can tune.
type Settings struct {
	// RetryWindow is how long an intent is remembered after it has closed.
	RetryWindow time.Duration
	// MaxIntents limits the intents that are remembered, over all tenants.
	MaxIntents int
	// NotesLifetime is how long an approval's summary is kept, unless the tool has a retention policy.
	NotesLifetime time.Duration
	// MemoLifetime is how long a purchase's memo and order reference are kept.
	MemoLifetime time.Duration
	// PaymentMemory is how long a recurring task remembers a purchase that was denied.
	PaymentMemory time.Duration
	// RefusalsPerSecond limits the rate at which one key's refusals are recorded, once it has used up its burst.
	RefusalsPerSecond int
}

// Config holds authorization's dependencies and settings.
type Config struct {
	service.Platform
	Settings
	// Digester turns hashes of arguments into the keyed digests that the log holds, and back.
	Digester *keyring.Digester
	// SigningKeys stores the private keys that sign permits.
	SigningKeys *payloads.Vault
}

// rebuildPollInterval is how long a worker sleeps before it tries again while the runner is rebuilding its state.
const rebuildPollInterval = 50 * time.Millisecond

// authorization is the running service. Its methods are the command handlers and the workers.
type authorization struct {
	Config
	*runner.Runner[*state]
	signer, observedSigner *signing.Signer
	discards               chan discardedPayload
	refusals               refusals.Limiter
}

// New returns the authorization service.
func New(config Config) service.Service {
	empty := func() *state { return newState(config.Settings) }
	return &authorization{
		Config:         config,
		Runner:         service.NewRunner(config.Platform, events.Authorization, empty),
		signer:         &signing.Signer{Vault: config.SigningKeys, Type: api.PermitType},
		observedSigner: &signing.Signer{Vault: config.SigningKeys, Type: api.ObservedPermitType},
		discards:       make(chan discardedPayload, maxDiscards),
		refusals:       refusals.NewLimiter(config.RefusalsPerSecond),
	}
}

// Run implements service.Service.
func (a *authorization) Run(ctx context.Context, started func()) error {
	parts := service.Parts{
		Runner:  a.Runner,
		Prepare: a.ensureSigningKey,
		Workers: []func(context.Context) error{a.announceChanges, a.deleteDiscarded, a.replaceRetiredKey},
		Routes: []bus.Route{
			commands.Decide.Handle(a.decide),
			commands.Spend.Handle(a.spend),
			commands.GetDecision.Handle(a.getDecision),
			commands.ExplainJudgement.Handle(a.explain),
			commands.GetJWKS.Handle(a.getJWKS),
			commands.RotateSigningKey.Handle(a.rotateSigningKey),
			commands.RetireSigningKey.Handle(a.retireSigningKey),
		},
	}
	return parts.Run(ctx, a.Platform, started)
}
