package gateway

import (
	"context"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"

	"golang.org/x/oauth2/clientcredentials"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

const (
	// MaxUpstreams bounds the sessions with MCP servers and their processes. Each tenant has its own session, and each user their own process.
	MaxUpstreams = 2000
	// UpstreamIdle is how long one is kept without a call.
	UpstreamIdle = 30 * time.Minute
	// tendInterval is how often a server that has failed is tried again.
	tendInterval = 5 * time.Second
)

// upstream is an MCP server as one owner reaches it.
type upstream struct {
	*mcpclient.Server
	entry  *policy.MCPServer
	secret string

	calls   atomic.Int64
	usedAt  atomic.Int64
	failing atomic.Bool
}

type upstreamKey struct {
	serverID string
	owner
}

type upstreams struct {
	mu   sync.Mutex
	open map[upstreamKey]*upstream
	// replaced are closed once their calls have ended.
	replaced []*upstream
}

// use keeps the upstream open until the function that it returns is called.
func (u *upstream) use() (done func()) {
	u.calls.Add(1)
	return func() {
		u.usedAt.Store(time.Now().UnixMilli())
		u.calls.Add(-1)
	}
}

func (u *upstream) idleFor() time.Duration {
	if u.calls.Load() > 0 {
		return 0
	}
	return time.Since(time.UnixMilli(u.usedAt.Load()))
}

// isUnused allows for a call that is between its plan and its sending.
func (u *upstream) isUnused() bool { return u.idleFor() > inspectPatience+commands.Quick }

// list logs when a server begins to fail.
func (u *upstream) list(ctx context.Context, kind mcpclient.Kind, maxAge time.Duration) (*mcpclient.Listing, error) {
	listing, err := u.List(ctx, kind, maxAge)
	fault := err
	if err == nil {
		fault = listing.Fault
	}
	if kind == mcpclient.Tools && !u.failing.Swap(fault != nil) && fault != nil && ctx.Err() == nil {
		slog.Warn("an MCP server does not answer as it should", "server_id", u.entry.ServerID, "cause", outbound.Redact(fault.Error(), u.secret))
	}
	return listing, err
}

// upstreamOf starts nothing yet.
func (g *gateway) upstreamOf(entry *policy.MCPServer, caller owner) (*upstream, *judge.Obstacle) {
	command := g.commandOf(entry)
	if command == nil || command.ProcessPer == mcpclient.PerTenant {
		caller = owner{tenant: caller.tenant}
	}
	pool, key := &g.upstreams, upstreamKey{entry.ServerID, caller}
	pool.mu.Lock()
	defer pool.mu.Unlock()
	u := pool.open[key]
	if u == nil || (u.entry != entry && !reflect.DeepEqual(u.entry, entry)) {
		config, obstacle := g.reach(entry, caller.tenant)
		switch {
		case obstacle != nil:
			return nil, obstacle
		case u != nil:
			pool.replaced = append(pool.replaced, u)
		case command != nil && !pool.makeRoom(key, command):
			return nil, obstaclef(api.ReasonUndecidable, "The MCP server %s has as many processes in use as its max_processes allows.", entry.ServerID)
		case len(pool.open) >= MaxUpstreams:
			return nil, obstaclef(api.ReasonUndecidable, "Remit is connected to %d MCP servers already.", MaxUpstreams)
		}
		u = &upstream{Server: mcpclient.New(config), entry: entry, secret: config.Secret}
		pool.open[key] = u
	}
	u.usedAt.Store(time.Now().UnixMilli())
	return u, nil
}

func (g *gateway) reach(entry *policy.MCPServer, tenant string) (config mcpclient.Config, obstacle *judge.Obstacle) {
	config = mcpclient.Config{URL: entry.URL, Command: g.commandOf(entry), Protected: g.Protected, OnChange: g.front.Changed}
	for _, capability := range entry.MayAsk {
		config.MayAsk = append(config.MayAsk, string(capability))
	}
	if config.Secret, obstacle = g.credential(entry.SecretVariableFor(tenant)); obstacle != nil {
		return config, obstacle
	}
	switch {
	case config.Command != nil:
	case entry.URL == "":
		obstacle = obstaclef(api.ReasonUndecidable, "The MCP server %s has no url in the policy, and is not in the setting mcp_commands.", entry.ServerID)
	case entry.Auth == policy.AuthBearer:
		config.Header = http.Header{"Authorization": {"Bearer " + config.Secret}}
	case entry.Auth == policy.AuthOAuth:
		id, secret, found := strings.Cut(config.Secret, ":")
		if !found || entry.TokenURL == "" {
			obstacle = obstaclef(api.ReasonUndecidable, "The MCP server %s needs a token_url, and client_id:client_secret as its credential.", entry.ServerID)
		}
		config.Secret, config.OAuth = secret, &clientcredentials.Config{ClientID: id, ClientSecret: secret, TokenURL: entry.TokenURL, Scopes: entry.OAuthScopes}
	}
	return config, obstacle
}

// tendUpstreams closes what is idle or has left the policy, and tells clients when a server is back or the policy is new.
func (g *gateway) tendUpstreams(ctx context.Context) error {
	var seen *policy.Policy
	var current catalog.Snapshot
	for ticks, round := time.Tick(edge.RegistryPollInterval), time.Duration(0); ; round += edge.RegistryPollInterval {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
		g.endings.Sweep()
		if g.Peek(func(registry *catalog.Catalog, _ time.Time) error {
			current = registry.Snapshot
			return nil
		}) != nil {
			continue
		}
		if seen != nil && seen != current.Policy {
			g.front.Changed()
		}
		seen = current.Policy
		for _, u := range g.upstreams.sweep(current) {
			if round%tendInterval == 0 {
				go g.retry(ctx, u)
			}
		}
	}
}

func (g *gateway) retry(ctx context.Context, u *upstream) {
	if _, err := u.list(ctx, mcpclient.Tools, 0); err == nil && !u.failing.Load() {
		g.front.Changed()
	}
}

// sweep returns the upstreams that are failing. A server that is frozen is closed, and so its process is stopped.
func (p *upstreams) sweep(registry catalog.Snapshot) (failing []*upstream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, u := range p.open {
		frozen := slices.ContainsFunc(registry.Freezes, func(freeze *catalog.Freeze) bool {
			return freeze.FreezeTarget == api.FreezeTarget{MCPServer: key.serverID} || freeze.FreezeTarget == api.FreezeTarget{MCPServer: key.serverID, Tenant: key.tenant}
		})
		if u.idleFor() > UpstreamIdle || !registry.Policy.HasMCPServer(key.serverID) || (frozen && key.tenant != "") {
			p.replaced = append(p.replaced, u)
			delete(p.open, key)
		} else if u.failing.Load() {
			failing = append(failing, u)
		}
	}
	p.replaced = slices.DeleteFunc(p.replaced, func(u *upstream) bool {
		unused := u.isUnused()
		if unused {
			go u.Close()
		}
		return unused
	})
	return failing
}

func (p *upstreams) closeAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	var closing sync.WaitGroup
	for _, u := range p.open {
		closing.Go(u.Close)
	}
	for _, u := range p.replaced {
		closing.Go(u.Close)
	}
	closing.Wait()
}
