package issuer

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
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// Settings is what operators can tune. All of it concerns the rails.
type Settings = rail.Settings

// Config is what the issuer needs.
type Config struct {
	service.Platform
	Settings
	// Digester hides the hashes of remittance texts before they go into the log.
	Digester *keyring.Digester
	// SigningKeys holds the private keys that sign spend tokens.
	SigningKeys *payloads.Vault
}

type issuer struct {
	Config
	*runner.Runner[*state]
	signer *signing.Signer
}

// New returns the service.
func New(config Config) service.Service {
	return &issuer{
		Config: config,
		Runner: service.NewRunner(config.Platform, events.Issuer, newState),
		signer: &signing.Signer{Vault: config.SigningKeys, Type: api.SpendTokenType},
	}
}

// Run serves the commands about tokens, and the commands and workers of every rail.
func (i *issuer) Run(ctx context.Context, started func()) error {
	parts := service.Parts{
		Runner: i.Runner,
		Routes: []bus.Route{
			commands.HandToken.Handle(i.handToken),
			commands.GetToken.Handle(i.getToken),
			commands.RevokeToken.Handle(i.revokeToken),
			commands.ListTokens.Handle(i.listTokens),
			commands.CheckRails.Handle(i.doctor),
			commands.FindAffectedTokens.Handle(i.findAffectedTokens),
		},
	}
	host := &rail.Host{
		Runner:   railRunner{i.Runner},
		Settings: i.Settings,
		Payloads: i.Payloads,
		Digester: i.Digester,
		Getenv:   i.Getenv,
		Refusals: service.NewRefusalAllowance(i.RefusalsPerSecond),
	}
	for _, registered := range new(railStates).init() {
		endpoints := registered.Serve(host)
		parts.Routes = append(parts.Routes, endpoints.Routes...)
		parts.Workers = append(parts.Workers, endpoints.Workers...)
	}
	return parts.Run(ctx, i.Platform, started)
}

// railRunner implements rail.Runner. It shows the state to the rails as a rail.View, since they cannot import its type.
type railRunner struct{ *runner.Runner[*state] }

func (r railRunner) Peek(look func(rail.View, time.Time) error) error {
	return r.Runner.Peek(func(s *state, now time.Time) error { return look(s, now) })
}

func (r railRunner) DoEach(ctx context.Context, rules int, rule func(int, rail.View, time.Time) ([]events.Data, error)) error {
	return r.Runner.DoEach(ctx, rules, func(index int, s *state, now time.Time) ([]events.Data, error) { return rule(index, s, now) })
}
