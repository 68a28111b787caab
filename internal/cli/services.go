package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/chengine"
	"github.com/remit-gateway/remit/internal/app/cluster"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/eventlog/logkeys"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/secrets/seal"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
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

// openEdge sets up the parts of the gateway and the console that need no log, if the process has either.
func (p *process) openEdge(names []events.Service) (edge gateway.Config, err error) {
	if !slices.Contains(names, bus.Gateway) && !slices.Contains(names, cluster.Console) {
		return edge, nil
	}
	if edge.HTTP, err = p.listen("http", p.Listen, "--listen"); err != nil {
		return edge, err
	}
	edge.TLS, edge.Passes = p.tls.Server, seal.New[string](p.consoleKey, "pass")
	if p.only != bus.Gateway {
		pages := console.Config{
			API: p.GatewayURL, TLS: p.tls.Client, Key: p.consoleKey, Passes: edge.Passes, PublicURL: p.PublicURL, Memory: p.platform.Memory,
			OIDC: console.OIDCSettings{Issuer: p.OIDCIssuer, ClientID: p.OIDCClientID, ClientSecret: p.OIDCClientSecret},
		}
		if p.only == "" {
			pages.API, pages.TLS = p.urlOf(edge.HTTP.Addr().String()), p.tls.ToItself()
		}
		if edge.Console, err = console.New(pages); err != nil {
			return edge, err
		}
	}
	if p.NATSListen == config.Off || p.only == cluster.Console {
		return edge, nil
	}
	if edge.Agents, err = gateway.ListenForAgents(p.NATSListen, p.tls.Server, p.platform.Memory); err != nil {
		return edge, fmt.Errorf("%w; choose another address, or off, with --nats-listen", err)
	}
	p.onClose(edge.Agents.Close)
	p.addresses = append(p.addresses, "nats", edge.Agents.URL())
	return edge, nil
}

