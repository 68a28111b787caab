package api

import "time"

// CloseRequest asks to close a month. Closing cannot be undone.
type CloseRequest struct {
	// Tenant is the tenant whose month is closed. If it is left out, that is the key's tenant, or every tenant if the
	// key has none.
	Tenant string `json:"tenant,omitempty"`
	// AllowOpen closes the month even if it has open items. What they cost later is an adjustment in a later month.
	AllowOpen bool `json:"allow_open,omitzero"`
	// JournalSHA256 is optional, and comes from a preview. The month is then closed only if its journal is still the same.
	JournalSHA256 string `json:"journal_sha256,omitempty"`
}

// ClosingPreview is what closing a month now would lock.
type ClosingPreview struct {
	// Month is a calendar month in UTC, such as 2026-12.
	Month string `json:"month"`
	// Tenant is empty for a closing of every tenant.
	Tenant string `json:"tenant,omitempty"`
	// Closed is true if the month is closed already. The preview then has what was locked.
	Closed bool           `json:"closed"`
	Totals []ClosingTotal `json:"totals"`
	Open   []OpenItems    `json:"open"`
	// Journal is the journal's CSV file, and JournalSHA256 its hash in hexadecimal.
	Journal       string `json:"journal"`
	JournalSHA256 string `json:"journal_sha256"`
}

// Closing is a closed month, as lists show it. Its statement has the rest.
type Closing struct {
	Month string `json:"month"`
	// Tenant is empty for a closing of every tenant.
	Tenant   string    `json:"tenant,omitempty"`
	ClosedAt time.Time `json:"closed_at"`
	// ClosedBy is the user of the key that closed the month, or the key's id if it has no user.
	ClosedBy string `json:"closed_by"`
	// LogPosition is the last position of the log that counts in the month.
	LogPosition uint64 `json:"log_position"`
	// OpenItems is how many items were open.
	OpenItems uint64 `json:"open_items"`
}

// CostKind says what a cost was for.
type CostKind string

// The kinds of cost in a journal.
const (
	CostModel CostKind = "model"
	CostTool  CostKind = "tool"
	// CostPurchase is the charges of spend tokens, less the money that came back.
	CostPurchase CostKind = "purchase"
	CostFee      CostKind = "fee"
	CostExchange CostKind = "exchange_difference"
	// CostSuspense is money that has moved without a spend token.
	CostSuspense CostKind = "suspense"
)

// ClosingTotal adds up a journal's costs of one kind in one currency.
type ClosingTotal struct {
	Kind     CostKind `json:"kind"`
	Currency string   `json:"currency"`
	// Amount is a decimal in major units, such as 12.50. It is below zero if more came back than was spent.
	Amount string `json:"amount"`
	// Adjustments is the part of Amount that belongs to months which were closed earlier.
	Adjustments string `json:"adjustments"`
}

// OpenKind says why an item's cost may still change.
type OpenKind string

// The kinds of open item.
const (
	// OpenException is an exception that has not been resolved.
	OpenException OpenKind = "exception"
	// OpenUse is a spend token that was used, and whose charge has not arrived.
	OpenUse OpenKind = "uncharged_use"
	// OpenTransfer is a bank transfer that is in no payment file yet.
	OpenTransfer OpenKind = "unexported_transfer"
	// OpenHold is a tool or model call that still holds money.
	OpenHold OpenKind = "held_call"
	// OpenDispute is a disputed cost that has been neither confirmed nor corrected.
	OpenDispute OpenKind = "disputed_cost"
)

// MaxOpenItems limits how many open items of one kind a preview or a statement names.
//
//remit:limit Reports and the console | count | Open items of one kind that a closing names | The rest are only counted
const MaxOpenItems = 100

// OpenItems is the open items of one kind.
type OpenItems struct {
	Kind  OpenKind `json:"kind"`
	Count uint64   `json:"count"`
	// Items has the oldest of them.
	Items []OpenItem `json:"items"`
}

// OpenItem is something of the month, or of an earlier one, whose cost may still change.
type OpenItem struct {
	Tenant string `json:"tenant,omitempty"`
	// ID is an exception's id, a spend token's nonce or a call's id.
	ID string `json:"id"`
	// Amount is a decimal in major units.
	Amount   string `json:"amount"`
	Currency string `json:"currency"`
	// ExceptionKind is set for an exception, and TaskID for an exception or a use that belongs to a task.
	ExceptionKind ExceptionKind `json:"exception_kind,omitempty"`
	TaskID        string        `json:"task_id,omitempty"`
}

// CountOpen returns the number of open items of all kinds.
func CountOpen(open []OpenItems) (count uint64) {
	for _, items := range open {
		count += items.Count
	}
	return count
}
