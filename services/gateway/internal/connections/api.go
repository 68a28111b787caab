package connections

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

// List returns one page of the open connections that a key may see, oldest first. The user is "" for any.
func (m *Manager) List(ctx context.Context, keyID, user string, page commands.Page) (api.List[api.Connection], error) {
	after, err := commands.After[string](page)
	if err != nil {
		return api.List[api.Connection]{}, err
	}
	found, err := runner.Read(ctx, m.Registry.Runner, func(registry *catalog.Catalog, now time.Time) ([]*catalog.Connection, error) {
		return visibleTo(registry, keyID, page.Tenant, user, now)
	})
	if err != nil {
		return api.List[api.Connection]{}, err
	}
	found = slices.DeleteFunc(found, func(connection *catalog.Connection) bool { return connection.ConnectionID <= after })
	slices.SortFunc(found, func(a, b *catalog.Connection) int { return cmp.Compare(a.ConnectionID, b.ConnectionID) })
	var items []api.Connection
	for _, connection := range found[:min(len(found), page.Limit+1)] {
		items = append(items, connection.Describe())
	}
	return commands.NewList(page, items, func(i int) string { return items[i].ConnectionID }), nil
}

func visibleTo(registry *catalog.Catalog, keyID, tenant, user string, now time.Time) (found []*catalog.Connection, err error) {
	key, err := registry.ActiveKey(keyID, now)
	if err != nil {
		return nil, err
	}
	tenant, err = catalog.VisibleTenant(key.Tenant, tenant)
	if err != nil {
		return nil, err
	}
	seesAll := registry.Allows(key, scope.AdminKeys) || registry.Allows(key, scope.AdminAudit)
	for connection := range registry.Connections() {
		isWanted := policy.IsUnsetOr(tenant, connection.Tenant) && policy.IsUnsetOr(api.CanonicalUser(user), api.CanonicalUser(connection.User))
		if isWanted && (seesAll || connection.BelongsTo(key)) && registry.ClosingCause(connection, now) == "" {
			found = append(found, connection)
		}
	}
	return found, nil
}

// Disconnect ends a connection, and returns once its tokens are destroyed.
func (m *Manager) Disconnect(ctx context.Context, keyID, connectionID string) (api.Disconnected, error) {
	connection, err := edge.Send(ctx, m.Client, keyID, commands.Disconnect, connectionID)
	if err != nil {
		return api.Disconnected{}, err
	}
	_, revoked, err := m.destroy(ctx, commands.ClosedFilter{ConnectionID: connectionID})
	if err != nil {
		return api.Disconnected{}, api.CodeUnavailable.Problemf("the connection has ended; its tokens are destroyed as soon as the store answers")
	}
	return api.Disconnected{Connection: connection, RevokedUpstream: revoked > 0}, nil
}
