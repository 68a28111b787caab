package api

import "time"

// MaxMinor limits every amount of a payment, in minor units of its currency.
//
//remit:limit Spending | minor units | The amount of a payment
const MaxMinor = 1_000_000_000_000_000

// Period is how often a task recurs. Periods follow the calendar, and a week starts on Monday.
type Period string

// The periods of a recurring task.
const (
	EveryDay     Period = "day"
	EveryWeek    Period = "week"
	EveryMonth   Period = "month"
	EveryQuarter Period = "quarter"
	EveryYear    Period = "year"
)

// TaskRequest asks to open a task: a budget that certain agents may spend on purchases. Amounts are in minor units of
// the currency, such as cents.
type TaskRequest struct {
	TaskID string `json:"task_id"`
	// Tenant defaults to the tenant of the key.
	Tenant string `json:"tenant,omitempty"`
	// Spenders lists who may spend. Each entry is a key id, or "agent:" followed by an agent's id. An agent matches
	// only if the key names it, and not if the caller merely asserts it.
	Spenders []string `json:"spenders"`
	// Currency is an ISO 4217 code, or USDC.
	Currency    string `json:"currency"`
	BudgetMinor int64  `json:"budget_minor"`
	// MaxTokenMinor limits the ceiling of each spend token.
	MaxTokenMinor *int64 `json:"max_token_minor,omitzero"`
	// Merchants lists whom the task may pay. It defaults to all merchants in the policy.
	Merchants []TaskMerchant `json:"merchants,omitzero"`
	ExpiresAt time.Time      `json:"expires_at,omitzero"`
	// Every makes the task recur: each period has the whole budget, the merchants' budgets and the approval threshold
	// anew. What a period leaves unspent is not carried over.
	Every Period `json:"every,omitempty"`
	// TimeZone is the IANA time zone of those periods, such as Europe/Berlin. It defaults to UTC.
	TimeZone string `json:"time_zone,omitempty"`
	// CostCentre and AccountCode say where the task's purchases go in the journal of a closed month.
	CostCentre  string `json:"cost_centre,omitempty"`
	AccountCode string `json:"account_code,omitempty"`
}

// TaskMerchant is a merchant that a task may pay.
type TaskMerchant struct {
	MerchantID string `json:"merchant_id"`
	// BudgetMinor limits what the task may pay this merchant. It defaults to the task's entire budget.
	BudgetMinor *int64 `json:"budget_minor,omitzero"`
}

// TopUp asks to add to a task's budget, to the budgets of its merchants, or to both. A purchase must fit both, so one
// does not raise the other. Amounts are in minor units of the task's currency.
type TopUp struct {
	// TopUpID is an idempotency key within the task. Sending the same top-up again is a retry, and counts once.
	TopUpID string `json:"top_up_id"`
	// AmountMinor is added to the task's budget. It may be left out if Merchants is given.
	AmountMinor int64           `json:"amount_minor,omitzero"`
	Merchants   []MerchantTopUp `json:"merchants,omitzero"`
	// Periods is required for a recurring task, and not allowed for any other.
	Periods TopUpPeriods `json:"periods,omitempty"`
}

// MerchantTopUp adds to the budget of a merchant that has one in the task.
type MerchantTopUp struct {
	MerchantID  string `json:"merchant_id"`
	AmountMinor int64  `json:"amount_minor"`
}

// TopUpPeriods says which periods of a recurring task a top-up is for.
type TopUpPeriods string

// The periods that a top-up can be for.
const (
	// ThisPeriod means only the current period.
	ThisPeriod TopUpPeriods = "this"
	// AllPeriods means the current period and every later one.
	AllPeriods TopUpPeriods = "all"
)

// TaskExtension asks to let an open task expire later. It has one of its two fields. Sending it again is a retry.
type TaskExtension struct {
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Never removes the task's expiry.
	Never bool `json:"never,omitzero"`
}

// TaskStatus says whether a task can spend.
type TaskStatus string

// The statuses of a task. Only an open task can spend.
const (
	TaskOpen TaskStatus = "open"
	// TaskFrozen means that the task has an open exception, or that a freeze matches it.
	TaskFrozen TaskStatus = "frozen"
	TaskClosed TaskStatus = "closed"
)

// Task is a budget that certain agents may spend on purchases, with its current balance. A recurring task shows
// the balance of its current period or, once it has closed, of its last.
type Task struct {
	TaskID        string     `json:"task_id"`
	Tenant        string     `json:"tenant"`
	Status        TaskStatus `json:"status"`
	Spenders      []string   `json:"spenders"`
	Currency      string     `json:"currency"`
	MaxTokenMinor *int64     `json:"max_token_minor,omitzero"`
	CostCentre    string     `json:"cost_centre,omitempty"`
	AccountCode   string     `json:"account_code,omitempty"`
	// Every, PeriodStart and PeriodEnd are set if the task recurs. PeriodEnd is the start of the next period.
	Every       Period    `json:"every,omitempty"`
	TimeZone    string    `json:"time_zone,omitempty"`
	PeriodStart time.Time `json:"period_start,omitzero"`
	PeriodEnd   time.Time `json:"period_end,omitzero"`
	Balance
	// ToppedUpMinor is the part of BudgetMinor that top-ups have added.
	ToppedUpMinor int64 `json:"topped_up_minor,omitzero"`
	// Merchants has the balance of each merchant that the task lists. If it lists none, these are the merchants for
	// which it has had a token.
	Merchants      []MerchantBalance `json:"merchants"`
	OpenExceptions int               `json:"open_exceptions"`
	OpenedBy       string            `json:"opened_by,omitempty"`
	OpenedAt       time.Time         `json:"opened_at"`
	ExpiresAt      time.Time         `json:"expires_at,omitzero"`
	ClosedAt       time.Time         `json:"closed_at,omitzero"`
}

// Balance is the state of a budget, in minor units of its currency.
type Balance struct {
	BudgetMinor int64 `json:"budget_minor"`
	// HeldMinor is the amount that can still be charged to tokens that have been issued.
	HeldMinor int64 `json:"held_minor"`
	// SpentMinor is the amount spent, minus refunds. It can exceed the budget if more was charged than Remit
	// authorized.
	SpentMinor     int64 `json:"spent_minor"`
	RemainingMinor int64 `json:"remaining_minor"`
}

// MerchantBalance is one merchant's share of a task's balance.
type MerchantBalance struct {
	MerchantID string `json:"merchant_id"`
	Balance
}
