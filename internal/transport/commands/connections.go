package commands

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// The registry's commands for people's connections to MCP servers. The registry stores their tokens without reading
// them, and a gateway does all that needs the server itself. Only Disconnect and EraseConnections carry a key.
var (
	OpenConnection = define[ConnectionOpening, api.Connection](events.Registry, "open_connection", Quick)
	// ReadTokens answers api.CodeNotFound if the connection is closed.
	ReadTokens = define[TokensQuery, StoredTokens](events.Registry, "read_tokens", Quick)
	// EndRefresh answers api.CodeNotFound if the connection is closed. It can be repeated.
	EndRefresh       = define[RefreshOutcome, None](events.Registry, "end_refresh", Quick)
	Disconnect       = define[string, api.Connection](events.Registry, "disconnect", Quick)
	EraseConnections = define[api.Erasure, None](events.Registry, "erase_connections", Slow)
	// DestroyTokens destroys the tokens of some closed connections, and returns each once, so that it can be revoked.
	DestroyTokens = define[ClosedFilter, []DestroyedTokens](events.Registry, "destroy_tokens", Slow)
)

// ConnectionOpening has the tokens that a gateway has got for a person whom it has seen sign in.
type ConnectionOpening struct {
	// ConnectionID is chosen by the gateway, so that a retry opens no second connection.
	ConnectionID string               `json:"connection_id"`
	Holder       api.ConnectionHolder `json:"holder"`
	ConnectedBy  api.Subject          `json:"connected_by"`
	// SignedInAt is when the company's provider vouched for ConnectedBy.
	SignedInAt time.Time `json:"signed_in_at"`
	// Target is the policy.Policy.ConnectionTarget that the person consented to.
	Target string `json:"target"`
	Tokens []byte `json:"tokens"`
}

// TokensQuery asks for a connection's tokens.
type TokensQuery struct {
	ConnectionID string `json:"connection_id"`
	// ClaimID, if set, also claims the right to refresh them, provided that they are still those at Ref.
	ClaimID string `json:"claim_id,omitempty"`
	Ref     string `json:"ref,omitempty"`
}

// StoredTokens are a connection's current tokens.
type StoredTokens struct {
	Tokens []byte `json:"tokens"`
	// Ref changes whenever the tokens do.
	Ref string `json:"ref"`
	// ClaimID names the claim that is in force, which may be another gateway's.
	ClaimID string `json:"claim_id,omitempty"`
}

// RefreshOutcome is what came of refreshing the tokens at Ref. With neither Tokens nor Refused, it only ends the claim.
type RefreshOutcome struct {
	TokensQuery
	Tokens []byte `json:"tokens,omitempty"`
	// Refused is set if the server will never accept the tokens again, which closes the connection.
	Refused bool `json:"refused,omitzero"`
}

// ClosedFilter selects closed connections. The zero value selects any.
type ClosedFilter struct {
	ConnectionID string      `json:"connection_id,omitempty"`
	Erasure      api.Erasure `json:"erasure,omitzero"`
}

// DestroyedTokens are the last tokens of a connection that Remit has forgotten.
type DestroyedTokens struct {
	ConnectionID string `json:"connection_id"`
	ServerID     string `json:"server_id"`
	// Tokens is empty if they were gone already, or are not to be revoked.
	Tokens []byte `json:"tokens,omitempty"`
}
