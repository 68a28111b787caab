package api

import "time"

// SettlementType says why money moved, and in which direction.
type SettlementType string

// The types of settlement that a caller can post.
const (
	Charge SettlementType = "charge"
	Refund SettlementType = "refund"
	// Return is a payment that the payee's bank has sent back.
	Return SettlementType = "return"
	// Chargeback is money that has come back from a disputed charge.
	Chargeback SettlementType = "chargeback"
	// Fee is what a bank or a processor has charged for its service. Its amount is below zero if the fee was given back.
	Fee SettlementType = "fee"
	// ExchangeDifference is what a payment has cost more because its currency was exchanged. Its amount is below zero
	// if the payment has cost less.
	ExchangeDifference SettlementType = "exchange_difference"
)

// The types of settlement that come only from a rail or a bank statement.
const (
	// Credit is incoming money that is not a refund of a spend token's charge.
	Credit SettlementType = "credit"
	// RefundReversal undoes a refund, a return or a chargeback.
	RefundReversal SettlementType = "refund_reversal"
	// OtherDebit is a debit that a rule of the policy names as not Remit's, such as the rent.
	OtherDebit SettlementType = "other_debit"
)

// Settlement is a record of money that has moved, for Remit to match against the spend tokens that it issued. An
// optional field that is left out does not count as a mismatch.
type Settlement struct {
	// SettlementID is the rail's own id for the record. A record that is sent again counts once.
	SettlementID string `json:"settlement_id"`
	// Type defaults to charge.
	Type   SettlementType `json:"type,omitempty"`
	TaskID string         `json:"task_id,omitempty"`
	// Nonce identifies the spend token that was charged.
	Nonce string `json:"nonce,omitempty"`
	// UseID names the use of the token that was charged: the use_id of its redemption, or a card authorization's id.
	UseID      string `json:"use_id,omitempty"`
	MerchantID string `json:"merchant_id,omitempty"`
	// AmountMinor is what left the account or reached it, with any fee.
	AmountMinor int64     `json:"amount_minor"`
	Currency    string    `json:"currency"`
	ChargedAt   time.Time `json:"charged_at,omitzero"`
	// FeeMinor is a fee in Currency, which has been added to a charge's amount, or taken from money that came back.
	FeeMinor int64 `json:"fee_minor,omitzero"`
	// OriginalAmountMinor and OriginalCurrency are the payment, without its fee, before its currency was exchanged.
	OriginalAmountMinor int64  `json:"original_amount_minor,omitzero"`
	OriginalCurrency    string `json:"original_currency,omitempty"`
	// ExchangeRate can stand in for OriginalAmountMinor. It is the price of one unit of OriginalCurrency in Currency, as
	// a decimal number.
	ExchangeRate string `json:"exchange_rate,omitempty"`
}

// Settlements is a batch of records to reconcile.
type Settlements struct {
	// Rail is the rail of those records that name no token.
	Rail    Rail         `json:"rail"`
	Records []Settlement `json:"records"`
}

// Reconciled counts the results of reconciling a batch or a file of records.
type Reconciled struct {
	// Imported counts the new records, and Duplicates those that Remit already had.
	Imported   int `json:"imported"`
	Duplicates int `json:"duplicates"`
	// Matched and Exceptions count the new records that matched a token, and those that raised an exception. Any other
	// new record is incoming money that belongs to no token.
	Matched    int `json:"matched"`
	Exceptions int `json:"exceptions"`
	// Warnings lists the parts of a file that were skipped, and totals that do not add up.
	Warnings []string `json:"warnings,omitempty"`
}

// ImportProgress is one line of the response to an import that accepts application/jsonl. The last line has Result or
// Problem.
type ImportProgress struct {
	// Stage is reading or matching. Done and Total count bytes while reading, and records while matching.
	Stage   string      `json:"stage,omitempty"`
	Done    int64       `json:"done,omitzero"`
	Total   int64       `json:"total,omitzero"`
	Result  *Reconciled `json:"result,omitzero"`
	Problem *Problem    `json:"problem,omitzero"`
}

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
)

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
}

// Resolution is a request to resolve an exception.
type Resolution struct {
	// Note explains the resolution. It is stored encrypted, outside the log.
	Note string `json:"note"`
}
