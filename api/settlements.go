package api

import (
	"cmp"
	"slices"
	"time"
)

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
	// Credit is other money that has come in. If it names a token, it is a refund.
	Credit SettlementType = "credit"
)

// The types of settlement that only Remit gives to a record.
const (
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

// Withdrawal is a request to take a wrong record out of the books.
type Withdrawal struct {
	SettlementID string `json:"settlement_id"`
	// Nonce and Type are needed only if several records have that id.
	Nonce string         `json:"nonce,omitempty"`
	Type  SettlementType `json:"type,omitempty"`
}

// Reconciled counts the results of reconciling a batch or a file of records.
type Reconciled struct {
	// Imported counts the new records, and Duplicates those that Remit already had.
	Imported   int `json:"imported"`
	Duplicates int `json:"duplicates"`
	// Matched and Exceptions count the new records that matched a token, and those that raised an exception. Any other
	// new record belongs to no token, and needs none: incoming money, a fee, or a debit that the policy names.
	Matched    int `json:"matched"`
	Exceptions int `json:"exceptions"`
	// Withdrawn counts the earlier records that new ones have replaced, such as a lump sum whose parts have come.
	Withdrawn int `json:"withdrawn,omitzero"`
	// Totals and Raised are set only by a dry run. Totals has what would be booked, less what would be withdrawn. Raised
	// has the first MaxPreviewed exceptions, without their ids.
	Totals []SettlementTotal `json:"totals,omitempty"`
	Raised []Exception       `json:"raised,omitempty"`
	// Formats is set only by a dry run of an import. It names each format or layout that was read, such as camt.053.
	Formats []string `json:"formats,omitempty"`
	// TransferStatuses is set if an import holds pain.002 reports, and Bills if it holds providers' cost exports.
	TransferStatuses *TransferStatuses `json:"transfer_statuses,omitzero"`
	Bills            []BillComparison  `json:"bills,omitempty"`
	// Warnings lists the parts of a file that were skipped, and totals that do not add up.
	Warnings []string `json:"warnings,omitempty"`
}

// MaxPreviewed limits the exceptions that a dry run lists.
//
//remit:limit Reconciliation | count | Exceptions that a dry run lists | Any others are only counted
const MaxPreviewed = 200

// SettlementTotal adds up the records of one type and currency.
type SettlementTotal struct {
	Type        SettlementType `json:"type"`
	Currency    string         `json:"currency"`
	Records     int            `json:"records"`
	AmountMinor int64          `json:"amount_minor"`
}

// Add adds the result of a further batch of the same import.
func (r *Reconciled) Add(batch Reconciled) {
	r.Imported += batch.Imported
	r.Duplicates += batch.Duplicates
	r.Matched += batch.Matched
	r.Exceptions += batch.Exceptions
	r.Withdrawn += batch.Withdrawn
	r.Raised = append(r.Raised, batch.Raised[:min(len(batch.Raised), max(MaxPreviewed-len(r.Raised), 0))]...)
	for _, total := range batch.Totals {
		at, found := slices.BinarySearchFunc(r.Totals, total, func(a, b SettlementTotal) int {
			return cmp.Or(cmp.Compare(a.Currency, b.Currency), cmp.Compare(a.Type, b.Type))
		})
		if !found {
			r.Totals = slices.Insert(r.Totals, at, SettlementTotal{Type: total.Type, Currency: total.Currency})
		}
		r.Totals[at].Records += total.Records
		r.Totals[at].AmountMinor += total.AmountMinor
	}
	for _, warning := range batch.Warnings {
		if !slices.Contains(r.Warnings, warning) {
			r.Warnings = append(r.Warnings, warning)
		}
	}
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
