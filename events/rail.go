package events

import "github.com/remit-gateway/remit/api"

// CardCreated records the virtual card of a spend token. The card's number is not stored anywhere.
type CardCreated struct {
	TokenRef
	CardID string `json:"card_id"`
}

// CardRetired records that a spend token's card must be cancelled.
type CardRetired struct {
	TokenRef
}

// CardCancelled records that the card's issuer has cancelled it, and that all its authorizations are known.
type CardCancelled struct {
	TokenRef
}

// TransfersExported records that credit transfers were written to a pain.001 file.
type TransfersExported struct {
	By Actor `json:"by"`
	// Tenant is set if the file was limited to one tenant.
	Tenant string `json:"tenant,omitempty"`
	FileID string `json:"file_id"`
	// Version is the version of the pain.001 format.
	Version int `json:"version"`
	// Nonces identifies the transfers by their spend tokens.
	Nonces []string `json:"nonces"`
}

// RailReported is a settlement record that Remit received directly from a rail. Reconciliation then matches it.
type RailReported struct {
	Rail api.Rail `json:"rail"`
	Record
}

// RailPolled records how far Remit has read a rail's settlement records.
type RailPolled struct {
	Rail    api.Rail `json:"rail"`
	Account Account  `json:"account,omitzero"`
	// Cursor is a Unix time in seconds or a block number, depending on the rail.
	Cursor int64 `json:"cursor"`
}

// Type returns "remit.card.created.v1".
func (*CardCreated) Type() string { return "remit.card.created.v1" }

// Type returns "remit.card.retired.v1".
func (*CardRetired) Type() string { return "remit.card.retired.v1" }

// Type returns "remit.card.cancelled.v1".
func (*CardCancelled) Type() string { return "remit.card.cancelled.v1" }

// Type returns "remit.transfers.exported.v1".
func (*TransfersExported) Type() string { return "remit.transfers.exported.v1" }

// Type returns "remit.rail.reported.v1".
func (*RailReported) Type() string { return "remit.rail.reported.v1" }

// Type returns "remit.rail.polled.v1".
func (*RailPolled) Type() string { return "remit.rail.polled.v1" }
