package app

import (
	"context"
	"fmt"
	"os"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/cluster"
	"github.com/remit-gateway/remit/internal/app/machine"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/eventlog/logkeys"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/consoleapi"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/probe"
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

// newServices builds the named services, in the order given.
func (p *process) newServices(ctx context.Context, names []events.Service, edge gateway.Config) ([]service.Service, error) {
	digester := keyring.NewDigester(p.ring.Digests)
	var services []service.Service
	for _, name := range names {
		var next service.Service
		var err error
		switch name {
		case events.Audit:
			next, err = p.newAudit(ctx)
		case events.Registry:
			next, err = p.newRegistry()
		case events.Ledger:
			next = p.newLedger(digester)
		case events.Authorization:
			next = p.newAuthorization(digester)
		case events.Approval:
			next = p.newApproval(digester)
		case events.Reconciliation:
			next = p.newReconciliation()
		case events.Issuer:
			next = p.newIssuer(digester)
		case bus.Gateway:
			next, err = p.newGateway(edge)
		case cluster.Console:
			if !p.isOneService() {
				continue // the gateway serves the console's pages on its own port
			}
			next = console.Standalone{Pages: edge.Console, Listener: edge.HTTP, TLS: edge.TLS, ShutdownPatience: p.ShutdownPatience}
		default:
			err = fmt.Errorf("there is no service %q", name)
		}
		if err != nil {
			return nil, err
		}
		services = append(services, next)
	}
	return services, nil
}

// newRegistry creates the root key if its file is missing. A separately run registry never does, because each of its
// instances would then make a key of its own and revoke the other's.
func (p *process) newRegistry() (service.Service, error) {
	p.readyAttrs = append(p.readyAttrs, "root_key", p.RootKeyFile)
	if _, err := os.Stat(p.RootKeyFile); err != nil && p.isOneService() {
		return nil, fmt.Errorf("read the root key: %w; %s", err, setupAdvice)
	}
	secret, err := keyring.Secret(p.RootKeyFile, ident.NewRootSecret)
	if err != nil {
		return nil, err
	}
	return registry.New(registry.Config{Platform: p.platform, RootSecret: secret, RootFile: p.RootKeyFile}), nil
}

func (p *process) newAuthorization(digester *keyring.Digester) service.Service {
	return authorization.New(authorization.Config{
		Platform:    p.platform,
		Digester:    digester,
		SigningKeys: p.signingKeys,
		Settings: authorization.Settings{
			RetryWindow:       p.RetryWindow,
			MaxIntents:        p.MaxIntents,
			RefusalsPerSecond: p.RefusalsPerSecond,
			NotesLifetime:     p.NotesLifetime,
			MemoLifetime:      p.MemoLifetime,
			PaymentMemory:     p.PaymentMemory,
		},
	})
}

func (p *process) newLedger(digester *keyring.Digester) service.Service {
	return ledger.New(ledger.Config{
		Platform: p.platform,
		Digester: digester,
		Settings: ledger.Settings{
			RetryWindow:   p.RetryWindow,
			HoldGrace:     p.HoldGrace,
			RunIdle:       p.RunIdle,
			NotesLifetime: p.NotesLifetime,
			PaymentMemory: p.PaymentMemory,
		},
	})
}

func (p *process) newApproval(digester *keyring.Digester) service.Service {
	return approval.New(approval.Config{
		Platform: p.platform,
		Digester: digester,
		Settings: approval.Settings{
			RetryWindow:      p.RetryWindow,
			NotesLifetime:    p.NotesLifetime,
			DeliveryPatience: p.DeliveryPatience,
			Slack:            p.slackSettings(),
		},
	})
}

func (p *process) slackSettings() approval.SlackSettings {
	return approval.SlackSettings{
		BotToken:      p.secrets.Setting(&p.SlackBotToken)(),
		SigningSecret: p.secrets.Setting(&p.SlackSigningSecret)(),
		AppToken:      p.secrets.Setting(&p.SlackAppToken)(),
		APIURL:        p.SlackAPIURL,
		Reload:        p.slackSettings,
	}
}

func (p *process) newIssuer(digester *keyring.Digester) service.Service {
	return issuer.New(issuer.Config{
		Platform:    p.platform,
		Digester:    digester,
		SigningKeys: p.signingKeys,
		Settings: issuer.Settings{
			NotesLifetime:     p.NotesLifetime,
			DeliveryPatience:  p.DeliveryPatience,
			StripeAPIURL:      p.StripeAPIURL,
			StripePoll:        p.StripePoll,
			ChainPoll:         p.ChainPoll,
			RefusalsPerSecond: p.RefusalsPerSecond,
		},
	})
}

func (p *process) newReconciliation() service.Service {
	return reconciliation.New(reconciliation.Config{
		Platform: p.platform,
		Settings: reconciliation.Settings{PaymentMemory: p.PaymentMemory},
	})
}

// newAudit also starts the embedded ClickHouse, unless the settings name an external server.
func (p *process) newAudit(ctx context.Context) (service.Service, error) {
	keys, err := logkeys.New(p.ring.Checkpoints)
	if err != nil {
		return nil, err
	}
	setup := audit.Config{
		Platform: p.platform,
		Keys:     keys,
		Settings: audit.Settings{
			CheckpointInterval: p.CheckpointInterval,
			DeliveryPatience:   p.DeliveryPatience,
			DSN:                p.secrets.Setting(&p.ClickHouseDSN),
			QueryDSN:           p.secrets.Setting(&p.ClickHouseQueryDSN),
			Trusted:            p.tls.Authorities,
		},
	}
	setup.LostEventsDir = p.lostEventsFolder()
	if p.ClickHouseDSN == "" {
		engine, err := p.startClickHouse(ctx)
		if err != nil {
			return nil, err
		}
		setup.Engine = engine
		setup.DSN = engine.WriterDSN
		setup.QueryDSN = engine.AnalystDSN
	}
	return audit.New(setup)
}

// newGateway completes the configuration that openEdge began.
func (p *process) newGateway(edge gateway.Config) (service.Service, error) {
	js, err := jetstream.New(p.platform.Bus.Conn)
	if err != nil {
		return nil, err
	}
	edge.Platform = p.platform
	edge.Definitions = &mcpclient.Archive{JetStream: js, Replicas: p.NATSReplicas}
	edge.ConsoleSessions = &consoleapi.Store{JetStream: js, Replicas: p.NATSReplicas}
	edge.AllStarted = func() bool { return p.running.Load() != nil }
	edge.ShutdownPatience = p.ShutdownPatience
	edge.ModelDrain = p.ModelDrain
	edge.ModelIdle = p.ModelIdle
	edge.HoldWait = p.HoldWait
	edge.ApprovalHold = p.ApprovalHold
	edge.MCPRecheck = p.MCPRecheck
	edge.MCPCommands = p.CommandSource()
	edge.MCPHomes = p.MCPHomes()
	edge.PrivatePaths = p.PrivatePaths()
	edge.MachineChecks = func() []probe.Check { return machine.Checks(p.Settings, p.isOneService()) }
	edge.Protected = p.Protected()
	edge.Protected.Code = append(edge.Protected.Code, p.clickHouseLibrary())
	return gateway.New(edge), nil
}
