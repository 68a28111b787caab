package commands

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// ReportTransfers gives the issuer a bank's reports on exported transfers.
var ReportTransfers = define[TransferReports, api.TransferStatuses](events.Issuer, "report_transfers", Slow)

// TransferReports is the pain.002 reports of one import.
type TransferReports struct {
	// Tenant limits a key that has no tenant to one tenant's transfers. It may be empty.
	Tenant  string           `json:"tenant"`
	Reports []TransferReport `json:"reports"`
	DryRun  bool             `json:"dry_run"`
}

// TransferReport is what a bank says about one payment file.
type TransferReport struct {
	FileID string `json:"file_id"`
	// BankStatus is about the file as a whole.
	BankStatus
	// Count is the number of payments that the report says it is about, or 0 if it does not say.
	Count int `json:"count"`
	// Payments holds the payments that the report names. One that had no status or no reason of its own has that of the
	// block or the file that it is in.
	Payments []PaymentStatus `json:"payments"`
}

// PaymentStatus is what a bank says about one payment.
type PaymentStatus struct {
	// EndToEndID and BlockID are the payment's id and that of its PmtInf block. In Remit's files both are the nonce.
	EndToEndID string `json:"end_to_end_id"`
	BlockID    string `json:"block_id"`
	BankStatus
}

// BankStatus is a status with its reason.
type BankStatus struct {
	Verdict    BankVerdict `json:"verdict"`
	ReasonCode string      `json:"reason_code"`
	ReasonText string      `json:"reason_text"`
	// Duplicate is true if any reason, here or above, says that the bank has had the same order before.
	Duplicate bool `json:"duplicate"`
}

// BankVerdict groups the status codes of ISO 20022 by what they mean for the money.
type BankVerdict string

// The verdicts. A report that gives no status has the verdict "".
const (
	BankPending  BankVerdict = "pending"
	BankAccepted BankVerdict = "accepted"
	// BankSettled means that the bank has debited the account.
	BankSettled  BankVerdict = "settled"
	BankRejected BankVerdict = "rejected"
	// BankPartial means that some of a file's or a block's payments are accepted, and others are not.
	BankPartial BankVerdict = "partial"
)
