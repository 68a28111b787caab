package api

import (
	"encoding/json"
	"time"
)

// Verdict is the result of a decision. A caller may proceed only on an allow that comes with a permit or a spend token.
type Verdict string

// The verdicts of a Decision.
const (
	Allow Verdict = "allow"
	Deny  Verdict = "deny"
	// Pending means that the call waits for an approval or in a queue. Ask again with the same intent id.
	Pending Verdict = "pending"
)

// Reason is a stable code that says why a call was denied or is pending, or why a use of a spend token was refused.
type Reason string

// The reasons for which a call is denied. The decision's Message gives the details.
const (
	// ReasonUnknownTool and ReasonUnknownModel mean that the policy does not list the tool or model.
	ReasonUnknownTool  Reason = "unknown_tool"
	ReasonUnknownModel Reason = "unknown_model"
	// ReasonToolDisabled means that the policy has turned the tool off.
	ReasonToolDisabled Reason = "tool_disabled"
	// ReasonToolBlocked means that the key's scopes or role block the tool or its risk tier.
	ReasonToolBlocked Reason = "tool_blocked"
	// ReasonMissingScope means that the key lacks a scope that the call requires.
	ReasonMissingScope Reason = "missing_scope"
	// ReasonTenantNotAllowed and the four reasons after it mean that the policy restricts the call to other tenants,
	// teams, users, agents or models.
	ReasonTenantNotAllowed Reason = "tenant_not_allowed"
	ReasonTeamNotAllowed   Reason = "team_not_allowed"
	ReasonUserNotAllowed   Reason = "user_not_allowed"
	ReasonAgentNotAllowed  Reason = "agent_not_allowed"
	ReasonModelNotAllowed  Reason = "model_not_allowed"
	// ReasonInvalidArguments means that the arguments do not match the tool's schema.
	ReasonInvalidArguments Reason = "invalid_arguments"
	// ReasonConditionFailed means that a condition in the policy rejects the call.
	ReasonConditionFailed Reason = "condition_failed"
	// ReasonPrerequisiteMissing means that a call which the tool requires has not succeeded in this run. The message says
	// what to call first.
	ReasonPrerequisiteMissing Reason = "prerequisite_missing"
	// ReasonSchemaChanged means that the tool's schema is not the one that the policy registers.
	ReasonSchemaChanged Reason = "schema_changed"
	// ReasonConnectionRequired means that the tool's MCP server is called with each person's own account, and the key's
	// user has not connected theirs. The decision's ConnectURL is where they can.
	ReasonConnectionRequired Reason = "connection_required"
	// ReasonFrozen means that a freeze matches the call.
	ReasonFrozen Reason = "frozen"
	// ReasonLimitReached means that a limit has no room for the call. The decision's Limit names it.
	ReasonLimitReached Reason = "limit_reached"
	// ReasonReadOnlyMode means that a limit has been reached, and now admits only read-only tools.
	ReasonReadOnlyMode Reason = "read_only_mode"
	// ReasonFlowBlocked means that a flow stops the tool, because of the labels that the run has.
	ReasonFlowBlocked Reason = "flow_blocked"
	// ReasonCostDisputed means that an earlier cost which the key reported for this tool or model is disputed.
	ReasonCostDisputed Reason = "cost_disputed"
	// ReasonRunNotAllowed means that a sub-agent has named another run than the one that it shares with its parent.
	ReasonRunNotAllowed Reason = "run_not_allowed"
	// ReasonUndecidable means that Remit could not decide, and so denies the call: a rule could not be evaluated, there
	// is no approver to ask, or a credential or a server is missing.
	ReasonUndecidable Reason = "undecidable"
	// ReasonOutcomeUnknown means that Remit may already have sent the call to its tool, and will not send it again.
	ReasonOutcomeUnknown Reason = "outcome_unknown"

	// ReasonApprovalDenied and ReasonApprovalExpired mean that the call's approval ended without a grant.
	ReasonApprovalDenied  Reason = "approval_denied"
	ReasonApprovalExpired Reason = "approval_expired"
)

// The reasons for which a call is pending.
const (
	// ReasonQueued means that the call waits for room in a limit.
	ReasonQueued Reason = "queued"
	// ReasonApprovalRequired means that the call waits for its approvers.
	ReasonApprovalRequired Reason = "approval_required"
	// ReasonClarificationRequested means that an approver has asked the agent a question, which needs an Answer.
	ReasonClarificationRequested Reason = "clarification_requested"
)

