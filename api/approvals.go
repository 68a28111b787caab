package api

import (
	"encoding/json"
	"time"
)

// ApprovalStatus is the state of an approval. Every status but pending is final.
type ApprovalStatus string

// The statuses of an approval.
const (
	ApprovalPending ApprovalStatus = "pending"
	ApprovalGranted ApprovalStatus = "granted"
	ApprovalDenied  ApprovalStatus = "denied"
	ApprovalExpired ApprovalStatus = "expired"
	// ApprovalBypassed means that someone with the scope approval:emergency let the call through without its approvers.
	ApprovalBypassed ApprovalStatus = "bypassed"
	// ApprovalWithdrawn means that no answer is needed any more: the call was decided in another way, or its key or its
	// arguments are gone.
	ApprovalWithdrawn ApprovalStatus = "withdrawn"
)

// ApprovalCause is the reason that an approval was opened.
type ApprovalCause string

// The causes of an approval.
const (
	// CauseTool means that the tool's risk tier or its approval policy requires an approval for every call.
	CauseTool ApprovalCause = "tool"
	// CauseScope means that the policy requires an approval because of the key's scopes.
	CauseScope ApprovalCause = "scope"
	// CauseCondition means that a condition on the call's arguments requires an approval.
	CauseCondition ApprovalCause = "condition"
	// CauseAfterCalls means that the approval policy's after_calls count has been reached.
	CauseAfterCalls ApprovalCause = "after_calls"
	// CauseFlow means that a flow holds the call, because of the labels that its run has.
	CauseFlow ApprovalCause = "flow"
	// CauseEdit means that an approver edited the arguments, and the edited call needs an approval of its own.
	CauseEdit ApprovalCause = "edit"
	// CauseLimit means that the approvers are asked to extend a budget. Granting it does not approve the call itself.
	CauseLimit ApprovalCause = "limit"
	// CauseSpend means that a spend token would take its task's total above the policy's approval_above_minor.
	CauseSpend ApprovalCause = "spend"
)

// Approval is a request for people to approve a pending call. The approval policy says who may vote, and how many votes
// are needed.
type Approval struct {
	ApprovalID      string         `json:"approval_id"`
	Status          ApprovalStatus `json:"status"`
	Cause           ApprovalCause  `json:"cause"`
	Tenant          string         `json:"tenant"`
	RunID           string         `json:"run_id"`
	CallID          string         `json:"call_id"`
	IntentID        string         `json:"intent_id"`
	RequestedByUser string         `json:"requested_by_user"`
	// UserAsserted is true if RequestedByUser was named by the agent, and no key vouches for it.
	UserAsserted   bool   `json:"user_asserted,omitzero"`
	Agent          string `json:"agent,omitempty"`
	ServiceAccount string `json:"service_account,omitempty"`
	// Provenance says how RequestedByUser, Agent and ServiceAccount are known.
	Provenance Provenance `json:"provenance,omitzero"`
	Tool       string     `json:"tool"`
	Model      string     `json:"model,omitempty"`
	RiskTier   string     `json:"risk_tier"`
	// CostUSD is the highest cost that the call can have.
	CostUSD USD `json:"cost_usd"`
	// Extension is set if the cause is limit.
	Extension *Extension `json:"extension,omitzero"`
	// Flows and Labels are set if the cause is flow: the names of the flows that hold the call, and the labels that they
	// come after, each with the call that gave it.
	Flows  []string `json:"flows,omitempty"`
	Labels []Label  `json:"labels,omitempty"`
	// TaskID and Purchase are set if the approval is for a spend token.
	TaskID   string   `json:"task_id,omitempty"`
	Purchase Purchase `json:"purchase,omitzero"`
	// Memo and OrderReference are the agent's own words about that purchase, unless they have expired or been erased.
	Memo           string `json:"memo,omitempty"`
	OrderReference string `json:"order_reference,omitempty"`

	// Summary describes the call for the approvers. It is empty once it has expired or been erased.
	Summary string `json:"summary"`
	// RedactedArguments has the values of the tool's visible_arguments, and a digest in place of each other value. It
	// is available until the approval ends.
	RedactedArguments map[string]json.RawMessage `json:"redacted_arguments"`
	// Shortened is true if Summary or RedactedArguments was truncated.
	Shortened bool `json:"shortened"`
	// ArgumentsSHA256 is the hash of the current arguments, including any edit. A vote to approve must quote it.
	ArgumentsSHA256 string `json:"arguments_sha256"`
	// EditableArguments names the arguments that an approver may change.
	EditableArguments []string `json:"editable_arguments"`
	// EditedBy names the approver who last changed the arguments.
	EditedBy string `json:"edited_by,omitempty"`

	ApprovalPolicy string   `json:"approval_policy"`
	Approvers      []string `json:"approvers"`
	// Quorum is the number of approving votes that grants the approval.
	Quorum      int       `json:"quorum"`
	RequestedAt time.Time `json:"requested_at"`
	ExpiresAt   time.Time `json:"expires_at"`
	EndedAt     time.Time `json:"ended_at,omitzero"`
	// Votes are the votes on the current arguments. An edit cancels the votes before it.
	Votes     []Vote     `json:"votes"`
	Questions []Question `json:"questions"`
	// StandingOffer is set while approvers can also approve further calls of the tool in this run.
	StandingOffer *StandingOffer `json:"standing_offer,omitzero"`
	// Standing is set once they have.
	Standing *StandingApproval `json:"standing,omitzero"`
	// CoveredBy is set if the approval was withdrawn because the standing approval with this id covers its call.
	CoveredBy string `json:"covered_by,omitempty"`
	// SlackError says why the approval's Slack message could not be posted or updated.
	SlackError string `json:"slack_error,omitempty"`
}

