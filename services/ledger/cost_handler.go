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

// costReasonLifetime is how long the payload store keeps the reason for a correction.
const costReasonLifetime = 400 * 24 * time.Hour

func (l *ledger) listDisputes(ctx context.Context, by commands.By[commands.Page]) (api.List[api.Dispute], error) {
	return runner.Read(ctx, l.Runner, func(s *state, now time.Time) (api.List[api.Dispute], error) {
		return s.listDisputes(by.KeyID, by.Input, now)
	})
}

// correctCost corrects or confirms a call's cost. The ledger may have forgotten the call, so its history is read from
// the log, at the positions that the command names. The rule runs twice: first as a check, so that a refused correction
// stores no reason, and then to record the event.
func (l *ledger) correctCost(ctx context.Context, by commands.By[commands.CostChange]) (answer api.CorrectedCost, err error) {
	change := &by.Input
	if err := checkCostChange(change); err != nil {
		return answer, err
	}
	history := &callHistory{callID: change.CallID}
	positions := slices.Compact(slices.Sorted(slices.Values(change.Positions)))
	if err := l.Log.ReadAt(ctx, positions, func(commit *events.Commit) error { return commit.Each(history.read) }); err != nil {
		return answer, err
	}

	decide := func(s *state, now time.Time) (*events.CostCorrected, error) {
		corrected, replayed, err := s.correctCost(by.KeyID, change, history, now)
		if err != nil {
			return nil, err
		}
		answer.CallCost = describeCost(&corrected.Call, corrected.Before.HoldUSD, corrected.CostUSD)
		answer.PreviousUSD = corrected.Before.CostUSD
		answer.Replayed = replayed
		return corrected, nil
	}
	checked, err := runner.Read(ctx, l.Runner, decide)
	if err != nil || answer.Replayed {
		return answer, err
	}

	var reasonRef string
	if change.Reason != "" {
		owner := payloads.OwnerOf(payloads.CostReason, &checked.Call)
		reasonRef, err = l.Payloads.Put(ctx, owner, []byte(change.Reason), costReasonLifetime)
		if err != nil {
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
