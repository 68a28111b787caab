package ledger

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// maxUnpricedCost is the highest cost that is not disputed for an observed call of a tool or model with no price. Such a
// call holds nothing, so its cost cannot be compared with its hold.
//
//remit:limit Calls | dollars | The reported cost of an observed tool or model that has no price | It is disputed
const maxUnpricedCost api.USD = 10 * api.Dollar

// tryLimit returns what a limit with observe: true would have answered to a call, or nil if it would have let the call
// run. A limit that would have lowered the call's arguments or its output cap counts as letting it run.
func (s *state) tryLimit(r *request, current *run, limit *policy.Counter, key counterKey, now time.Time) *api.Would {
	least, _ := r.demand()
	c := s.newLimitCheck(r, current, limit, key, least, now)
	if limit.OnLimit == policy.OnLimitReduce && !c.after.exceeds(c.hardMax()) {
		return nil
	}
	switch found := s.checkLimit(&c); {
	case found.refused != nil:
		return &api.Would{Decision: api.Deny, Reason: found.refused.Reason, Limit: limit.Name, Message: found.refused.Message}
	case found.deferred != nil:
		return &api.Would{Decision: api.Pending, Reason: found.deferred.Reason, Limit: limit.Name}
	case found.extend:
		return &api.Would{Decision: api.Pending, Reason: api.ReasonApprovalRequired, Limit: limit.Name}
	default:
		return nil
	}
}

// firstAnswer returns whichever of two answers a call would have had: a denial before a wait, and otherwise the first.
// Either may be nil.
func firstAnswer(first, second *api.Would) *api.Would {
	if first == nil || (second != nil && first.Decision != api.Deny && second.Decision == api.Deny) {
		return second
	}
	return first
}

// would returns what an allowed call would have been answered if nothing were observed, or nil if it would have been
// allowed then too.
func (s *state) would(r *request, all *combinedVerdict, now time.Time) *api.Would {
	observation := r.Observation
	switch {
	case observation == nil:
		return all.tried
	case len(observation.Denials) > 0:
		return &observation.Denials[0]
	case all.history.denial != nil:
		return all.history.denial
	case s.wouldWait(r, all, now):
		return firstAnswer(&api.Would{Decision: api.Pending, Reason: api.ReasonApprovalRequired}, all.tried)
	default:
		return all.tried
	}
}

// wouldWait reports whether an observed call lacks a grant that it would need. The call may have been approved before
// observing began, but a flow accepts only the grant of approvers who were shown that flow.
func (s *state) wouldWait(r *request, all *combinedVerdict, now time.Time) bool {
	if all.history.cause == api.CauseFlow {
		return !s.askAboutFlows(all, r, now).allows()
	}
	return (r.Observation.Cause != "" || all.needsApproval) && r.Approval.Grant == nil && all.standing == nil
}

// useStandingIfObserved returns the use that an observed call would make of a standing approval if it were not observed, or
// nil. The use is counted, so that the calls after the last one are marked as calls that would wait.
func (s *state) useStandingIfObserved(r *request, all *combinedVerdict, now time.Time) *events.StandingUse {
	isDenied := len(r.Observation.Denials) > 0 || all.history.denial != nil || all.reduced
	if isDenied || r.Approval.Grant != nil {
		return nil
	}
	cause := cmp.Or(all.history.cause, r.Observation.Cause)
	if all.needsApproval {
		cause = cmp.Or(cause, api.CauseAfterCalls)
	}
	return s.useStanding(r, cause, now)
}

// isUnpriced reports whether the call is of an unlisted tool or model for which no price is known.
func (r *request) isUnpriced() bool {
	if r.tool != nil {
		return r.tool.Unpriced
	}
	return r.rules.Models[r.Model] == nil && r.model.Catalog == ""
}
