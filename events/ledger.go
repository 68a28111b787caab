package events

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// BudgetReserved allows a call, and places a hold for its cost in every limit that applies.
type BudgetReserved struct {
	CallRef
	HoldUSD api.USD `json:"hold_usd"`
	// ExpiresAt is when the hold is charged in full, unless the call has been completed by then. The hold of a spend
	// token does not expire.
	ExpiresAt time.Time `json:"expires_at"`
	// Limits is what each limit that applies has left.
	Limits api.Limits `json:"limits,omitempty"`
	// Exceeds names the limits that the call exceeds, and whose on_limit or observe setting allows that.
	Exceeds []string `json:"exceeds,omitempty"`
	// Reduced is true if the call may run only with its lowered arguments.
	Reduced bool `json:"reduced,omitzero"`
	// WrapUp is true for the one final model call that a run may make after it reaches a limit.
	WrapUp bool `json:"wrap_up,omitzero"`
	// MaxOutputTokens is set if a model call may run only with this lower output cap.
	MaxOutputTokens int64 `json:"max_output_tokens,omitzero"`
	// Would is set if the call is allowed only because it is observed. It has the answer that it would have had.
	Would *api.Would `json:"would,omitzero"`
	// Standing is set if the call needs approval, and a standing approval covers it.
	Standing *StandingUse `json:"standing,omitzero"`
	// Labels are the labels that the call gives its run, and that the run did not have yet.
	Labels []string `json:"labels,omitempty"`
	// Overtakes lists the calls that were allowed and have not been sent, and that a flow stops or holds now that this
	// call has given its labels. Remit does not send them.
	Overtakes []CallRef `json:"overtakes,omitempty"`
}

// BudgetDeferred makes a cleared call pending, for an approval or in a queue. Nothing is held until the call is cleared
// again.
type BudgetDeferred struct {
	CallRef
	Reason api.Reason `json:"reason"`
	Limit  string     `json:"limit,omitempty"`
	// RetryAt is when a queued call is expected to get its turn.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// ExpiresAt is when the call stops waiting.
	ExpiresAt time.Time       `json:"expires_at"`
	Limits    []api.Remaining `json:"limits,omitempty"`
	// ApprovalID names the approval that the call waits for.
	ApprovalID string `json:"approval_id,omitempty"`
	// Opens is set if this event opens that approval, and left out if the approval is already open.
	Opens *ApprovalRequest `json:"opens,omitzero"`
}

// BudgetExtended raises one limit for one subject, by the amount that its approvers granted.
type BudgetExtended struct {
	ApprovalRef
	Limit string      `json:"limit"`
	By    api.Amounts `json:"by"`
	// Until is the end of the limit's window, when the extension ends. If it is left out, the extension lasts as long
	// as the run.
	Until time.Time `json:"until,omitzero"`
}

// BudgetReady records that a queued call's turn has come. Its share of the limit is reserved until ClaimBy.
type BudgetReady struct {
	CallRef
	ClaimBy time.Time `json:"claim_by"`
}

// BudgetLapsed removes a call from its queue, because it did not claim its turn or waited too long. If the caller asks
// again, the call joins the queue again.
type BudgetLapsed struct {
	CallRef
	Limit string `json:"limit"`
}

// LimitWarned records that usage has reached a limit's warn_at threshold. It is recorded once per window.
type LimitWarned struct {
	// CallRef is the call that reached the threshold.
	CallRef
	Budget api.Budget `json:"budget"`
}

// The reasons of a [BudgetRefused] that is not a final decision. The same intent may be evaluated again.
const (
	// ReasonDeadlinePassed means that the caller had already stopped waiting. A retry is evaluated from the start.
	ReasonDeadlinePassed api.Reason = "deadline_passed"
	// ReasonLooseBound means that a model call's worst-case cost does not fit. The gateway asks again, with a tighter
	// bound on the size of the input.
	ReasonLooseBound api.Reason = "loose_bound"
	// ReasonHeldByOthers means that a model call would fit without the holds of other calls. The gateway waits, and
	// asks again.
	ReasonHeldByOthers api.Reason = "held_by_others"
)

// IsDecision reports whether a [BudgetRefused] with this reason is a final denial of the call.
func IsDecision(reason api.Reason) bool {
	return reason != ReasonDeadlinePassed && reason != ReasonLooseBound && reason != ReasonHeldByOthers
}

