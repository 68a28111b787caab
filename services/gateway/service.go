// Package gateway is the edge: the HTTP API, the agents' NATS subjects, MCP and the model proxy. It learns whose key a secret is,
// and passes the request to the service that owns it. It decides nothing.
package gateway

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/modelproxy"
	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ttlcache"
	"github.com/remit-gateway/remit/internal/secrets/seal"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/mcpserver"
	"github.com/remit-gateway/remit/internal/transport/sandbox"
	"github.com/remit-gateway/remit/internal/transport/web"
)

const (
	// MaxInFlight limits the requests that one route, or NATS, serves at once.
	MaxInFlight = edge.MaxInFlight
	// MaxAsking limits the commands of one kind that are in flight for one tenant.
	MaxAsking = edge.MaxTenantCommands
)

// Config is what the gateway needs.
type Config struct {
	service.Platform
	HTTP net.Listener
	// TLS, if set, is spoken on it.
	TLS *tls.Config
	// Agents is the agents' NATS server, or nil for none.
	Agents *AgentServer
	// AllStarted reports whether all the services of this process have.
	AllStarted func() bool
	// ShutdownPatience is how long requests that are under way may go on once the gateway is told to stop.
	ShutdownPatience time.Duration
	// ModelDrain is how long a model's answer is still read, for its usage, after its caller has gone.
	ModelDrain time.Duration
	// ModelIdle is how long a model's provider may send nothing.
	ModelIdle time.Duration
	// HoldWait is how long a model call waits for other calls' holds, while none of its run's calls settles.
	HoldWait time.Duration
	// ApprovalHold is how long a pending call is held, over MCP or in a hook, unless its caller says.
	ApprovalHold time.Duration
	// MCPRecheck is how old a server's list may be when a call is checked against its pin.
	MCPRecheck  time.Duration
	MCPCommands []mcpclient.Command
	Definitions *mcpclient.Archive
	// Protected is what the sandboxes of stdio servers keep from them.
	Protected sandbox.Protected
	// PrivatePaths are the absolute paths of Remit's own data and keys, which conditions can keep a coding agent out of.
	PrivatePaths []string
	// Console, if set, serves /console/. Passes opens its word on who has signed in.
	Console http.Handler
	Passes  seal.Sealer[string]
}

type gateway struct {
	Config
	*edge.Registry

	client     *edge.Client
	stopping   chan struct{}
	fromAgents agentWork
	imports    fair.Pool

	models    *modelproxy.Proxy
	front     *mcpserver.Front
	upstreams upstreams
	endings   endings
	// joined gives the intent of a hook's call that has had to wait, by the call's own id.
	joined        *ttlcache.Map[events.IntentKey, string]
	conversations conversations
}

// New returns the service.
func New(config Config) service.Service {
	g := &gateway{
		Config: config, stopping: make(chan struct{}),
		imports: fair.Pool{Limit: maxImports}, upstreams: upstreams{open: map[upstreamKey]*upstream{}},
		endings: newEndings(), joined: ttlcache.New[events.IntentKey, string](joinedMemory, maxJoined), conversations: newConversations(),
		Registry: &edge.Registry{Runner: service.NewRunner(config.Platform, bus.Gateway, catalog.New), Passes: config.Passes, Memory: config.Memory},
	}
	g.client = edge.NewClient(config.Bus, g.Registry, g.stopping)
	g.models = modelproxy.New(modelproxy.Config{
		Registry: g.Registry, Client: g.client, Getenv: config.Getenv, Stopping: g.stopping,
		ModelDrain: config.ModelDrain, ModelIdle: config.ModelIdle, HoldWait: config.HoldWait,
	})
	g.front = mcpserver.New(g.handleMCP)
	return g
}

func (g *gateway) Run(ctx context.Context, started func()) error {
	defer g.upstreams.closeAll()
	context.AfterFunc(ctx, func() { close(g.stopping) })
	parts := service.Parts{Runner: g.Runner, Workers: []func(context.Context) error{g.serveHTTP, g.client.WatchRegistry, g.tendUpstreams}}
	if err := g.client.SubscribeReady(g.notifyReady); err != nil {
		return err
	}
	if g.Agents != nil {
		parts.Workers = append(parts.Workers, g.watchAgents)
		g.serveAgents(ctx)
	}
	return parts.Run(ctx, g.Platform, started)
}

func (g *gateway) serveHTTP(ctx context.Context) error {
	mux := router.New(g.routes(), g.Registry, g.Config.Memory)
	modelproxy.RefuseOtherPaths(mux)
	if g.Console != nil {
		mux.Handle("/console/", g.Console)
		mux.Handle("GET /{$}", http.RedirectHandler("/console/", http.StatusFound))
	}
	return web.Serve(ctx, g.HTTP, g.TLS, mux, g.ShutdownPatience)
}
