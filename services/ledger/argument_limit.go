package ledger

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/argvalues"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// An agent chooses the values of its arguments, so the counters that limits keep for each value are bounded.
const (
	// MaxTenantValueCounters limits those counters in one tenant.
	//remit:limit Calls | count | Counts per argument value in one tenant | A call that needs another is denied
	MaxTenantValueCounters = 1_000_000
	// MaxValueCounters limits them in all tenants together.
	//remit:limit Calls | count | Counts per argument value in all tenants together | A call that needs another is denied
	MaxValueCounters = 5_000_000
	// MaxRunValueCounters limits the per-run counters of one run.
	//remit:limit Calls | count | Counts per run and argument value in one run | A call that needs another is denied
	MaxRunValueCounters = 10_000
)

// lostBucket stands for every value whose digest was made with a key that has been lost.
const lostBucket = "lost"

// valueCounters counts the counters that are kept for the value of an argument.
type valueCounters struct {
	inTenant map[string]int
	shares   fair.Count
}

// add counts a counter that has been opened, or with -1 one that has been dropped, if it is kept for a value.
func (v *valueCounters) add(c *counter, change int) {
	if !c.isPerValue {
		return
	}
	if v.inTenant == nil {
		v.inTenant = map[string]int{}
	}
	v.inTenant[c.key.tenant()] += change
	v.shares.Add(c.key.tenant(), change)
}

