package ledger

import (
	"fmt"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// maxRollbackRefBytes limits the rollback_ref of a completion.
	//remit:limit Calls | bytes | A rollback reference
	maxRollbackRefBytes = 16 << 10
	// maxReportedCount limits the latency_ms and the retries of a completion.
	maxReportedCount = 1_000_000_000
)

// checkCompletion validates a completion that a caller has sent.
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
	case anyOutOfRange(api.MaxTokens, usage.InputTokens, usage.OutputTokens, usage.CacheReadTokens, usage.CacheWriteTokens):
		return api.CodeInvalid.Problemf("each count in usage must be from 0 to %d", api.MaxTokens)
	case anyOutOfRange(maxReportedCount, report.LatencyMS, report.Retries):
		return api.CodeInvalid.Problemf("latency_ms and retries must be from 0 to %d", maxReportedCount)
	case len(report.RollbackRef) > maxRollbackRefBytes:
		return api.CodeInvalid.Problemf("rollback_ref is longer than %d bytes", maxRollbackRefBytes)
	default:
		return ident.Check("intent_id", report.IntentID)
	}
}

// anyOutOfRange reports whether any count is negative or above the ceiling.
func anyOutOfRange(ceiling int64, counts ...int64) bool {
	for _, count := range counts {
		if count < 0 || count > ceiling {
			return true
		}
	}
	return false
}

// callToComplete returns the call that a completion refers to. The key must still be usable if the report is the
// caller's. The gateway's own report is accepted whatever has become of the key, since the money has been spent.
func (s *state) callToComplete(key events.IntentKey, byCaller bool, now time.Time) (*call, error) {
	if _, err := s.ActiveKey(key.KeyID, now); err != nil && byCaller {
		return nil, err
	}
	found := s.calls.find(key)
	if found == nil || (!found.isHeld() && now.After(found.ForgetAt)) {
		return nil, api.CodeNotFound.Problemf("this key has no allowed intent with this id, or its retry window has passed")
	}
	return found, nil
}

// checkReporter refuses a report from the wrong party: the gateway completes the calls that it made, and callers the
// rest.
func (c *call) checkReporter(report *commands.CompletionReport) error {
	if c.Metering.ByRemit != (report.Measured != nil) {
		return api.CodeForbidden.Problemf("Remit made this call itself, and only Remit completes it")
	}
	return nil
}

// settle returns the budget.settled event for a report. If the same report has been made before, it returns the earlier
// event with replayed set, and nothing is to be recorded.
func (c *call) settle(report *commands.CompletionReport, digest, notesRef string) (settled *events.BudgetSettled, replayed bool, err error) {
	if err := c.checkReporter(report); err != nil {
		return nil, false, err
	}
	switch {
	case c.Settled != nil && c.Settled.ReportDigest != digest:
		return nil, false, api.CodeConflict.Problemf("this intent was completed with another report; a retry must be identical")
	case c.Settled != nil:
		return c.Settled, true, nil
	}
	settled = &events.BudgetSettled{
		CallRef: c.CallRef, Outcome: report.Outcome, LatencyMS: report.LatencyMS, Retries: report.Retries,
		NotesRef: notesRef, ReportDigest: digest,
	}
	if report.Usage != nil {
		settled.Usage = *report.Usage
	}
	if measured := report.Measured; measured != nil && report.CostUSD != nil {
		settled.CostUSD = *report.CostUSD
		settled.Estimated = measured.Estimated
		settled.Uses = measured.Uses
		settled.Upstream = measured.Upstream
	} else {
		settled.CostUSD, settled.Estimated = c.cost(&report.Completion)
	}
	if c.Corrected {
		settled.CostUSD, settled.Estimated = c.CorrectedUSD, false
	}
	settled.OverHold = settled.CostUSD > c.HoldUSD && !c.Unpriced
	settled.Disputed = report.Measured == nil && !c.Corrected && c.isFarAboveHold(settled.CostUSD)
	return settled, false, nil
}

// cost returns what a caller's report is charged. A tool with a fixed price costs that price, whatever is reported. A
// report with neither a cost nor usage is charged the whole hold, unless the call did not run, so that omitting the
// cost is never cheaper than stating it.
func (c *call) cost(report *api.Completion) (cost api.USD, estimated bool) {
	priced := c.model != nil && report.Usage != nil && *report.Usage != api.Usage{}
	if priced {
		cost = c.model.Cost(*report.Usage)
	}
	switch {
	case c.tool != nil && c.tool.CostPerCallUSD != nil:
		return c.HoldUSD, false
	case report.CostUSD != nil:
		return max(cost, *report.CostUSD), false
	case priced || report.Outcome == api.OutcomeNotRun:
		return cost, false
	default:
		return c.HoldUSD, true
	}
}

// applySettled charges a completed call, and keeps its completion so that a retry gets the same receipt.
func (s *state) applySettled(settled *events.BudgetSettled, now time.Time) error {
	found, err := s.findUnsettled(&settled.CallRef)
	if err != nil {
		return err
	}
	s.chargeReport(found, settled, now)
	found.noteOutcome(settled.Outcome, now)
	if settled.Upstream != nil {
		s.stored.add(&found.Call, settled.Upstream.Stored, now)
	}
	found.bookings = nil
	found.CountedBy = nil
	found.Settled = new(*settled)
	found.Settled.CallRef, found.Settled.Upstream = events.CallRef{}, nil
	s.calls.saveCharged(found)
	return nil
}

// chargeReport books a completion's cost. A disputed call is charged its hold here, and openDispute books the rest.
func (s *state) chargeReport(c *call, settled *events.BudgetSettled, now time.Time) {
	amount := tally{spent: settled.CostUSD, spentCalls: c.hold().heldCalls}
	if settled.Uses != nil {
		amount.spentCalls = *settled.Uses
	}
	if settled.Disputed {
		amount.spent = c.HoldUSD
	}
	s.charge(c, amount, now, now.Add(s.settings.RetryWindow))
	if settled.Disputed {
		s.openDispute(c, settled.CostUSD, now)
	}
}

// findUnsettled returns a call that is held or has expired, and that has not been completed.
func (s *state) findUnsettled(ref *events.CallRef) (*call, error) {
	if found := s.calls.find(ref.IntentKey); found != nil && found.CallID == ref.CallID && found.Settled == nil {
		return found, nil
	}
	return nil, fmt.Errorf("the ledger charges %s, which it does not hold", ref.CallID)
}

// charge books an amount in place of the call's hold or, if the hold has expired, in place of its estimate. The retry
// window of a call that was still held ends at forgetAt.
func (s *state) charge(c *call, amount tally, now, forgetAt time.Time) {
	if c.isHeld() {
		s.book(c, c.hold(), amount, now)
		c.bookings.run.openHolds--
		c.ForgetAt = forgetAt
	} else {
		s.book(c, c.estimate(), amount, now)
	}
}
