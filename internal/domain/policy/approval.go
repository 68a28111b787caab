package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	// DefaultApprovalPolicy is the name of the approval policy that others take their missing fields from.
	DefaultApprovalPolicy = "default"
	// NoApprovalPolicy is what a high-risk tool names to be called without approval.
	NoApprovalPolicy = "none"
	// Requester stands, among approvers, for the person whom the agent acts for.
	Requester = "requester"
	// DefaultApprovalExpiry is the expires_after of an approval policy that has none.
	DefaultApprovalExpiry = 30 * time.Minute
)

// Placeholder matches an argument's path in a tool's summary.
var Placeholder = regexp.MustCompile(`\{([\w.-]+)\}`)

func (a *ApprovalPolicy) inherit(from *ApprovalPolicy) {
	if from == nil {
		return
	}
	if a.Approvers == nil {
		a.Approvers = from.Approvers
	}
	a.Quorum = cmp.Or(a.Quorum, from.Quorum)
	a.SlackChannel = cmp.Or(a.SlackChannel, from.SlackChannel)
	a.ExpiresAfter = cmp.Or(a.ExpiresAfter, from.ExpiresAfter)
	a.EmergencyBypass = cmp.Or(a.EmergencyBypass, from.EmergencyBypass)
	if a.When == "" && a.AfterCalls == nil {
		a.When, a.AfterCalls = from.When, from.AfterCalls
	}
}

// ApprovalPolicyName is the approval policy that the tool names, or that its risk tier implies.
func (t *Tool) ApprovalPolicyName() string {
	if t.RiskTier.High() {
		return cmp.Or(t.ApprovalPolicy, DefaultApprovalPolicy)
	}
	return cmp.Or(t.ApprovalPolicy, NoApprovalPolicy)
}

// ApprovalFor returns the approval policy whose people are asked about a tool or, for nil, about a budget or a purchase.
// It is nil if there is none.
func (p *Policy) ApprovalFor(tool *ToolRules) *ApprovalPolicy {
	if tool != nil && tool.Approval != nil {
		return p.Approvals[tool.Approval.Name]
	}
	return p.Approvals[DefaultApprovalPolicy]
}

// Expiry is how long approvers have to answer, and how long the agent then has to use their grant.
func (a *ApprovalPolicy) Expiry() time.Duration {
	return cmp.Or(time.Duration(a.ExpiresAfter), DefaultApprovalExpiry)
}

// Needed is how many people must approve.
func (a *ApprovalPolicy) Needed() int { return int(max(*cmp.Or(a.Quorum, new(int64)), 1)) }

// Lists reports whether a user has a say on a call that is made for a requester.
func (a *ApprovalPolicy) Lists(user, requester string) bool {
	return user != "" && ((user != Requester && slices.Contains(a.Approvers, user)) || (user == requester && a.AsksRequester()))
}

// AsksRequester reports whether the person whom the agent acts for may confirm its call.
func (a *ApprovalPolicy) AsksRequester() bool { return slices.Contains(a.Approvers, Requester) }

// SlackUser returns the approver with a Slack id, or "".
func (p *Policy) SlackUser(slackID string) string {
	if at := slices.IndexFunc(p.Document.Approvers, func(a Approver) bool { return a.SlackUserID == slackID }); at >= 0 && slackID != "" {
		return p.Document.Approvers[at].User
	}
	return ""
}

// Hash changes with any of the approval policy's fields. That of nil is no other's.
func (a *ApprovalPolicy) Hash() string { return hashOf(a) }

// EntryHash changes with any field of the tool's entry. A purchase has no tool, and so no hash.
func (t *ToolRules) EntryHash() string {
	if t == nil {
		return ""
	}
	return hashOf(t.Tool)
}

func hashOf(entry any) string {
	encoded, _ := json.Marshal(entry, json.Deterministic(true)) // it was decoded from JSON
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16])
}
