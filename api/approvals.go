package api

import (
	"encoding/json"
	"time"
)

// ApprovalStatus is how far an approval has come.
type ApprovalStatus string

// The statuses.
const (
	ApprovalPending  ApprovalStatus = "pending"
	ApprovalGranted  ApprovalStatus = "granted"
	ApprovalDenied   ApprovalStatus = "denied"
	ApprovalExpired  ApprovalStatus = "expired"
	ApprovalBypassed ApprovalStatus = "bypassed"
	// ApprovalWithdrawn needs no answer any more: its call was decided otherwise, or its key or arguments are gone.
	ApprovalWithdrawn ApprovalStatus = "withdrawn"
)

// ApprovalCause is why a person is asked.
type ApprovalCause string

// The causes.
const (
	// CauseTool is the tool's risk tier, or an approval policy that asks every time.
	CauseTool       ApprovalCause = "tool"
	CauseScope      ApprovalCause = "scope"
	CauseCondition  ApprovalCause = "condition"
	CauseAfterCalls ApprovalCause = "after_calls"
	// CauseEdit is an approver's edit, which runs only with an approval of its own.
	CauseEdit ApprovalCause = "edit"
	// CauseLimit asks to extend a budget, and approves no call.
	CauseLimit ApprovalCause = "limit"
	// CauseSpend is a token that takes its task's total above approval_above_minor.
	CauseSpend ApprovalCause = "spend"
)

// Approval is a question to the people whom an approval policy lists.
type Approval struct {
	ApprovalID      string         `json:"approval_id"`
	Status          ApprovalStatus `json:"status"`
	Cause           ApprovalCause  `json:"cause"`
	Tenant          string         `json:"tenant"`
	RunID           string         `json:"run_id"`
	CallID          string         `json:"call_id"`
	IntentID        string         `json:"intent_id"`
	RequestedByUser string         `json:"requested_by_user"`
	// UserAsserted is true if only the agent says that the call is for that user.
	UserAsserted bool   `json:"user_asserted,omitzero"`
	Agent        string `json:"agent,omitempty"`
	Tool         string `json:"tool"`
	Model        string `json:"model,omitempty"`
	RiskTier     string `json:"risk_tier"`
	// CostUSD is the most that the call can cost.
	CostUSD   USD        `json:"cost_usd"`
	Extension *Extension `json:"extension,omitzero"`
	// TaskID and Purchase are set for a spend token.
	TaskID   string   `json:"task_id,omitempty"`
	Purchase Purchase `json:"purchase,omitzero"`

	// Summary is empty once it is no longer kept.
	Summary string `json:"summary"`
	// RedactedArguments has the visible_arguments, and digests of the rest, until the approval ends.
	RedactedArguments map[string]json.RawMessage `json:"redacted_arguments"`
	// Shortened is true if the summary or the redacted arguments leave out some of what could be shown.
	Shortened bool `json:"shortened"`
	// ArgumentsSHA256 is of the arguments as they now stand. A vote must name it.
	ArgumentsSHA256   string   `json:"arguments_sha256"`
	EditableArguments []string `json:"editable_arguments"`
	// EditedBy names the approver who last changed the arguments.
	EditedBy string `json:"edited_by,omitempty"`

	ApprovalPolicy string    `json:"approval_policy"`
	Approvers      []string  `json:"approvers"`
	Quorum         int       `json:"quorum"`
	RequestedAt    time.Time `json:"requested_at"`
	ExpiresAt      time.Time `json:"expires_at"`
	EndedAt        time.Time `json:"ended_at,omitzero"`
	// Votes are those on the arguments as they now stand.
	Votes     []Vote     `json:"votes"`
	Questions []Question `json:"questions"`
	// SlackError says why the card could not be posted or updated.
	SlackError string `json:"slack_error,omitempty"`
}

// Extension is a budget that a call does not fit, and what an approval would add to it.
type Extension struct {
	Budget Budget  `json:"budget"`
	By     Amounts `json:"by"`
}

// Amounts is a quantity in the units that a limit counts.
type Amounts struct {
	CostUSD   *USD   `json:"cost_usd,omitzero"`
	Calls     *int64 `json:"calls,omitzero"`
	LoopDepth *int64 `json:"loop_depth,omitzero"`
}

// VoteVerdict is what an approver says.
type VoteVerdict string

// The verdicts of an approver.
const (
	VoteApprove VoteVerdict = "approve"
	VoteDeny    VoteVerdict = "deny"
	VoteAsk     VoteVerdict = "ask"
	VoteBypass  VoteVerdict = "bypass"
)

// Vote is one person's say.
type Vote struct {
	User    string      `json:"user"`
	Verdict VoteVerdict `json:"verdict"`
	Time    time.Time   `json:"time"`
	Comment string      `json:"comment,omitempty"`
}

// Question is what an approver asked the agent.
type Question struct {
	User       string    `json:"user"`
	Time       time.Time `json:"time"`
	Text       string    `json:"text"`
	Answer     string    `json:"answer,omitempty"`
	AnsweredAt time.Time `json:"answered_at,omitzero"`
}

// MaxCommentLength bounds the characters of a comment, a question and an answer.
const MaxCommentLength = 10_000

// ApprovalDecision is an approver's say. The approver is the user of the key that sends it.
type ApprovalDecision struct {
	Verdict VoteVerdict `json:"verdict"`
	// ArgumentsSHA256 is what the approver saw. To approve or bypass, it is required.
	ArgumentsSHA256 string `json:"arguments_sha256,omitempty"`
	// Arguments, with approve, are new values for editable_arguments. They cancel earlier votes.
	Arguments json.RawMessage `json:"arguments,omitzero"`
	// Comment is required with ask, as the question, and with bypass, as the reason.
	Comment string `json:"comment,omitempty"`
}

// ApprovalArguments is all of a pending call's arguments.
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

// Answered says that the approvers have the answer. The intent is still pending.
type Answered struct {
	IntentID   string `json:"intent_id"`
	ApprovalID string `json:"approval_id"`
}

// Requester is RequestedByUser as an approver is shown it.
func (a Approval) Requester() string {
	if a.UserAsserted {
		return a.RequestedByUser + " (unverified)"
	}
	return a.RequestedByUser
}
