// Package gateway is the edge: the HTTP API, the agents' NATS subjects, MCP and the model proxy. It learns whose key a secret is,
// and passes the request to the service that owns it. It decides nothing.
package gateway

import (
	"context"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/catalog"
	"github.com/remit-gateway/remit/internal/ident"
	"github.com/remit-gateway/remit/internal/mcpclient"
	"github.com/remit-gateway/remit/internal/mcpfront"
	"github.com/remit-gateway/remit/internal/recent"
	"github.com/remit-gateway/remit/internal/runner"
	"github.com/remit-gateway/remit/internal/seal"
	"github.com/remit-gateway/remit/internal/service"
)

const (
	// MaxBodyBytes bounds a request, over HTTP or NATS, but for a policy or a model call.
	MaxBodyBytes = 1 << 20
	// MaxInFlight bounds the requests that are being worked on, for each route and for NATS, so that those who wait starve nobody.
	MaxInFlight = 8192
)

// Config is what the gateway needs.
type Config struct {
	service.Platform
	HTTP net.Listener
	// Agents is the agents' NATS server, or nil for none.
	Agents *AgentServer
	// CanDecide reports whether the services behind the gateway are ready.
	CanDecide func() bool
	// ModelDrain is how long a model's answer is still read, for its usage, after its caller has gone.
	ModelDrain time.Duration
	// ApprovalHold is how long a pending call is held, over MCP or in a hook, unless its caller says.
	ApprovalHold time.Duration
	// MCPRecheck is how old a server's list may be when a call is checked against its pin.
	MCPRecheck  time.Duration
	MCPCommands []mcpclient.Command
	Definitions *mcpclient.Archive
	// Console, if set, serves /console/. Passes opens its word on who has signed in.
	Console http.Handler
	Passes  seal.Sealer[string]
}

type gateway struct {
	Config
	*runner.Runner[*catalog.Catalog]

	stopping   <-chan struct{}
	waiters    *waiters
	modelBytes *semaphore.Weighted
	imports    chan struct{}

	front     *mcpfront.Front
	upstreams upstreams
	endings   endings
	// joined gives the intent of a hook's call that has had to wait, by the call's own id.
	joined *recent.Map[events.IntentKey, string]
}

// New returns the service.
func New(config Config) service.Service {
	g := &gateway{
		Config: config, waiters: newWaiters(), modelBytes: semaphore.NewWeighted(MaxModelBytesInFlight),
		imports: make(chan struct{}, maxImports), upstreams: upstreams{open: map[upstreamKey]*upstream{}},
		endings: newEndings(), joined: recent.New[events.IntentKey, string](joinedMemory, maxJoined),
		Runner: runner.New(config.Log, runner.Config[*catalog.Catalog]{
			Service: "gateway", Follows: events.Registry.Subject(), New: catalog.New, Clock: config.Clock,
		}),
	}
	g.front = mcpfront.New(g.handleMCP)
	return g
}

func (g *gateway) Run(ctx context.Context, started func()) error {
	defer g.upstreams.closeAll()
	parts := service.Parts{Runner: g.Runner, Prepare: g.subscribe, Workers: []func(context.Context) error{g.serveHTTP, g.watchRegistry, g.tendUpstreams}}
	if g.Agents != nil {
		parts.Workers = append(parts.Workers, g.watchAgents)
	}
	return parts.Run(ctx, g.Bus, started)
}

func (g *gateway) subscribe(ctx context.Context) error {
	g.stopping = ctx.Done()
	if err := g.subscribeNotices(); err != nil || g.Agents == nil {
		return err
	}
	return g.subscribeAgents(ctx)
}

// authenticate returns the id of the key with this secret. A key that was revoked a moment ago may still pass here;
// the service that gets its request catches up first, or has its judgement voided.
func (g *gateway) authenticate(ctx context.Context, secret string) (keyID string, err error) {
	hash := ident.HashSecret(secret)
	find := func(registry *catalog.Catalog, now time.Time) error {
		key := registry.KeyWithSecret(hash)
		if pass, isPass := strings.CutPrefix(secret, seal.PassPrefix); isPass && g.Console != nil {
			if email, genuine := g.Passes.Open(pass, now); genuine {
				key = registry.SignInKey(email, now)
			}
		}
		if key != nil {
			keyID = key.KeyID
		}
		_, err := registry.Usable(keyID, now)
		return err
	}
	if err := g.Peek(find); keyID != "" || secret == "" {
		return keyID, err
	}
	if err := g.CatchUp(ctx); err != nil { // the key may be newer than this view
		return "", err
	}
	err = g.Peek(find)
	return keyID, err
}
