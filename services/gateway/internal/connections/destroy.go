package connections

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

const (
	// revokeTimeout limits revoking one connection's tokens at their issuer. Remit has destroyed its copy by then.
	revokeTimeout = 5 * time.Second
	// expiryInterval is how often connections are checked for having ended without an event.
	expiryInterval = time.Minute
	// eraseTimeout limits how long an erasure revokes tokens. It destroys the remaining ones without that.
	eraseTimeout = 15 * time.Second
)

// Maintain has the tokens of closed connections destroyed, until the context ends. Every gateway runs it, and the
// registry gives each connection to one of them.
func (m *Manager) Maintain(ctx context.Context) error {
	ticks := time.Tick(edge.RegistryPollInterval)
	for elapsed := time.Duration(0); ; elapsed += edge.RegistryPollInterval {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
		if m.hasClosed(elapsed%expiryInterval == 0) {
			_, _, _ = m.destroy(ctx, commands.ClosedFilter{}) // What remains is found again at the next tick.
		}
	}
}

// hasClosed reports whether there are tokens to destroy. Finding those that only time has ended takes a scan.
func (m *Manager) hasClosed(scan bool) (found bool) {
	_ = m.Registry.Peek(func(registry *catalog.Catalog, now time.Time) error {
		found = registry.HasClosedConnections()
		if scan {
			for connection := range registry.Connections() {
				found = found || registry.ClosingCause(connection, now) != ""
			}
		}
		return nil
	})
	return found
}

// destroy has the registry destroy the tokens of some closed connections, and then revokes them at their issuers.
func (m *Manager) destroy(ctx context.Context, filter commands.ClosedFilter) (destroyed, revoked int, err error) {
	ctx = context.WithoutCancel(ctx) // The registry gives the tokens only once.
	all, err := edge.Send(ctx, m.Client, "", commands.DestroyTokens, filter)
	ctx, cancel := context.WithTimeout(ctx, revokeTimeout)
	defer cancel()
	var revocations sync.WaitGroup
	var confirmed atomic.Int64
	for _, last := range all {
		found, err := decode(last.Tokens)
		if err != nil || found.RevocationURL == "" {
			continue
		}
		found.Client = withCurrentSecret(found.Client, m.credentialFor(last.ServerID, found.RevocationURL))
		revocations.Go(func() {
			if found.Revoke(ctx) {
				confirmed.Add(1)
			} else {
				slog.Warn("a connection's tokens are destroyed, but their issuer did not confirm that it has revoked them",
					"connection_id", last.ConnectionID, "server_id", last.ServerID)
			}
		})
	}
	revocations.Wait()
	return len(all), int(confirmed.Load()), err
}

// credentialFor returns a server's credential if the policy now lets it go to this address, and otherwise "".
func (m *Manager) credentialFor(serverID, address string) string {
	current, err := m.Registry.Current()
	if err != nil {
		return ""
	}
	entry := current.Policy.MCPServers[serverID]
	if entry == nil || !entry.IsPerUser() || !entry.IsAtOAuthOrigin(address) {
		return ""
	}
	credential, _ := m.credentialOf(entry) // Without it, the stored secret is the best there is.
	return credential
}

// Erase ends the connections that an erasure covers, and calls erasePayloads, which destroys whatever tokens remain.
//
// Tokens can be revoked only before that. But an erasure that names no tenant may yet be refused as ambiguous, so its
// connections are ended only afterwards.
func (m *Manager) Erase(ctx context.Context, keyID, keyTenant string, erasure api.Erasure, erasePayloads func() error) error {
	if keyTenant != "" && erasure.Tenant == "" && erasure != (api.Erasure{}) {
		erasure.Tenant = keyTenant
	}
	if erasure.Tenant != "" {
		if err := m.closeErased(ctx, keyID, erasure); err != nil {
			return err
		}
	}
	if err := erasePayloads(); err != nil {
		return err
	}
	return m.closeErased(ctx, keyID, erasure)
}

func (m *Manager) closeErased(ctx context.Context, keyID string, erasure api.Erasure) error {
	tenants, err := runner.Read(ctx, m.Registry.Runner, func(registry *catalog.Catalog, _ time.Time) ([]string, error) {
		found := map[string]bool{}
		for connection := range registry.Connections() {
			if connection.Cause == "" && erasure.Covers(connection.Tenant, "", connection.User) {
				found[connection.Tenant] = true
			}
		}
		return slices.Collect(maps.Keys(found)), nil
	})
	if err != nil || len(tenants) == 0 {
		return err
	}
	for _, tenant := range tenants {
		if _, err := edge.Send(ctx, m.Client, keyID, commands.EraseConnections, api.Erasure{Tenant: tenant, User: erasure.User}); err != nil {
			return err
		}
	}
	for deadline := time.Now().Add(eraseTimeout); time.Now().Before(deadline); {
		if destroyed, _, err := m.destroy(ctx, commands.ClosedFilter{Erasure: erasure}); destroyed == 0 {
			return err
		}
	}
	return nil
}
