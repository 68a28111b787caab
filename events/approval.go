package events

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// ApprovalRef identifies an approval, and is embedded in every event about one. Its call is the one that opened the
// approval.
type ApprovalRef struct {
	ApprovalID string `json:"approval_id"`
	CallRef
}

// Approval returns r. Events that embed an ApprovalRef inherit the method, so one interface matches all of them.
func (r *ApprovalRef) Approval() *ApprovalRef { return r }

// ApprovalRequest is what the approvers are asked to approve.
type ApprovalRequest struct {
	Call   Call              `json:"call"`
	Cause  api.ApprovalCause `json:"cause"`
	Policy string            `json:"approval_policy"`
	// ToolHash is the hash of the tool's entire entry in the policy.
	ToolHash string `json:"tool_hash,omitempty"`
	// CostUSD is the highest cost that the call can have.
	CostUSD api.USD `json:"cost_usd"`
	// Edit is set if an earlier approval of this call has changed its arguments.
	Edit *Edit `json:"edit,omitzero"`
	// Extension is set if the approvers are asked to extend a budget.
	Extension *api.Extension `json:"extension,omitzero"`
	// Flow is set if the cause is flow.
	Flow *FlowReason `json:"flow,omitzero"`
	// TaskTotalMinor is set for a spend token. It is the total that the task would hold and have spent if the token
	// were issued.
	TaskTotalMinor int64 `json:"task_total_minor,omitzero"`
	// TaskPeriod is set if the task recurs. TaskTotalMinor is then that of the current period.
	TaskPeriod api.Period `json:"task_period,omitempty"`
	// Standing is set if the approvers may also approve further calls of the tool in this run.
	Standing *StandingOffer `json:"standing,omitzero"`
}

// Edit records an approver's change to a call's arguments. The new arguments and their summary are in the payload
// store, under ArgumentsRef and SummaryRef.
type Edit struct {
	User            string `json:"user"`
	ArgumentsDigest string `json:"arguments_digest"`
	ArgumentsRef    string `json:"arguments_ref"`
	SummaryRef      string `json:"summary_ref,omitempty"`
}

// Grant records who approved a call, and exactly what they approved. If the arguments, the tool's entry or the approval
// policy change, the grant no longer applies and the approvers are asked again.
type Grant struct {
	ApprovalID string   `json:"approval_id"`
	Approvers  []string `json:"approvers"`
	// Sources says how each name in Approvers is known, in the same order.
	Sources []api.Source `json:"sources,omitempty"`
	// KeyIDs are the keys that the approvers voted with. A vote in Slack has none.
	KeyIDs []string  `json:"key_ids,omitempty"`
	Time   time.Time `json:"time"`
	// UseBy is when the grant expires, unless the caller has asked for its decision by then.
	UseBy           time.Time `json:"use_by"`
	ArgumentsDigest string    `json:"arguments_digest"`
	// ToolHash is the hash of the tool's entire entry in the policy.
	ToolHash string `json:"tool_hash,omitempty"`
	// PolicyHash is the hash of the approval policy, including the settings that it inherits.
	PolicyHash string `json:"policy_hash"`
	// Standing is set if every approver also approved further calls. It has the narrowest of their terms.
	Standing *StandingTerms `json:"standing,omitzero"`
}

// Person identifies someone who acted on an approval, either with a key or in Slack.
type Person struct {
	Actor
	// Group is the entry of the approval policy, such as group:finance, that the person's identity provider put them in.
	Group       string `json:"group,omitempty"`
	SlackUserID string `json:"slack_user_id,omitempty"`
	// InteractionID is the hash of Slack's request. It lets Remit recognize a request that is sent twice.
	InteractionID string `json:"interaction_id,omitempty"`
}

// Act holds the fields common to all actions of a person on an approval.
type Act struct {
	ApprovalRef
	By Person `json:"by"`
	// TextRef locates the person's comment or question in the payload store.
	TextRef string `json:"text_ref,omitempty"`
}

