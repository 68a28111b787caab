package registry

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// maxTenantConnections limits a tenant's connections. Each person has at most one for each server.
	//remit:limit MCP and hooks | count | People's connections to MCP servers, in one tenant
	maxTenantConnections = 100_000
	// maxClosedAtOnce keeps the events of one step well within what the runner may have uncommitted.
	maxClosedAtOnce = 500
	// maxDestroyedAtOnce limits the connections whose tokens one command destroys. NATS rewrites a block for each.
	maxDestroyedAtOnce = 16
)

var errNoSuchConnection = api.CodeNotFound.Problemf("there is no such connection")

// openConnection returns the event that opens a connection, without its references to the payload store.
func (s *state) openConnection(asked *commands.ConnectionOpening, now time.Time) (*events.ConnectionOpened, error) {
	holder := asked.Holder
	if err := s.checkHolder(holder, asked.ConnectedBy, now); err != nil {
		return nil, err
	}
	switch target := s.Policy.ConnectionTarget(holder.ServerID); {
	case target == "" || target != asked.Target:
		return nil, api.CodeConflict.Problemf("the MCP server's entry in the policy has changed meanwhile; follow the link again")
	case s.UserRevokedSince(holder.Tenant, holder.User, asked.SignedInAt):
		return nil, api.CodeForbidden.Problemf("your access has been revoked since you signed in")
	case holder.Tenant != "" && !s.Policy.Tenants[holder.Tenant]:
		return nil, api.CodeForbidden.Problemf("the tenant %s is no longer in the policy", holder.Tenant)
	case s.ConnectionOf(holder, now) == nil && s.CountConnections(holder.Tenant) >= maxTenantConnections:
		return nil, api.CodeForbidden.Problemf("the tenant has %d connections, which is the limit", maxTenantConnections)
	}
	return &events.ConnectionOpened{
		ConnectionID: asked.ConnectionID, ConnectionHolder: holder, ConnectedBy: asked.ConnectedBy, Target: asked.Target,
	}, nil
}

func (s *state) checkHolder(holder api.ConnectionHolder, connectedBy api.Subject, now time.Time) error {
	if holder.KeyID == "" {
		if holder.User == "" || holder.Person == (api.Subject{}) || holder.Person != connectedBy {
			return api.CodeForbidden.Problemf("a person can connect only their own account")
		}
		return nil
	}
	key, err := s.ActiveKey(holder.KeyID, now)
	if err != nil {
		return api.CodeForbidden.Problemf("the key that asked for this connection is no longer active")
	}
	if own, hasUser := key.ConnectionHolder(holder.ServerID); !hasUser || own != holder {
		return api.CodeForbidden.Problemf("the key that asked for this connection does not state this user")
	}
	// The name may have passed to someone else at the provider.
	return s.names.check(&events.KeyCreated{Grant: api.Grant{Tenant: holder.Tenant, User: holder.User}, Identity: api.Identity{Person: connectedBy}})
}

// claimTokens returns an open connection and the claim that is in force on it. It grants the claim that was asked for
// if there is no other, and the tokens have not been refreshed since the caller read them.
func (s *state) claimTokens(asked commands.TokensQuery, now time.Time) (caused []events.Data, found catalog.Connection, err error) {
	connection := s.OpenConnection(asked.ConnectionID, now)
	if connection == nil {
		return nil, found, errNoSuchConnection
	}
	found = *connection
	if connection.IsClaimed(now) {
		return nil, found, nil
	}
	found.ClaimID = ""
	if asked.ClaimID == "" || asked.Ref != connection.TokensRef {
		return nil, found, nil
	}
	found.ClaimID = asked.ClaimID
	return []events.Data{&events.ConnectionClaimed{ConnectionRef: connection.Ref(), ClaimID: asked.ClaimID}}, found, nil
}

