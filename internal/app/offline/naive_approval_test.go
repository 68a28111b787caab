package offline

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
)

// naiveApproval is the latest question that approvers were asked about a call.
type naiveApproval struct {
	// id is copied from Remit's answer.
	id string
	// These are what the approvers were shown, as in findings.
	entry                *naiveTool
	flows, labels, taken []string
	quorum               int
	// knownLabels are those that the run had when the approvers were asked.
	knownLabels []string
	// mayStand is set unless a flow holds the call, or held it until this approval opened.
	mayStand bool

	openedAt, grantedAt time.Time
	// votes maps each approver who has approved to the standing terms that they gave, or to nil.
	votes  map[string]*naiveTerms
	denied bool
	// released is set if a standing approval has made the question needless.
	released bool
}

func (a *naiveApproval) isGranted() bool { return !a.grantedAt.IsZero() }

func (a *naiveApproval) isOpen(now time.Time) bool {
	return !a.isGranted() && !a.released && a.failure(now) == ""
}

// failure returns the reason for which the approval denies its call, or "".
func (a *naiveApproval) failure(now time.Time) api.Reason {
	since := a.openedAt
	if a.isGranted() {
		since = a.grantedAt
	}
	switch {
	case a.denied:
		return api.ReasonApprovalDenied
	case now.Sub(since) >= approvalLifetime:
		return api.ReasonApprovalExpired
	default:
		return ""
	}
}

// answers reports whether the approvers were shown all that a call now waits for. The approval may be nil.
func (a *naiveApproval) answers(c *naiveCall, found *findings) bool {
	return a != nil && !a.released && reflect.DeepEqual(a.entry, c.entry()) &&
		isSubset(found.holding, a.flows) && isSubset(found.labels, a.labels)
}

func isSubset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(one string) bool { return !slices.Contains(all, one) })
}

// checkApproval returns the rules for which a call must still wait, or else the standing approval that covers it.
func (n *naive) checkApproval(c *naiveCall, found *findings) (waits []naiveStop, standing *naiveStanding) {
	for _, flow := range found.holding {
		waits = append(waits, naiveStop{rule: "flow " + flow, reason: api.ReasonApprovalRequired})
	}
	if waits == nil && (c.entry().ApprovalPolicy != "none" || c.edited) {
		waits = []naiveStop{{rule: "approval", reason: api.ReasonApprovalRequired}}
	}
	if waits != nil && c.approval.answers(c, found) && c.approval.isGranted() {
		found.passed = append(found.passed, "approval")
		return nil, nil
	}
	// A call that a flow has held, or whose own approval is still open, waits for its approvers.
	isInTheirHands := c.approval != nil && (c.approval.flows != nil || (c.approval.answers(c, found) && c.approval.isOpen(n.now)))
	if standing := n.standingFor(c); waits != nil && found.holding == nil && standing != nil && found.denials == nil && !isInTheirHands {
		found.passed = append(found.passed, "standing approval")
		return nil, standing
	}
	if waits != nil && slices.ContainsFunc(n.standings, func(s *naiveStanding) bool { return s.isAbout(c) }) {
		waits[0].rule = "standing approval"
	}
	return waits, nil
}

// askApprovers opens an approval for a call, unless one is open that asks the same.
func (n *naive) askApprovers(c *naiveCall, found *findings) {
	if c.approval.answers(c, found) {
		return
	}
	mayStand := found.holding == nil && (c.approval == nil || c.approval.flows == nil)
	c.approval = &naiveApproval{
		entry: c.entry(), flows: found.holding, labels: found.labels, taken: found.taken,
		quorum:   n.rules.approvalPolicy(c.entry()).Quorum,
		openedAt: n.now, votes: map[string]*naiveTerms{}, knownLabels: n.labelsOfRun(c), mayStand: mayStand,
	}
}

// approve counts a person's vote on an open approval. An edit cancels the earlier votes.
func (n *naive) approve(c *naiveCall, user string, edit naiveArguments, terms *naiveTerms) {
	edited := maps.Clone(c.arguments)
	maps.Copy(edited, edit)
	if !maps.EqualFunc(edited, c.arguments, sameJSON) {
		c.arguments, c.edited = edited, true
		clear(c.approval.votes)
	}
	c.approval.votes[user] = terms
	if len(c.approval.votes) == c.approval.quorum {
		c.approval.grantedAt = n.now
		n.grantStanding(c)
	}
}
