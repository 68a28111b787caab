package api

import (
	"strconv"
	"strings"
	"time"
)

// StandingTerms are the terms on which an approver approves further calls of a tool, for the rest of a run.
type StandingTerms struct {
	// MaxCalls is how many further calls are covered. The default is the most that is offered.
	MaxCalls *int64 `json:"max_calls,omitzero"`
	// MaxFor is how long calls are covered after the grant, such as 30m. The default is the longest that is offered.
	MaxFor string `json:"max_for,omitempty"`
	// FixedArguments names the arguments that a call must have in common with the approved one. Its other arguments can
	// be anything that the policy allows.
	FixedArguments []string `json:"fixed_arguments,omitempty"`
}

// StandingOffer has the widest terms on which a pending call can be given a standing approval.
type StandingOffer struct {
	MaxCalls int64  `json:"max_calls"`
	MaxFor   string `json:"max_for"`
	// FixableArguments names the arguments that can be fixed: those of the tool's visible_arguments that the call has.
	FixableArguments []string `json:"fixable_arguments"`
	// Covers says in sentences which calls these terms would cover.
	Covers string `json:"covers"`
}

// StandingStatus is the state of a standing approval. Every status but active is final, and says what ended it.
type StandingStatus string

// The statuses of a standing approval.
const (
	StandingActive    StandingStatus = "active"
	StandingUsedUp    StandingStatus = "used_up"
	StandingExpired   StandingStatus = "expired"
	StandingWithdrawn StandingStatus = "withdrawn"
	StandingRunClosed StandingStatus = "run_closed"
	// StandingNewLabel means that the run has taken a label which the approvers did not know of.
	StandingNewLabel StandingStatus = "new_label"
	// StandingPolicyChanged means that the tool's entry or its approval policy has changed.
	StandingPolicyChanged StandingStatus = "policy_changed"
	// StandingKeyRevoked means that the agent's key, or a key that voted, has been revoked.
	StandingKeyRevoked StandingStatus = "key_revoked"
	// StandingLogRecovered means that the log has lost commits, which may have held uses or a withdrawal.
	StandingLogRecovered StandingStatus = "log_recovered"
)

// StandingApproval lets further calls of one tool pass without a person, in one run and from one key.
type StandingApproval struct {
	// ApprovalID is the id of the approval that granted it. Each call that it covers has this id.
	ApprovalID string         `json:"approval_id"`
	Status     StandingStatus `json:"status"`
	Tenant     string         `json:"tenant"`
	RunID      string         `json:"run_id"`
	Tool       string         `json:"tool"`
	KeyID      string         `json:"key_id"`
	User       string         `json:"user,omitempty"`
	// Source says how User is known.
	Source Source `json:"source,omitzero"`
	// FixedArguments names the arguments that a call must have in common with the approved one.
	FixedArguments []string `json:"fixed_arguments"`
	// Covers says in sentences which calls it covers.
	Covers string `json:"covers"`

	MaxCalls int64 `json:"max_calls"`
	// Uses counts the calls that it has covered, apart from the approved one. CallsLeft is 0 once it has ended.
	Uses      int64 `json:"uses"`
	CallsLeft int64 `json:"calls_left"`

	ApprovedBy []string `json:"approved_by"`
	// ApproverSources says how each name in ApprovedBy is known, in the same order.
	ApproverSources []Source  `json:"approver_sources,omitempty"`
	ApprovedAt      time.Time `json:"approved_at"`
	ExpiresAt       time.Time `json:"expires_at"`
	EndedAt         time.Time `json:"ended_at,omitzero"`
	WithdrawnBy     string    `json:"withdrawn_by,omitempty"`
}

// String returns the terms in a few words, such as "20 more calls within 1h, with the same to".
func (t StandingTerms) String() string {
	text := "more calls"
	if t.MaxCalls != nil {
		text = strconv.FormatInt(*t.MaxCalls, 10) + " " + text
	}
	if t.MaxFor != "" {
		text += " within " + t.MaxFor
	}
	if len(t.FixedArguments) > 0 {
		text += ", with the same " + strings.Join(t.FixedArguments, " and ")
	}
	return text
}

// Approvers returns each name in ApprovedBy, followed by how it is known if the record says so.
func (s StandingApproval) Approvers() []string { return labelAll(s.ApprovedBy, s.ApproverSources) }