// bucketOf returns what stands for an argument in a counter's key. It hashes the digest with the limit's ID, because a
// listing's cursor holds a key, and a digest would let its reader recognize the value wherever else it occurs.
func bucketOf(limit *policy.Counter, value events.Value) string {
	if value.Fault == events.ValueLost {
		return lostBucket
	}
	sum := sha256.Sum256([]byte(limit.ID + separator + value.Digest))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

// describeValue returns what a budget shows in place of an argument's value, which Remit does not know. The id of a call
// that has the value may be "".
func describeValue(callID string) string {
	if callID == "" {
		return "(not shown)"
	}
	return "(as in " + callID + ")"
}

// sumUnder returns the number that the call adds to a limit's sum, or 0 if the limit has none.
func (r *request) sumUnder(limit *policy.Counter) api.Quantity {
	if limit.Sum == "" {
		return 0
	}
	return r.Values.Find(limit.SumPath(), events.AsNumber).Number
}

// countedBy returns the values that name the call's counters. A correction of its cost needs them to find those again.
func countedBy(values events.Values) (folded events.Values) {
	for _, value := range values {
		if value.As == events.AsFolded {
			folded = append(folded, value)
		}
	}
	return folded
}

// uncounted is a limit that applies to a call and cannot count it, because a value that it needs has a fault.
type uncounted struct {
	limit *policy.Counter
	value events.Value
}

// setAsideUncounted moves the limits that cannot count the call from r.limits to r.uncounted.
func (r *request) setAsideUncounted() {
	r.uncounted = nil
	r.limits = slices.DeleteFunc(r.limits, func(limit *policy.Counter) bool {
		for _, name := range limit.Values {
			if value := r.Values.Find(name.Path, name.As); value.Fault != "" && value.Fault != events.ValueLost {
				r.uncounted = append(r.uncounted, uncounted{limit, value})
				return true
			}
		}
		return false
	})
}

// explain returns what the limit says about the call. It fails the call, unless the limit has observe: true, or the value
// is only unknown to an explanation or a replay.
func (u uncounted) explain() api.Check {
	check := api.Check{Name: "limit", Result: api.CheckUnknown, Place: placeOfLimit(u.limit), Rule: policy.ArgumentPrefix + u.value.Path}
	if u.value.Fault == events.ValueUnknown {
		return check
	}
	check.Result = api.CheckFailed
	if u.limit.Observe {
		check.Result = api.CheckObserved
	}
	check.Reason = api.ReasonInvalidArguments
	check.Message = "The limit " + u.limit.Name + " cannot count this call. " + argvalues.Advice(u.value)
	return check
}

// addUncounted merges the verdicts of the limits that cannot count a call.
func (v *combinedVerdict) addUncounted(all []uncounted) {
	for _, u := range all {
		switch check := u.explain(); {
		case check.Result == api.CheckObserved:
			v.tried = firstAnswer(v.tried, &api.Would{Decision: api.Deny, Reason: check.Reason, Limit: u.limit.Name, Message: check.Message})
		case check.Result == api.CheckFailed && v.refused == nil:
			v.refused = &events.BudgetRefused{Reason: check.Reason, Limit: u.limit.Name, Message: check.Message}
		}
	}
}

// refuseValue denies a call under a limit per argument if its value may have been counted under a key that is lost, or if
// there is no room for its counter. For any other call it returns nil.
func (s *state) refuseValue(c *limitCheck) *events.BudgetRefused {
	var message string
	switch lost := s.lostCounter(c); {
	case lost != nil:
		until := "the run ends"
		if at := lost.emptiesAt(); !at.IsZero() {
			until = at.Format(time.RFC3339)
		}
		message = fmt.Sprintf("The limit %s cannot tell which values it has counted, because their key has been lost. "+
			"It denies calls until %s, unless an operator renames it to start its counts again.", c.limit.Name, until)
	case c.count == nil && !s.hasRoomForValue(c.limit, c.Tenant, c.run):
		message = fmt.Sprintf("The limit %s has no room to count another value of %s. Stop, and tell an operator.",
			c.limit.Name, strings.Join(c.limit.PerArguments, " and "))
	default:
		return nil
	}
	return &events.BudgetRefused{Reason: api.ReasonUndecidable, Limit: c.limit.Name, Message: message}
}

// lostCounter returns the counter that has the calls with lost values which could be this call's, or nil if none counts.
func (s *state) lostCounter(c *limitCheck) *counter {
	if s.digests.generation == 0 {
		return nil
	}
	key := keyOf(c.limit, &c.Call, argvalues.Lacking(c.limit.Values, events.ValueLost))
	lost := s.counter(c.limit, key, c.run)
	if used := lost.usage(c.now); used.calls() == 0 {
		return nil
	}
	return lost
}

// hasRoomForValue reports whether a limit per argument may open one more counter. The run may be nil.
func (s *state) hasRoomForValue(limit *policy.Counter, tenant string, inRun *run) bool {
	if isPerRun(limit) && inRun != nil && len(inRun.counters) >= MaxRunValueCounters {
		return false
	}
	return s.valueCounters.inTenant[tenant] < MaxTenantValueCounters && s.valueCounters.shares.Admits(tenant, MaxValueCounters)
}

// openValueCounter is openCounter for a limit per argument. Unlike other per-run counters, these are not opened by a
// refused call.
func (s *state) openValueCounter(limit *policy.Counter, key counterKey, inRun *run, now time.Time) *counter {
	// Half of the run's list is left to its other limits.
	if !isPerRun(limit) && inRun != nil && len(inRun.shared) < maxTrackedPerRun/2 {
		inRun.shared = appendUnique(inRun.shared, key)
	}
	count := s.counter(limit, key, inRun)
	if count != nil || (isPerRun(limit) && inRun == nil) {
		return count
	}
	count = &counter{key: key, isPerValue: true}
	switch {
	case limit.Observe && !s.hasRoomForValue(limit, key.tenant(), inRun):
		return count // such a limit refuses nothing, so the counter is not kept
	case isPerRun(limit):
		at, _ := inRun.findCounter(key)
		inRun.counters = slices.Insert(inRun.counters, at, count)
	default:
		s.shared[key] = count
		s.counterTimers.Add(count, windowEnd(limit, now))
	}
	s.valueCounters.add(count, 1)
	return count
}
