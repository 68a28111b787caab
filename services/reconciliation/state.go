package reconciliation

import (
	"fmt"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/schedule"
)

// state is reconciliation's fold of the log. It implements runner.Writer.
type state struct {
	*catalog.Catalog
	settings Settings

	// tasks holds each task with the nonces of its tokens, which are remembered for as long as the task is.
	tasks  payment.Tasks[[]string]
	tokens map[string]*token // by nonce
	// deadlines holds each use that has no charge yet, at the time when its charge counts as missing.
	deadlines schedule.Timers[*use]
	// refundsDue holds the tokens whose refund_above_charge must be raised or resolved.
	refundsDue schedule.Timers[*token]

	// reported holds the rails' own records that have not been booked yet, in the order of the log.
	reported []*events.RailReported
	// recorded counts the settlement.recorded events.
	recorded   uint64
	records    records
	entries    entries
	lastStored storedEntry
	exceptions exceptions
}

// task is a task with the nonces of its tokens.
type task = payment.Task[[]string]

func newState(settings Settings) *state {
	return &state{
		Catalog:  catalog.New(),
		settings: settings,
		tasks:    payment.Tasks[[]string]{},
		tokens:   map[string]*token{},
		records:  records{known: map[digest]recordContent{}, forgottenThrough: map[tenantRail]time.Time{}},
		entries: entries{
			groups: map[digest]*entryGroup{}, seen: map[digest]int64{}, sentFor: map[digest]string{}, unmatched: map[digest]*unmatchedRecord{},
		},
		exceptions: exceptions{byID: map[string]*exception{}},
	}
}

// Observe folds the events of the other services.
func (s *state) Observe(commit *events.Commit) error { return commit.Each(s.observe) }

func (s *state) observe(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.TaskOpened:
		s.tasks.Fold(event)
	case *events.TaskForgotten:
		if task := s.tasks.Fold(event); task != nil {
			s.forgetTokens(task.Own)
		}
	case *events.TaskTokenForgotten:
		if task := s.tasks[data.TaskRef]; task != nil && s.tokens[data.Nonce] != nil {
			task.Own = payment.WithoutToken(task.Own, data.Nonce)
			s.forgetTokens([]string{data.Nonce})
		}
	case *events.TokenIssued:
		if task := s.tasks[data.TaskRef]; task != nil {
			issued := &token{TokenIssued: data, reports: tokenReports{currency: data.Currency}}
			issued.Fold(data)
			s.tokens[data.Nonce] = issued
			task.Own = append(task.Own, data.Nonce)
		}
	case *events.RailReported:
		s.reported = append(s.reported, data)
	case interface{ Token() *events.TokenRef }:
		if t := s.tokens[data.Token().Nonce]; t != nil {
			s.observeToken(t, event)
		}
	default:
		return s.Fold(event)
	}
	return nil
}

// Due returns a pending event about an exception, or else the booking of a rail's report, or else an exception about a
// token. Reports come before those, because a report may be the charge that would count as missing.
func (s *state) Due(now time.Time) events.Data {
	if len(s.exceptions.pending) > 0 {
		return s.exceptions.pending[0]
	}
	if len(s.reported) > 0 {
		return s.bookReport(s.reported[0], now)
	}
	if due := s.refundsDue.Due(now); due != nil {
		return due.Value.refundEvent()
	}
	if due := s.deadlines.Due(now); due != nil {
		return due.Value.missingCharge()
	}
	return nil
}

// Apply folds one of reconciliation's own events. It first forgets what is older than the payment memory. That goes by
// the event's time, so a replay forgets at the same points.
func (s *state) Apply(event events.Event) error {
	cutoff := event.Time.Add(-s.settings.PaymentMemory)
	s.records.forget(cutoff)
	s.entries.forget(cutoff, event.Time, s.exceptions.isOpen)
	s.exceptions.forget(cutoff)

	switch data := event.Data.(type) {
	case *events.SettlementRecorded:
		s.applyReport(data, data, event.Time)
		return s.dequeueReport(data.By, &data.Record)
	case *events.SettlementRepeated:
		s.applyReport(data, &events.SettlementRecorded{By: data.By, Rail: data.Rail, Record: data.Record, Tenant: data.Tenant}, event.Time)
		return s.dequeueReport(data.By, &data.Record)
	case *events.SettlementWithdrawn:
		s.applySettlement(data, event.Time)
	case *events.ExceptionRaised:
		s.applyRaised(data, event.Time)
	case *events.ExceptionResolved:
		if s.exceptions.applyResolved(data, event.Time) {
			s.applyRefundException(s.exceptions.byID[data.ExceptionID])
		}
	}
	return nil
}

// applyReport folds a settlement.recorded or a settlement.repeated, whose content is given as report.
func (s *state) applyReport(data events.Data, report *events.SettlementRecorded, now time.Time) {
	if report.Record.Booking.Source != "" {
		s.applySettlement(data, now)
		return
	}
	_, isBooked := data.(*events.SettlementRecorded)
	for _, upgraded := range s.upgrade(report, isBooked, now) {
		s.applySettlement(upgraded, now)
	}
}

// dequeueReport removes a rail's report from the head of the queue, once its event is applied. It does nothing for a
// record that an operator has sent.
func (s *state) dequeueReport(by events.Actor, record *events.Record) error {
	if by.KeyID != "" {
		return nil
	}
	if len(s.reported) == 0 || s.reported[0].SettlementID != record.SettlementID {
		return fmt.Errorf("the record %s is booked, but is not the oldest that a rail has reported", record.SettlementID)
	}
	s.reported[0] = nil
	s.reported = s.reported[1:]
	return nil
}

// applyRaised opens an exception. A missing charge resolves itself at once if its use has been charged or voided, which
// happens when the log holds the end of the use before this event, and the service had not read it yet.
func (s *state) applyRaised(raised *events.ExceptionRaised, now time.Time) {
	s.exceptions.applyRaised(raised, now)
	s.applyRefundException(s.exceptions.byID[raised.ExceptionID])
	t := s.tokens[raised.Nonce]
	if t == nil || raised.Kind != api.MissingCharge {
		return
	}
	u := t.useWithID(raised.UseID)
	if u == nil || u.charged {
		s.exceptions.autoResolve(raised.ExceptionID)
		return
	}
	s.deadlines.Remove(u.deadline)
	u.deadline = nil
}
