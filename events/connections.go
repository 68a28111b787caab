package events

import "github.com/remit-gateway/remit/api"

// ConnectionRef names the connection that an event concerns. No event of a connection changes the registry version.
type ConnectionRef struct {
	ConnectionID string `json:"connection_id"`
	Tenant       string `json:"tenant,omitempty"`
}

// Connection returns the reference itself, so that every event which embeds it has this method.
func (r *ConnectionRef) Connection() *ConnectionRef { return r }

// ConnectionOpened records that a person has connected their account at an MCP server.
type ConnectionOpened struct {
	ConnectionID string `json:"connection_id"`
	api.ConnectionHolder
	ConnectedBy api.Subject `json:"connected_by"`
	// Target is a digest of where the policy had the server's tokens come from and go to. The connection ends when
	// that changes.
	Target string `json:"target"`
	// KeyRef and TokensRef refer to the payload store: to the connection's own key, and to the tokens sealed under it.
	KeyRef    string `json:"key_ref"`
	TokensRef string `json:"tokens_ref"`
}

// ConnectionClaimed lets one gateway, for a short time, refresh a connection's tokens. A refresh token may be valid only
// once, so no other gateway uses it meanwhile.
type ConnectionClaimed struct {
	ConnectionRef
	ClaimID string `json:"claim_id"`
}

// ConnectionRefreshed ends a claim.
type ConnectionRefreshed struct {
	ConnectionRef
	ClaimID string `json:"claim_id"`
	// TokensRef refers to the new tokens. It is empty if the refresh failed, and the old ones remain.
	TokensRef string `json:"tokens_ref,omitempty"`
}

// ConnectionClosed records that a connection can no longer be used.
type ConnectionClosed struct {
	ConnectionRef
	// By is empty unless somebody asked for it.
	By       Actor           `json:"by,omitzero"`
	ServerID string          `json:"server_id"`
	User     string          `json:"user"`
	Cause    ConnectionCause `json:"cause"`
}

// ConnectionDestroyed records that a closed connection's tokens have been destroyed.
type ConnectionDestroyed struct {
	ConnectionRef
}

// ConnectionCause says why a connection was closed.
type ConnectionCause string

// The causes for which a connection is closed.
const (
	// CauseDisconnected means that its user or an operator has ended it.
	CauseDisconnected ConnectionCause = "disconnected"
	// CauseErased means that its user or tenant was erased.
	CauseErased ConnectionCause = "erased"
	// CauseUserRevoked means that all of its user's access was revoked.
	CauseUserRevoked ConnectionCause = "user_revoked"
	// CauseKeyEnded means that the one key which it served was revoked or has expired.
	CauseKeyEnded ConnectionCause = "key_ended"
	// CausePolicyChanged means that its server or tenant has left the policy, or that the server's addresses, client or
	// scopes have changed.
	CausePolicyChanged ConnectionCause = "policy_changed"
	// CauseExpired means that it has reached the longest life of a connection.
	CauseExpired ConnectionCause = "expired"
	// CauseReplaced means that its user has connected again.
	CauseReplaced ConnectionCause = "replaced"
	// CauseRefused means that the server no longer accepts its tokens.
	CauseRefused ConnectionCause = "refused"
	// CauseLost means that the payload store no longer has its tokens.
	CauseLost ConnectionCause = "lost"
	// CauseRecovered means that the log has lost events, among which may have been the connection's end.
	CauseRecovered ConnectionCause = "recovered"
)

// Type returns "remit.connection.opened.v1".
func (*ConnectionOpened) Type() string { return "remit.connection.opened.v1" }

// Type returns "remit.connection.claimed.v1".
func (*ConnectionClaimed) Type() string { return "remit.connection.claimed.v1" }

// Type returns "remit.connection.refreshed.v1".
func (*ConnectionRefreshed) Type() string { return "remit.connection.refreshed.v1" }

// Type returns "remit.connection.closed.v1".
func (*ConnectionClosed) Type() string { return "remit.connection.closed.v1" }

// Type returns "remit.connection.destroyed.v1".
func (*ConnectionDestroyed) Type() string { return "remit.connection.destroyed.v1" }
