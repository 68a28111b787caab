package app

import (
	"context"
	"errors"
	"log/slog"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/cluster"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/secrets/secretfile"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// Up runs every service in this process until ctx ends. It also runs NATS and ClickHouse, unless the settings name
// external servers. On the first start it creates the data folder and the keys.
func Up(ctx context.Context, settings *config.Settings) error {
	return withProcess(settings, func(p *process) error {
		if err := config.CreateDataFolder(p.Data); err != nil {
			return err
		}
		if err := p.openDataFolder(); err != nil {
			return err
		}
		if err := adoptProviderKeys(); err != nil {
			return err
		}
		return p.run(ctx, cluster.Services())
	})
}

// Serve runs one service of a cluster until ctx ends. It reads only the keys that this service needs, and creates
// neither keys nor streams: SetUpCluster must have run before.
func Serve(ctx context.Context, settings *config.Settings, name events.Service) error {
	return withProcess(settings, func(p *process) error {
		if name == cluster.Console && p.GatewayURL == "" {
			return errors.New("a console in its own process needs the setting gateway_url")
		}
		if name != cluster.Console && p.usesEmbeddedNATS() {
			return errors.New("a service in its own process needs the setting nats_url")
		}
		p.onlyService = name
		p.waitForNATS = true
		if err := p.readServiceKeys(); err != nil {
			return err
		}
		return p.run(ctx, []events.Service{name})
	})
}

// run starts the named services, and returns when they have stopped. It opens the ports first, so that a port that is
// in use is reported at once and not after the log has been read.
func (p *process) run(ctx context.Context, names []events.Service) error {
	p.platform.Memory = fair.NewMemory(p.RequestMemoryMiB << 20)
	setGCDefaults()
	p.background(ctx, func(ctx context.Context) { secretfile.Watch(ctx, append(p.secrets.Files(), p.tls.Files()...)) })
	if err := p.setUpTracing(ctx); err != nil {
		return err
	}
	edge, err := p.openEdge(names)
	if err != nil {
		return err
	}
	if err := p.serveMonitor(ctx); err != nil {
		return err
	}
	// A separately run console talks only to a gateway, so it needs neither NATS nor the log.
	if p.onlyService != cluster.Console {
		if err := p.openPlatform(ctx, names); err != nil {
			return err
		}
	}
	services, err := p.newServices(ctx, names, edge)
	if err != nil {
		return err
	}
	return service.RunAll(ctx, services, func() {
		p.running.Store(&services)
		slog.Info("Remit is ready", p.readyAttrs...)
	})
}
