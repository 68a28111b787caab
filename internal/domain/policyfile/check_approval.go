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

// MaxApprovalExpiry bounds expires_after.
const MaxApprovalExpiry = 30 * 24 * time.Hour

var (
	slackUserID  = regexp.MustCompile(`^[UW][A-Za-z0-9_-]+$`)
	slackChannel = regexp.MustCompile(`^[^\s<>|]+$`)
)

func (c *checker) checkApprover(at place, approver *policy.Approver) {
	switch id := approver.SlackUserID; {
	case approver.User == policy.Requester:
		c.addf(at.field("user"), "cannot be requester, which stands for the person whom an agent acts for")
	case id == "":
	case !slackUserID.MatchString(id):
		c.addf(at.field("slack_user_id"), "must be a member ID, such as U012AB3CD, and not a name; it is in the person's Slack profile")
	case c.SlackUser(id) != approver.User:
		c.addf(at.field("slack_user_id"), "is also that of %s, so one person could vote twice", c.SlackUser(id))
	}
}

func (c *checker) checkApproval(at place, written *policy.ApprovalPolicy) {
	if written.Name == policy.NoApprovalPolicy {
		c.addf(at.field("name"), "cannot be none, which a tool names to go without approval")
	}
	for i, approver := range written.Approvers {
		if approver != policy.Requester {
			refers(c, at.field("approvers").item(i), approver, "approvers", c.approvers)
		}
	}
	complete := c.Approvals[written.Name]
	people := len(slices.Compact(slices.Sorted(slices.Values(complete.Approvers))))
	switch quorum := complete.Quorum; {
	case people == 0:
		c.addf(at.field("approvers"), "must name someone, or nothing could ever be approved")
	case quorum != nil && (*quorum < 1 || *quorum > int64(people)):
		c.addf(at.field("quorum"), "must be from 1 to %d, the number of approvers", people)
	}
	if time.Duration(written.ExpiresAfter) > MaxApprovalExpiry {
		c.addf(at.field("expires_after"), "is too long; the most is 30d")
	}
	if channel := written.SlackChannel; channel != "" && (!slackChannel.MatchString(channel) || ident.Fault(channel) != "") {
		c.addf(at.field("slack_channel"), "must be a channel ID, such as C012AB3CD")
	}
	if written.When != "" {
		c.checkExpression(at.field("when"), written.When)
	}
	if written.AfterCalls != nil {
		c.checkSpan(at.field("after_calls"), &written.AfterCalls.Span)
	}
}

func (c *checker) needsDefaultApproval(at place) {
	if c.Approvals[policy.DefaultApprovalPolicy] == nil {
		c.addf(at, "asks for approval, so approval_policies must have one named default")
	}
}

// needSummaries checks that an approver would have something to read for each tool that a scope asks approval for.
func (c *checker) needSummaries(held, role string) {
	pattern, _ := scope.Split(strings.TrimPrefix(held, scope.ToolPrefix))
	for _, index := range toolsMatching(c.Policy, pattern) {
		c.require(place("tools").item(index), "summary", c.Document.Tools[index].Summary != "", true, "a tool that the role "+role+" needs approval for")
	}
}
