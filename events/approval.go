package events

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// ApprovalRef is on every event about an approval. Its call is the one that opened it.
type ApprovalRef struct {
	ApprovalID string `json:"approval_id"`
	CallRef
}

// Approval gives any event about an approval one way to say which.
func (r *ApprovalRef) Approval() *ApprovalRef { return r }

// ApprovalRequest is what the approvers are asked.
type ApprovalRequest struct {
	Call   Call              `json:"call"`
	Cause  api.ApprovalCause `json:"cause"`
	Policy string            `json:"approval_policy"`
	// ToolHash is of the tool's whole entry in the policy.
	ToolHash string  `json:"tool_hash,omitempty"`
	CostUSD  api.USD `json:"cost_usd"`
	// Edit is set if an earlier approval of this call has changed its arguments.
	Edit      *Edit          `json:"edit,omitzero"`
	Extension *api.Extension `json:"extension,omitzero"`
	// TaskTotalMinor is, for a spend token, what its task would hold and have spent with it.
	TaskTotalMinor int64 `json:"task_total_minor,omitzero"`
}

// Edit is a call's arguments as an approver has changed them. It and their summary are in the payload store.
type Edit struct {
	User            string `json:"user"`
	ArgumentsDigest string `json:"arguments_digest"`
	ArgumentsRef    string `json:"arguments_ref"`
	SummaryRef      string `json:"summary_ref,omitempty"`
}

// Grant is who agreed, and to what. Whatever it does not cover is asked for again.
type Grant struct {
	ApprovalID string   `json:"approval_id"`
	Approvers  []string `json:"approvers"`
	// KeyIDs are the keys that the approvers voted with. A vote in Slack has none.
	KeyIDs []string  `json:"key_ids,omitempty"`
	Time   time.Time `json:"time"`
	// UseBy is when it lapses, unless the call has come back for it.
	UseBy           time.Time `json:"use_by"`
	ArgumentsDigest string    `json:"arguments_digest"`
	ToolHash        string    `json:"tool_hash,omitempty"`
	// PolicyHash is of the approval policy, with what it inherits.
	PolicyHash string `json:"policy_hash"`
}

// Person is who acted on an approval: with a key, or in Slack.
type Person struct {
	Actor
	SlackUserID string `json:"slack_user_id,omitempty"`
	// InteractionID is the hash of what Slack sent, by which a replay is known.
	InteractionID string `json:"interaction_id,omitempty"`
}

// Act is what every action of a person on an approval has in common.
type Act struct {
	ApprovalRef
	By Person `json:"by"`
	// TextRef finds their comment or question in the payload store.
	TextRef string `json:"text_ref,omitempty"`
}

// ApprovalVoted approves or denies the arguments as they stand.
type ApprovalVoted struct {
	Act
	Verdict         api.VoteVerdict `json:"verdict"`
	ArgumentsDigest string          `json:"arguments_digest"`
}

// ApprovalVoteVoided takes back a vote on an open approval, because the key that cast it has been revoked.
type ApprovalVoteVoided struct {
	ApprovalRef
	Voter Actor `json:"voter"`
}

// ApprovalBypassed raises the alarm that someone has let a call past its approvers. Its text is their reason.
type ApprovalBypassed struct {
	Act
	Tool            string `json:"tool,omitempty"`
	ArgumentsDigest string `json:"arguments_digest"`
}

// ApprovalEdited changes the arguments, and cancels the votes before it.
type ApprovalEdited struct {
	Act
	Edit Edit `json:"edit"`
}

// ApprovalAsked puts a question to the agent.
type ApprovalAsked struct {
	Act
}

// ApprovalAnswered is the agent's reply to the last question.
type ApprovalAnswered struct {
	ApprovalRef
	TextRef string `json:"text_ref"`
	// TextDigest tells a retry from another answer.
	TextDigest string `json:"text_digest"`
}

// ApprovalRefused records an attempt by someone who has no say, or a form from Slack that was refused. It changes nothing.
type ApprovalRefused struct {
	Act
	// Attempt is a verdict, edit or read.
	Attempt string `json:"attempt"`
	Message string `json:"message"`
}

// ApprovalRead records that an approver was shown more than the visible arguments.
type ApprovalRead struct {
	Act
}

// ApprovalEnded comes once for each approval.
type ApprovalEnded struct {
	ApprovalRef
	Status api.ApprovalStatus `json:"status"`
	// Grant is set if it is granted or bypassed.
	Grant *Grant `json:"grant,omitzero"`
}

// ApprovalShown says that Slack has the approval's card, as it was after so many changes.
type ApprovalShown struct {
	ApprovalRef
	Channel  string `json:"channel"`
	TS       string `json:"ts"`
	Revision int    `json:"revision"`
}

func (*ApprovalVoted) Type() string      { return "remit.approval.voted.v1" }
func (*ApprovalVoteVoided) Type() string { return "remit.approval.vote_voided.v1" }
func (*ApprovalBypassed) Type() string   { return "remit.approval.bypassed.v1" }
func (*ApprovalEdited) Type() string     { return "remit.approval.edited.v1" }
func (*ApprovalAsked) Type() string      { return "remit.approval.asked.v1" }
func (*ApprovalAnswered) Type() string   { return "remit.approval.answered.v1" }
func (*ApprovalRefused) Type() string    { return "remit.approval.refused.v1" }
func (*ApprovalRead) Type() string       { return "remit.approval.read.v1" }
func (*ApprovalEnded) Type() string      { return "remit.approval.ended.v1" }
func (*ApprovalShown) Type() string      { return "remit.approval.shown.v1" }
