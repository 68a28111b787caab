package events

// TaskOverspent flags that a later part of an order has taken a task over its budget. The order's first part had freed
// the rest of its amount, and other purchases have used that since.
type TaskOverspent struct {
	TaskRef
	Nonce        string `json:"nonce"`
	RunID        string `json:"run_id"`
	CallID       string `json:"call_id"`
	SettlementID string `json:"settlement_id"`
	// TotalMinor is what the task holds and has spent, with this part.
	TotalMinor  int64  `json:"total_minor"`
	BudgetMinor int64  `json:"budget_minor"`
	Currency    string `json:"currency"`
}

// Type returns "remit.task.overspent.v1".
func (*TaskOverspent) Type() string { return "remit.task.overspent.v1" }
