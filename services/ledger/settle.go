package ledger

import (
	"fmt"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/ident"
	"github.com/remit-gateway/remit/internal/money"
	"github.com/remit-gateway/remit/internal/policy"
)

// Bounds on a completion.
const (
	maxRollbackRefBytes = 16 << 10
	maxReportedCount    = 1_000_000_000
)

// call is an allowed call, from its hold until it is forgotten.
type call struct {
	*events.Call
	tool  *policy.ToolRules
	model *policy.Model
	run   *run

	hold    api.USD
	charged api.USD
	slots   []*slot
	// expiry is nil once the hold has been charged, by a completion or by expiring.
	expiry   *entry[*call]
	settled  *events.BudgetSettled
	forgetAt time.Time
}

func checkCompletion(report *api.Completion) error {
	usage := api.Usage{}
	if report.Usage != nil {
		usage = *report.Usage
	}
	switch report.Outcome {
	case api.OutcomeSuccess, api.OutcomeError, api.OutcomeTimeout, api.OutcomeNotRun:
	default:
		return api.CodeInvalid.Problemf("outcome must be success, error, timeout or not_run")
	}
	switch {
	case report.IntentID == "":
		return api.CodeInvalid.Problemf("intent_id is required")
	case report.CostUSD != nil && *report.CostUSD > money.MaxPerCall:
		return api.CodeInvalid.Problemf("cost_usd is too large; the most for one call is %s", money.MaxPerCall)
	case outside(api.MaxTokens, usage.InputTokens, usage.OutputTokens, usage.CacheReadTokens, usage.CacheWriteTokens):
		return api.CodeInvalid.Problemf("each count in usage must be from 0 to %d", api.MaxTokens)
	case outside(maxReportedCount, report.LatencyMS, report.Retries):
		return api.CodeInvalid.Problemf("latency_ms and retries must be from 0 to %d", maxReportedCount)
	case len(report.RollbackRef) > maxRollbackRefBytes:
		return api.CodeInvalid.Problemf("rollback_ref is longer than %d bytes", maxRollbackRefBytes)
	default:
		return ident.Check("intent_id", report.IntentID)
	}
}

func outside(most int64, counts ...int64) bool {
	for _, count := range counts {
		if count < 0 || count > most {
			return true
		}
	}
	return false
}

// completable returns the call that a key reports on.
func (s *state) completable(key events.IntentKey, now time.Time) (*call, error) {
	if _, err := s.Usable(key.KeyID, now); err != nil {
		return nil, err
	}
	found := s.calls[key]
	if found == nil || (found.expiry == nil && now.After(found.forgetAt)) {
		return nil, api.CodeNotFound.Problemf("this key has no allowed intent with this id, or its retry window has passed")
	}
	return found, nil
}

// settle returns the record of a report, which is new unless the same report was made before.
func (c *call) settle(report *api.Completion, digest, notesRef string) (settled *events.BudgetSettled, replayed bool, err error) {
	if c.settled != nil && c.settled.ReportDigest != digest {
		return nil, false, api.CodeConflict.Problemf("this intent was completed with another report; a retry must be identical")
	} else if c.settled != nil {
		return c.settled, true, nil
	}
	settled = &events.BudgetSettled{
		CallRef: c.CallRef, Outcome: report.Outcome, LatencyMS: report.LatencyMS, Retries: report.Retries,
		NotesRef: notesRef, ReportDigest: digest,
	}
	if report.Usage != nil {
		settled.Usage = *report.Usage
	}
	settled.CostUSD, settled.Estimated = c.cost(report)
	settled.OverHold = settled.CostUSD > c.hold
	return settled, false, nil
}

// cost is what a report is charged. Saying nothing of a cost is never cheaper than stating it.
func (c *call) cost(report *api.Completion) (cost api.USD, estimated bool) {
	priced := c.model != nil && report.Usage != nil && *report.Usage != api.Usage{}
	if priced {
		cost = c.model.USDPerMillion.Cost(*report.Usage)
	}
	switch {
	case c.tool != nil && c.tool.CostPerCallUSD != nil:
		return c.hold, false
	case report.CostUSD != nil:
		return max(cost, *report.CostUSD), false
	case priced || report.Outcome == api.OutcomeNotRun:
		return cost, false
	default:
		return c.hold, true
	}
}

func (s *state) applySettled(settled *events.BudgetSettled, now time.Time) error {
	found, err := s.find(&settled.CallRef)
	if err != nil {
		return err
	}
	s.charge(found, settled.CostUSD, now.Add(s.settings.RetryWindow))
	found.settled, found.slots = settled, nil
	return nil
}

func (s *state) find(ref *events.CallRef) (*call, error) {
	if found := s.calls[ref.IntentKey]; found != nil && found.CallID == ref.CallID {
		return found, nil
	}
	return nil, fmt.Errorf("the ledger charges %s, which it does not hold", ref.CallID)
}

// charge books a cost in place of the call's hold, or of what was charged for it before.
func (s *state) charge(c *call, cost api.USD, forgetAt time.Time) {
	for _, slot := range c.slots {
		slot.spent = slot.spent.Less(c.charged).Add(cost)
		if c.expiry != nil {
			slot.held, slot.heldCalls, slot.spentCalls = slot.held.Less(c.hold), slot.heldCalls-1, slot.spentCalls+1
		}
	}
	if c.expiry != nil {
		s.holds.remove(c.expiry)
		s.ended = append(s.ended, c)
		c.run.open--
		c.expiry, c.run, c.forgetAt = nil, nil, forgetAt
	}
	c.charged = cost
}
