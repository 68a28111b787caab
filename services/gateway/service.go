package gateway

import (
	"context"
	"net/http"
	"slices"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/web"
	"github.com/remit-gateway/remit/services/gateway/internal/browser"
	"github.com/remit-gateway/remit/services/gateway/internal/cloudauth"
	"github.com/remit-gateway/remit/services/gateway/internal/connections"
	"github.com/remit-gateway/remit/services/gateway/internal/consoleroutes"
	"github.com/remit-gateway/remit/services/gateway/internal/doctor"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/explain"
	"github.com/remit-gateway/remit/services/gateway/internal/hooks"
	"github.com/remit-gateway/remit/services/gateway/internal/httpapi"
	"github.com/remit-gateway/remit/services/gateway/internal/mcpproxy"
	"github.com/remit-gateway/remit/services/gateway/internal/modelproxy"
	"github.com/remit-gateway/remit/services/gateway/internal/natsapi"
	"github.com/remit-gateway/remit/services/gateway/internal/oauth"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
	"github.com/remit-gateway/remit/services/gateway/internal/tokenexchange"
)

// gateway holds the parts of the service. Only this package sees them all.
type gateway struct {
	config   Config
	registry *edge.Registry
	client   *edge.Client
	// stopping is closed when the gateway is told to stop, which ends every wait.
	stopping chan struct{}

	httpAPI    *httpapi.API
	mcpProxy   *mcpproxy.Proxy
	modelProxy *modelproxy.Proxy
	hooks      *hooks.Handler
	oauth      *oauth.Server
	// signIn is nil if people cannot sign in.
	signIn      *browser.SignIn
	connections *connections.Manager
	// natsAPI is nil if agents cannot connect over NATS.
	natsAPI *natsapi.API
}

// New returns the gateway service. It can be run once.
func New(config Config) service.Service {
	stopping := make(chan struct{})
	registry := &edge.Registry{
		Runner: service.NewRunner(config.Platform, bus.Gateway, catalog.New),
		Passes: config.Passes,
		Memory: config.Memory,
	}
	client := edge.NewClient(config.Bus, registry, stopping)
	g := &gateway{config: config, registry: registry, client: client, stopping: stopping}

	if config.SignIn.Issuer != "" {
		g.signIn = browser.New(browser.Config{Provider: config.SignIn, PublicURL: config.PublicURL, Key: config.SealKey})
	}
	g.connections = connections.New(connections.Config{Registry: registry, Client: client, SignIn: g.signIn, Getenv: config.Getenv})
	g.oauth = oauth.New(oauth.Config{
		Registry:  registry,
		Client:    client,
		SignIn:    g.signIn,
		Exchanger: tokenexchange.New(registry, client, config.Getenv),
		Key:       config.SealKey,
		Offline:   config.OAuthOffline,
	})
	var disconnectEndedKeys func()
	if config.Agents != nil {
		g.natsAPI = natsapi.New(config.Agents, registry, client, config.ShutdownPatience)
		disconnectEndedKeys = g.natsAPI.DisconnectEndedKeys
	}
	g.httpAPI = httpapi.New(httpapi.Config{
		Registry:    registry,
		Client:      client,
		Bus:         config.Bus,
		Log:         config.Log,
		AllStarted:  config.AllStarted,
		Connections: g.connections,
		AfterRevoke: disconnectEndedKeys,
	})
	g.mcpProxy = mcpproxy.New(mcpproxy.Config{
		Registry:     registry,
		Client:       client,
		Getenv:       config.Getenv,
		Stopping:     stopping,
		DefaultWait:  config.ApprovalHold,
		MaxListAge:   config.MCPRecheck,
		Commands:     config.MCPCommands,
		Homes:        config.MCPHomes,
		Protected:    config.Protected,
		Definitions:  config.Definitions,
		WriteProblem: g.oauth.WriteMCPProblem,
		Connections:  g.connections,
	})
	g.modelProxy = modelproxy.New(modelproxy.Config{
		Registry:   registry,
		Client:     client,
		Getenv:     config.Getenv,
		Stopping:   stopping,
		Clouds:     cloudauth.New(),
		ModelDrain: config.ModelDrain,
		ModelIdle:  config.ModelIdle,
		HoldWait:   config.HoldWait,
	})
	g.hooks = hooks.New(hooks.Config{
		Registry:     registry,
		Client:       client,
		MCP:          g.mcpProxy,
		DefaultWait:  config.ApprovalHold,
		PrivatePaths: config.PrivatePaths,
	})
	return g
}

// Ready reports whether the gateway has read the registry's events.
func (g *gateway) Ready() bool { return g.registry.Ready() }

// Run serves until the context ends.
func (g *gateway) Run(ctx context.Context, started func()) error {
	defer g.connections.Close()
	defer g.mcpProxy.Close()
	context.AfterFunc(ctx, func() { close(g.stopping) })

	workers := []func(context.Context) error{g.serveHTTP, g.client.WatchRegistry, g.mcpProxy.Maintain, g.connections.Maintain}
	var notifyAgent func(events.IntentKey)
	if g.natsAPI != nil {
		workers = append(workers, g.natsAPI.Maintain)
		notifyAgent = g.natsAPI.NotifyReady
	}
	if err := g.client.SubscribeReady(notifyAgent); err != nil {
		return err
	}
	if g.natsAPI != nil {
		g.natsAPI.Start(ctx)
	}
	return service.Parts{Runner: g.registry.Runner, Workers: workers}.Run(ctx, g.config.Platform, started)
}

func (g *gateway) serveHTTP(ctx context.Context) error {
	forConsole := consoleroutes.Routes(g.config.SealKey, g.client, g.config.ConsoleSessions) // these are not in openapi.json
	mux := router.New(append(g.routes(), forConsole...), g.registry, g.config.Memory)
	modelproxy.RefuseOtherPaths(mux)
	if g.config.Console != nil {
		mux.Handle("/console/", g.config.Console)
		mux.Handle("GET /{$}", http.RedirectHandler("/console/", http.StatusFound))
	}
	return web.Serve(ctx, g.config.HTTP, g.config.TLS, mux, g.config.ShutdownPatience)
}

func (g *gateway) routes() []Route {
	explainer := &explain.Handler{Registry: g.registry, Client: g.client, Getenv: g.config.Getenv}
	checker := &doctor.Handler{
		Registry: g.registry, Client: g.client, MCP: g.mcpProxy, Getenv: g.config.Getenv, MachineChecks: g.config.MachineChecks,
		Clouds: g.modelProxy.Clouds, SignIn: g.signIn,
	}
	return slices.Concat(g.httpAPI.Routes(), explainer.Routes(), checker.Routes(), g.modelProxy.Routes(), g.mcpProxy.Routes(), g.hooks.Routes(),
		g.connections.Routes(), g.signIn.Routes(), g.oauth.Routes())
}

// Route declares one HTTP operation.
type Route = router.Route

// Routes lists every HTTP operation, so that /openapi.json can be generated. The handlers are not connected to
// anything, and must not be called.
func Routes() []Route {
	unconnected := gateway{
		httpAPI:     new(httpapi.API),
		mcpProxy:    new(mcpproxy.Proxy),
		modelProxy:  new(modelproxy.Proxy),
		hooks:       new(hooks.Handler),
		oauth:       new(oauth.Server),
		connections: new(connections.Manager),
	}
	return unconnected.routes()
}
