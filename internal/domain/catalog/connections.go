package catalog

import (
	"iter"
	"maps"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

const (
	// ConnectionLifetime is the longest that a connection lasts, however often its tokens are refreshed.
	//remit:limit MCP and hooks | duration | The life of a person's connection to an MCP server | The next call gives a new link
	ConnectionLifetime = 365 * 24 * time.Hour
	// ClaimLifetime is how long a gateway's claim keeps the others from refreshing a connection's tokens. It is well above
	// the time that a refresh may take.
	ClaimLifetime = time.Minute
)

// Connection is a person's connection to an MCP server, until its tokens are destroyed. It is immutable: the catalog
// replaces it with a copy whenever it changes.
type Connection struct {
	events.ConnectionOpened
	CreatedAt time.Time
	// ClaimID and ClaimedAt describe the refresh that is under way, if there is one.
	ClaimID   string
	ClaimedAt time.Time
	// Cause is set once an event has closed the connection. ClosingRecorded is false if that event was about something
	// else, such as a new policy, and connection.closed has yet to follow.
	Cause           events.ConnectionCause
	ClosingRecorded bool
}

// Ref returns the reference with which events name the connection.
func (c *Connection) Ref() events.ConnectionRef {
	return events.ConnectionRef{ConnectionID: c.ConnectionID, Tenant: c.Tenant}
}

// IsClaimed reports whether a gateway is refreshing the tokens.
func (c *Connection) IsClaimed(now time.Time) bool {
	return c.ClaimID != "" && now.Before(c.ClaimedAt.Add(ClaimLifetime))
}

// Describe returns the connection as the API shows it.
func (c *Connection) Describe() api.Connection {
	return api.Connection{
		ConnectionID: c.ConnectionID, ConnectionHolder: c.ConnectionHolder, ConnectedBy: c.ConnectedBy,
		CreatedAt: c.CreatedAt, ExpiresAt: c.CreatedAt.Add(ConnectionLifetime),
	}
}

// BelongsTo reports whether a key may see and end the connection as its own. A person's own verified key also covers
// the connections that they made for keys which only state their name.
func (c *Connection) BelongsTo(key *Key) bool {
	holder, hasUser := key.ConnectionHolder(c.ServerID)
	isSamePerson := holder.Person == c.ConnectedBy && key.Sees(c.Tenant) && !key.Top().Identity.ActsForPerson()
	return hasUser && (holder == c.ConnectionHolder || isSamePerson)
}

// ConnectionHolder returns whose connection to a server the key's calls use. It reports false if the key has no user, or
// is the root key, whose user is no person. A name that a call asserts plays no part.
func (k *Key) ConnectionHolder(serverID string) (holder api.ConnectionHolder, hasUser bool) {
	top := k.Top()
	holder = api.ConnectionHolder{ServerID: serverID, Tenant: top.Tenant, User: top.User, Person: top.Identity.Person}
	if holder.Person == (api.Subject{}) {
		holder.KeyID = top.KeyID
	}
	return holder, holder.User != "" && !top.Root
}

// connections indexes the connections whose tokens have not been destroyed.
type connections struct {
	byID map[string]*Connection
	// open has the ids of those that no event has closed.
	open map[api.ConnectionHolder]string
	// perTenant counts those in byID.
	perTenant map[string]int
	// opened counts all that were ever opened.
	opened uint64
}

func newConnections() connections {
	return connections{byID: map[string]*Connection{}, open: map[api.ConnectionHolder]string{}, perTenant: map[string]int{}}
}

func (all connections) clone() connections {
	return connections{byID: maps.Clone(all.byID), open: maps.Clone(all.open), perTenant: maps.Clone(all.perTenant), opened: all.opened}
}

// Connection returns the connection with this id, open or closed, or nil.
func (c *Catalog) Connection(id string) *Connection { return c.connections.byID[id] }

// OpenConnection returns the connection with this id if it can be used, or nil.
func (c *Catalog) OpenConnection(id string, now time.Time) *Connection {
	if found := c.Connection(id); found != nil && c.ClosingCause(found, now) == "" {
		return found
	}
	return nil
}

// ConnectionOf returns a holder's connection if it can be used, or nil.
func (c *Catalog) ConnectionOf(holder api.ConnectionHolder, now time.Time) *Connection {
	return c.OpenConnection(c.connections.open[holder], now)
}

// Connections visits every connection, open or closed, in no particular order.
func (c *Catalog) Connections() iter.Seq[*Connection] { return maps.Values(c.connections.byID) }

// CountConnections returns how many connections a tenant has, open or closed.
func (c *Catalog) CountConnections(tenant string) int { return c.connections.perTenant[tenant] }

// ConnectionsOpened returns a number that grows with each new connection.
func (c *Catalog) ConnectionsOpened() uint64 { return c.connections.opened }

// HasClosedConnections reports whether an event has closed a connection whose tokens are still to be destroyed.
func (c *Catalog) HasClosedConnections() bool {
	return len(c.connections.byID) > len(c.connections.open)
}

// ClosingCause returns why a connection can no longer be used, or "" if it can.
func (c *Catalog) ClosingCause(connection *Connection, now time.Time) events.ConnectionCause {
	key := c.Key(connection.KeyID)
	switch {
	case connection.Cause != "":
		return connection.Cause
	case connection.KeyID != "" && (key == nil || key.HasEnded(now)):
		return events.CauseKeyEnded
	case !now.Before(connection.CreatedAt.Add(ConnectionLifetime)):
		return events.CauseExpired
	default:
		return ""
	}
}

// foldConnections folds what an event means for connections. For a policy, it must run after that is in force.
func (c *Catalog) foldConnections(event events.Event) {
	all := &c.connections
	switch data := event.Data.(type) {
	case *events.ConnectionOpened:
		all.close(all.open[data.ConnectionHolder], events.CauseReplaced)
		all.byID[data.ConnectionID] = &Connection{ConnectionOpened: *data, CreatedAt: event.Time}
		all.open[data.ConnectionHolder] = data.ConnectionID
		all.perTenant[data.Tenant]++
		all.opened++
	case *events.ConnectionClaimed:
		all.edit(data.ConnectionID, func(connection *Connection) {
			connection.ClaimID, connection.ClaimedAt = data.ClaimID, event.Time
		})
	case *events.ConnectionRefreshed:
		all.edit(data.ConnectionID, func(connection *Connection) {
			connection.ClaimID, connection.ClaimedAt = "", time.Time{}
			if data.TokensRef != "" {
				connection.TokensRef = data.TokensRef
			}
		})
	case *events.ConnectionClosed:
		all.close(data.ConnectionID, data.Cause)
		all.edit(data.ConnectionID, func(connection *Connection) { connection.ClosingRecorded = true })
	case *events.ConnectionDestroyed:
		all.forget(data.ConnectionID)
	case *events.KeyRevoked:
		for i := range c.Policy.Document.MCPServers {
			if key := c.Key(data.KeyID); key != nil && c.Policy.Document.MCPServers[i].IsPerUser() {
				holder := api.ConnectionHolder{ServerID: c.Policy.Document.MCPServers[i].ServerID, Tenant: key.Tenant, User: key.User, KeyID: key.KeyID}
				all.close(all.open[holder], events.CauseKeyEnded)
			}
		}
	case *events.UserRevoked:
		all.closeEach(events.CauseUserRevoked, func(connection *Connection) bool { return data.Covers(connection.Tenant, connection.User) })
	case *events.PolicyApplied:
		c.closeConnectionsOutsidePolicy()
	case *events.LogRecovered:
		all.closeEach(events.CauseRecovered, func(*Connection) bool { return !data.LogIsWhole })
	}
}

func (c *Catalog) closeConnectionsOutsidePolicy() {
	if len(c.connections.open) == 0 {
		return
	}
	targets := map[string]string{}
	for serverID := range c.Policy.MCPServers {
		targets[serverID] = c.Policy.ConnectionTarget(serverID)
	}
	c.connections.closeEach(events.CausePolicyChanged, func(connection *Connection) bool {
		hasTenant := connection.Tenant == "" || c.Policy.Tenants[connection.Tenant]
		return !hasTenant || connection.Target != targets[connection.ServerID]
	})
}

// edit replaces a connection, if there is one with this id, by a changed copy.
func (all *connections) edit(id string, change func(*Connection)) {
	if found := all.byID[id]; found != nil {
		changed := *found
		change(&changed)
		all.byID[id] = &changed
	}
}

// close closes the connection with this id, if there is one and it is open.
func (all *connections) close(id string, cause events.ConnectionCause) {
	all.edit(id, func(connection *Connection) {
		if connection.Cause == "" {
			connection.Cause = cause
			delete(all.open, connection.ConnectionHolder)
		}
	})
}

func (all *connections) closeEach(cause events.ConnectionCause, selected func(*Connection) bool) {
	for _, id := range all.open {
		if selected(all.byID[id]) {
			all.close(id, cause)
		}
	}
}

func (all *connections) forget(id string) {
	found := all.byID[id]
	if found == nil {
		return
	}
	delete(all.byID, id)
	all.perTenant[found.Tenant]--
	if all.perTenant[found.Tenant] == 0 {
		delete(all.perTenant, found.Tenant)
	}
}
