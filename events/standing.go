package events

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// StandingOffer has the widest terms on which an approval may be made standing.
type StandingOffer struct {
	MaxCalls int64 `json:"max_calls"`
	MaxForMS int64 `json:"max_for_ms"`
	// Fixable names the arguments whose digests the call's intent.cleared has.
	Fixable []string `json:"fixable,omitempty"`
}

// StandingTerms says which further calls a vote or a grant covers. They must also have the tenant, run, key, names and
// tool of the approved call.
type StandingTerms struct {
	// MaxCalls does not count the approved call.
	MaxCalls int64 `json:"max_calls"`
	// MaxForMS is counted from the time of the grant.
	MaxForMS int64 `json:"max_for_ms"`
	// Fixed names, in sorted order, the arguments that must be the same as in the approved call.
	Fixed []string `json:"fixed,omitempty"`
}

// MaxFor returns MaxForMS as a duration.
func (t *StandingTerms) MaxFor() time.Duration { return time.Duration(t.MaxForMS) * time.Millisecond }

// StandingUse names the standing approval that covers a call, and the people who granted it.
type StandingUse struct {
	ApprovalID string   `json:"approval_id"`
	Approvers  []string `json:"approvers"`
	// Sources, KeyIDs and Time are those of the [Grant].
	Sources []api.Source `json:"sources,omitempty"`
	KeyIDs  []string     `json:"key_ids,omitempty"`
	Time    time.Time    `json:"time"`
	// Uses is how many calls it has covered, including this one. Each use of a hosted tool that is held counts as a call.
	Uses int64 `json:"uses"`
}

// StandingOpened records that the ledger has begun to let calls pass under a standing approval.
type StandingOpened struct {
	ApprovalRef
	// Releases has the ids of the open approvals whose calls it covers. The approval service withdraws those, and their
	// calls are judged again.
	Releases []string `json:"releases,omitempty"`
}

// StandingEnded records that a standing approval covers no more calls. Each grant with standing terms has exactly one.
type StandingEnded struct {
	ApprovalRef
	Status api.StandingStatus `json:"status"`
	Uses   int64              `json:"uses"`
}

// ApprovalStandingWithdrawn records that a person has withdrawn a standing approval. It covers no call that is cleared
// after this event.
type ApprovalStandingWithdrawn struct {
	Act
}

// Type returns "remit.standing.opened.v1".
func (*StandingOpened) Type() string { return "remit.standing.opened.v1" }

// Type returns "remit.standing.ended.v1".
func (*StandingEnded) Type() string { return "remit.standing.ended.v1" }

// Type returns "remit.approval.standing_withdrawn.v1".
func (*ApprovalStandingWithdrawn) Type() string { return "remit.approval.standing_withdrawn.v1" }