// services returns them in the order of their names. Beside a gateway, the console is a part of it.
func (p *process) services(ctx context.Context, names []events.Service, edge gateway.Config) (all []service.Service, err error) {
	platform, digester := p.platform, keyring.NewDigester(p.ring.Digests)
	for _, name := range names {
		var next service.Service
		switch name {
		case events.Audit:
			next, err = p.audit(ctx)
		case events.Registry:
			next, err = p.registry()
		case events.Ledger:
			next = ledger.New(ledger.Config{Platform: platform, Digester: digester, Settings: ledger.Settings{
				RetryWindow: p.RetryWindow, HoldGrace: p.HoldGrace, RunIdle: p.RunIdle, NotesLifetime: p.NotesLifetime, PaymentMemory: p.PaymentMemory,
			}})
		case events.Authorization:
			next = authorization.New(authorization.Config{Platform: platform, Digester: digester, SigningKeys: p.signingKeys, Settings: authorization.Settings{
				RetryWindow: p.RetryWindow, MaxIntents: p.MaxIntents, RefusalsPerSecond: p.RefusalsPerSecond, NotesLifetime: p.NotesLifetime,
			}})
		case events.Approval:
			next = approval.New(approval.Config{Platform: platform, Digester: digester, Settings: approval.Settings{
				RetryWindow: p.RetryWindow, NotesLifetime: p.NotesLifetime, DeliveryPatience: p.DeliveryPatience,
				Slack: approval.SlackSettings{BotToken: p.SlackBotToken, SigningSecret: p.SlackSigningSecret, AppToken: p.SlackAppToken, APIURL: p.SlackAPIURL},
			}})
		case events.Reconciliation:
			next = reconciliation.New(reconciliation.Config{Platform: platform, Settings: reconciliation.Settings{PaymentMemory: p.PaymentMemory}})
		case events.Issuer:
			next = issuer.New(issuer.Config{Platform: platform, Digester: digester, SigningKeys: p.signingKeys, Settings: issuer.Settings{
				NotesLifetime: p.NotesLifetime, DeliveryPatience: p.DeliveryPatience, StripeAPIURL: p.StripeAPIURL, StripePoll: p.StripePoll, ChainPoll: p.ChainPoll,
				RefusalsPerSecond: p.RefusalsPerSecond,
			}})
		case bus.Gateway:
			next, err = p.gateway(edge)
		case p.only:
			next = console.Alone{Pages: edge.Console, Listener: edge.HTTP, TLS: edge.TLS, ShutdownPatience: p.ShutdownPatience}
		default:
			continue
		}
		if all = append(all, next); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (p *process) gateway(edge gateway.Config) (service.Service, error) {
	js, err := jetstream.New(p.platform.Bus.Conn)
	edge.Platform, edge.AllStarted, edge.ShutdownPatience = p.platform, func() bool { return p.running.Load() != nil }, p.ShutdownPatience
	edge.ModelDrain, edge.ApprovalHold, edge.MCPRecheck, edge.MCPCommands = p.ModelDrain, p.ApprovalHold, p.MCPRecheck, p.MCPCommands
	edge.ModelIdle, edge.HoldWait = p.ModelIdle, p.HoldWait
	edge.PrivatePaths = p.PrivatePaths()
	if len(p.MCPCommands) > 0 {
		self, _ := os.Executable() // if it is gone, there is nothing to protect
		edge.Protected.Private = append(p.PrivatePaths(), p.EnvironmentFiles()...)
		edge.Protected.Code = []string{self, cmp.Or(p.ClickHouseLibrary, chengine.DefaultLibrary())}
	}
	edge.Definitions = &mcpclient.Archive{JetStream: js, Replicas: p.NATSReplicas}
	return gateway.New(edge), err
}

// registry makes no root key when it runs by itself, or each instance would revoke the other's.
func (p *process) registry() (service.Service, error) {
	p.addresses = append(p.addresses, "root_key", p.RootKeyFile)
	if _, err := os.Stat(p.RootKeyFile); err != nil && p.only != "" {
		return nil, fmt.Errorf("read the root key: %w; %s", err, toSetUp)
	}
	secret, err := keyring.Secret(p.RootKeyFile, ident.NewRootSecret)
	return registry.New(registry.Config{Platform: p.platform, RootSecret: secret, RootFile: p.RootKeyFile}), err
}

func (p *process) audit(ctx context.Context) (service.Service, error) {
	keys, err := logkeys.New(p.ring.Checkpoints)
	if err != nil {
		return nil, err
	}
	setup := audit.Config{Platform: p.platform, Keys: keys, Settings: audit.Settings{
		CheckpointInterval: p.CheckpointInterval, DeliveryPatience: p.DeliveryPatience,
		DSN: p.ClickHouseDSN, QueryDSN: p.ClickHouseQueryDSN, Trusted: p.tls.Client.RootCAs,
	}}
	setup.LostEventsDir = filepath.Join(p.Data, "lost-events")
	if p.ClickHouseDSN == "" {
		engine, err := p.startClickHouse(ctx)
		if err != nil {
			return nil, err
		}
		setup.DSN, setup.QueryDSN, setup.Engine = engine.WriterDSN(), engine.AnalystDSN(), engine
	}
	return audit.New(setup)
}

func (p *process) startClickHouse(ctx context.Context) (*chengine.Engine, error) {
	password, err := keyring.CheckedSecret(analystPasswordPath(p.Data), rand.Text)
	if err != nil {
		return nil, err
	}
	engine, err := chengine.New(cmp.Or(p.ClickHouseLibrary, chengine.DefaultLibrary()), filepath.Join(p.Data, "clickhouse"), password)
	if err != nil {
		return nil, err
	}
	p.background(ctx, engine.Run)
	return engine, p.serveBeside(ctx, "clickhouse", p.ClickHouseListen, engine.AnalystHandler())
}

func getenv(variable string) string { return strings.TrimSpace(os.Getenv(variable)) }

// credentials names the variables that are set for the policy's credentials.
func credentials() (variables []string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "REMIT_SECRET_") && getenv(name) != "" {
			variables = append(variables, name)
		}
	}
	return variables
}
