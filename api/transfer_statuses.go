package api

// TransferStatuses is the result of importing a bank's pain.002 status reports.
type TransferStatuses struct {
	// Accepted and Pending count the transfers that the bank has accepted, and those that it has not decided. Neither
	// changes anything: only a statement settles a transfer.
	Accepted int `json:"accepted"`
	Pending  int `json:"pending"`
	// Unknown counts the payments in the reports that are not exported transfers which the key can see.
	Unknown    int         `json:"unknown"`
	Rejections []Rejection `json:"rejections"`
	// Warnings lists what the reports say and Remit could not act on.
	Warnings []string `json:"warnings,omitempty"`
}

// Rejection is a transfer that the bank has rejected, and what Remit did about it.
type Rejection struct {
	Nonce       string `json:"nonce"`
	Tenant      string `json:"tenant"`
	TaskID      string `json:"task_id"`
	MerchantID  string `json:"merchant_id"`
	AmountMinor int64  `json:"amount_minor"`
	Currency    string `json:"currency"`
	FileID      string `json:"file_id"`
	// ReasonCode is the bank's code, such as AC04.
	ReasonCode string `json:"reason_code,omitempty"`
	// ReasonText is the bank's explanation. Remit does not keep it.
	ReasonText string          `json:"reason_text,omitempty"`
	Result     RejectionResult `json:"result"`
}

// RejectionResult says whether a rejection has freed its transfer's amount, or why not.
type RejectionResult string

// The results of a rejection.
const (
	// RejectionVoided means that the transfer is void, and its amount is back in its budgets.
	RejectionVoided RejectionResult = "voided"
	// RejectionAlreadyVoided means that an earlier import has voided the transfer.
	RejectionAlreadyVoided RejectionResult = "already_voided"
	// RejectionCharged means that the money has left the account, so nothing was freed.
	RejectionCharged RejectionResult = "charged"
	// RejectionDuplicate means that the bank rejected a second submission. The first may be paid, so nothing was freed.
	RejectionDuplicate RejectionResult = "duplicate"
)
