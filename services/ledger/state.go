// Package ledger is the budget-ledger service. It owns every counter and hold, and so has the last word on a call.
package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/schedule"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// state is what is open: calls that wait for an answer or hold money, and the counters and runs that they count in.
// Only the ledger's own events change a counter, and they carry their time, so a replay comes to the same sums.
type state struct {
	*catalog.Catalog
	settings Settings

	waiting []*request // cleared and not yet answered, in the order of the log
	calls   calls
	stored  storedObjects

	disputes    disputes
	corrections corrections

	// shared holds the counters that outlive a run; a run holds its own.
	shared   map[counterKey]*counter
	emptying schedule.Timers[*counter] // by when they may have nothing left in their window
	runs     map[runKey]*run
	idle     idleRuns

	queues    map[counterKey]*queue
	queued    map[string]*waiter      // by call id
	turns     schedule.Timers[*queue] // by when their next waiter fits
	lapses    schedule.Timers[*waiter]
	approvals approvals
	warnings  []*events.LimitWarned // due, and not yet recorded

	tasks payment.Tasks[books]
	// listedTasks is in the order of opening, and may hold some that are forgotten.
	listedTasks []*task
	tasksOpened uint64
	taskTimers  schedule.Timers[*task]
	days        map[dayKey][]*day

	// shares counts by tenant what has a limit for all together.
	shares struct{ runs, queued, tasks, tokens fair.Count }
}

func newState(settings Settings) *state {
	return &state{
		Catalog: catalog.New(), settings: settings,
		disputes: newDisputes(), corrections: corrections{last: map[string]*events.CostCorrected{}},
		stored: newStoredObjects(), shared: map[counterKey]*counter{}, runs: map[runKey]*run{},
		queues: map[counterKey]*queue{}, queued: map[string]*waiter{}, tasks: payment.Tasks[books]{}, days: map[dayKey][]*day{},
		approvals: approvals{byID: map[string]*sought{}, byCounter: map[counterKey]*sought{}, inTenant: map[string]int{}},
	}
}

func (s *state) Observe(commit *events.Commit) error { return commit.Each(s.observe) }

func (s *state) observe(event events.Event) error {
	if err := s.Fold(event); err != nil {
		return err
	}
	switch data := event.Data.(type) {
	case *events.IntentCleared:
		if !s.Voids(&data.Call) {
			s.waiting = append(s.waiting, newRequest(data, event.ID, s.Policy))
		}
	case *events.IntentDenied:
		if !s.Voids(&data.Call) {
			s.leaveQueue(data.CallID, event.Time)
		}
	case *events.ApprovalEnded:
		s.approvals.observeEnd(data, s.Policy)
	case *events.PolicyApplied:
		for key := range s.queues {
			s.planTurn(key, event.Time)
		}
	case *events.ExceptionRaised, *events.ExceptionResolved:
		s.tasks.Fold(event)
	case *events.SettlementRecorded:
		s.observeSettlement(data, event.Time, event.Moved)
	case interface{ Token() *events.TokenRef }:
		s.observeToken(data.Token(), event.Data)
	}
	return nil
}

// Due settles all that time has brought about before it lets anything else in.
func (s *state) Due(now time.Time) events.Data {
	for _, due := range [...]func(*state, time.Time) events.Data{
		(*state).warn, (*state).extend, (*state).expire, (*state).closeIdleRun, (*state).lapse, (*state).giveTurn, (*state).endTask,
	} {
		if data := due(s, now); data != nil {
			return data
		}
	}
	if len(s.waiting) > 0 {
		return s.reserve(s.waiting[0], now)
	}
	return nil
}

func (s *state) Apply(event events.Event) error {
	defer s.forget(event.Time)
	switch data := event.Data.(type) {
	case *events.BudgetReserved:
		return s.answer(&data.CallRef, func(r *request) { s.applyReserved(r, data, event.Time, event.Moved) })
	case *events.BudgetRefused:
		return s.answer(&data.CallRef, func(r *request) { s.applyRefused(r, data, event.Time) })
	case *events.BudgetSettled:
		return s.applySettled(data, event.Time)
	case *events.BudgetExpired:
		return s.applyExpired(data, event.Time)
	case *events.BudgetDeferred:
		return s.answer(&data.CallRef, func(r *request) { s.applyDeferred(r, data, event.Time) })
	case *events.BudgetReady:
		s.applyReady(data, event.Time)
	case *events.BudgetLapsed:
		s.leaveQueue(data.CallID, event.Time)
	case *events.BudgetExtended:
		return s.applyExtended(data, event.Time)
	case *events.CostCorrected:
		s.applyCorrected(data, event.Time)
	case *events.LimitWarned:
		s.applyWarned(data)
	case *events.RunClosed:
		s.applyRunClosed(data)
	case *events.TaskOpened, *events.TaskClosed, *events.TaskForgotten:
		s.applyTask(event)
	}
	return nil
}

// answer takes a request off the queue, at whose head it is.
func (s *state) answer(ref *events.CallRef, apply func(*request)) error {
	at := slices.IndexFunc(s.waiting, func(r *request) bool { return r.CallID == ref.CallID })
	if at < 0 {
		return fmt.Errorf("the ledger answers %s, which was never cleared", ref.CallID)
	}
	answered := s.waiting[at]
	copy(s.waiting[1:], s.waiting[:at])
	s.waiting[0], s.waiting = nil, s.waiting[1:]
	apply(answered)
	return nil
}

// forget drops what can no longer bear on any decision.
func (s *state) forget(now time.Time) {
	s.calls.forget(now)
	for entry := s.emptying.Due(now); entry != nil; entry = s.emptying.Due(now) {
		s.emptying.Remove(entry)
		if c := entry.Value; c.emptyAt().After(now) {
			s.emptying.Add(c, c.emptyAt())
		} else {
			delete(s.shared, c.key)
		}
	}
}
