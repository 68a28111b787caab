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

// state holds everything that can still affect a decision: the calls that wait for an answer or hold money, and the
// counters, runs and tasks that they count in. Only the ledger's own events change a counter, and each event carries
// its time, so folding the log again gives the same sums.
type state struct {
	*catalog.Catalog
	settings Settings
	digests  digestKeys

	waiting []*request // cleared intents that have no answer yet, in log order
	calls   calls
	stored  storedObjects

	disputes    disputes
	corrections corrections
	delegations delegations

	// shared holds the counters that outlive a run. Per-run counters are kept in their run.
	shared        map[counterKey]*counter
	counterTimers schedule.Timers[*counter] // when each shared counter may have become empty
	valueCounters valueCounters
	runs          map[runKey]*run
	idle          idleRuns
	wideLabels    wideLabels
	unsent        unsentCalls

	queues      map[counterKey]*queue
	queued      map[string]*waiter       // by call id
	turnTimers  schedule.Timers[*queue]  // when each queue has room for its next waiter
	lapseTimers schedule.Timers[*waiter] // when each waiter loses its place
	approvals   approvals
	standings   standings
	warnings    []*events.LimitWarned // due, and not yet recorded

	tasks payment.Tasks[taskAccounts]
	// listedTasks holds the tasks in the order in which they were opened. It may still hold some that are forgotten.
	listedTasks []*task
	tasksOpened uint64
	taskTimers  schedule.Timers[*task]
	// forgetTimers has each recurring task at the time when its next token is to be forgotten.
	forgetTimers schedule.Timers[*task]
	overspent    []*events.TaskOverspent // due, and not yet recorded
	days         map[dayKey][]*day

	// shares counts each tenant's use of the capacities that all tenants share, such as MaxOpenRuns.
	shares struct{ runs, queued, tasks, tokens fair.Count }
}

func newState(settings Settings) *state {
	return &state{
		Catalog:     catalog.New(),
		settings:    settings,
		stored:      newStoredObjects(),
		disputes:    newDisputes(),
		delegations: newDelegations(),
		corrections: corrections{last: map[string]*events.CostCorrected{}},
		shared:      map[counterKey]*counter{},
		runs:        map[runKey]*run{},
		wideLabels:  wideLabels{byKey: map[wideKey]*wideLabel{}},
		unsent:      unsentCalls{byID: map[string]*request{}},
		queues:      map[counterKey]*queue{},
		queued:      map[string]*waiter{},
		approvals:   newApprovals(),
		standings:   newStandings(),
		tasks:       payment.Tasks[taskAccounts]{},
		days:        map[dayKey][]*day{},
	}
}

// Observe folds what the other services have recorded. A cleared intent joins s.waiting, unless a registry change that
// is earlier in the log has made its judgement void.
func (s *state) Observe(commit *events.Commit) error { return commit.Each(s.observe) }

func (s *state) observe(event events.Event) error {
	if err := s.Fold(event); err != nil {
		return err
	}
	s.observeForStanding(event.Data)
	switch data := event.Data.(type) {
	case *events.IntentCleared:
		if !s.Voids(&data.Call) {
			s.waiting = append(s.waiting, s.newRequest(data, event.ID))
		}
	case *events.IntentDenied:
		if !s.Voids(&data.Call) {
			s.leaveQueue(data.CallID, event.Time)
		}
	case *events.IntentClaimed:
		delete(s.unsent.byID, data.CallID)
	case *events.ApprovalEnded:
		s.approvals.observeEnd(data, s.Policy)
	case *events.KeyCreated:
		s.delegations.observeCreated(data)
	case *events.KeyRevoked:
		s.delegations.observeRevoked(data, event.Time)
	case *events.PolicyApplied:
		for key := range s.queues {
			s.planTurn(key, event.Time)
		}
	case *events.ExceptionRaised, *events.ExceptionResolved:
		if t := s.tasks.Fold(event); t != nil {
			s.scheduleForgetting(t)
		}
	case *events.TaskTokenForgotten:
		s.observeTokenForgotten(data)
	case *events.SettlementRecorded:
		s.observeSettlement(data, event)
	case *events.SettlementWithdrawn:
		s.observeWithdrawal(data, event)
	case interface{ Token() *events.TokenRef }:
		s.observeToken(data.Token(), event)
	}
	return nil
}

// Due returns the next event that the ledger must record, or nil. Warnings, extensions and timers come first, so that a
// waiting intent is decided against counters that are up to date. Old tokens are forgotten last, so that no number of
// them can delay a decision.
func (s *state) Due(now time.Time) events.Data {
	for _, due := range [...]func(*state, time.Time) events.Data{
		(*state).warn, (*state).extend, (*state).expire, (*state).closeIdleRun, (*state).lapse, (*state).giveTurn, (*state).endTask,
		(*state).nextStandingEvent, (*state).flagOverspent,
	} {
		if data := due(s, now); data != nil {
			return data
		}
	}
	if len(s.waiting) > 0 {
		return s.reserve(s.waiting[0], now)
	}
	return s.forgetToken(now)
}

// Apply folds one of the ledger's own events.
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
		s.standings.applyRunClosed(runKey{data.Tenant, data.RunID})
	case *events.StandingOpened:
		s.standings.applyOpened(data)
	case *events.StandingEnded:
		s.standings.applyEnded(data)
	case *events.TaskOpened:
		s.applyOpenedTask(event)
	case *events.TaskOverspent:
		s.applyOverspent(data)
	case *events.TaskToppedUp:
		s.applyToTask(data.TaskRef, event)
	case *events.TaskExtended:
		s.applyToTask(data.TaskRef, event)
	case *events.TaskTokenForgotten:
		s.applyToTask(data.TaskRef, event)
	case *events.TaskClosed:
		s.applyToTask(data.TaskRef, event)
	case *events.TaskForgotten:
		s.applyToTask(data.TaskRef, event)
	}
	return nil
}

// answer removes the request that an event answers from s.waiting, and passes it to apply. Requests are answered in
// order, so it is normally the first.
func (s *state) answer(ref *events.CallRef, apply func(*request)) error {
	at := slices.IndexFunc(s.waiting, func(r *request) bool { return r.CallID == ref.CallID })
	if at < 0 {
		return fmt.Errorf("the ledger answers %s, which was never cleared", ref.CallID)
	}
	answered := s.waiting[at]
	copy(s.waiting[1:], s.waiting[:at])
	s.waiting[0] = nil
	s.waiting = s.waiting[1:]
	apply(answered)
	return nil
}

// forget drops the charged calls whose retry window has passed, and the shared counters whose window is empty.
func (s *state) forget(now time.Time) {
	s.calls.forget(now)
	s.wideLabels.forget(now)
	s.unsent.forget(now)
	s.forgetEndedKeys(now)
	for entry := s.counterTimers.Due(now); entry != nil; entry = s.counterTimers.Due(now) {
		s.counterTimers.Remove(entry)
		if c := entry.Value; c.emptiesAt().After(now) {
			s.counterTimers.Add(c, c.emptiesAt())
		} else {
			delete(s.shared, c.key)
			s.valueCounters.add(c, -1)
		}
	}
}
