package events

import "github.com/remit-gateway/remit/api"

// CardCreated names a token's virtual card. Its number is stored nowhere.
type CardCreated struct {
	TokenRef
	CardID string `json:"card_id"`
}

// CardRetired says that a token's card is to be cancelled.
type CardRetired struct {
	TokenRef
}

// CardCancelled says that the card's issuer has cancelled it, and that all its authorizations are known.
type CardCancelled struct {
	TokenRef
}

// TransfersExported puts transfers into a pain.001 file.
type TransfersExported struct {
	By Actor `json:"by"`
	// Tenant is set if the file was for one alone.
	Tenant  string   `json:"tenant,omitempty"`
	FileID  string   `json:"file_id"`
	Version int      `json:"version"`
	Nonces  []string `json:"nonces"`
}

// RailReported is a record that a rail has given Remit by itself, for reconciliation to take.
type RailReported struct {
	Rail api.Rail `json:"rail"`
	Record
}

// RailPolled says how far a rail's records have been read: to a time in seconds, or to a block.
type RailPolled struct {
	Rail    api.Rail `json:"rail"`
	Account Account  `json:"account,omitzero"`
	Cursor  int64    `json:"cursor"`
}

func (*CardCreated) Type() string       { return "remit.card.created.v1" }
func (*CardRetired) Type() string       { return "remit.card.retired.v1" }
func (*CardCancelled) Type() string     { return "remit.card.cancelled.v1" }
func (*TransfersExported) Type() string { return "remit.transfers.exported.v1" }
func (*RailReported) Type() string      { return "remit.rail.reported.v1" }
func (*RailPolled) Type() string        { return "remit.rail.polled.v1" }