// Extension is a request to raise a budget that has no room for a call.
type Extension struct {
	Budget Budget `json:"budget"`
	// By is the amount that granting the approval adds to the budget.
	By Amounts `json:"by"`
}

// Amounts is a quantity in the units that a limit can count. Units that do not apply are left out.
type Amounts struct {
	// CostUSD is an amount in US dollars.
	CostUSD *USD `json:"cost_usd,omitzero"`
	// Calls is a number of calls.
	Calls *int64 `json:"calls,omitzero"`
	// LoopDepth is a number of rounds from a model to a tool and back.
	LoopDepth *int64 `json:"loop_depth,omitzero"`
	// Sum is in the unit of the argument that the limit adds up.
	Sum *Quantity `json:"sum,omitzero"`
	// Repeats is a number of identical tool calls in a row.
	Repeats *int64 `json:"repeats,omitzero"`
}

// VoteVerdict is an approver's response to an approval.
type VoteVerdict string

// The responses that an approver can give.
const (
	VoteApprove VoteVerdict = "approve"
	VoteDeny    VoteVerdict = "deny"
	// VoteAsk puts a question to the agent, and leaves the approval pending.
	VoteAsk VoteVerdict = "ask"
	// VoteBypass lets the call through without a quorum. It needs the scope approval:emergency.
	VoteBypass VoteVerdict = "bypass"
)

// Vote is one person's recorded response to an approval.
type Vote struct {
	User string `json:"user"`
	// Source says how User is known.
	Source  Source      `json:"source,omitzero"`
	Verdict VoteVerdict `json:"verdict"`
	Time    time.Time   `json:"time"`
	Comment string      `json:"comment,omitempty"`
	// Standing is set if the vote also approves further calls.
	Standing *StandingTerms `json:"standing,omitzero"`
}

// Question is a question from an approver to the agent, with the agent's answer if it has given one.
type Question struct {
	User string `json:"user"`
	// Source says how User is known.
	Source     Source    `json:"source,omitzero"`
	Time       time.Time `json:"time"`
	Text       string    `json:"text"`
	Answer     string    `json:"answer,omitempty"`
	AnsweredAt time.Time `json:"answered_at,omitzero"`
}

// MaxCommentLength limits the number of characters in a comment, a question or an answer.
//
//remit:limit Calls | characters | The reason for a correction
//remit:limit Approvals | characters | A comment, question or answer
const MaxCommentLength = 10_000

// ApprovalDecision is the request with which an approver responds to an approval. The approver is the user of the key
// that sends it.
type ApprovalDecision struct {
	Verdict VoteVerdict `json:"verdict"`
	// ArgumentsSHA256 is the hash of the arguments that the approver saw. It is required to approve or bypass, so that
	// a vote never applies to arguments that have since been edited.
	ArgumentsSHA256 string `json:"arguments_sha256,omitempty"`
	// Arguments has new values for the tool's editable_arguments, and goes with the verdict approve. An edit cancels
	// earlier votes.
	Arguments json.RawMessage `json:"arguments,omitzero"`
	// Standing also approves further calls of the tool in this run, within the approval's standing_offer. It goes with
	// the verdict approve, and not with an edit. An empty object accepts the offer as it is.
	Standing *StandingTerms `json:"standing,omitzero"`
	// Comment is required with the verdict ask, where it is the question, and with bypass, where it is the reason.
	Comment string `json:"comment,omitempty"`
}

// ApprovalArguments is a pending call's arguments, with nothing redacted.
type ApprovalArguments struct {
	Arguments       json.RawMessage `json:"arguments"`
	ArgumentsSHA256 string          `json:"arguments_sha256"`
}

// Answer is an agent's reply to an approver's question.
type Answer struct {
	// IntentID is needed over NATS; over HTTP the path gives it.
	IntentID string `json:"intent_id,omitempty"`
	Text     string `json:"text"`
}

// Answered confirms that an Answer has been recorded for the approvers. The intent is still pending.
type Answered struct {
	IntentID   string `json:"intent_id"`
	ApprovalID string `json:"approval_id"`
}

// Requester returns RequestedByUser for display to an approver, followed by how that name is known.
func (a Approval) Requester() string {
	source := a.Provenance.User
	if a.UserAsserted {
		source = Source{How: BasisAsserted}
	}
	return source.Label(a.RequestedByUser)
}

// AgentLabel returns Agent for display to an approver, followed by how that name is known.
func (a Approval) AgentLabel() string { return a.Provenance.Agent.Label(a.Agent) }

// ServiceAccountLabel is like AgentLabel.
func (a Approval) ServiceAccountLabel() string {
	return a.Provenance.ServiceAccount.Label(a.ServiceAccount)
}

// Voter returns User for display, followed by how that name is known.
func (v Vote) Voter() string { return v.Source.Label(v.User) }

// Asker returns User for display, followed by how that name is known.
func (q Question) Asker() string { return q.Source.Label(q.User) }
