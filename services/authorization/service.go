package authorization

import (
	"context"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/bus"
	"github.com/remit-gateway/remit/internal/catalog"
	"github.com/remit-gateway/remit/internal/commands"
	"github.com/remit-gateway/remit/internal/keyring"
	"github.com/remit-gateway/remit/internal/payloads"
	"github.com/remit-gateway/remit/internal/runner"
	"github.com/remit-gateway/remit/internal/scope"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/signing"
)

// Settings is what operators can tune.
type Settings struct {
	// RetryWindow is how long an intent is remembered after it has closed.
	RetryWindow time.Duration
	// MaxIntents bounds the intents that are remembered.
	MaxIntents int
	// NotesLifetime is how long an approval's summary is kept, unless the tool has a retention policy.
	NotesLifetime time.Duration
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
}

// New returns the service.
func New(config Config) service.Service {
	return &authorization{config, service.NewRunner(config.Platform, events.Authorization, func() *state { return newState(config.Settings) }), &signing.Signer{Store: config.SigningKeys, Type: api.PermitType}, make(chan discarded, maxDiscards)}
}

func (a *authorization) Run(ctx context.Context, started func()) error {
	return service.Parts{Runner: a.Runner, Prepare: a.ensureSigningKey, Workers: []func(context.Context) error{a.followUp, a.overwrite}, Routes: []bus.Route{
		commands.Decide.Handle(a.decide), commands.Spend.Handle(a.spend), commands.GetDecision.Handle(a.getDecision),
		commands.GetJWKS.Handle(a.getJWKS), commands.RotateSigningKey.Handle(a.rotateSigningKey),
	}}.Run(ctx, a.Platform, started)
}

func (a *authorization) getJWKS(ctx context.Context, _ commands.By[commands.None]) (api.JWKS, error) {
	return runner.Look(ctx, a.Runner, func(s *state, _ time.Time) (api.JWKS, error) { return s.signingKeys.JWKS(), nil })
}

func (a *authorization) rotateSigningKey(ctx context.Context, by commands.By[commands.None]) (api.JWKS, error) {
	operator, err := runner.Look(ctx, a.Runner, func(s *state, now time.Time) (*catalog.Key, error) {
		return s.Authorize(by.KeyID, catalog.Need{Scope: scope.AdminKeys, Global: true}, now)
	})
	if err != nil {
		return api.JWKS{}, err
	}
	if err := a.createSigningKey(ctx, operator.Actor()); err != nil {
		return api.JWKS{}, err
	}
	return a.getJWKS(ctx, by)
}

// ensureSigningKey makes the first key, or a new one if the private half of the current one has been lost.
func (a *authorization) ensureSigningKey(ctx context.Context) error {
	current, err := runner.Look(ctx, a.Runner, func(s *state, _ time.Time) (*events.SigningKeyCreated, error) {
		return s.signingKeys.Current(), nil
	})
	if err == nil && current != nil {
		_, err = a.signer.Sign(ctx, current, nil)
	}
	if (err == nil && current == nil) || errors.Is(err, payloads.ErrGone) {
		return a.createSigningKey(ctx, events.Actor{})
	}
	return err
}

func (a *authorization) createSigningKey(ctx context.Context, by events.Actor) error {
	created, err := a.signer.Create(ctx, by)
	if err != nil {
		return err
	}
	return a.Do(ctx, func(*state, time.Time) ([]events.Data, error) { return []events.Data{created}, nil })
}
