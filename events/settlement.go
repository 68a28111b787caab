package events

import "github.com/remit-gateway/remit/api"

// Record is a settlement, with the extra details that only a rail or a bank statement provides.
type Record struct {
	api.Settlement
	// DateOnly is true if only the day of the charge is known. ChargedAt is then the start of that day.
	DateOnly bool `json:"date_only,omitzero"`
	// Account is the account that the statement is for. Payee is the account that was paid, PayeeName the name of the
	// other party, and Text the bank's description. They can identify anyone, so settlement events leave them out.
	Account   string `json:"account,omitempty"`
	Payee     string `json:"payee,omitempty"`
	PayeeName string `json:"payee_name,omitempty"`
	Text      string `json:"text,omitempty"`
	// Reverses is true for a debit that reverses an earlier booking.
	Reverses bool    `json:"reverses,omitzero"`
	Booking  Booking `json:"booking,omitzero"`
}

// Booking says which entry of a file a record is from, or is a part of. One entry can be reported many times, in other
// formats, in other words or split otherwise, and these fields let Remit count it once.
type Booking struct {
	// Entry is a hash of the entry's account, day, amount and currency. Equal entries share it.
	Entry string `json:"entry,omitempty"`
	// Source names a way of telling equal entries apart, such as by the bank's references in camt.053 statements. ID
	// is the entry's id in that source. Equal entries of one source are different bookings if their ids differ.
	Source string `json:"source,omitempty"`
	ID     string `json:"id,omitempty"`
	// Day is the day of the booking as the file gives it, such as 2026-12-01. It is empty if the file gives none.
	Day string `json:"day,omitempty"`
	// TotalMinor is the entry's amount, without a sign. The amounts of its records add up to it.
	TotalMinor int64 `json:"total_minor,omitzero"`
	// ThroughMinor adds up the amounts of this record and of the entry's earlier records that have the same nonce.
	ThroughMinor int64 `json:"through_minor,omitzero"`
	// OffsetMinor adds up the amounts of all the entry's earlier records. Settlement events leave it out.
	OffsetMinor int64 `json:"offset_minor,omitzero"`
	// Marks tell equal entries apart whatever their sources: two with different values of one mark are two bookings.
	// Spaces separate them. See payment.Mark.
	Marks string `json:"marks,omitempty"`
	// More is true if the next record is a further part of the same entry.
	More bool `json:"more,omitzero"`

	// Reconciliation sets the next four. Tenant is the one that the record was sent for, if any. PartMinor is the amount
	// that was reported, if only some of it was new. CoversMinor is how much more of the entry a token now accounts for.
	Tenant      string `json:"tenant,omitempty"`
	PartMinor   int64  `json:"part_minor,omitzero"`
	CoversMinor int64  `json:"covers_minor,omitzero"`
	// Distinct is true for a token's record that only its Marks tell from the token's others.
	Distinct bool `json:"distinct,omitzero"`

	// Notified, Item and Lump are found only in stored events that have no Source. Notified is true for a record from a
	// camt.054 and false for one from a camt.053. Item is a hash of the record itself, and Lump is true for an entry
	// with neither parts nor a reference. In those events, only the first record of an entry has Entry.
	Notified bool   `json:"notified,omitzero"`
	Item     string `json:"item,omitempty"`
	Lump     bool   `json:"lump,omitzero"`
}

