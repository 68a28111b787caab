package api

import (
	"encoding/json"
	"time"
)

// Verdict is what was decided. Only Allow, with a permit or a token, lets its caller go on.
type Verdict string

// The verdicts.
const (
	Allow   Verdict = "allow"
	Deny    Verdict = "deny"
	Pending Verdict = "pending"
)

// Reason says why a call was not allowed.
type Reason string

// The reasons.
const (
	ReasonUnknownTool      Reason = "unknown_tool"
	ReasonUnknownModel     Reason = "unknown_model"
	ReasonToolDisabled     Reason = "tool_disabled"
	ReasonToolBlocked      Reason = "tool_blocked"
	ReasonMissingScope     Reason = "missing_scope"
	ReasonTenantNotAllowed Reason = "tenant_not_allowed"
	ReasonTeamNotAllowed   Reason = "team_not_allowed"
	ReasonUserNotAllowed   Reason = "user_not_allowed"
	ReasonAgentNotAllowed  Reason = "agent_not_allowed"
	ReasonModelNotAllowed  Reason = "model_not_allowed"
	ReasonInvalidArguments Reason = "invalid_arguments"
	ReasonConditionFailed  Reason = "condition_failed"
	ReasonSchemaChanged    Reason = "schema_changed"
	ReasonFrozen           Reason = "frozen"
	ReasonLimitReached     Reason = "limit_reached"
	ReasonReadOnlyMode     Reason = "read_only_mode"
	ReasonCostDisputed     Reason = "cost_disputed"
	ReasonUndecidable      Reason = "undecidable"
	ReasonOutcomeUnknown   Reason = "outcome_unknown"

	ReasonApprovalDenied  Reason = "approval_denied"
	ReasonApprovalExpired Reason = "approval_expired"
)

// The reasons of a pending call.
const (
	ReasonQueued                 Reason = "queued"
	ReasonApprovalRequired       Reason = "approval_required"
	ReasonClarificationRequested Reason = "clarification_requested"
)

// Decision is the answer to an Intent or a SpendRequest. It is on disk before anyone sees it.
type Decision struct {
	IntentID string  `json:"intent_id"`
	Decision Verdict `json:"decision"`
	// Permit comes with an allow, unless the call has since been completed or frozen.
	Permit string `json:"permit,omitempty"`
	// Token comes with the allow of a SpendRequest, unless it has since been revoked or frozen. Nonce always does.
	Token string `json:"token,omitempty"`
	Nonce string `json:"nonce,omitempty"`
	// Arguments, where present, replace those of the intent. The permit is good for these alone.
	Arguments json.RawMessage `json:"arguments,omitzero"`
	// MaxOutputTokens is set if a limit has lowered the output cap of a call through the model proxy.
	MaxOutputTokens int64  `json:"max_output_tokens,omitzero"`
	Reason          Reason `json:"reason,omitempty"`
	// Message says what would change a denial, or why an allow has no permit.
	Message string `json:"message,omitempty"`
	// Limit names the limit that was reached.
	Limit        string        `json:"limit,omitempty"`
	Continuation *Continuation `json:"continuation,omitzero"`
	// ApprovalID names the approval that the call waits for, or that decided it.
	ApprovalID string `json:"approval_id,omitempty"`
	// Question is an approver's, and waits for an Answer.
	Question string `json:"question,omitempty"`
	// RetryAt is when a queued call is next worth asking about.
	RetryAt         time.Time `json:"retry_at,omitzero"`
	RegistryVersion uint64    `json:"registry_version"`
	// Replayed is true if this intent was decided by an earlier request.
	Replayed bool `json:"replayed"`
	// Limits is what each limit that applies had left after this decision.
	Limits []Remaining `json:"limits"`

	// Outcome is how a call that Remit carries out has ended, if that is known.
	Outcome Outcome `json:"outcome,omitempty"`
	// Result is the tool's answer: an MCP result, or the body of a response, as a string unless it is JSON.
	Result json.RawMessage `json:"result,omitzero"`
	// ToolStatus is the HTTP status with which an internal_api tool answered.
	ToolStatus int `json:"tool_status,omitzero"`
}

// Remaining is what one limit has left, in each unit that it counts.
type Remaining struct {
	Name               string `json:"name"`
	RemainingUSD       *USD   `json:"remaining_usd,omitzero"`
	RemainingCalls     *int64 `json:"remaining_calls,omitzero"`
	RemainingLoopDepth *int64 `json:"remaining_loop_depth,omitzero"`
}

// Continuation tells a run that has reached a limit how it can go on.
type Continuation struct {
	// Mode is the on_limit mode that was applied.
	Mode string `json:"mode"`
	// RetryAt is when the limit's window next frees something.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// Summary comes with the mode summarize.
	Summary *RunSummary `json:"summary,omitzero"`
	// WrapUp is true if the run may still make one chat call without tools, within the cost limits.
	WrapUp bool `json:"wrap_up,omitzero"`
	// HeldByOthers is true if a model call would have fitted, but for the holds of calls that are still under way.
	HeldByOthers bool `json:"held_by_others,omitzero"`
}

// RunSummary is what a run has been allowed, and has cost, so far.
type RunSummary struct {
	ModelCalls int64 `json:"model_calls"`
	ToolCalls  int64 `json:"tool_calls"`
	// Tools counts the calls of each of the first tools that the run used.
	Tools   []ToolCount `json:"tools"`
	CostUSD USD         `json:"cost_usd"`
	HeldUSD USD         `json:"held_usd"`
}

// ToolCount is how often a tool was called.
type ToolCount struct {
	Tool  string `json:"tool"`
	Calls int64  `json:"calls"`
}