// Decision is the response to an Intent or a SpendRequest. It is written to disk before it is returned.
type Decision struct {
	IntentID string  `json:"intent_id"`
	Decision Verdict `json:"decision"`
	// Permit is the signed proof that the call is allowed, for the tool to verify. An allow has one unless the call has
	// since been completed or frozen.
	Permit string `json:"permit,omitempty"`
	// Token is the spend token of an allowed SpendRequest. It is left out if the token has since been revoked or
	// frozen.
	Token string `json:"token,omitempty"`
	// Nonce identifies the spend token. Every allowed SpendRequest has one.
	Nonce string `json:"nonce,omitempty"`
	// Arguments is set if a limit or an approver changed the intent's arguments. The permit is valid only for these.
	Arguments json.RawMessage `json:"arguments,omitzero"`
	// MaxOutputTokens is set if a limit has lowered the output cap of a call through the model proxy.
	MaxOutputTokens int64  `json:"max_output_tokens,omitzero"`
	Reason          Reason `json:"reason,omitempty"`
	// Message explains a denial and what would change it, or says why an allow has no permit.
	Message string `json:"message,omitempty"`
	// Would is set if the call is allowed only because it is observed. It has the answer that it would have had.
	Would *Would `json:"would,omitzero"`
	// Limit names the limit that was reached.
	Limit        string        `json:"limit,omitempty"`
	Continuation *Continuation `json:"continuation,omitzero"`
	// ApprovalID names the approval that the call waits for, or that decided it.
	ApprovalID string `json:"approval_id,omitempty"`
	// Standing is true if nobody was asked about this call, because ApprovalID is a standing approval that covers it.
	Standing bool `json:"standing,omitzero"`
	// Question is an approver's question that waits for an Answer.
	Question string `json:"question,omitempty"`
	// ConnectURL is the link for ReasonConnectionRequired. It works only for the key's user.
	ConnectURL string `json:"connect_url,omitempty"`
	// RetryAt is when a queued call is expected to get its turn.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// RegistryVersion is the version of the policy, keys and freezes by which the call was decided.
	RegistryVersion uint64 `json:"registry_version"`
	// Replayed is true if this intent was decided by an earlier request.
	Replayed bool `json:"replayed"`
	// Limits is what each limit that applies had left after this decision.
	Limits Limits `json:"limits"`

	// Outcome is how the call ended, if Remit made the call itself and knows.
	Outcome Outcome `json:"outcome,omitempty"`
	// Result is the tool's response, if Remit made the call itself. It is an MCP result or an HTTP response body. A
	// body that is not JSON is given as a string.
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
	// RemainingSum is in the unit of the argument that the limit adds up.
	RemainingSum *Quantity `json:"remaining_sum,omitzero"`
	// RemainingRepeats is how often the same call may still be made in a row.
	RemainingRepeats *int64 `json:"remaining_repeats,omitzero"`
}

// Continuation tells a run that has reached a limit how it can continue.
type Continuation struct {
	// Mode is the on_limit mode that was applied.
	Mode string `json:"mode"`
	// RetryAt is when the limit's window next frees some of the budget.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// Summary is set if the mode is summarize.
	Summary *RunSummary `json:"summary,omitzero"`
	// WrapUp is true if the run may still make one chat call without tools, within the cost limits.
	WrapUp bool `json:"wrap_up,omitzero"`
	// HeldByOthers is true if a model call would have fitted without the holds of other calls that are in progress.
	HeldByOthers bool `json:"held_by_others,omitzero"`
}

// RunSummary totals a run's allowed calls and their cost so far.
type RunSummary struct {
	ModelCalls int64 `json:"model_calls"`
	ToolCalls  int64 `json:"tool_calls"`
	// Tools counts the calls of each tool. If the run used many tools, only the first ones are listed.
	Tools   []ToolCount `json:"tools"`
	CostUSD USD         `json:"cost_usd"`
	HeldUSD USD         `json:"held_usd"`
}

// ToolCount is how often a tool was called.
type ToolCount struct {
	Tool  string `json:"tool"`
	Calls int64  `json:"calls"`
}