// SettlementRecorded records money that has moved, and the result of matching it against the spend tokens.
type SettlementRecorded struct {
	By   Actor    `json:"by,omitzero"`
	Rail api.Rail `json:"rail"`
	// Record is the settlement without its accounts, names and text.
	Record Record `json:"record"`
	// Rule is the name of the policy's rule that makes the record an other_debit.
	Rule string `json:"rule,omitempty"`

	// Tenant and TaskID say where the record belongs, if that is known. RunID and CallID are set if it names a token.
	Tenant string `json:"tenant,omitempty"`
	TaskID string `json:"task_id,omitempty"`
	RunID  string `json:"run_id,omitempty"`
	CallID string `json:"call_id,omitempty"`
	// CostCentre and AccountCode are those of the task.
	CostCentre  string `json:"cost_centre,omitempty"`
	AccountCode string `json:"account_code,omitempty"`
	// BookedMinor is the amount that counts in the task, in the task's currency, apart from Fee and Exchange. It is 0 if
	// there is no task, or if the record is in another currency and gives no rate.
	BookedMinor int64 `json:"booked_minor"`
	// Fee and Exchange are the fee and the exchange difference that the record's amount includes.
	Fee      SideCost `json:"fee,omitzero"`
	Exchange SideCost `json:"exchange,omitzero"`

	// UseID names the use of the token that this record charges.
	UseID string `json:"use_id,omitempty"`
	// Further is true if that use already had a charge.
	Further bool `json:"further,omitzero"`
	// ByHand is true if an operator has named the token.
	ByHand bool `json:"by_hand,omitzero"`
	// Restates is true if the record has just been withdrawn, and is booked again with what a further report adds.
	Restates bool `json:"restates,omitzero"`
	// Replaces is found only in stored events. It names an earlier lump sum that this record withdraws.
	Replaces string `json:"replaces,omitempty"`
	// Finding is set if the record differs from what was authorized.
	Finding api.ExceptionKind `json:"finding,omitempty"`
	// Message is set if the record must raise an exception.
	Message string `json:"message,omitempty"`
	// ExceptionID is the id of that exception. Stored events may lack it, and it is then derived from their time.
	ExceptionID string `json:"exception_id,omitempty"`
	// DetailsRef locates the record's payee and text in the payload store, if they are kept for the exception.
	DetailsRef string `json:"details_ref,omitempty"`
}

// SideCost is a cost that is part of a record's amount. It is below zero for a gain.
type SideCost struct {
	// AmountMinor is in the record's currency, and BookedMinor in its task's.
	AmountMinor int64 `json:"amount_minor"`
	BookedMinor int64 `json:"booked_minor"`
}

// SettlementWithdrawn takes a record out of the books. It repeats the event that recorded it, except for By.
type SettlementWithdrawn struct {
	SettlementRecorded
	Cause WithdrawalCause `json:"cause"`
}

// WithdrawalCause is why a record is withdrawn.
type WithdrawalCause string

// The causes of a withdrawal.
const (
	// Superseded means that a later report describes the same money better.
	Superseded WithdrawalCause = "superseded"
	// MatchedByHand means that an operator has named the record's token. The record is then booked again.
	MatchedByHand WithdrawalCause = "matched"
	// Mismatched means that a later report names another token than the one that an operator has.
	Mismatched WithdrawalCause = "mismatched"
	// ReportedTwice means that an operator has found the record to be a second report of money that moved once.
	ReportedTwice WithdrawalCause = "duplicate"
	// Mistaken means that an operator has found the record to be wrong, as after an import with a wrong mapping.
	Mistaken WithdrawalCause = "mistaken"
)

// SettlementRepeated records a duplicate that changes no amounts: a rail's report of a known record, or a further
// report of a booking.
type SettlementRepeated struct {
	By     Actor    `json:"by,omitzero"`
	Rail   api.Rail `json:"rail"`
	Record Record   `json:"record"`
	Tenant string   `json:"tenant,omitempty"`
	Rule   string   `json:"rule,omitempty"`
}

// ExceptionRaised records a discrepancy. Its task cannot spend until the exception is resolved.
type ExceptionRaised struct {
	api.Discrepancy
	// UseID is set if the exception is about a use of a token, and not about a settlement record.
	UseID string `json:"use_id,omitempty"`
	// DetailsRef is that of the record's SettlementRecorded.
	DetailsRef string `json:"details_ref,omitempty"`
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

// Type returns "remit.settlement.withdrawn.v1".
func (*SettlementWithdrawn) Type() string { return "remit.settlement.withdrawn.v1" }

// Type returns "remit.settlement.repeated.v1".
func (*SettlementRepeated) Type() string { return "remit.settlement.repeated.v1" }

// Type returns "remit.exception.raised.v1".
func (*ExceptionRaised) Type() string { return "remit.exception.raised.v1" }

// Type returns "remit.exception.resolved.v1".
func (*ExceptionResolved) Type() string { return "remit.exception.resolved.v1" }
