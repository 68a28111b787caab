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
	// DefaultApprovalPolicy names the approval policy that applies where no other is named. The others inherit from it.
	DefaultApprovalPolicy = "default"
	// NoApprovalPolicy is the approval_policy of a tool that runs without approval, whatever its risk tier.
	NoApprovalPolicy = "none"
	// Requester is the entry in a list of approvers that stands for the user whom the agent acts for.
	Requester = "requester"
	// DefaultApprovalExpiry is the expires_after of an approval policy that has none.
	DefaultApprovalExpiry = 30 * time.Minute
)

// Placeholder matches {path} in a tool's summary. Its group is the argument's path, with dots between the keys.
var Placeholder = regexp.MustCompile(`\{([\w.-]+)\}`)

// inherit fills in the fields that are left out from another approval policy, which may be nil. When and AfterCalls are
// inherited only as a pair, because together they decide which calls need approval. Standing is not inherited,
// because it would weaken approval policies whose authors never considered it.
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

// ApprovalPolicyName returns the name of the tool's approval policy: the one that it states, or else the default for
// its risk tier.
func (t *Tool) ApprovalPolicyName() string {
	if t.RiskTier.High() {
		return cmp.Or(t.ApprovalPolicy, DefaultApprovalPolicy)
	}
	return cmp.Or(t.ApprovalPolicy, NoApprovalPolicy)
}

// ApprovalFor returns the approval policy that says who is asked about a call of the tool. That is the default policy
// if the tool has none, or if tool is nil, as for a purchase or the extension of a limit. It returns nil if there is no
// such policy.
func (p *Policy) ApprovalFor(tool *ToolRules) *ApprovalPolicy {
	if tool != nil && tool.Approval != nil {
		return p.Approvals[tool.Approval.Name]
	}
	return p.Approvals[DefaultApprovalPolicy]
}

// Expiry returns how long approvers have to answer, which is also how long the agent then has to use the approval.
func (a *ApprovalPolicy) Expiry() time.Duration {
	return cmp.Or(time.Duration(a.ExpiresAfter), DefaultApprovalExpiry)
}

// Needed returns how many people must approve: the quorum, and at least one.
func (a *ApprovalPolicy) Needed() int {
	if a.Quorum == nil {
		return 1
	}
	return int(max(*a.Quorum, 1))
}

// Lists reports whether the approval policy names user as an approver of a call that is made for requester. A user who
// happens to be called "requester" does not match the entry Requester, nor one called "group:x" that group.
func (a *ApprovalPolicy) Lists(user, requester string) bool {
	if user == "" {
		return false
	}
	byName := user != Requester && !IsGroup(user) && slices.Contains(a.Approvers, user)
	asRequester := user == requester && a.AsksRequester()
	return byName || asRequester
}

// AsksRequester reports whether the person whom the agent acts for may confirm its call.
func (a *ApprovalPolicy) AsksRequester() bool { return slices.Contains(a.Approvers, Requester) }

// SlackUser returns the user name of the approver with a Slack member ID, or "" if there is none.
func (p *Policy) SlackUser(slackID string) string {
	for _, approver := range p.Document.Approvers {
		if slackID != "" && approver.SlackUserID == slackID {
			return approver.User
		}
	}
	return ""
}

// Hash returns a digest that changes when any field of the approval policy does. A nil policy has a digest of its own.
func (a *ApprovalPolicy) Hash() string { return hashOf(a) }

// EntryHash returns a digest that changes when any field of the tool's entry does, or the address or the credential of
// its API. It returns "" for nil, which is the tool of a purchase.
func (t *ToolRules) EntryHash() string {
	switch {
	case t == nil:
		return ""
	case t.API == nil:
		return hashOf(t.Tool)
	}
	// The owner and the defaults are already in the entries of the tools that take them.
	server := *t.API
	server.OwnerTeam, server.Defaults = "", nil
	return hashOf([]any{t.Tool, server})
}

func hashOf(entry any) string {
	encoded, _ := json.Marshal(entry, json.Deterministic(true)) // it was decoded from JSON
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16])
}
