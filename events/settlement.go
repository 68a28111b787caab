package events

import "github.com/remit-gateway/remit/api"

// Record is a settlement with what only a rail or a file can say of it.
type Record struct {
	api.Settlement
	// DateOnly is true if ChargedAt is the start of a day, at any time of which it was charged.
	DateOnly bool `json:"date_only,omitzero"`
	// Payee is the account that was paid.
	Payee string `json:"payee,omitempty"`
	// UseID names the card authorization that it captures.
	UseID string `json:"use_id,omitempty"`
	// Reverses is true for a debit that undoes an earlier booking.
	Reverses bool    `json:"reverses,omitzero"`
	Booking  Booking `json:"booking,omitzero"`
}

// Booking is how a bank's record is known again in its other kind of report, where it may have another id or fewer details.
type Booking struct {
	// Notified is true in a camt.054, and false in a camt.053.
	Notified bool `json:"notified,omitzero"`
	// Item is a hash of its account, day, amount and reference.
	Item string `json:"item"`
	// Entry is a hash of the account, day and amount of the whole entry. Only the entry's first record has it.
	Entry string `json:"entry,omitempty"`
	// Lump is true if the entry has neither parts nor a reference.
	Lump bool `json:"lump,omitzero"`
}

// SettlementRecorded books money that has moved.
type SettlementRecorded struct {
	By   Actor    `json:"by,omitzero"`
	Rail api.Rail `json:"rail"`
	// Record is without its payee, who may be anybody.
	Record Record `json:"record"`

	// Tenant and TaskID say where it belongs, as far as that is known. RunID and CallID are set if it names a token.
	Tenant string `json:"tenant,omitempty"`
	TaskID string `json:"task_id,omitempty"`
	RunID  string `json:"run_id,omitempty"`
	CallID string `json:"call_id,omitempty"`
	// BookedMinor is its amount if it is in that task's currency, and otherwise 0.
	BookedMinor int64 `json:"booked_minor"`

	// UseID is the use that it is the charge of. Further is true if that has had one before.
	UseID   string `json:"use_id,omitempty"`
	Further bool   `json:"further,omitzero"`
	// Replaces names a lump sum that it turns out to be the whole or a part of.
	Replaces string `json:"replaces,omitempty"`
	// Finding is set if it is not as authorized.
	Finding api.ExceptionKind `json:"finding,omitempty"`
	// Message is set if it is to raise an exception.
	Message string `json:"message,omitempty"`
}

// SettlementRepeated notes a record that counts for nothing: a rail's report of a known one, or a booking's second report.
type SettlementRepeated struct {
	By     Actor    `json:"by,omitzero"`
	Rail   api.Rail `json:"rail"`
	Record Record   `json:"record"`
	Tenant string   `json:"tenant,omitempty"`
}

// ExceptionRaised freezes its task's spending until it is resolved.
type ExceptionRaised struct {
	api.Discrepancy
	// UseID is set if it is about a use, and no record.
	UseID string `json:"use_id,omitempty"`
}

// ExceptionResolved ends an exception. By is empty if it has cleared by itself.
type ExceptionResolved struct {
	ExceptionID string `json:"exception_id"`
	TaskRef
	RunID string `json:"run_id,omitempty"`
	By    Actor  `json:"by"`
	// NoteRef finds the operator's note in the payload store.
	NoteRef string `json:"note_ref,omitempty"`
}

func (*SettlementRecorded) Type() string { return "remit.settlement.recorded.v1" }
func (*SettlementRepeated) Type() string { return "remit.settlement.repeated.v1" }
func (*ExceptionRaised) Type() string    { return "remit.exception.raised.v1" }
func (*ExceptionResolved) Type() string  { return "remit.exception.resolved.v1" }
