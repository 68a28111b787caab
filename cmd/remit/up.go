package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/config"
	"github.com/remit-gateway/remit/internal/ident"
	"github.com/remit-gateway/remit/internal/keyring"
	"github.com/remit-gateway/remit/internal/mcpclient"
	"github.com/remit-gateway/remit/internal/seal"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/services/approval"
	"github.com/remit-gateway/remit/services/audit"
	"github.com/remit-gateway/remit/services/authorization"
	"github.com/remit-gateway/remit/services/console"
	"github.com/remit-gateway/remit/services/gateway"
	"github.com/remit-gateway/remit/services/issuer"
	"github.com/remit-gateway/remit/services/ledger"
	"github.com/remit-gateway/remit/services/reconciliation"
	"github.com/remit-gateway/remit/services/registry"
)

func upCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "up", Short: "Run Remit: every service, NATS and ClickHouse", Args: cobra.NoArgs,
		Long: "Run Remit: every service, NATS and ClickHouse.\n\nEach flag is also a variable (--nats-url is REMIT_NATS_URL) and a key of the settings file (nats_url).",
		RunE: func(command *cobra.Command, _ []string) error {
			settings, err := config.Load(command.Flags())
			if err != nil {
				return err
			}
			slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
			go paceCollections(command.Context())
			p := &process{Settings: settings}
			defer p.close()
			return p.up(command.Context())
		},
	}
	config.AddFlags(command.Flags())
	return command
}

// process is what `remit up` has opened.
type process struct {
	*config.Settings
	ring    *keyring.Keyring
	closers []func()
	// addresses is shown once Remit is ready.
	addresses []any
}

func (p *process) onClose(closer func()) { p.closers = append(p.closers, closer) }

func (p *process) close() {
	for _, closer := range slices.Backward(p.closers) {
		closer()
	}
}

func (p *process) up(ctx context.Context) error {
	if err := p.openDataFolder(); err != nil {
		return err
	}
	edge, err := p.listen()
	if err != nil {
		return err
	}
	edge.Passes = seal.New[string](p.ring.Console, "pass")
	if edge.Console, err = console.New(console.Config{
		API: "http://" + edge.HTTP.Addr().String(), Key: p.ring.Console, Passes: edge.Passes, PublicURL: p.PublicURL,
		OIDC: console.OIDCSettings{Issuer: p.OIDCIssuer, ClientID: p.OIDCClientID, ClientSecret: p.OIDCClientSecret},
	}); err != nil {
		return err
	}
	behind, platform, err := p.services(ctx)
	if err != nil {
		return err
	}
	var started atomic.Bool
	js, err := jetstream.New(platform.Bus)
	if err != nil {
		return err
	}
	edge.ModelDrain, edge.ApprovalHold, edge.MCPRecheck, edge.MCPCommands = p.ModelDrain, p.ApprovalHold, p.MCPRecheck, p.MCPCommands
	edge.Definitions = &mcpclient.Archive{JetStream: js, Replicas: p.NATSReplicas}
	edge.Platform, edge.CanDecide = platform, func() bool {
		return started.Load() && !slices.ContainsFunc(behind, func(s service.Service) bool { return !s.Ready() })
	}
	return service.RunAll(ctx, append(slices.Clone(behind), gateway.New(edge)), func() {
		slog.Info("Remit is ready", append(p.addresses, "root_key", p.rootKeyPath())...)
		started.Store(true)
	})
}

func (p *process) rootKeyPath() string { return filepath.Join(p.Data, "admin.key") }

// listen takes the ports first, so that one which is in use is reported before the log is replayed.
func (p *process) listen() (edge gateway.Config, err error) {
	if edge.HTTP, err = net.Listen("tcp", p.Listen); err != nil {
		return edge, fmt.Errorf("%w; choose another address with --listen", err)
	}
	p.onClose(func() { _ = edge.HTTP.Close() })
	p.addresses = append(p.addresses, "http", "http://"+edge.HTTP.Addr().String())
	if p.NATSListen == config.Off {
		return edge, nil
	}
	if edge.Agents, err = gateway.ListenForAgents(p.NATSListen); err != nil {
		return edge, fmt.Errorf("%w; choose another address, or off, with --nats-listen", err)
	}
	p.onClose(edge.Agents.Close)
	p.addresses = append(p.addresses, "nats", edge.Agents.URL())
	return edge, nil
}

// services returns those behind the gateway, in the reverse of the order in which they stop: audit signs last.
func (p *process) services(ctx context.Context) ([]service.Service, service.Platform, error) {
	platform, signingKeys, err := p.openNATS(ctx)
	if err != nil {
		return nil, platform, err
	}
	rootSecret, err := keyring.Secret(p.rootKeyPath(), ident.NewSecret)
	if err != nil {
		return nil, platform, err
	}
	auditor, err := p.audit(ctx, platform)
	digester := keyring.NewDigester(p.ring.Digests)
	return []service.Service{
		auditor,
		registry.New(registry.Config{Platform: platform, RootSecret: rootSecret}),
		ledger.New(ledger.Config{Platform: platform, Digester: digester, Settings: ledger.Settings{
			RetryWindow: p.RetryWindow, HoldGrace: p.HoldGrace, RunIdle: p.RunIdle, NotesLifetime: p.NotesLifetime, PaymentMemory: p.PaymentMemory,
		}}),
		authorization.New(authorization.Config{Platform: platform, Digester: digester, SigningKeys: signingKeys, Settings: authorization.Settings{
			RetryWindow: p.RetryWindow, MaxIntents: p.MaxIntents, NotesLifetime: p.NotesLifetime,
		}}),
		approval.New(approval.Config{Platform: platform, Digester: digester, Settings: approval.Settings{
			RetryWindow: p.RetryWindow, NotesLifetime: p.NotesLifetime, DeliveryPatience: p.DeliveryPatience,
			Slack: approval.SlackSettings{BotToken: p.SlackBotToken, SigningSecret: p.SlackSigningSecret, AppToken: p.SlackAppToken, APIURL: p.SlackAPIURL},
		}}),
		reconciliation.New(reconciliation.Config{Platform: platform, Settings: reconciliation.Settings{PaymentMemory: p.PaymentMemory}}),
		issuer.New(issuer.Config{Platform: platform, Digester: digester, SigningKeys: signingKeys, Settings: issuer.Settings{
			NotesLifetime: p.NotesLifetime, DeliveryPatience: p.DeliveryPatience, StripeAPIURL: p.StripeAPIURL, StripePoll: p.StripePoll, ChainPoll: p.ChainPoll,
		}}),
	}, platform, err
}

func (p *process) audit(ctx context.Context, platform service.Platform) (service.Service, error) {
	signer, verifierKey, err := p.ring.CheckpointKeys()
	if err != nil {
		return nil, err
	}
	setup := audit.Config{Platform: platform, Signer: signer, VerifierKey: verifierKey, Settings: audit.Settings{
		CheckpointInterval: p.CheckpointInterval, DeliveryPatience: p.DeliveryPatience, DSN: p.ClickHouseDSN, QueryDSN: p.ClickHouseQueryDSN,
	}}
	if p.ClickHouseDSN == "" {
		engine, err := p.startClickHouse(ctx)
		if err != nil {
			return nil, err
		}
		setup.DSN, setup.QueryDSN, setup.ExplainOutage = engine.WriterDSN(), engine.AnalystDSN(), engine.Fault
	}
	return audit.New(setup)
}
