package ledger

import (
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

// maxRememberedCorrections bounds those in memory. An older one is read from the log, like the call itself.
const maxRememberedCorrections = 10_000

var (
	correctCosts = catalog.Need{Scope: scope.AdminReconcile}
	errNoCall    = api.CodeNotFound.Problemf("this key can see no call with this id")
	errNoDispute = api.CodeNotFound.Problemf("this key can see no disputed cost of a call with this id")
	errStillOpen = api.CodeConflict.Problemf("this call is still open, and has no cost until it is completed or its hold expires")
)

// corrections holds the last correction of each call that has had one lately, so that two at once see each other.
type corrections struct {
	last map[string]*events.CostCorrected
	// all is in the order of the log, and also has those that were overtaken.
	all []*events.CostCorrected
}

func (c *corrections) add(corrected *events.CostCorrected) {
	c.last[corrected.CallID], c.all = corrected, append(c.all, corrected)
	if len(c.all) <= maxRememberedCorrections {
		return
	}
	if oldest := c.all[0]; c.last[oldest.CallID] == oldest {
		delete(c.last, oldest.CallID)
	}
	c.all[0], c.all = nil, c.all[1:]
}

// callHistory is what some commits of the log say about one call.
type callHistory struct {
	callID    string
	call      *events.Call
	reserved  *events.BudgetReserved
	allowedAt time.Time
	cost      *api.USD
	corrected *events.CostCorrected
}

// read must be given events in the order of the log.
func (h *callHistory) read(event events.Event) error {
	if events.RefOf(event.Data).CallID != h.callID {
		return nil
	}
	switch data := event.Data.(type) {
	case *events.IntentCleared:
		h.call = &data.Call
	case *events.IntentDenied:
		h.call = &data.Call
	case *events.BudgetReserved:
		h.reserved, h.allowedAt = data, event.Time.Add(-event.Moved)
	case *events.BudgetExpired:
		h.cost = &data.CostUSD
	case *events.BudgetSettled:
		h.cost = &data.CostUSD
	case *events.CostCorrected:
		h.corrected = data
	}
	return nil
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

// correctCost returns the record of a correction, which is new unless the call's last correction came to the same.
func (s *state) correctCost(keyID string, change *commands.CostChange, history *callHistory, now time.Time) (_ *events.CostCorrected, replayed bool, err error) {
	operator, err := s.Authorize(keyID, correctCosts, now)
	if err != nil {
		return nil, false, err
	}
	disputed, last := s.disputes.byCall[change.CallID], s.corrections.last[change.CallID]
	if last == nil {
		last = history.corrected
	}
	call := history.call
	if disputed != nil {
		call = disputed.call
	} else if last != nil {
		call = &last.Call
	}
	visible := call != nil && operator.Sees(call.Tenant)
	switch {
	case change.Confirms && (!visible || (disputed == nil && (last == nil || !last.Confirms))):
		return nil, false, errNoDispute
	case !visible:
		return nil, false, errNoCall
	case call.KeyID == operator.KeyID:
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
	if corrected.CostUSD = corrected.Before.CostUSD; !change.Confirms {
		corrected.CostUSD = *change.CostUSD
	}
	return corrected, false, err
}

func chargeAfter(corrected *events.CostCorrected) events.Charge {
	charge := corrected.Before
	charge.CostUSD, charge.Counts = corrected.CostUSD, slices.Clone(charge.Counts)
	for i := range charge.Counts {
		charge.Counts[i].CostUSD = corrected.CostUSD
	}
	return charge
}

// chargeIn returns the charge of a call that is neither disputed nor corrected. A limit whose per or window has changed
// since has begun a new count, in which the call's time finds no slot.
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
	for _, counted := range history.reserved.Limits {
		if limit := s.Policy.Counters[counted.Name]; limit != nil {
			charge.Counts = append(charge.Counts, countOf(limit, *cost))
		}
	}
	return charge, nil
}

func countOf(limit *policy.Counter, cost api.USD) events.Count {
	return events.Count{Limit: strings.Split(limit.ID, separator), CostUSD: cost}
}

func (s *state) applyCorrected(corrected *events.CostCorrected, now time.Time) {
	before := &corrected.Before
	of := s.runs[runKey{corrected.Tenant, corrected.RunID}]
	if of != nil && !of.allowed.has(before.AllowedAt) {
		of = nil // the call's run has closed, and its id has been used again
	}
	if of != nil {
		of.total.spent = of.total.spent.Less(before.CostUSD).Add(corrected.CostUSD)
	}
	for _, counted := range before.Counts {
		limit := policy.CounterWithID(counted.Limit)
		count := s.counter(limit, keyOf(limit, &corrected.Call), of)
		if booked := count.slotOf(before.AllowedAt); booked != nil {
			booked.spent = booked.spent.Less(counted.CostUSD).Add(corrected.CostUSD)
			count.liftMarks(of, now)
			s.planTurn(count.key, now)
		}
	}
	if expired := s.calls.find(corrected.IntentKey); expired != nil && expired.CallID == corrected.CallID && expired.Settled == nil {
		expired.Corrected, expired.CorrectedUSD = true, corrected.CostUSD
		s.calls.keepCharged(expired)
	}
	s.disputes.close(corrected.CallID)
	s.corrections.add(corrected)
}

// slotOf returns the slot of a call that was allowed at some time, or nil if that has left the window. The counter may be nil.
// Only after a jump of the clock can several slots span that time, and then the one that began nearest to it is taken.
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

// liftMarks undoes what a wrong cost has brought about in a count that is now below it. The run may be nil.
func (c *counter) liftMarks(of *run, now time.Time) {
	used := c.use(now)
	if c.warned != nil && !used.reaches(c.warned.under.Warning()) {
		c.warned = nil
	}
	if c.exceeded != nil && !used.reaches(c.exceeded.under.Max()) {
		c.exceeded = nil
	}
	if of != nil && of.stops[c.key] != nil && !used.reaches(of.stops[c.key].under.Max()) {
		of.resume(c.key)
	}
}
