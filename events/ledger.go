package events

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// BudgetReserved allows a call, and holds its cost in every limit that applies.
type BudgetReserved struct {
	CallRef
	HoldUSD api.USD `json:"hold_usd"`
	// ExpiresAt is when the hold is charged in full, unless the call has been completed. A spend token's hold has none.
	ExpiresAt time.Time       `json:"expires_at"`
	Limits    []api.Remaining `json:"limits,omitempty"`
	// Exceeds names the limits whose own on_limit lets the call past them.
	Exceeds []string `json:"exceeds,omitempty"`
	// Reduced is true if the call may run only with its lowered arguments.
	Reduced bool `json:"reduced,omitzero"`
	// WrapUp is true for a run's one last model call.
	WrapUp bool `json:"wrap_up,omitzero"`
}

// BudgetDeferred makes a cleared call pending. Nothing is held until it is cleared again.
type BudgetDeferred struct {
	CallRef
	Reason api.Reason `json:"reason"`
	Limit  string     `json:"limit,omitempty"`
	// RetryAt is when its turn is expected.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// ExpiresAt is when it stops waiting.
	ExpiresAt time.Time       `json:"expires_at"`
	Limits    []api.Remaining `json:"limits,omitempty"`
	// ApprovalID names the approval that it waits for. Opens is set unless that is open already.
	ApprovalID string           `json:"approval_id,omitempty"`
	Opens      *ApprovalRequest `json:"opens,omitzero"`
}

// BudgetExtended adds to one count what its approvers have granted.
type BudgetExtended struct {
	ApprovalRef
	Limit string      `json:"limit"`
	By    api.Amounts `json:"by"`
	// Until is the end of the window. Without one, the extension lasts as long as the run.
	Until time.Time `json:"until,omitzero"`
}

// BudgetReady says that a queued call's turn has come. Room is kept for it until ClaimBy.
type BudgetReady struct {
	CallRef
	ClaimBy time.Time `json:"claim_by"`
}

// BudgetLapsed takes out of its queue a call that did not claim its turn, or waited too long. If it is asked again, it joins anew.
type BudgetLapsed struct {
	CallRef
	Limit string `json:"limit"`
}

// LimitWarned says that a count has reached its limit's warn_at. It comes once in a window.
type LimitWarned struct {
	// CallRef is the call that took it there.
	CallRef
	Budget api.Budget `json:"budget"`
}

// ReasonDeadlinePassed refuses a call whose caller had given up. It is no decision: a retry is judged afresh.
const ReasonDeadlinePassed api.Reason = "deadline_passed"

// BudgetRefused denies a cleared call. Nothing is held.
type BudgetRefused struct {
	CallRef
	Reason       api.Reason        `json:"reason"`
	Message      string            `json:"message,omitempty"`
	Limit        string            `json:"limit,omitempty"`
	Continuation *api.Continuation `json:"continuation,omitzero"`
	Limits       []api.Remaining   `json:"limits,omitempty"`
}

// BudgetSettled closes a call as its caller reported it. After a BudgetExpired, its cost replaces the estimate.
type BudgetSettled struct {
	CallRef
	Outcome   api.Outcome `json:"outcome"`
	CostUSD   api.USD     `json:"cost_usd"`
	Estimated bool        `json:"estimated,omitzero"`
	OverHold  bool        `json:"over_hold,omitzero"`
	Usage     api.Usage   `json:"usage,omitzero"`
	LatencyMS int64       `json:"latency_ms,omitzero"`
	Retries   int64       `json:"retries,omitzero"`
	// Uses is how often a provider ran a hosted tool, or 0 for a forwarded call that was never sent.
	Uses *int64 `json:"uses,omitzero"`
	// NotesRef finds the error text and the rollback reference in the payload store.
	NotesRef string `json:"notes_ref,omitempty"`
	// ReportDigest is the report's hash under the tenant's key. It tells a retry from another report.
	ReportDigest string `json:"report_digest"`
}

// BudgetExpired charges the whole hold of a call that nobody completed, as an estimate.
type BudgetExpired struct {
	CallRef
	CostUSD api.USD `json:"cost_usd"`
	// CorrectableUntil is how long a late completion is still taken.
	CorrectableUntil time.Time `json:"correctable_until"`
}

// RunClosed ends an idle run. A later call with its id starts its per-run limits afresh.
type RunClosed struct {
	Tenant string `json:"tenant"`
	RunID  string `json:"run_id"`
}

func (*BudgetReserved) Type() string { return "remit.budget.reserved.v1" }
func (*BudgetRefused) Type() string  { return "remit.budget.refused.v1" }
func (*BudgetSettled) Type() string  { return "remit.budget.settled.v1" }
func (*BudgetExpired) Type() string  { return "remit.budget.expired.v1" }
func (*RunClosed) Type() string      { return "remit.run.closed.v1" }
func (*BudgetDeferred) Type() string { return "remit.budget.deferred.v1" }
func (*BudgetReady) Type() string    { return "remit.budget.ready.v1" }
func (*BudgetLapsed) Type() string   { return "remit.budget.lapsed.v1" }
func (*BudgetExtended) Type() string { return "remit.budget.extended.v1" }
func (*LimitWarned) Type() string    { return "remit.limit.warned.v1" }
