package clock

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// moveData returns a copy of an event's data with the times that came from Remit's clock moved by an offset. Data with
// no such time is returned as it is, and dates that came from a rail are not moved. A new time field in an event needs
// a case here.
//
// A deadline is only ever moved earlier, so that no key, task, token, hold or approval outlives the time that it
// states.
func moveData(data events.Data, offset time.Duration) events.Data {
	back := min(offset, 0)
	switch data := data.(type) {
	case *events.KeyCreated:
		return edited(data, func(key *events.KeyCreated) { move(back, &key.ExpiresAt) })
	case *events.KeyRenewed:
		return edited(data, func(renewed *events.KeyRenewed) { move(back, &renewed.ExpiresAt) })
	case *events.SessionOpened:
		return edited(data, func(opened *events.SessionOpened) { move(back, &opened.ExpiresAt, &opened.Secret.ExpiresAt) })
	case *events.SessionRefreshed:
		return edited(data, func(refreshed *events.SessionRefreshed) { move(back, &refreshed.Secret.ExpiresAt) })
	case *events.IntentCleared:
		return edited(data, func(cleared *events.IntentCleared) {
			move(back, &cleared.Deadline)
			cleared.Approval.Grant = moveGrant(cleared.Approval.Grant, back)
			cleared.Approval.Extension = moveGrant(cleared.Approval.Extension, back)
			cleared.Approval.Flow = moveFlowGrants(cleared.Approval.Flow, back)
		})
	case *events.BudgetReserved:
		return edited(data, func(reserved *events.BudgetReserved) {
			move(back, &reserved.ExpiresAt)
			reserved.Standing = edited(reserved.Standing, func(use *events.StandingUse) { move(back, &use.Time) })
		})
	case *events.BudgetRefused:
		return edited(data, func(refused *events.BudgetRefused) {
			refused.Continuation = edited(refused.Continuation, func(next *api.Continuation) { move(offset, &next.RetryAt) })
		})
	case *events.BudgetDeferred:
		return edited(data, func(deferred *events.BudgetDeferred) { move(back, &deferred.RetryAt, &deferred.ExpiresAt) })
	case *events.BudgetReady:
		return edited(data, func(ready *events.BudgetReady) { move(back, &ready.ClaimBy) })
	case *events.BudgetExtended:
		return edited(data, func(extended *events.BudgetExtended) { move(back, &extended.Until) })
	case *events.BudgetExpired:
		// This deadline moves both ways: the ledger must remember the call for as long as a completion can follow in the log.
		return edited(data, func(expired *events.BudgetExpired) { move(offset, &expired.CorrectableUntil) })
	case *events.ApprovalEnded:
		return edited(data, func(ended *events.ApprovalEnded) { ended.Grant = moveGrant(ended.Grant, back) })
	case *events.TaskOpened:
		return edited(data, func(task *events.TaskOpened) { move(back, &task.ExpiresAt) })
	case *events.TaskExtended:
		return edited(data, func(extended *events.TaskExtended) { move(back, &extended.ExpiresAt) })
	case *events.TaskToppedUp:
		return edited(data, func(topUp *events.TaskToppedUp) { move(back, &topUp.Until) })
	case *events.TokenIssued:
		return edited(data, func(issued *events.TokenIssued) { move(WholeSecondsBack(offset), &issued.NotBefore, &issued.NotAfter) })
	case *events.TokenUsed:
		return edited(data, func(used *events.TokenUsed) { move(back, &used.SettleBy) })
	case *events.RailPolled:
		if data.Rail == api.RailCard { // its cursor is a Unix time
			return edited(data, func(polled *events.RailPolled) { polled.Cursor += int64(WholeSecondsBack(offset) / time.Second) })
		}
	}
	return data
}

// edited returns a changed copy of a value, or nil for nil.
func edited[T any](value *T, change func(*T)) *T {
	if value == nil {
		return nil
	}
	copied := *value
	change(&copied)
	return &copied
}

func moveGrant(grant *events.Grant, by time.Duration) *events.Grant {
	return edited(grant, func(grant *events.Grant) { move(by, &grant.Time, &grant.UseBy) })
}

func moveFlowGrants(cleared *events.FlowClearance, by time.Duration) *events.FlowClearance {
	return edited(cleared, func(cleared *events.FlowClearance) {
		cleared.Approvals = slices.Clone(cleared.Approvals)
		for i, approval := range cleared.Approvals {
			cleared.Approvals[i].Grant = moveGrant(approval.Grant, by)
		}
	})
}

// move shifts times, except the zero time, which means never.
func move(by time.Duration, times ...*time.Time) {
	for _, at := range times {
		if !at.IsZero() {
			*at = at.Add(by)
		}
	}
}

// WholeSecondsBack returns how far an offset moves a deadline that is stored in whole seconds. The result is never
// positive, and is rounded to the earlier second.
func WholeSecondsBack(offset time.Duration) time.Duration {
	return (min(offset, 0) - time.Second + 1).Truncate(time.Second)
}
