package ledger

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// lowered returns the request with the values of its lowered arguments. If lowering changes none, that is the request
// itself.
func (r *request) lowered() *request {
	if r.Reduction == nil || r.Reduction.Values == nil || slices.Equal(r.Reduction.Values, r.Values) {
		return r
	}
	cleared := *r.IntentCleared
	cleared.Values = r.Reduction.Values
	lowered := *r
	lowered.IntentCleared = &cleared
	lowered.isLowered = true
	lowered.findCounters()
	return &lowered
}

// asItWouldRun returns the lowered request if a limit with on_limit: reduce has no room for the call as it was asked, and
// otherwise the request itself. Every rule then judges the values that would run. The run may be nil.
func (s *state) asItWouldRun(r *request, current *run, now time.Time) *request {
	lowered := r.lowered()
	if lowered == r {
		return r
	}
	demand, _ := r.demand()
	for i, limit := range r.limits {
		if limit.OnLimit != policy.OnLimitReduce || limit.Observe {
			continue
		}
		if c := s.newLimitCheck(r, current, limit, r.keys[i], demand, now); c.after.exceeds(c.effectiveMax()) {
			return lowered
		}
	}
	return r
}
