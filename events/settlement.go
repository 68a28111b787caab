package events

import "github.com/remit-gateway/remit/api"

// Record is a settlement, with the extra details that only a rail or a bank statement provides.
type Record struct {
	api.Settlement
	// DateOnly is true if only the day of the charge is known. ChargedAt is then the start of that day.
	DateOnly bool `json:"date_only,omitzero"`
	// Payee is the account that was paid.
	Payee string `json:"payee,omitempty"`
	// UseID names the card authorization that this record captures.
	UseID string `json:"use_id,omitempty"`
	// Reverses is true for a debit that reverses an earlier booking.
	Reverses bool    `json:"reverses,omitzero"`
	Booking  Booking `json:"booking,omitzero"`
}

// Booking is the fingerprint of a bank's record. A bank can report one booking in both a notification and a statement,
// with different ids or details, and the fingerprint lets Remit count it once.
type Booking struct {
	// Notified is true for a record from a camt.054 notification, and false for one from a camt.053 statement.
	Notified bool `json:"notified,omitzero"`
	// Item is a hash of the record's account, day, amount and reference.
	Item string `json:"item"`
	// Entry is a hash of the account, day and amount of the statement entry that contains the record. Only the entry's
	// first record has it.
	Entry string `json:"entry,omitempty"`
	// Lump is true if the entry is a lump sum, with neither itemized parts nor a reference.
	Lump bool `json:"lump,omitzero"`
}

// SettlementRecorded records money that has moved, and the result of matching it against the spend tokens.
type SettlementRecorded struct {
	By   Actor    `json:"by,omitzero"`
	Rail api.Rail `json:"rail"`
	// Record is the settlement without its payee, which could identify anyone and is kept out of the log.
	Record Record `json:"record"`

	// Tenant and TaskID say where the record belongs, if that is known. RunID and CallID are set if it names a token.
	Tenant string `json:"tenant,omitempty"`
	TaskID string `json:"task_id,omitempty"`
	RunID  string `json:"run_id,omitempty"`
	CallID string `json:"call_id,omitempty"`
	// BookedMinor is the amount that counts in the task: the record's amount if it is in the task's currency, and
	// otherwise 0.
	BookedMinor int64 `json:"booked_minor"`

	// UseID names the use of the token that this record charges.
	UseID string `json:"use_id,omitempty"`
	// Further is true if that use already had a charge.
	Further bool `json:"further,omitzero"`
	// Replaces names an earlier lump sum of which this record turns out to be all or a part.
	Replaces string `json:"replaces,omitempty"`
	// Finding is set if the record differs from what was authorized.
	Finding api.ExceptionKind `json:"finding,omitempty"`
	// Message is set if the record must raise an exception.
	Message string `json:"message,omitempty"`
}

// SettlementRepeated records a duplicate that changes no amounts: a rail's report of a known record, or a bank's second
// report of a booking.
type SettlementRepeated struct {
	By     Actor    `json:"by,omitzero"`
	Rail   api.Rail `json:"rail"`
	Record Record   `json:"record"`
	Tenant string   `json:"tenant,omitempty"`
}

// ExceptionRaised records a discrepancy. Its task cannot spend until the exception is resolved.
type ExceptionRaised struct {
	api.Discrepancy
	// UseID is set if the exception is about a use of a token, and not about a settlement record.
	UseID string `json:"use_id,omitempty"`
}

// ExceptionResolved resolves an exception. By is empty if Remit resolved it automatically.
type ExceptionResolved struct {
	ExceptionID string `json:"exception_id"`
	TaskRef
	RunID string `json:"run_id,omitempty"`
	By    Actor  `json:"by"`
	// NoteRef locates the operator's note in the payload store.
	NoteRef string `json:"note_ref,omitempty"`
}

// Type returns "remit.settlement.recorded.v1".
func (*SettlementRecorded) Type() string { return "remit.settlement.recorded.v1" }

// Type returns "remit.settlement.repeated.v1".
func (*SettlementRepeated) Type() string { return "remit.settlement.repeated.v1" }

// Type returns "remit.exception.raised.v1".
func (*ExceptionRaised) Type() string { return "remit.exception.raised.v1" }

// Type returns "remit.exception.resolved.v1".
func (*ExceptionResolved) Type() string { return "remit.exception.resolved.v1" }
