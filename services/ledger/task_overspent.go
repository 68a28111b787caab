package ledger

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/events"
)

// queueOverspent queues task.overspent if a record that has just been folded is a later part of an order, and has taken
// its task over its budget. Reconciliation raises no exception for such a part, since the order was authorized.
func (s *state) queueOverspent(t *task, hold *tokenHold, totalBefore int64, recorded *events.SettlementRecorded) {
	total, budget := hold.period.account(allMerchants).total(), hold.period.budget
	if !recorded.Further || recorded.Finding != "" || total <= max(totalBefore, budget) {
		return
	}
	s.overspent = append(s.overspent, &events.TaskOverspent{
		TaskRef:      t.Ref(),
		Nonce:        recorded.Record.Nonce,
		RunID:        recorded.RunID,
		CallID:       recorded.CallID,
		SettlementID: recorded.Record.SettlementID,
		TotalMinor:   total,
		BudgetMinor:  budget,
		Currency:     t.Currency,
	})
}

// flagOverspent returns the oldest task.overspent that has not been recorded yet, or nil.
func (s *state) flagOverspent(time.Time) events.Data {
	if len(s.overspent) == 0 {
		return nil
	}
	return s.overspent[0]
}

func (s *state) applyOverspent(flagged *events.TaskOverspent) {
	s.overspent = slices.DeleteFunc(s.overspent, func(due *events.TaskOverspent) bool {
		return due.CallID == flagged.CallID && due.SettlementID == flagged.SettlementID
	})
}
