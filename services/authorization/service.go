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
)

// Settings is what operators can tune.
type Settings struct {
	// RetryWindow is how long an intent is remembered after it has closed.
	RetryWindow time.Duration
	// MaxIntents bounds the intents that are remembered.
	MaxIntents int
	// NotesLifetime is how long an approval's summary is kept, unless the tool has a retention policy.
	NotesLifetime time.Duration
	// RefusalsPerSecond is the rate at which one key's refusals are recorded, once its burst is spent.
	RefusalsPerSecond int
}

// Config is what authorization needs.
type Config struct {
	service.Platform
	Settings
	Digester    *keyring.Digester
	SigningKeys *payloads.Vault
}

type authorization struct {
	Config
	*runner.Runner[*state]
	signer   *signing.Signer
	discards chan discarded
	refusals refusals
}

// New returns the service.
func New(config Config) service.Service {
	return &authorization{config, service.NewRunner(config.Platform, events.Authorization, func() *state { return newState(config.Settings) }), &signing.Signer{Store: config.SigningKeys, Type: api.PermitType}, make(chan discarded, maxDiscards), newRefusals(config.RefusalsPerSecond)}
}

func (a *authorization) Run(ctx context.Context, started func()) error {
	return service.Parts{Runner: a.Runner, Prepare: a.ensureSigningKey, Workers: []func(context.Context) error{a.followUp, a.overwrite, a.replaceRetiredKey}, Routes: []bus.Route{
		commands.Decide.Handle(a.decide), commands.Spend.Handle(a.spend), commands.GetDecision.Handle(a.getDecision),
		commands.GetJWKS.Handle(a.getJWKS), commands.RotateSigningKey.Handle(a.rotateSigningKey), commands.RetireSigningKey.Handle(a.retireSigningKey),
	}}.Run(ctx, a.Platform, started)
}
