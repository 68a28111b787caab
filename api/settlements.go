package api

import "time"

// SettlementType is which way money moved.
type SettlementType string

// The types that can be posted.
const (
	Charge SettlementType = "charge"
	Refund SettlementType = "refund"
)

// The types that only a rail or a statement gives.
const (
	// Credit is incoming money that is no refund of a token's charge.
	Credit SettlementType = "credit"
	// RefundReversal takes a refund back.
	RefundReversal SettlementType = "refund_reversal"
)

// Settlement is a record of money that has moved. A field that it lacks is no mismatch.
type Settlement struct {
	// SettlementID is the rail's own. The same one again counts once.
	SettlementID string `json:"settlement_id"`
	// Type is charge if left out.
	Type        SettlementType `json:"type,omitempty"`
	TaskID      string         `json:"task_id,omitempty"`
	Nonce       string         `json:"nonce,omitempty"`
	MerchantID  string         `json:"merchant_id,omitempty"`
	AmountMinor int64          `json:"amount_minor"`
	Currency    string         `json:"currency"`
	ChargedAt   time.Time      `json:"charged_at,omitzero"`
}

// Settlements is records to reconcile.
type Settlements struct {
	// Rail is that of the records that name no token.
	Rail    Rail         `json:"rail"`
	Records []Settlement `json:"records"`
}

// Reconciled counts what came of some records.
type Reconciled struct {
	// Imported counts the new records, and Duplicates those that were known.
	Imported   int `json:"imported"`
	Duplicates int `json:"duplicates"`
	// Matched and Exceptions are among the new ones. The rest of these is incoming money that is no token's.
	Matched    int `json:"matched"`
	Exceptions int `json:"exceptions"`
	// Warnings says what in a file was passed over, or does not add up.
	Warnings []string `json:"warnings,omitempty"`
}

// ImportProgress is a line of an import's answer, if that is asked for as application/jsonl. The last has Result or Problem.
type ImportProgress struct {
	// Stage is reading, which counts bytes, or matching, which counts records.
	Stage   string      `json:"stage,omitempty"`
	Done    int64       `json:"done,omitzero"`
	Total   int64       `json:"total,omitzero"`
	Result  *Reconciled `json:"result,omitzero"`
	Problem *Problem    `json:"problem,omitzero"`
}

// ExceptionKind is how the money that moved differs from the money that was authorized.
type ExceptionKind string

// The kinds.
const (
	UnauthorizedCharge ExceptionKind = "unauthorized_charge"
	MissingCharge      ExceptionKind = "missing_charge"
	OutsideWindow      ExceptionKind = "outside_window"
	MerchantMismatch   ExceptionKind = "merchant_mismatch"
	TaskMismatch       ExceptionKind = "task_mismatch"
	CurrencyMismatch   ExceptionKind = "currency_mismatch"
	OverCeiling        ExceptionKind = "over_ceiling"
	DuplicateCharge    ExceptionKind = "duplicate_charge"
)

// ExceptionStatus says whether an exception still freezes its task.
type ExceptionStatus string

// The statuses.
const (
	ExceptionOpen     ExceptionStatus = "open"
	ExceptionResolved ExceptionStatus = "resolved"
)

// Discrepancy is what an exception is about.
type Discrepancy struct {
	ExceptionID string        `json:"exception_id"`
	Kind        ExceptionKind `json:"kind"`
	Message     string        `json:"message"`
	// Tenant, TaskID and RunID are the token's or, without one, as much as the record says.
	Tenant       string `json:"tenant"`
	TaskID       string `json:"task_id"`
	RunID        string `json:"run_id,omitempty"`
	Rail         Rail   `json:"rail"`
	Nonce        string `json:"nonce"`
	SettlementID string `json:"settlement_id"`
	AmountMinor  int64  `json:"amount_minor"`
	Currency     string `json:"currency"`
}

// Exception freezes its task's spending for as long as it is open.
type Exception struct {
	Discrepancy
	Status     ExceptionStatus `json:"status"`
	RaisedAt   time.Time       `json:"raised_at"`
	ResolvedAt time.Time       `json:"resolved_at,omitzero"`
	// ResolvedBy is the operator's user or key. It is empty if the exception has cleared by itself.
	ResolvedBy string `json:"resolved_by,omitempty"`
	Note       string `json:"note,omitempty"`
}

// Resolution ends an exception.
type Resolution struct {
	// Note is kept encrypted, outside the log.
	Note string `json:"note"`
}
