package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// causesForStanding are the reasons to ask a person that a standing approval can answer. They depend on the tool and its
// approval policy alone, which is what the approvers have agreed to.
var causesForStanding = []api.ApprovalCause{api.CauseTool, api.CauseScope, api.CauseCondition, api.CauseAfterCalls}

// mayStand reports whether a call that needs approval for a cause can be given a standing approval, or be covered by one.
func (r *request) mayStand(cause api.ApprovalCause) bool {
	return r.rules.StandingFor(r.tool) != nil && slices.Contains(causesForStanding, cause) &&
		r.Approval.Edit == nil && r.Approval.Flow == nil
}

// standingOffer returns the widest terms on which a call's approval may be made standing, or nil if it may not be.
func (r *request) standingOffer(cause api.ApprovalCause) *events.StandingOffer {
	if !r.mayStand(cause) {
		return nil
	}
	widest := r.rules.StandingFor(r.tool)
	isAbsent := func(name string) bool { return r.Values.Find(name, events.AsExact).Digest == "" }
	return &events.StandingOffer{
		MaxCalls: widest.MaxCalls,
		MaxForMS: time.Duration(widest.MaxFor).Milliseconds(),
		Fixable:  slices.DeleteFunc(r.tool.FixableArguments(), isAbsent),
	}
}

// useStanding returns the use of the oldest standing approval that covers a call, or nil if none does. A call whose own
// approval is still open is not covered, because an approver may be denying it: see releasedBy.
func (s *state) useStanding(r *request, cause api.ApprovalCause, now time.Time) *events.StandingUse {
	if r.Approval.Open != "" || !r.mayStand(cause) {
		return nil
	}
	for _, g := range s.standings.byRun[runKey{r.Tenant, r.RunID}] {
		if g.opened && g.isFor(r) && s.whyNotCovered(g, r, g.uses, now) == "" {
			return &events.StandingUse{
				ApprovalID: g.ApprovalID, Approvers: g.grant.Approvers, Sources: g.grant.Sources, KeyIDs: g.grant.KeyIDs,
				Time: g.grant.Time, Uses: g.uses + r.calls(),
			}
		}
	}
	return nil
}

// calls returns the number of calls that a request holds, which is above one only for a hosted tool.
func (r *request) calls() int64 {
	demand, _ := r.demand()
	return demand.heldCalls
}

// isFor reports whether a call has the tool, the run and the caller of the approved one. Callers choose their run ids, so
// the key must be the same too. So must the names, since one key can act for many users.
func (g *standing) isFor(r *request) bool {
	asked := g.asked
	return r.Tool == asked.Tool && r.Tenant == asked.Tenant && r.RunID == asked.RunID && r.KeyID == asked.KeyID &&
		r.Names() == asked.Names() && r.Verified() == asked.Verified()
}

// whyNotCovered returns why a standing approval with some uses does not cover a call that it isFor, or "" if it does. The
// reason completes the words "it does not cover this call, because".
func (s *state) whyNotCovered(g *standing, r *request, uses int64, now time.Time) string {
	// The policy's own terms can be narrower than the grant's only in a replay.
	terms, widest := g.grant.Standing, r.rules.StandingFor(r.tool)
	switch {
	case g.end != "" || widest == nil:
		return "it has ended"
	case now.Sub(g.grant.Time) >= min(terms.MaxFor(), time.Duration(widest.MaxFor)):
		return "its time is up"
	case uses+r.calls() > min(terms.MaxCalls, widest.MaxCalls):
		return "it has too few calls left"
	case r.bringsNewLabel(g.run):
		return "the run would take a new label"
	}
	for _, name := range terms.Fixed {
		value := r.Values.Find(name, events.AsExact)
		if value.Fault == events.ValueUnknown {
			return "it fixes the argument " + name + ", and no arguments were given"
		}
		if !value.Same(g.asked.Values.Find(name, events.AsExact)) {
			return "the argument " + name + " is not that of the approved call"
		}
	}
	return ""
}

// bringsNewLabel reports whether a call would give its run a label, or another hosted tool of the same model call would.
func (r *request) bringsNewLabel(current *run) bool {
	isNew := func(label string) bool { return current.label(label) == nil }
	for other := range strings.FieldsSeq(r.Metering.Beside) {
		if slices.ContainsFunc(r.rules.RulesFor(other).Gives, isNew) {
			return true
		}
	}
	return slices.ContainsFunc(r.tool.Gives, isNew)
}

// releasedBy returns the ids of the open approvals whose calls a new standing approval covers, oldest first, and no more
// than it has calls for. Their calls are not allowed here. The approval service first withdraws each approval, unless it
// has just been denied, and the call is then judged again in full.
func (s *state) releasedBy(g *standing, now time.Time) (ids []string) {
	var inRun []*pendingApproval
	for _, open := range s.approvals.byID {
		if open.basis != nil && open.basis.run == g.run {
			inRun = append(inRun, open)
		}
	}
	slices.SortFunc(inRun, func(a, b *pendingApproval) int {
		return cmp.Or(a.expiresAt.Compare(b.expiresAt), cmp.Compare(a.CallID, b.CallID))
	})
	uses := g.uses
	for _, open := range inRun {
		r := s.newRequest(open.basis.asked, "")
		if g.isFor(r) && s.whyNotCovered(g, r, uses, now) == "" && s.judgeHistory(r, g.run, now).cause == "" {
			ids = append(ids, open.ApprovalID)
			uses += r.calls()
		}
	}
	return ids
}

// explainStanding returns a row for the standing approval that covers a call, given the ledger's answer to it. If the call
// would wait for its own approval, it returns a row for each one that is for the same tool and caller.
func (s *state) explainStanding(r *request, answer events.Data, now time.Time) (checks []api.Check) {
	row := func(result api.CheckResult, message string) api.Check {
		place := api.PolicyPlace{Section: "approval_policies", ID: r.rules.ApprovalFor(r.tool).Name, Field: "standing"}
		return api.Check{Name: "standing", Result: result, Message: message, Place: place}
	}
	if reserved, ok := answer.(*events.BudgetReserved); ok && reserved.Standing != nil {
		g := s.standings.byID[reserved.Standing.ApprovalID]
		return []api.Check{row(api.CheckPassed, fmt.Sprintf(
			"The standing approval %s covers this call, so nobody is asked. It has %d of %d calls left, until %s.",
			g.ApprovalID, g.grant.Standing.MaxCalls-g.uses, g.grant.Standing.MaxCalls, g.expiresAt().UTC().Format(time.RFC3339)))}
	}
	deferred, ok := answer.(*events.BudgetDeferred)
	if !ok || deferred.Opens == nil || deferred.Opens.Extension != nil {
		return nil
	}
	for _, g := range s.standings.byRun[runKey{r.Tenant, r.RunID}] {
		if g.isFor(r) {
			why := cmp.Or(s.whyNotCovered(g, r, g.uses, now), "it never answers for a flow")
			check := row(api.CheckWaits, "The standing approval "+g.ApprovalID+" does not cover this call, because "+why+".")
			check.Reason = api.ReasonApprovalRequired
			checks = append(checks, check)
		}
	}
	return checks
}
