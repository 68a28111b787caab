package mcpproxy

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

// probeInterval is how often a failing server is tried again. It must be a multiple of edge.RegistryPollInterval.
const probeInterval = 5 * time.Second

// Maintain does the proxy's background work until the context ends. It drops expired results, and closes upstreams that
// are no longer needed. It tells clients to fetch their lists again when those may have changed, or a server recovers.
func (p *Proxy) Maintain(ctx context.Context) error {
	var last listInputs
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
		current := listInputsOf(registry, p.Registry.Now())
		current.connections = p.connectionsThatChangeLists(current.observations > 0)
		if commandsChanged || (last.policy != nil && last != current) {
			p.server.Changed()
		}
		last = current

		failing := p.upstreams.sweep(registry)
		if elapsed%probeInterval == 0 {
			for _, u := range failing {
				go p.probe(ctx, u)
			}
		}
	}
}

// listInputs changes whenever the registry, or the passing of time, changes what clients are listed.
type listInputs struct {
	policy *policy.Policy
	// observations counts the entries under observe that have not ended.
	observations int
	// freezes counts the freezes while something is observed, because a frozen server's unreviewed tools are not listed.
	freezes int
	// connections grows whenever a person connects, while that can change what they are listed.
	connections uint64
}

// connectionsThatChangeLists returns listInputs.connections. Pinned tools look the same before and after connecting, so
// clients are told only if some are shown unreviewed or unseen tools.
func (p *Proxy) connectionsThatChangeLists(isObserving bool) (opened uint64) {
	if isObserving || p.hasListedUnseen.Load() {
		_ = p.Registry.Peek(func(registry *catalog.Catalog, _ time.Time) error {
			opened = registry.ConnectionsOpened()
			return nil
		})
	}
	return opened
}

func listInputsOf(registry catalog.Snapshot, now time.Time) listInputs {
	inputs := listInputs{policy: registry.Policy, observations: registry.Policy.ActiveObservations("", now)}
	if inputs.observations > 0 {
		inputs.freezes = len(registry.Freezes)
	}
	return inputs
}

// probe lists a failing server's tools, and tells the clients if it has recovered.
func (p *Proxy) probe(ctx context.Context, u *upstream) {
	if _, err := u.list(ctx, mcpclient.Tools, 0); err == nil && !u.failing.Load() {
		p.server.Changed()
	}
}
