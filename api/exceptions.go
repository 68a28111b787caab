package api

import "time"

// ExceptionKind is how the money that moved differs from the money that was authorized.
type ExceptionKind string

// The kinds of exception.
const (
	// UnauthorizedCharge is a charge that names no token, or a token that had been revoked.
	UnauthorizedCharge ExceptionKind = "unauthorized_charge"
	// MissingCharge is an accepted use of a token whose charge did not arrive in time.
	MissingCharge ExceptionKind = "missing_charge"
	// OutsideWindow is a charge with no recorded use, made outside the token's period of validity.
	OutsideWindow ExceptionKind = "outside_window"
	// MerchantMismatch, TaskMismatch and CurrencyMismatch are charges that differ from their token in that field.
	MerchantMismatch ExceptionKind = "merchant_mismatch"
	TaskMismatch     ExceptionKind = "task_mismatch"
	CurrencyMismatch ExceptionKind = "currency_mismatch"
	// OverCeiling is a charge for more than was authorized.
	OverCeiling ExceptionKind = "over_ceiling"
	// DuplicateCharge is a charge of a token that had no use left.
	DuplicateCharge ExceptionKind = "duplicate_charge"
	// OverTolerance means that a payment's fees and exchange differences add up to more than the policy tolerates.
	OverTolerance ExceptionKind = "over_tolerance"
	// RefundAboveCharge means that more has come back for a token than it was charged, or still can be.
	RefundAboveCharge ExceptionKind = "refund_above_charge"
)

// ExceptionKinds returns every kind of exception.
func ExceptionKinds() []ExceptionKind {
	return []ExceptionKind{
		UnauthorizedCharge, MerchantMismatch, TaskMismatch, CurrencyMismatch, DuplicateCharge, OverCeiling, OutsideWindow,
		OverTolerance, RefundAboveCharge, MissingCharge,
	}
}

// ExceptionStatus says whether an exception still freezes its task.
type ExceptionStatus string

// The statuses of an exception.
const (
	ExceptionOpen     ExceptionStatus = "open"
	ExceptionResolved ExceptionStatus = "resolved"
)

// Discrepancy describes a difference between the money that moved and the money that was authorized.
type Discrepancy struct {
	ExceptionID string        `json:"exception_id"`
	Kind        ExceptionKind `json:"kind"`
	Message     string        `json:"message"`
	// Tenant, TaskID and RunID come from the token. If there is no token, they come from the record, and may be empty.
	Tenant       string `json:"tenant"`
	TaskID       string `json:"task_id"`
	RunID        string `json:"run_id,omitempty"`
	Rail         Rail   `json:"rail"`
	Nonce        string `json:"nonce"`
	SettlementID string `json:"settlement_id"`
	AmountMinor  int64  `json:"amount_minor"`
	Currency     string `json:"currency"`
}

// Exception is a discrepancy that reconciliation found. While it is open, its task cannot spend.
type Exception struct {
	Discrepancy
	Status     ExceptionStatus `json:"status"`
	RaisedAt   time.Time       `json:"raised_at"`
	ResolvedAt time.Time       `json:"resolved_at,omitzero"`
	// ResolvedBy is the operator's user name or key id. It is empty if Remit resolved the exception automatically.
	ResolvedBy string `json:"resolved_by,omitempty"`
	Note       string `json:"note,omitempty"`
	RecordDetails
	// Suggestions lists the tokens that a charge without one may belong to, the likeliest first.
	Suggestions []LikelyToken `json:"suggestions,omitempty"`
}

// RecordDetails is what a statement says about a record in words. It is stored encrypted, outside the log.
type RecordDetails struct {
	// Payee is the account that was paid, and PayeeName the name of the other party.
	Payee     string `json:"payee,omitempty"`
	PayeeName string `json:"payee_name,omitempty"`
	// Text is the bank's description of the booking.
	Text string `json:"text,omitempty"`
}

// LikelyToken is a token that still waits for a charge, and that a charge without a token resembles.
type LikelyToken struct {
	Nonce      string `json:"nonce"`
	Tenant     string `json:"tenant"`
	TaskID     string `json:"task_id"`
	MerchantID string `json:"merchant_id"`
	// AmountMinor is the charge that the token waits for.
	AmountMinor int64  `json:"amount_minor"`
	Currency    string `json:"currency"`
	// SameAmount and SamePayee say what the two have in common.
	SameAmount bool `json:"same_amount"`
	SamePayee  bool `json:"same_payee"`
}

// Resolution is a request to resolve an exception.
type Resolution struct {
	// Note explains the resolution. It is stored encrypted, outside the log.
	Note string `json:"note"`
	// Duplicate says that the exception's record is a second report of money that moved once. The record is then taken
	// out of the books.
	Duplicate bool `json:"duplicate,omitzero"`
}

// MaxResolutions limits the exceptions that one request resolves.
//
//remit:limit Reconciliation | count | Exceptions that one request resolves
const MaxResolutions = 1000

// Resolutions is a request to resolve several exceptions in the same way. If one of them cannot be, none is.
type Resolutions struct {
	ExceptionIDs []string `json:"exception_ids"`
	Resolution
}

// ExceptionMatch is a request to book the record of an exception to the token that it belongs to.
type ExceptionMatch struct {
	Nonce string `json:"nonce"`
	// Note is optional.
	Note string `json:"note,omitempty"`
}

// Matched is the result of an ExceptionMatch.
type Matched struct {
	// Exception is the one that the match has resolved.
	Exception Exception `json:"exception"`
	// Raised is set if the record is not what the token authorized.
	Raised *Discrepancy `json:"raised,omitzero"`
}
