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
	// MaxOutputTokens is set if a model call may run only with this lower output cap.
	MaxOutputTokens int64 `json:"max_output_tokens,omitzero"`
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

// The reasons of a BudgetRefused that is no decision.
const (
	// ReasonDeadlinePassed is for a call whose caller had given up. A retry is judged afresh.
	ReasonDeadlinePassed api.Reason = "deadline_passed"
	// ReasonLooseBound is for a model call that does not fit whole. The gateway asks again, with a tighter bound on its input.
	ReasonLooseBound api.Reason = "loose_bound"
	// ReasonHeldByOthers is for a model call that would fit but for other calls' holds. The gateway waits, and asks again.
	ReasonHeldByOthers api.Reason = "held_by_others"
)

// IsDecision reports whether a refusal for this reason denies the call.
func IsDecision(reason api.Reason) bool {
	return reason != ReasonDeadlinePassed && reason != ReasonLooseBound && reason != ReasonHeldByOthers
}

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
	// Disputed is set if the caller's own report is far above the hold. Until a CostCorrected, limits that other keys share count the hold.
	Disputed  bool      `json:"disputed,omitzero"`
	Usage     api.Usage `json:"usage,omitzero"`
	LatencyMS int64     `json:"latency_ms,omitzero"`
	Retries   int64     `json:"retries,omitzero"`
	// Uses is how often a provider ran a hosted tool, or 0 for a forwarded call that was never sent.
	Uses *int64 `json:"uses,omitzero"`
	// NotesRef finds the error text and the rollback reference in the payload store.
	NotesRef string `json:"notes_ref,omitempty"`
	// ReportDigest is the report's hash under the tenant's key. It tells a retry from another report.
	ReportDigest string `json:"report_digest"`
	// Upstream is set for a model call that went through the proxy.
	Upstream *Upstream `json:"upstream,omitzero"`
}

// Upstream is what a model's provider has said of a call.
type Upstream struct {
	// Model and RequestID are the provider's own names, as on its invoice.
	Model     string `json:"model,omitempty"`
	RequestID string `json:"request_id,omitempty"`
	// Stored is what the call has made or used at the provider. It belongs to the call's tenant, unless it was another's before.
	Stored []StoredObject `json:"stored,omitempty"`
}

// StoredObject is something that a provider keeps, and that a later request can name.
type StoredObject struct {
	// Digest is a hash of its id. The id itself stays out of the log, since it gives access to the content.
	Digest string `json:"digest"`
	// Lasting is set for what the provider keeps until it is deleted, such as a file.
	Lasting bool `json:"lasting,omitzero"`
	// Tokens bounds the input that a response adds to a call that follows it. It is 0 if that is not known.
	Tokens int64 `json:"tokens,omitzero"`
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
