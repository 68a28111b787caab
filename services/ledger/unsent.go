package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/schedule"
)

// maxOvertaken limits the unsent calls that one budget.reserved withdraws, so that it fits in one event.
//
//remit:limit Calls | count | Allowed and unsent calls that one new label withdraws | The call that gives the label is denied
const maxOvertaken = 200

// unsentCalls holds the forwarded calls of tools under a flow that were allowed while their callers only asked about them.
// Remit sends such a call when its caller repeats it, and by then the run may have taken a label.
type unsentCalls struct {
	byID   map[string]*request
	timers schedule.Timers[string] // when the hold of each call expires
}

// applyReserved tracks an allowed call if it is unsent, and stops tracking those that it has withdrawn.
func (u *unsentCalls) applyReserved(r *request, reserved *events.BudgetReserved) {
	for _, ref := range reserved.Overtakes {
		delete(u.byID, ref.CallID)
	}
	if r.Unclaimed && r.Observation == nil && r.tool != nil && len(r.tool.Flows) > 0 {
		u.byID[r.CallID] = r
		u.timers.Add(r.CallID, reserved.ExpiresAt)
	}
}

func (u *unsentCalls) forget(now time.Time) {
	for entry := u.timers.Due(now); entry != nil; entry = u.timers.Due(now) {
		u.timers.Remove(entry)
		delete(u.byID, entry.Value)
	}
}

// overtakenBy returns the unsent calls that a flow would stop or hold once a call has given its labels, in order of id.
func (s *state) overtakenBy(r *request, now time.Time) (overtaken []events.CallRef) {
	if len(s.unsent.byID) == 0 || !r.givesLabels() {
		return nil
	}
	for _, unsent := range s.unsent.byID {
		completes := func(flow *policy.Flow) bool { return s.completesFlow(r, flow, unsent, now) }
		if unsent.Tenant == r.Tenant && slices.ContainsFunc(unsent.tool.Flows, completes) {
			overtaken = append(overtaken, unsent.CallRef)
		}
	}
	slices.SortFunc(overtaken, func(a, b events.CallRef) int { return cmp.Compare(a.CallID, b.CallID) })
	return overtaken
}

// completesFlow reports whether a call gives the last of the labels that make a flow apply to an unsent call of its
// tenant. It is false if the flow applies already, because that call's approvers were then shown it.
func (s *state) completesFlow(r *request, flow *policy.Flow, unsent *request, now time.Time) (completes bool) {
	sharesLabels := r.RunID == unsent.RunID || slices.ContainsFunc(flow.Per, func(per policy.FlowScope) bool {
		return per != policy.FlowPerRun && r.holderOf(per) == unsent.holderOf(per)
	})
	if !sharesLabels {
		return false
	}
	current := s.runs[runKey{unsent.Tenant, unsent.RunID}]
	for _, name := range flow.After {
		if _, found := s.findLabel(name, flow, unsent, current, now); found {
			continue
		}
		if !slices.Contains(r.tool.Gives, name) {
			return false
		}
		completes = true
	}
	return completes
}
