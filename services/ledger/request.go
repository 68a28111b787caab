package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// request is a cleared intent, together with the policy that was in force at its position in the log.
type request struct {
	*events.IntentCleared
	eventID string
	rules   *policy.Policy
	// limits are the limits that apply to the call, and keys[i] names the call's counter under limits[i].
	limits []*policy.Counter
	keys   []counterKey
	// uncounted has the other limits that apply, for which the call lacks a usable argument.
	uncounted []uncounted
	// Either tool or model is set, unless the request is a purchase.
	tool  *policy.ToolRules
	model *policy.Model
	// isLowered is set if Values are those of the lowered arguments, and differ from those that were asked for.
	isLowered bool
	// caps are the caps of a sub-agent's key and its ancestors. They are the last of the limits.
	caps []*policy.Counter
	// namesNoRun is set for an explanation of a call in no particular run.
	namesNoRun bool
}

// newRequest prepares a cleared intent to be decided by the policy in force. Its values can be compared with those of
// any other request of the tenant, whichever key they were digested under.
func (s *state) newRequest(cleared *events.IntentCleared, eventID string) *request {
	rules := s.Policy
	r := &request{
		IntentCleared: s.digests.cleared(cleared),
		eventID:       eventID,
		rules:         rules,
		caps:          s.capsOf(&cleared.Call),
		tool:          rules.Tools[cleared.Tool],
	}
	if cleared.Observation != nil {
		r.tool = rules.RulesFor(cleared.Tool)
	}
	if cleared.Operation != "" {
		r.model = cmp.Or(rules.Models[cleared.Model], judge.ObservedModel(cleared.Observation))
	}
	r.findCounters()
	return r
}

// findCounters sets the request's limits and keys.
func (r *request) findCounters() {
	r.limits = append(r.rules.CountersOf(&r.Call), r.caps...)
	r.setAsideUncounted()
	r.keys = make([]counterKey, len(r.limits))
	for i, limit := range r.limits {
		r.keys[i] = keyOf(limit, &r.Call, r.Values)
	}
}

// demand returns the call's worst-case cost and number of calls, and its timeout. If the ledger may lower the call's
// output cap, the cost is the worst case at the lowest cap.
func (r *request) demand() (tally, time.Duration) {
	switch metering := r.Metering; {
	case r.TaskID != "":
		return tally{}, 0
	case metering.Uses > 0:
		return tally{held: r.tool.Hold().Times(metering.Uses), heldCalls: metering.Uses}, policy.ProxiedModelTimeout
	case r.tool != nil:
		return tally{held: r.tool.Hold(), heldCalls: 1}, r.tool.Timeout()
	case metering.MinOutputTokens > 0:
		return tally{held: metering.MinHoldUSD, heldCalls: 1}, policy.ProxiedModelTimeout
	case metering.ByRemit:
		return tally{held: metering.HoldUSD, heldCalls: 1}, policy.ProxiedModelTimeout
	}
	output := int64(0)
	if r.Operation == api.OperationChat {
		output = cmp.Or(r.MaxOutputTokens, r.model.MaxOutputTokens)
	}
	return tally{held: r.model.Worst(r.InputTokens, output), heldCalls: 1}, policy.ModelTimeout
}

// indexOf returns the index in r.limits of the limit with this name, or -1.
func (r *request) indexOf(limit string) int {
	return slices.IndexFunc(r.limits, func(counter *policy.Counter) bool { return counter.Name == limit })
}
