package api

import "time"

// MaxMinor bounds every amount of a payment, in minor units.
const MaxMinor = 1_000_000_000_000_000

// TaskRequest opens a task: a budget that some agents may spend.
type TaskRequest struct {
	TaskID string `json:"task_id"`
	// Tenant is the key's own if left out.
	Tenant string `json:"tenant,omitempty"`
	// Spenders are key ids, or agent: and the id of an agent, which a key must state itself.
	Spenders []string `json:"spenders"`
	// Currency is an ISO 4217 code, or USDC.
	Currency    string `json:"currency"`
	BudgetMinor int64  `json:"budget_minor"`
	// MaxTokenMinor is the highest ceiling of one token.
	MaxTokenMinor *int64 `json:"max_token_minor,omitzero"`
	// Merchants are all those of the policy if left out.
	Merchants []TaskMerchant `json:"merchants,omitzero"`
	ExpiresAt time.Time      `json:"expires_at,omitzero"`
}

// TaskMerchant is someone whom a task may pay.
type TaskMerchant struct {
	MerchantID string `json:"merchant_id"`
	// BudgetMinor is the whole of the task's if left out.
	BudgetMinor *int64 `json:"budget_minor,omitzero"`
}

// TaskStatus says whether a task can spend.
type TaskStatus string

// The statuses.
const (
	TaskOpen TaskStatus = "open"
	// TaskFrozen has an open exception, or is under a freeze.
	TaskFrozen TaskStatus = "frozen"
	TaskClosed TaskStatus = "closed"
)

// Task is a task and what has become of its budget.
type Task struct {
	TaskID        string     `json:"task_id"`
	Tenant        string     `json:"tenant"`
	Status        TaskStatus `json:"status"`
	Spenders      []string   `json:"spenders"`
	Currency      string     `json:"currency"`
	MaxTokenMinor *int64     `json:"max_token_minor,omitzero"`
	Balance
	// Merchants are those that the task lists or, if it lists none, that it has had a token for.
	Merchants      []MerchantBalance `json:"merchants"`
	OpenExceptions int               `json:"open_exceptions"`
	OpenedBy       string            `json:"opened_by,omitempty"`
	OpenedAt       time.Time         `json:"opened_at"`
	ExpiresAt      time.Time         `json:"expires_at,omitzero"`
	ClosedAt       time.Time         `json:"closed_at,omitzero"`
}

// Balance is a budget in minor units.
type Balance struct {
	BudgetMinor int64 `json:"budget_minor"`
	// HeldMinor is what tokens can still be charged.
	HeldMinor int64 `json:"held_minor"`
	// SpentMinor is less refunds. It is above the budget if more was charged than Remit authorized.
	SpentMinor     int64 `json:"spent_minor"`
	RemainingMinor int64 `json:"remaining_minor"`
}

// MerchantBalance is one merchant's part of a task.
type MerchantBalance struct {
	MerchantID string `json:"merchant_id"`
	Balance
}
