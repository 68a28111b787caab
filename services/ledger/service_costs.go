package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// costReasonLifetime is how long the reason for a correction is kept.
const costReasonLifetime = 400 * 24 * time.Hour

func (l *ledger) listDisputes(ctx context.Context, by commands.By[commands.Page]) (api.List[api.Dispute], error) {
	return runner.Look(ctx, l.Runner, func(s *state, now time.Time) (api.List[api.Dispute], error) {
		return s.listDisputes(by.KeyID, by.Input, now)
	})
}

// correctCost decides twice: first so that a refused correction stores no reason, and then for the record.
func (l *ledger) correctCost(ctx context.Context, by commands.By[commands.CostChange]) (answer api.CorrectedCost, err error) {
	change, history := &by.Input, &callHistory{callID: by.Input.CallID}
	if err := checkCostChange(change); err != nil {
		return answer, err
	}
	positions := slices.Compact(slices.Sorted(slices.Values(change.Positions)))
	if err := l.Log.ReadAt(ctx, positions, func(commit *events.Commit) error { return commit.Each(history.read) }); err != nil {
		return answer, err
	}
	decide := func(s *state, now time.Time) (corrected *events.CostCorrected, err error) {
		if corrected, answer.Replayed, err = s.correctCost(by.KeyID, change, history, now); err == nil {
			answer.CallCost = describeCost(&corrected.Call, corrected.Before.HoldUSD, corrected.CostUSD)
			answer.PreviousUSD = corrected.Before.CostUSD
		}
		return corrected, err
	}
	trial, err := runner.Look(ctx, l.Runner, decide)
	if err != nil || answer.Replayed {
		return answer, err
	}
	var reasonRef string
	if change.Reason != "" {
		if reasonRef, err = l.Payloads.Put(ctx, payloads.OwnerOf(payloads.CostReason, &trial.Call), []byte(change.Reason), costReasonLifetime); err != nil {
			return answer, err
		}
	}
	err = l.Record(ctx, func(s *state, now time.Time) ([]events.Data, error) {
		corrected, err := decide(s, now)
		if err != nil || answer.Replayed {
			return nil, err
		}
		corrected.ReasonRef = reasonRef
		return []events.Data{corrected}, nil
	})
	return answer, err
}
