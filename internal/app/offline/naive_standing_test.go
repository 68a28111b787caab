package offline

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
)

// The widest terms of a standing approval, in every policy of the simulation.
const (
	maxStandingCalls = 3
	maxStandingFor   = 8 * time.Minute
)

type naiveTerms struct {
	maxCalls int64
	maxFor   time.Duration
	fixed    []string
}

// naiveStanding is a standing approval, which was granted together with the approval of a call.
type naiveStanding struct {
	naiveTerms
	approval *naiveApproval
	// call is a copy of the approved call, as it was then.
	call naiveCall
	// ended is set once it has been withdrawn, or its tool's entry has changed.
	ended bool
}

// grantStanding makes a call's approval standing if every vote asks for that, on the narrowest of their terms.
func (n *naive) grantStanding(c *naiveCall) {
	granted := &naiveStanding{naiveTerms: naiveTerms{maxCalls: maxStandingCalls, maxFor: maxStandingFor}, approval: c.approval, call: *c}
	for _, terms := range c.approval.votes {
		if terms == nil {
			return
		}
		granted.maxCalls = min(granted.maxCalls, terms.maxCalls)
		granted.maxFor = min(granted.maxFor, terms.maxFor)
		granted.fixed = append(granted.fixed, terms.fixed...)
	}
	granted.ended = !reflect.DeepEqual(c.approval.entry, n.rules.tool(c.tool))
	n.standings = append(n.standings, granted)
}

// checkRelease returns the approvals with these ids. It fails unless they are as many of the waiting calls that a standing
// approval covers as it has room for.
func (n *naive) checkRelease(standingID string, approvalIDs []string) (released []*naiveApproval, err error) {
	at := slices.IndexFunc(n.standings, func(s *naiveStanding) bool { return s.approval.id == standingID })
	if at < 0 {
		return nil, fmt.Errorf("the model has no standing approval %s", standingID)
	}
	covered := 0
	for _, c := range n.asked {
		if c.answer.decision != api.Pending || !c.approval.isOpen(n.now) || !n.covers(n.standings[at], c) {
			continue
		}
		var found findings
		n.checkFlows(&naiveCall{key: c.key, run: c.run, tool: c.tool, rules: n.rules}, &found)
		if found.holding != nil || !c.approval.mayStand {
			continue
		}
		covered++
		if slices.Contains(approvalIDs, c.approval.id) {
			released = append(released, c.approval)
		}
	}
	if want := min(covered, n.callsLeft(n.standings[at])); len(released) != want || len(approvalIDs) != want {
		return nil, fmt.Errorf("%d calls go ahead, of which the model covers %d; it expects %d", len(approvalIDs), len(released), want)
	}
	return released, nil
}

// standingFor returns a standing approval that covers a call, or nil. The manual does not say which of several is used,
// so the one that Remit has named comes first.
func (n *naive) standingFor(c *naiveCall) (found *naiveStanding) {
	for _, standing := range n.standings {
		if n.covers(standing, c) && (found == nil || standing.approval.id == n.namedApproval) {
			found = standing
		}
	}
	return found
}

// isAbout reports whether a call has the key, the run and the tool of the approved one.
func (s *naiveStanding) isAbout(c *naiveCall) bool {
	return c.key == s.call.key && c.run == s.call.run && c.tool == s.call.tool
}

func (n *naive) covers(s *naiveStanding, c *naiveCall) bool {
	differs := slices.ContainsFunc(s.fixed, func(name string) bool { return !sameExactly(c.arguments[name], s.call.arguments[name]) })
	return s.isAbout(c) && n.isActive(s) && !differs && !c.edited && isSubset(n.rules.tool(c.tool).allLabels(), n.labelsOfRun(c))
}

func (n *naive) callsLeft(s *naiveStanding) int {
	left := int(s.maxCalls)
	for _, earlier := range n.allowed {
		if earlier.answer.standing == s {
			left--
		}
	}
	return left
}

func (n *naive) isActive(s *naiveStanding) bool {
	known := slices.Concat(s.approval.knownLabels, s.approval.entry.allLabels())
	return !s.ended && n.callsLeft(s) > 0 && n.now.Sub(s.approval.grantedAt) < s.maxFor && isSubset(n.labelsOfRun(&s.call), known)
}

func (n *naive) labelsOfRun(c *naiveCall) (labels []string) {
	for _, earlier := range n.allowed {
		if n.inRunOf(c, earlier) {
			labels = append(labels, earlier.entry().allLabels()...)
		}
	}
	return labels
}

// applyPolicy puts a policy in force, which ends the standing approvals of the tools whose entries it changes.
func (n *naive) applyPolicy(rules *naivePolicy) {
	n.rules = rules
	for _, s := range n.standings {
		s.ended = s.ended || !reflect.DeepEqual(s.approval.entry, rules.tool(s.call.tool))
	}
}
