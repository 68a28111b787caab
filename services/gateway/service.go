// Package gateway is the edge: the HTTP API, the agents' NATS subjects, MCP and the model proxy. It learns whose key a secret is,
// and passes the request to the service that owns it. It decides nothing.
package gateway

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/ttlcache"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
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
	// MaxBodyBytes bounds a request, over HTTP or NATS, but for a policy or a model call.
	MaxBodyBytes = 1 << 20
	// MaxInFlight bounds the requests that are being worked on, for each route and for NATS, so that those who wait starve nobody.
	MaxInFlight = 8192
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
	*runner.Runner[*catalog.Catalog]

	stopping   <-chan struct{}
	waiters    *waiters
	fromAgents agentWork
	turns      turns
	imports    fair.Pool

	models    *modelMemory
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
		Config: config, waiters: newWaiters(), models: newModelMemory(),
		imports: fair.Pool{Limit: maxImports}, upstreams: upstreams{open: map[upstreamKey]*upstream{}},
		endings: newEndings(), joined: ttlcache.New[events.IntentKey, string](joinedMemory, maxJoined), conversations: newConversations(),
		Runner: service.NewRunner(config.Platform, bus.Gateway, catalog.New),
	}
	g.front = mcpserver.New(g.handleMCP)
	return g
}

func (g *gateway) Run(ctx context.Context, started func()) error {
	defer g.upstreams.closeAll()
	g.stopping = ctx.Done()
	parts := service.Parts{Runner: g.Runner, Workers: []func(context.Context) error{g.serveHTTP, g.watchRegistry, g.tendUpstreams}}
	err := g.subscribeNotices()
	if g.Agents != nil && err == nil {
		parts.Workers = append(parts.Workers, g.watchAgents)
		g.serveAgents(ctx)
	}
	if err != nil {
		return err
	}
	return parts.Run(ctx, g.Platform, started)
}

// authenticate returns the key with this secret. A key that was revoked a moment ago may still pass here;
// the service that gets its request catches up first, or has its judgement voided. A bad key reaches no service, and so no log.
// A key that is not known may be newer than this view, so it is looked up again after catching up. The request may be nil; otherwise its memory is claimed meanwhile.
func (g *gateway) authenticate(ctx context.Context, secret string, request *http.Request) (key *catalog.Key, err error) {
	hash := ident.HashSecret(secret)
	find := func(registry *catalog.Catalog, now time.Time) error {
		key = registry.KeyWithSecret(hash)
		if pass, isPass := strings.CutPrefix(secret, seal.PassPrefix); isPass {
			if email, genuine := g.Passes.Open(pass, now); genuine {
				key = registry.SignInKey(email, now)
			}
		}
		if key == nil || key.Status(now) != catalog.Active {
			return catalog.ErrBadKey
		}
		return nil
	}
	if err := g.Peek(find); key != nil || secret == "" {
		return key, err
	}
	if request != nil {
		claim, err := web.Admit(g.Memory, fair.Keyless("unknown keys"), request)
		defer claim.Release()
		if err != nil {
			return nil, err
		}
	}
	if err := g.CatchUp(ctx); err != nil {
		return nil, err
	}
	err = g.Peek(find)
	return key, err
}
