package ledger

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// maxRememberedCorrections limits the corrections that are kept in memory. An older one is read from the log, along
// with the call itself.
const maxRememberedCorrections = 10_000

var (
	correctCosts = catalog.Need{Scope: scope.AdminReconcile}
	errNoCall    = api.CodeNotFound.Problemf("this key can see no call with this id")
	errNoDispute = api.CodeNotFound.Problemf("this key can see no disputed cost of a call with this id")
	errStillOpen = api.CodeConflict.Problemf("this call is still open, and has no cost until it is completed or its hold expires")
)

// corrections remembers the latest correction of each recently corrected call. A call's history is read from the log
// before the correction is decided, so without this, two concurrent corrections would not see each other.
type corrections struct {
	// last is keyed by call id.
	last map[string]*events.CostCorrected
	// all is in log order, and includes corrections that a later one has superseded.
	all []*events.CostCorrected
}

func (c *corrections) add(corrected *events.CostCorrected) {
	c.last[corrected.CallID] = corrected
	c.all = append(c.all, corrected)
	if len(c.all) <= maxRememberedCorrections {
		return
	}
	if oldest := c.all[0]; c.last[oldest.CallID] == oldest {
		delete(c.last, oldest.CallID)
	}
	c.all[0] = nil
	c.all = c.all[1:]
}

// callHistory is what the log says about one call. It lets an operator correct a call that the ledger has forgotten.
type callHistory struct {
	callID    string
	call      *events.Call
	reserved  *events.BudgetReserved
	allowedAt time.Time
	// cleared is the call's latest intent.cleared, or nil.
	cleared   *events.IntentCleared
	cost      *api.USD
	corrected *events.CostCorrected
}

// read folds an event, if it concerns the call. Events must be read in log order.
func (h *callHistory) read(event events.Event) error {
	if events.RefOf(event.Data).CallID != h.callID {
		return nil
	}
	switch data := event.Data.(type) {
	case *events.IntentCleared:
		h.cleared = data
		h.call = &data.Call
	case *events.IntentDenied:
		h.call = &data.Call
	case *events.BudgetReserved:
		h.reserved = data
		h.allowedAt = event.Time.Add(-event.Moved)
	case *events.BudgetExpired:
		h.cost = &data.CostUSD
	case *events.BudgetSettled:
		h.cost = &data.CostUSD
	case *events.CostCorrected:
		h.corrected = data
	}
	return nil
}

// valuesThatRan returns the values of the arguments with which the call was allowed.
func (h *callHistory) valuesThatRan() events.Values {
	switch {
	case h.cleared == nil:
		return nil
	case h.reserved.Reduced && h.cleared.Reduction != nil:
		return h.cleared.Reduction.Values
	default:
		return h.cleared.Values
	}
}

func checkCostChange(change *commands.CostChange) error {
	switch {
	case utf8.RuneCountInString(change.Reason) > api.MaxCommentLength:
		return api.CodeInvalid.Problemf("reason is longer than %d characters", api.MaxCommentLength)
	case change.Confirms:
		return nil
	case change.CostUSD == nil:
		return api.CodeInvalid.Problemf("cost_usd is required")
	case *change.CostUSD > money.MaxPerCall:
		return api.CodeInvalid.Problemf("cost_usd is too large; the most for one call is %s", money.MaxPerCall)
	case strings.TrimSpace(change.Reason) == "":
		return api.CodeInvalid.Problemf("reason is required")
	default:
		return nil
	}
}

// correctCost returns the cost.corrected event that corrects or confirms a call's cost. If the call's last correction
// already had the same effect, it returns that event with replayed set, and nothing is to be recorded.
func (s *state) correctCost(
	keyID string, change *commands.CostChange, history *callHistory, now time.Time,
) (_ *events.CostCorrected, replayed bool, err error) {
	operator, err := s.Authorize(keyID, correctCosts, now)
	if err != nil {
		return nil, false, err
	}
	disputed := s.disputes.byCall[change.CallID]
	last := cmp.Or(s.corrections.last[change.CallID], history.corrected)
	call := history.call
	if disputed != nil {
		call = disputed.call
	} else if last != nil {
		call = &last.Call
	}
	visible := call != nil && operator.Sees(call.Tenant)
	confirmable := disputed != nil || (last != nil && last.Confirms)
	switch {
	case change.Confirms && (!visible || !confirmable):
		return nil, false, errNoDispute
	case !visible:
		return nil, false, errNoCall
	case call.TopKeyID() == operator.KeyID:
		return nil, false, api.CodeForbidden.Problemf("a key cannot correct or confirm the cost of its own call")
	case last != nil && (change.Confirms || last.CostUSD == *change.CostUSD):
		return last, true, nil
	}

	corrected := &events.CostCorrected{Call: *call, By: operator.Actor(), Confirms: change.Confirms}
	switch {
	case disputed != nil:
		corrected.Before = disputed.charge
	case last != nil:
		corrected.Before = chargeAfter(last)
	default:
		corrected.Before, err = s.chargeIn(history)
	}
	if change.Confirms {
		corrected.CostUSD = corrected.Before.CostUSD
	} else {
		corrected.CostUSD = *change.CostUSD
	}
	return corrected, false, err
}