// BudgetRefused records that the ledger refused a cleared call, and holds nothing for it. This denies the call, unless
// the reason is deadline_passed, loose_bound or held_by_others.
type BudgetRefused struct {
	CallRef
	Reason       api.Reason        `json:"reason"`
	Message      string            `json:"message,omitempty"`
	Limit        string            `json:"limit,omitempty"`
	Continuation *api.Continuation `json:"continuation,omitzero"`
	Limits       []api.Remaining   `json:"limits,omitempty"`
}

// BudgetSettled records a call's completion, and replaces its hold with its cost. If the hold has already expired, this
// cost replaces the estimate.
type BudgetSettled struct {
	CallRef
	Outcome api.Outcome `json:"outcome"`
	CostUSD api.USD     `json:"cost_usd"`
	// Estimated is true if no cost was reported, so that the full hold was charged.
	Estimated bool `json:"estimated,omitzero"`
	// OverHold is true if the call cost more than was held for it.
	OverHold bool `json:"over_hold,omitzero"`
	// Disputed is true if the caller reported a cost far above the hold. Until an operator confirms or corrects it,
	// limits that are shared with other keys count only the hold.
	Disputed  bool      `json:"disputed,omitzero"`
	Usage     api.Usage `json:"usage,omitzero"`
	LatencyMS int64     `json:"latency_ms,omitzero"`
	Retries   int64     `json:"retries,omitzero"`
	// Uses is the number of times that a provider ran a hosted tool. It is 0 for a forwarded call that was never sent.
	Uses *int64 `json:"uses,omitzero"`
	// NotesRef locates the error text and the rollback reference in the payload store.
	NotesRef string `json:"notes_ref,omitempty"`
	// ReportDigest is a keyed hash of the completion, which distinguishes a retry from a different report.
	ReportDigest string `json:"report_digest"`
	// Upstream is set for a model call that went through the proxy.
	Upstream *Upstream `json:"upstream,omitzero"`
}

// Upstream is what a model provider reported about a call.
type Upstream struct {
	// Model and RequestID are the provider's own names, as they appear on its invoice.
	Model     string `json:"model,omitempty"`
	RequestID string `json:"request_id,omitempty"`
	// Stored lists the objects that the call created or used at the provider. Each belongs to the call's tenant, unless
	// another tenant used it first.
	Stored []StoredObject `json:"stored,omitempty"`
}

// StoredObject is an object that a model provider stores, and that a later request can refer to by id.
type StoredObject struct {
	// Digest is a hash of the object's id. The id itself is kept out of the log, because it gives access to the
	// content.
	Digest string `json:"digest"`
	// Lasting is true for an object that the provider keeps until it is deleted, such as a file.
	Lasting bool `json:"lasting,omitzero"`
	// Tokens is an upper bound on the input tokens that a stored response adds to a call which continues from it. It is
	// 0 if that is not known.
	Tokens int64 `json:"tokens,omitzero"`
}

// BudgetExpired records that a call was not completed in time. Its full hold is charged as an estimate.
type BudgetExpired struct {
	CallRef
	CostUSD api.USD `json:"cost_usd"`
	// CorrectableUntil is the last time at which a late completion is accepted.
	CorrectableUntil time.Time `json:"correctable_until"`
}

// RunClosed ends an idle run. A later call with the same run id starts with fresh per-run limits.
type RunClosed struct {
	Tenant string `json:"tenant"`
	RunID  string `json:"run_id"`
}

// Type returns "remit.budget.reserved.v1".
func (*BudgetReserved) Type() string { return "remit.budget.reserved.v1" }

// Type returns "remit.budget.refused.v1".
func (*BudgetRefused) Type() string { return "remit.budget.refused.v1" }

// Type returns "remit.budget.settled.v1".
func (*BudgetSettled) Type() string { return "remit.budget.settled.v1" }

// Type returns "remit.budget.expired.v1".
func (*BudgetExpired) Type() string { return "remit.budget.expired.v1" }

// Type returns "remit.run.closed.v1".
func (*RunClosed) Type() string { return "remit.run.closed.v1" }

// Type returns "remit.budget.deferred.v1".
func (*BudgetDeferred) Type() string { return "remit.budget.deferred.v1" }

// Type returns "remit.budget.ready.v1".
func (*BudgetReady) Type() string { return "remit.budget.ready.v1" }

// Type returns "remit.budget.lapsed.v1".
func (*BudgetLapsed) Type() string { return "remit.budget.lapsed.v1" }

// Type returns "remit.budget.extended.v1".
func (*BudgetExtended) Type() string { return "remit.budget.extended.v1" }

// Type returns "remit.limit.warned.v1".
func (*LimitWarned) Type() string { return "remit.limit.warned.v1" }