// endRefresh returns the events for the outcome of a refresh. The new tokens, if there are any, are at tokensRef.
//
// New tokens are accepted even after their claim has lapsed, because the old ones may no longer work. An outcome for
// tokens that have been replaced changes nothing, so a retry is harmless.
func (s *state) endRefresh(outcome *commands.RefreshOutcome, tokensRef string, now time.Time) ([]events.Data, error) {
	connection := s.OpenConnection(outcome.ConnectionID, now)
	switch {
	case connection == nil:
		return nil, errNoSuchConnection
	case connection.TokensRef != outcome.Ref:
		return nil, nil
	case outcome.Refused:
		return []events.Data{closing(connection, events.CauseRefused, events.Actor{})}, nil
	case tokensRef == "" && connection.ClaimID != outcome.ClaimID:
		return nil, nil
	}
	return []events.Data{&events.ConnectionRefreshed{ConnectionRef: connection.Ref(), ClaimID: outcome.ClaimID, TokensRef: tokensRef}}, nil
}

// closeLost closes a connection whose tokens were not found at tokensRef, unless they have been replaced since.
func (s *state) closeLost(id, tokensRef string, now time.Time) []events.Data {
	if connection := s.OpenConnection(id, now); connection != nil && connection.TokensRef == tokensRef {
		return []events.Data{closing(connection, events.CauseLost, events.Actor{})}
	}
	return nil
}

// disconnect closes a connection for its own user, or for an operator who manages keys.
func (s *state) disconnect(keyID, id string, now time.Time) ([]events.Data, api.Connection, error) {
	key, err := s.ActiveKey(keyID, now)
	if err != nil {
		return nil, api.Connection{}, err
	}
	connection := s.OpenConnection(id, now)
	if connection == nil {
		return nil, api.Connection{}, errNoSuchConnection
	}
	manages := s.Allows(key, scope.AdminKeys) && key.Sees(connection.Tenant)
	if !manages && !connection.BelongsTo(key) {
		return nil, api.Connection{}, errNoSuchConnection
	}
	return []events.Data{closing(connection, events.CauseDisconnected, key.Actor())}, connection.Describe(), nil
}

// eraseConnections closes some of the connections that an erasure covers. It is repeated until it returns no event. The
// erasure must name its tenant, unless it is meant for the connections that have none.
func (s *state) eraseConnections(keyID string, erasure api.Erasure, now time.Time) (caused []events.Data, err error) {
	key, err := s.Authorize(keyID, catalog.Need{Scope: scope.AdminPayloads}, now)
	if err != nil {
		return nil, err
	}
	erasure.Tenant, err = catalog.VisibleTenant(key.Tenant, erasure.Tenant)
	if err != nil || erasure == (api.Erasure{}) {
		return nil, err
	}
	for connection := range s.Connections() {
		if len(caused) == maxClosedAtOnce {
			break
		}
		if connection.Cause == "" && connection.Tenant == erasure.Tenant && erasure.Covers(connection.Tenant, "", connection.User) {
			caused = append(caused, closing(connection, events.CauseErased, key.Actor()))
		}
	}
	return caused, nil
}

// toDestroy returns some closed connections, each with its Cause, and the events that record any closing which has no
// event yet.
func (s *state) toDestroy(filter commands.ClosedFilter, now time.Time) (caused []events.Data, closed []catalog.Connection) {
	for connection := range s.Connections() {
		if len(closed) == maxDestroyedAtOnce {
			break
		}
		isWanted := filter.ConnectionID == "" || filter.ConnectionID == connection.ConnectionID
		cause := s.ClosingCause(connection, now)
		if cause == "" || !isWanted || !filter.Erasure.Covers(connection.Tenant, "", connection.User) {
			continue
		}
		if !connection.ClosingRecorded {
			caused = append(caused, closing(connection, cause, events.Actor{}))
		}
		withCause := *connection
		withCause.Cause = cause
		closed = append(closed, withCause)
	}
	return caused, closed
}

// isRevokedUpstream reports whether the tokens of a connection that was closed for a cause should be revoked at their
// issuer. Many issuers then revoke the person's whole grant, which a replacement shares. And a restore may be a
// rehearsal, beside a Remit that still uses the tokens.
func isRevokedUpstream(cause events.ConnectionCause) bool {
	return cause != events.CauseReplaced && cause != events.CauseRecovered && cause != events.CauseRefused
}

func closing(connection *catalog.Connection, cause events.ConnectionCause, by events.Actor) *events.ConnectionClosed {
	return &events.ConnectionClosed{ConnectionRef: connection.Ref(), By: by, ServerID: connection.ServerID, User: connection.User, Cause: cause}
}