// chargeAfter returns a call's charge as a correction has left it, with the corrected cost in every counter.
func chargeAfter(corrected *events.CostCorrected) events.Charge {
	charge := corrected.Before
	charge.CostUSD = corrected.CostUSD
	charge.Counts = slices.Clone(charge.Counts)
	for i := range charge.Counts {
		charge.Counts[i].CostUSD = corrected.CostUSD
	}
	return charge
}

// chargeIn works out from its history what a call that is neither disputed nor corrected was charged. It looks the
// call's limits up by name. If a limit's per or window has changed since, the limit has a new counter. That counter has
// no slot for the call's time, so the correction leaves it alone.
func (s *state) chargeIn(history *callHistory) (charge events.Charge, err error) {
	cost := history.cost
	if known := s.calls.find(history.call.IntentKey); known != nil && known.CallID == history.callID && known.Settled != nil {
		cost = &known.Settled.CostUSD // it may have been completed since its history was read
	}
	switch {
	case history.call.TaskID != "":
		return charge, api.CodeConflict.Problemf("this call is a purchase, whose amount comes from its settlement records")
	case history.reserved == nil:
		return charge, api.CodeConflict.Problemf("this call has not been allowed, and so has no cost")
	case cost == nil:
		return charge, errStillOpen
	}
	charge = events.Charge{AllowedAt: history.allowedAt, HoldUSD: history.reserved.HoldUSD, CostUSD: *cost}
	charge.Values = countedBy(history.valuesThatRan())
	for _, counted := range history.reserved.Limits {
		if limit := s.limitNamed(counted.Name); limit != nil {
			charge.Counts = append(charge.Counts, countOf(limit, *cost))
		}
	}
	return charge, nil
}

// countOf says, for an event, that a call counts for some cost under a limit.
func countOf(limit *policy.Counter, cost api.USD) events.Count {
	return events.Count{Limit: strings.Split(limit.ID, separator), Team: limit.Match.Team, User: limit.Match.User, CostUSD: cost}
}

// applyCorrected replaces a call's cost in its run and in each counter that still counts it, and closes its dispute.
func (s *state) applyCorrected(corrected *events.CostCorrected, now time.Time) {
	before := &corrected.Before
	inRun := s.runs[runKey{corrected.Tenant, corrected.RunID}]
	if inRun != nil && !inRun.allowed.has(before.AllowedAt) {
		inRun = nil // the call's run has closed, and its id has been used again
	}
	if inRun != nil {
		inRun.total.spent = inRun.total.spent.Less(before.CostUSD).Add(corrected.CostUSD)
	}
	values := s.digests.values(corrected.Tenant, before.Values)
	for _, counted := range before.Counts {
		limit := policy.RecordedCounter(counted)
		count := s.counter(limit, keyOf(limit, &corrected.Call, values), inRun)
		if booked := count.slotOf(before.AllowedAt); booked != nil {
			booked.spent = booked.spent.Less(counted.CostUSD).Add(corrected.CostUSD)
			count.clearMarks(inRun, now)
			s.planTurn(count.key, now)
		}
	}
	if expired := s.calls.find(corrected.IntentKey); expired != nil && expired.CallID == corrected.CallID && expired.Settled == nil {
		expired.Corrected, expired.CorrectedUSD = true, corrected.CostUSD
		s.calls.saveCharged(expired)
	}
	s.disputes.close(corrected.CallID)
	s.corrections.add(corrected)
}

// slotOf returns the slot of a call that was allowed at the given time, or nil if that slot has left the window. The
// counter may be nil. After a clock jump several slots can span the time, and then the one that began last is chosen.
func (c *counter) slotOf(allowedAt time.Time) (found *slot) {
	if c == nil {
		return nil
	}
	for _, candidate := range c.slots {
		if candidate.allowed.has(allowedAt) && (found == nil || candidate.allowed.first > found.allowed.first) {
			found = candidate
		}
	}
	return found
}

// clearMarks undoes the effects of a wrong cost, if the corrected counter is back below its thresholds: the warning,
// read-only mode, and the stop of the run. The run may be nil.
func (c *counter) clearMarks(inRun *run, now time.Time) {
	used := c.usage(now)
	if c.warned != nil && !used.reaches(c.warned.under.Warning()) {
		c.warned = nil
	}
	if c.exceeded != nil && !used.reaches(c.exceeded.under.Max()) {
		c.exceeded = nil
	}
	if inRun != nil && inRun.stops[c.key] != nil && !used.reaches(inRun.stops[c.key].under.Max()) {
		inRun.resume(c.key)
	}
}
