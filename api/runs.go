package api

import (
	"slices"
	"time"
)

// Run summarizes the calls that share a run id in one tenant. A run is typically one job or conversation of an agent.
type Run struct {
	Tenant string `json:"tenant"`
	RunID  string `json:"run_id"`
	Agent  string `json:"agent,omitempty"`
	User   string `json:"user,omitempty"`
	// Provenance says how Agent and User are known in the calls that they are taken from. Other calls may differ.
	Provenance Provenance `json:"provenance,omitzero"`
	StartedAt  time.Time  `json:"started_at"`
	LastCallAt time.Time  `json:"last_call_at"`
	Allowed    uint64     `json:"allowed"`
	Denied     uint64     `json:"denied"`
	// Open counts the allowed calls that have been neither completed nor charged as expired.
	Open uint64 `json:"open"`
	// CostUSD is the total charged so far. It does not include HeldUSD, which is reserved for the open calls.
	CostUSD      USD `json:"cost_usd"`
	ModelCostUSD USD `json:"model_cost_usd"`
	ToolCostUSD  USD `json:"tool_cost_usd"`
	HeldUSD      USD `json:"held_usd"`
}

// Trail is a run's audit trail: the totals and the tree of the entire run, and one page of its calls, oldest first.
type Trail struct {
	Run
	Tree
	// Labels are the labels that the entire run has taken, oldest first, each with the first call that gave it.
	Labels []Label `json:"labels,omitempty"`
	Calls  []Call  `json:"calls"`
	// Payments are the spend tokens that were issued to the calls on this page.
	Payments   []Payment `json:"payments"`
	NextCursor *string   `json:"next_cursor" jsonschema:"nullable"`
}

// Rollbacks returns the calls on this page that may have to be undone, newest first.
func (t *Trail) Rollbacks() []Call {
	calls := slices.DeleteFunc(slices.Clone(t.Calls), func(call Call) bool { return !call.MayHaveChangedState() })
	slices.Reverse(calls)
	return calls
}

// MayHaveChangedState reports whether the call may have had side effects: it is an allowed call of a tool that is not
// read-only, and was not reported as not run.
func (c *Call) MayHaveChangedState() bool {
	return c.Decision == Allow && c.Tool != "" && c.RiskTier != "read_only" && c.Outcome != OutcomeNotRun
}

// Caller returns the call's names with their provenance.
func (c *Call) Caller() Caller {
	return Caller{
		User: c.User, Agent: c.Agent, ServiceAccount: c.ServiceAccount, Customer: c.Customer, Workspace: c.Workspace,
		Provenance: c.Provenance,
	}
}

// Approvers returns each name in ApprovedBy, followed by how it is known if the record says so.
func (c *Call) Approvers() []string { return labelAll(c.ApprovedBy, c.ApproverSources) }

