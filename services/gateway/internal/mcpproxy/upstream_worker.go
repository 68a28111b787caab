package mcpproxy

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

// probeInterval is how often a failing server is tried again. It must be a multiple of edge.RegistryPollInterval.
const probeInterval = 5 * time.Second

// Maintain does the proxy's background work until the context ends. It drops expired results, and closes upstreams that
// are no longer needed. It tells clients to fetch their lists again when the policy or the commands change, or a server
// recovers.
func (p *Proxy) Maintain(ctx context.Context) error {
	var lastPolicy *policy.Policy
	ticks := time.Tick(edge.RegistryPollInterval)
	for elapsed := time.Duration(0); ; elapsed += edge.RegistryPollInterval {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
		p.results.entries.Sweep()

		registry, err := p.Registry.Current()
		if err != nil {
			continue // the registry is being rebuilt
		}
		commandsChanged := p.upstreams.reload()
		if commandsChanged || (lastPolicy != nil && lastPolicy != registry.Policy) {
			p.server.Changed()
		}
		lastPolicy = registry.Policy

		failing := p.upstreams.sweep(registry)
		if elapsed%probeInterval == 0 {
			for _, u := range failing {
				go p.probe(ctx, u)
			}
		}
	}
}

// probe lists a failing server's tools, and tells the clients if it has recovered.
func (p *Proxy) probe(ctx context.Context, u *upstream) {
	if _, err := u.list(ctx, mcpclient.Tools, 0); err == nil && !u.failing.Load() {
		p.server.Changed()
	}
}
