// Package gateway is the edge: the HTTP API, the agents' NATS subjects and the model proxy. It learns whose key a secret is,
// and passes the request to the service that owns it. It decides nothing.
package gateway

import (
	"context"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/catalog"
	"github.com/remit-gateway/remit/internal/ident"
	"github.com/remit-gateway/remit/internal/runner"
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
}

type gateway struct {
	Config
	*runner.Runner[*catalog.Catalog]

	stopping   <-chan struct{}
	waiters    *waiters
	providers  *http.Client
	modelBytes *semaphore.Weighted
	imports    chan struct{}
}

// New returns the service.
func New(config Config) service.Service {
	return &gateway{
		Config: config, waiters: newWaiters(), providers: newProviderClient(), modelBytes: semaphore.NewWeighted(MaxModelBytesInFlight),
		imports: make(chan struct{}, maxImports),
		Runner: runner.New(config.Log, runner.Config[*catalog.Catalog]{
			Service: "gateway", Follows: events.Registry.Subject(), New: catalog.New, Clock: config.Clock,
		}),
	}
}

func (g *gateway) Run(ctx context.Context, started func()) error {
	parts := service.Parts{Runner: g.Runner, Prepare: g.subscribe, Workers: []func(context.Context) error{g.serveHTTP, g.watchRegistry}}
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
		if key := registry.KeyWithSecret(hash); key != nil {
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
