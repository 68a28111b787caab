package policyfile

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/policy"
	"github.com/remit-gateway/remit/internal/scope"
)

// requester stands, among approvers, for the person whom the agent acts for.
const requester = "requester"

func (c *checker) checkApproval(at place, written *policy.ApprovalPolicy) {
	if written.Name == policy.NoApprovalPolicy {
		c.addf(at.field("name"), "cannot be none, which a tool names to go without approval")
	}
	for i, approver := range written.Approvers {
		if approver != requester {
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
