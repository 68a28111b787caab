package policyfile

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// MaxApprovalExpiry is the longest expires_after.
//
//remit:limit Approvals | duration | The `expires_after` of an approval
const MaxApprovalExpiry = 30 * 24 * time.Hour

const (
	// MaxStandingCalls is the highest standing.max_calls.
	//remit:limit Approvals | count | The `max_calls` of a standing approval
	MaxStandingCalls = 1000
	// MaxStandingTime is the longest standing.max_for.
	//remit:limit Approvals | duration | The `max_for` of a standing approval
	MaxStandingTime = 7 * 24 * time.Hour
)

var (
	slackUserID  = regexp.MustCompile(`^[UW][A-Za-z0-9_-]+$`)
	slackChannel = regexp.MustCompile(`^[^\s<>|]+$`)
)

func (c *checker) checkApprover(at fieldPath, approver *policy.Approver) {
	switch id := approver.SlackUserID; {
	case approver.User == policy.Requester:
		c.addf(at.field("user"), "cannot be requester, which stands for the person whom an agent acts for")
	case policy.IsGroup(approver.User):
		c.addf(at.field("user"), "cannot start with %s; list a group only under an approval policy's approvers", policy.GroupPrefix)
	case id == "":
		// The approver does not use Slack.
	case !slackUserID.MatchString(id):
		c.addf(at.field("slack_user_id"), "must be a member ID, such as U012AB3CD, and not a name; it is in the person's Slack profile")
	case c.SlackUser(id) != approver.User:
		c.addf(at.field("slack_user_id"), "is also the ID of %s, so one person could vote twice", c.SlackUser(id))
	}
}

func (c *checker) checkApproval(at fieldPath, written *policy.ApprovalPolicy) {
	if written.Name == policy.NoApprovalPolicy {
		c.addf(at.field("name"), "cannot be none, because approval_policy: none means that a tool needs no approval")
	}
	for i, approver := range written.Approvers {
		if policy.IsGroup(approver) {
			c.checkApproverGroup(at.field("approvers").item(i), approver)
		} else if approver != policy.Requester {
			checkReference(c, at.field("approvers").item(i), approver, "approvers", c.approvers)
		}
	}
	complete := c.Approvals[written.Name] // with the fields that it inherits
	people := len(slices.Compact(slices.Sorted(slices.Values(complete.Approvers))))
	switch quorum := complete.Quorum; {
	case people == 0:
		c.addf(at.field("approvers"), "must name someone, or nothing could ever be approved")
	case complete.NamesGroups():
		if quorum != nil && (*quorum < 1 || *quorum > MaxGroupQuorum) {
			c.addf(at.field("quorum"), "must be from 1 to %d", MaxGroupQuorum)
		}
	case quorum != nil && (*quorum < 1 || *quorum > int64(people)):
		c.addf(at.field("quorum"), "must be from 1 to %d, the number of approvers", people)
	}
	if time.Duration(written.ExpiresAfter) > MaxApprovalExpiry {
		c.addf(at.field("expires_after"), "is too long; the maximum is 30d")
	}
	if channel := written.SlackChannel; channel != "" && (!slackChannel.MatchString(channel) || ident.InvalidReason(channel) != "") {
		c.addf(at.field("slack_channel"), "must be a channel ID, such as C012AB3CD")
	}
	if written.When != "" {
		c.checkExpression(at.field("when"), written.When)
	}
	if written.AfterCalls != nil {
		c.checkSpan(at.field("after_calls"), &written.AfterCalls.Span)
	}
	if written.Standing != nil {
		c.checkStanding(at.field("standing"), written.Standing)
	}
}

func (c *checker) checkStanding(at fieldPath, standing *policy.Standing) {
	if standing.MaxCalls < 1 || standing.MaxCalls > MaxStandingCalls {
		c.addf(at.field("max_calls"), "must be from 1 to %d; to allow no standing approvals, leave out standing", MaxStandingCalls)
	}
	if time.Duration(standing.MaxFor) > MaxStandingTime {
		c.addf(at.field("max_for"), "is too long; the maximum is %s", policy.Duration(MaxStandingTime).InDays())
	}
}

// needsDefaultApproval reports an error at a field that asks for approval, if there is no default approval policy.
func (c *checker) needsDefaultApproval(at fieldPath) {
	if c.Approvals[policy.DefaultApprovalPolicy] == nil {
		c.addf(at, "asks for approval, so approval_policies must have one named default")
	}
}

// needSummaries checks that each tool which a _requires_approval scope matches has a summary for the approver to read.
func (c *checker) needSummaries(held, role string) {
	pattern, _ := scope.Split(strings.TrimPrefix(held, scope.ToolPrefix))
	for _, index := range toolsMatching(c.Policy, pattern) {
		hasSummary := c.Document.Tools[index].Summary != ""
		c.require(fieldPath("tools").item(index), "summary", hasSummary, true, "a tool that the role "+role+" needs approval for")
	}
}