// Call is the audit record of one intent: who asked for what, the decision, and the outcome.
type Call struct {
	Time time.Time `json:"time"`
	// CallID is Remit's own unique id for the call. IntentID is the caller's.
	CallID    string    `json:"call_id"`
	IntentID  string    `json:"intent_id"`
	Tool      string    `json:"tool,omitempty"`
	Operation Operation `json:"operation,omitempty"`
	Model     string    `json:"model,omitempty"`
	Decision  Verdict   `json:"decision"`
	Reason    Reason    `json:"reason,omitempty"`
	Limit     string    `json:"limit,omitempty"`
	// Message is the message of a denial.
	Message string `json:"message,omitempty"`
	// Would is set if the call was allowed only because it was observed.
	Would *Would `json:"would,omitzero"`
	// Reduced is true if a limit lowered the arguments.
	Reduced bool `json:"reduced,omitzero"`
	// MaxOutputTokens is a model call's output cap. AskedOutputTokens is the cap that the request had, if Remit lowered it.
	MaxOutputTokens   int64 `json:"max_output_tokens,omitzero"`
	AskedOutputTokens int64 `json:"asked_output_tokens,omitzero"`
	// UnknownFields names the request's fields that the model proxy does not know.
	UnknownFields []string `json:"unknown_fields,omitempty"`
	// UpstreamModel and UpstreamRequestID are the provider's own names for the model and the call, as they appear on
	// its invoice.
	UpstreamModel     string `json:"upstream_model,omitempty"`
	UpstreamRequestID string `json:"upstream_request_id,omitempty"`
	// PromptID names the human prompt that a model call served, if that is known.
	PromptID string `json:"prompt_id,omitempty"`
	// TaskID and Purchase are set if the operation is spend.
	TaskID   string   `json:"task_id,omitempty"`
	Purchase Purchase `json:"purchase,omitzero"`

	KeyID          string `json:"key_id"`
	Role           string `json:"role,omitempty"`
	Team           string `json:"team,omitempty"`
	Workspace      string `json:"workspace,omitempty"`
	User           string `json:"user,omitempty"`
	ServiceAccount string `json:"service_account,omitempty"`
	Customer       string `json:"customer,omitempty"`
	Agent          string `json:"agent,omitempty"`
	AgentVersion   string `json:"agent_version,omitempty"`
	PromptVersion  string `json:"prompt_version,omitempty"`
	TraceID        string `json:"trace_id,omitempty"`
	// SubAgent is set if KeyID is a sub-agent's key, and is the name that its parent chose. Agent is then the agent at the
	// top of the chain.
	SubAgent string `json:"sub_agent,omitempty"`
	// PersonRole is the person's role, if a workload acts for them. Role is then the workload's.
	PersonRole string `json:"person_role,omitempty"`
	// Provenance says how each of the names above is known.
	Provenance Provenance `json:"provenance,omitzero"`

	RegistryVersion uint64 `json:"registry_version"`
	SchemaHash      string `json:"schema_hash,omitempty"`
	ExecutionType   string `json:"execution_type,omitempty"`
	RiskTier        string `json:"risk_tier,omitempty"`
	// ArgumentsDigest is a keyed hash of the arguments. Within a tenant, equal arguments have equal digests. It reveals
	// nothing else about them.
	ArgumentsDigest string `json:"arguments_digest,omitempty"`

	// ApprovalID names the approval that the call waited for. ApprovedBy, ApprovedAt and ApprovedDigest are set once
	// the call has been evaluated with the approval's grant.
	ApprovalID string    `json:"approval_id,omitempty"`
	ApprovedBy []string  `json:"approved_by,omitempty"`
	ApprovedAt time.Time `json:"approved_at,omitzero"`
	// ApproverSources says how each name in ApprovedBy is known, in the same order.
	ApproverSources []Source `json:"approver_sources,omitempty"`
	// ApprovedDigest differs from ArgumentsDigest if an approver edited the arguments.
	ApprovedDigest string `json:"approved_digest,omitempty"`
	// StandingUse is set if nobody was asked about this call, because ApprovalID is a standing approval that covers it. It
	// is 1 for the first call that is covered, 2 for the next, and so on.
	StandingUse int64 `json:"standing_use,omitzero"`

	// Outcome is empty while an allowed call is open, and "expired" if nobody completed it. A purchase ends as "closed".
	Outcome Outcome `json:"outcome,omitempty"`
	HeldUSD USD     `json:"held_usd"`
	CostUSD USD     `json:"cost_usd"`
	// Estimated is true if no cost was reported, so that the full hold was charged.
	Estimated bool `json:"estimated,omitzero"`
	// OverHold is true if the call cost more than was held for it.
	OverHold  bool  `json:"over_hold,omitzero"`
	Usage     Usage `json:"usage,omitzero"`
	LatencyMS int64 `json:"latency_ms,omitzero"`
	Retries   int64 `json:"retries,omitzero"`
	// Disputed is true until an operator confirms or corrects a cost that is far above the hold.
	Disputed bool `json:"disputed,omitzero"`
	// Correction is set if an operator has confirmed or corrected the cost.
	Correction *CallCorrection `json:"correction,omitzero"`
	// Error and RollbackRef are shown only to a key with the scope admin:audit, until they expire. Each such read is
	// recorded.
	Error       string `json:"error,omitempty"`
	RollbackRef string `json:"rollback_ref,omitempty"`
	// RollbackOwner, RollbackInstructions and Reversible are set for a tool that changes state. They come from the
	// policy at the time of the call.
	RollbackOwner        string `json:"rollback_owner,omitempty"`
	RollbackInstructions string `json:"rollback_instructions,omitempty"`
	Reversible           bool   `json:"reversible,omitzero"`
}