// ApprovalVoted records a vote to approve or deny a call with its current arguments.
type ApprovalVoted struct {
	Act
	Verdict         api.VoteVerdict `json:"verdict"`
	ArgumentsDigest string          `json:"arguments_digest"`
	// Standing is set if the vote also approves further calls.
	Standing *StandingTerms `json:"standing,omitzero"`
}

// ApprovalVoteVoided cancels a vote on an open approval, because the key that cast it has been revoked.
type ApprovalVoteVoided struct {
	ApprovalRef
	Voter Actor `json:"voter"`
}

// ApprovalBypassed is the alert that someone let a call through without its approvers. Its text is their reason.
type ApprovalBypassed struct {
	Act
	Tool            string `json:"tool,omitempty"`
	ArgumentsDigest string `json:"arguments_digest"`
}

// ApprovalEdited records that an approver changed a call's arguments. It cancels the earlier votes.
type ApprovalEdited struct {
	Act
	Edit Edit `json:"edit"`
}

// ApprovalAsked records an approver's question to the agent.
type ApprovalAsked struct {
	Act
}

// ApprovalAnswered records the agent's reply to the latest question.
type ApprovalAnswered struct {
	ApprovalRef
	// TextRef locates the answer in the payload store.
	TextRef string `json:"text_ref"`
	// TextDigest is a keyed hash of the answer, which distinguishes a retry from a different answer.
	TextDigest string `json:"text_digest"`
}

// ApprovalRefused records a rejected action on an approval: one by a person who is not entitled to it, or an invalid
// Slack form. It changes nothing.
type ApprovalRefused struct {
	Act
	// Attempt is what the person tried: a verdict such as approve, or edit, or read.
	Attempt string `json:"attempt"`
	Message string `json:"message"`
}

// ApprovalRead records that an approver was shown arguments beyond the tool's visible_arguments.
type ApprovalRead struct {
	Act
}

// ApprovalEnded records an approval's final status. Each approval has exactly one.
type ApprovalEnded struct {
	ApprovalRef
	Status api.ApprovalStatus `json:"status"`
	// Grant is set if the status is granted or bypassed.
	Grant *Grant `json:"grant,omitzero"`
	// CoveredBy is set if the status is withdrawn because the standing approval with this id covers the call. The call is
	// then judged again.
	CoveredBy string `json:"covered_by,omitempty"`
}

// ApprovalShown records that the approval's Slack message has been posted or updated.
type ApprovalShown struct {
	ApprovalRef
	// Channel and TS identify the message in Slack.
	Channel string `json:"channel"`
	TS      string `json:"ts"`
	// Revision is the number of changes to the approval that the message reflects.
	Revision int `json:"revision"`
}

// Type returns "remit.approval.voted.v1".
func (*ApprovalVoted) Type() string { return "remit.approval.voted.v1" }

// Type returns "remit.approval.vote_voided.v1".
func (*ApprovalVoteVoided) Type() string { return "remit.approval.vote_voided.v1" }

// Type returns "remit.approval.bypassed.v1".
func (*ApprovalBypassed) Type() string { return "remit.approval.bypassed.v1" }

// Type returns "remit.approval.edited.v1".
func (*ApprovalEdited) Type() string { return "remit.approval.edited.v1" }

// Type returns "remit.approval.asked.v1".
func (*ApprovalAsked) Type() string { return "remit.approval.asked.v1" }

// Type returns "remit.approval.answered.v1".
func (*ApprovalAnswered) Type() string { return "remit.approval.answered.v1" }

// Type returns "remit.approval.refused.v1".
func (*ApprovalRefused) Type() string { return "remit.approval.refused.v1" }

// Type returns "remit.approval.read.v1".
func (*ApprovalRead) Type() string { return "remit.approval.read.v1" }

// Type returns "remit.approval.ended.v1".
func (*ApprovalEnded) Type() string { return "remit.approval.ended.v1" }

// Type returns "remit.approval.shown.v1".
func (*ApprovalShown) Type() string { return "remit.approval.shown.v1" }
