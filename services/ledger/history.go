package ledger

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// finding is what one rule on a run's history says about a call. The rule reports as if nothing were observed, and this
// file softens the result for an observed call.
type finding struct {
	// Check is the rule's row in an explanation. Its result is api.CheckPassed, api.CheckFailed to deny the call, or
	// api.CheckWaits to ask for approval. In an explanation or a replay it may also be api.CheckUnknown, which lets the
	// call pass. A live call that a rule cannot judge must fail.
	api.Check
	// cause is the cause of the approval, if the result is api.CheckWaits.
	cause api.ApprovalCause
}

// checkHistory reports a finding for each rule on the run's history that applies to a call. It changes nothing. The run
// may be nil.
func (s *state) checkHistory(r *request, current *run, now time.Time, report func(finding)) {
	r.checkPrerequisites(current, now, report)
	s.checkFlows(r, current, now, report)
}

// historyVerdict merges the findings about one call. The zero value lets the call pass.
type historyVerdict struct {
	// denial is the answer of the first rule that denies the call.
	denial *api.Would
	// cause is that of the first rule that asks for approval.
	cause api.ApprovalCause
	// unknown is set if a rule could not be checked.
	unknown bool
}

// judgeHistory returns what the rules on the run's history say about a call, whether or not it is observed. The run may
// be nil.
func (s *state) judgeHistory(r *request, current *run, now time.Time) (all historyVerdict) {
	s.checkHistory(r, current, now, func(found finding) {
		switch {
		case found.Result == api.CheckFailed && all.denial == nil:
			all.denial = &api.Would{Decision: api.Deny, Reason: found.Reason, Message: found.Message}
		case found.Result == api.CheckWaits && all.cause == "":
			all.cause = found.cause
		case found.Result == api.CheckUnknown:
			all.unknown = true
		}
	})
	return all
}

// refusal returns the budget.refused of a call that a rule denies, or nil if none does or the call is observed.
func (v historyVerdict) refusal(r *request) *events.BudgetRefused {
	if v.denial == nil || r.Observation != nil {
		return nil
	}
	return &events.BudgetRefused{Reason: v.denial.Reason, Message: v.denial.Message}
}

// explainHistory returns a row for each rule on the run's history that applies to a call. The run may be nil.
func (s *state) explainHistory(r *request, current *run, now time.Time) (checks []api.Check) {
	s.checkHistory(r, current, now, func(found finding) {
		if r.Observation != nil && (found.Result == api.CheckFailed || found.Result == api.CheckWaits) {
			found.Result = api.CheckObserved
		}
		checks = append(checks, found.Check)
	})
	return checks
}
