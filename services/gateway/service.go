// Package gateway is the edge: the HTTP API and the agents' NATS subjects. It learns whose key a secret is,
// and passes the request to the service that owns it. It decides nothing.
package gateway

import (
	"context"
	"net"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/catalog"
	"github.com/remit-gateway/remit/internal/ident"
	"github.com/remit-gateway/remit/internal/runner"
	"github.com/remit-gateway/remit/internal/service"
)

const (
	// MaxBodyBytes bounds a request, over HTTP or NATS, but for a policy.
	MaxBodyBytes = 1 << 20
	// MaxInFlight bounds the requests that are being worked on, over HTTP and again over NATS.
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
}

type gateway struct {
	Config
	*runner.Runner[*catalog.Catalog]
}

// New returns the service.
func New(config Config) service.Service {
	return &gateway{config, runner.New(config.Log, runner.Config[*catalog.Catalog]{
		Service: "gateway", Follows: events.Registry.Subject(), New: catalog.New, Clock: config.Clock,
	})}
}

func (g *gateway) Run(ctx context.Context, started func()) error {
	parts := service.Parts{Runner: g.Runner, Workers: []func(context.Context) error{g.serveHTTP}}
	if g.Agents != nil {
		parts.Prepare, parts.Workers = g.subscribeAgents, append(parts.Workers, g.watchAgents)
	}
	return parts.Run(ctx, g.Bus, started)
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
