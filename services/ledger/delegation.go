package ledger

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/schedule"
)

// endedKeyGrace is how long the ledger remembers a delegated key after it has ended. A call that was cleared just before
// the end must still meet the key's cap, and its deadline is only seconds away.
const endedKeyGrace = 10 * time.Minute

// delegatedKey is what the ledger keeps for a sub-agent's key.
type delegatedKey struct {
	keyID, tenant string
	// isBoundToRun is set if the key states its run.
	isBoundToRun bool
	// costCap is the key's max_cost_usd, or nil. Its count is among the shared counters.
	costCap *policy.Counter
	// runID is the run of the first call of the key or its descendants. It is kept only for a child of a top key.
	runID string
	timer *schedule.Entry[*delegatedKey]
}

// delegations holds the delegated keys, from their creation until shortly after their end.
type delegations struct {
	keys   map[string]*delegatedKey
	timers schedule.Timers[*delegatedKey]
	// openRuns counts, for each key that is not delegated, the open runs in which it has made calls itself.
	openRuns map[string]int
}

func newDelegations() delegations {
	return delegations{keys: map[string]*delegatedKey{}, openRuns: map[string]int{}}
}

func (all *delegations) observeCreated(created *events.KeyCreated) {
	if created.ParentKeyID == "" {
		return
	}
	key := &delegatedKey{keyID: created.KeyID, tenant: created.Tenant, isBoundToRun: created.RunID != ""}
	if created.MaxCostUSD != nil {
		key.costCap = policy.NewCap(created.KeyID, *created.MaxCostUSD)
	}
	key.timer = all.timers.Add(key, created.ExpiresAt.Add(endedKeyGrace))
	all.keys[created.KeyID] = key
}

func (all *delegations) observeRevoked(revoked *events.KeyRevoked, now time.Time) {
	if key := all.keys[revoked.KeyID]; key != nil {
		all.timers.Remove(key.timer)
		key.timer = all.timers.Add(key, now.Add(endedKeyGrace))
	}
}

// forgetEndedKeys drops the delegated keys that have ended, with the counts of their caps.
func (s *state) forgetEndedKeys(now time.Time) {
	all := &s.delegations
	for entry := all.timers.Due(now); entry != nil; entry = all.timers.Due(now) {
		key := entry.Value
		all.timers.Remove(entry)
		delete(all.keys, key.keyID)
		if key.costCap != nil {
			delete(s.shared, counterKey{key.costCap.ID, key.tenant})
		}
	}
}

// capsOf returns the caps in which a call counts: its own key's first, and then its ancestors'. A purchase counts in
// none, because it is limited by its task's budget.
func (s *state) capsOf(call *events.Call) (caps []*policy.Counter) {
	if call.TaskID != "" {
		return nil
	}
	for _, link := range slices.Backward(call.Links()) {
		if key := s.delegations.keys[link.KeyID]; key != nil && key.costCap != nil {
			caps = append(caps, key.costCap)
		}
	}
	return caps
}

// capNamed returns the cap with this name, or nil if there is none or the ledger has forgotten its key.
func (s *state) capNamed(name string) *policy.Counter {
	if keyID, isCap := policy.CappedKey(name); isCap && s.delegations.keys[keyID] != nil {
		return s.delegations.keys[keyID].costCap
	}
	return nil
}

// limitNamed returns the policy's limit or the cap with this name, or nil.
func (s *state) limitNamed(name string) *policy.Counter {
	if limit := s.Policy.Counters[name]; limit != nil {
		return limit
	}
	return s.capNamed(name)
}

// isEndedCap reports whether a name is that of a cap whose key has ended.
func (s *state) isEndedCap(name string, now time.Time) bool {
	keyID, _ := policy.CappedKey(name)
	return s.capNamed(name) != nil && s.HasEnded(keyID, now)
}

func isCap(limit *policy.Counter) bool {
	_, found := policy.CappedKey(limit.Name)
	return found
}

// branchOf returns the child of the top key from which a delegated call descends, or nil if the ledger has forgotten it.
func (s *state) branchOf(call *events.Call) *delegatedKey {
	return s.delegations.keys[call.Links()[1].KeyID]
}

// refuseSubAgent refuses a delegated call that would leave the run which its branch shares with the top key. For any
// other call it returns nil.
//
// Most delegations bind the key to a run, and then the call cannot name another. Otherwise the branch's first call
// chooses the run for good. If the top key has runs open, the call must choose one of them, because a new run would have
// none of their counts and labels.
func (s *state) refuseSubAgent(r *request, current *run) *events.BudgetRefused {
	if !r.IsDelegated() {
		return nil
	}
	branch, top := s.branchOf(&r.Call), r.TopKeyID()
	refuse := func(reason api.Reason, message string) *events.BudgetRefused {
		return &events.BudgetRefused{CallRef: r.CallRef, Reason: reason, Message: message}
	}
	switch {
	case branch == nil || s.delegations.keys[r.KeyID] == nil:
		return refuse(api.ReasonUndecidable, "This sub-agent's key has ended.")
	case branch.isBoundToRun || branch.runID == r.RunID || r.namesNoRun:
		return nil
	case branch.runID != "":
		return refuse(api.ReasonRunNotAllowed, "This sub-agent shares the run "+branch.runID+", and cannot call in another. Name that run.")
	case s.delegations.openRuns[top] > 0 && (current == nil || !slices.Contains(current.keyIDs, top)):
		return refuse(api.ReasonRunNotAllowed, "A sub-agent shares its parent's run, and the parent has made no call in "+r.RunID+
			". Name the parent's run, or have the parent give run_id when it delegates.")
	default:
		return nil
	}
}

// runOfBranch returns the run that a delegated call's branch has chosen, or "".
func (s *state) runOfBranch(call *events.Call) string {
	if !call.IsDelegated() || s.branchOf(call) == nil {
		return ""
	}
	return s.branchOf(call).runID
}

// noteCaller records that a call's key has called in a run.
func (s *state) noteCaller(current *run, call *events.Call) {
	if !call.IsDelegated() {
		known := len(current.keyIDs)
		current.keyIDs = appendUnique(current.keyIDs, call.KeyID)
		if len(current.keyIDs) > known {
			s.delegations.openRuns[call.KeyID]++
		}
		return
	}
	current.delegators = appendUnique(current.delegators, call.TopKeyID())
	if branch := s.branchOf(call); branch != nil && branch.runID == "" {
		branch.runID = call.RunID
	}
}

// forgetCallers undoes noteCaller's counts for a run that has closed.
func (all *delegations) forgetCallers(closed *run) {
	for _, keyID := range closed.keyIDs {
		all.openRuns[keyID]--
		if all.openRuns[keyID] <= 0 {
			delete(all.openRuns, keyID)
		}
	}
}

// hasCaller reports whether a top key or any of its sub-agents has called in the run.
func (r *run) hasCaller(top string) bool {
	return slices.Contains(r.keyIDs, top) || slices.Contains(r.delegators, top)
}

// hasOnlyCaller reports whether a top key and its sub-agents have the run to themselves.
func (r *run) hasOnlyCaller(top string) bool {
	isOther := func(keyID string) bool { return keyID != top }
	return !slices.ContainsFunc(r.keyIDs, isOther) && !slices.ContainsFunc(r.delegators, isOther)
}
