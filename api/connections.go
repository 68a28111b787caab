package api

import "time"

// ConnectionHolder says who may use a connection, and for which MCP server. Exactly one of Person and KeyID is set.
type ConnectionHolder struct {
	ServerID string `json:"server_id"`
	// Tenant is empty for an operator of all tenants, whose connection serves only to review the server.
	Tenant string `json:"tenant,omitempty"`
	User   string `json:"user"`
	// Person is set if the connection serves every key for which the provider has verified this person.
	Person Subject `json:"person,omitzero"`
	// KeyID is set if the connection serves one key that only states its user, and that key's sub-agents. Whoever can
	// create keys can state any name, so the person consents to each such key by itself.
	KeyID string `json:"key_id,omitempty"`
}

// Connection lets Remit call an MCP server with one person's own account. Its tokens are never shown.
type Connection struct {
	ConnectionID string `json:"connection_id"`
	ConnectionHolder
	// ConnectedBy is the person who signed in to make the connection.
	ConnectedBy Subject   `json:"connected_by"`
	CreatedAt   time.Time `json:"created_at"`
	// ExpiresAt is when the person must connect again at the latest. The server may end the connection earlier.
	ExpiresAt time.Time `json:"expires_at"`
}

// ConnectionLink is where a key's user connects their account at an MCP server. It works only for that person.
type ConnectionLink struct {
	ServerID string `json:"server_id"`
	URL      string `json:"url"`
	// ConnectionID is set if the account is connected already. Following the link then replaces that connection.
	ConnectionID string `json:"connection_id,omitempty"`
}

// Disconnected is the response to ending a connection. Remit has destroyed its tokens.
type Disconnected struct {
	Connection
	// RevokedUpstream is true if the server's authorization server has confirmed that it has revoked them too.
	RevokedUpstream bool `json:"revoked_upstream"`
}
