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

	// reported holds the rails' own records that have not been booked yet, in the order of the log.
	reported   []*events.RailReported
	records    records
	exceptions exceptions
}

func newState(settings Settings) *state {
	return &state{
		Catalog:    catalog.New(),
		settings:   settings,
		tasks:      payment.Tasks[[]string]{},
		tokens:     map[string]*token{},
		records:    newRecords(),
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
	case *events.TokenIssued:
		if task := s.tasks[data.TaskRef]; task != nil {
			issued := &token{TokenIssued: data}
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

// Due returns a pending event about an exception, or else the booking of a rail's report, or else the exception for a
// missing charge. Reports come before deadlines, because a report may be the charge that would count as missing.
func (s *state) Due(now time.Time) events.Data {
	if len(s.exceptions.pending) > 0 {
		return s.exceptions.pending[0]
	}
	if len(s.reported) > 0 {
		return s.bookReport(s.reported[0])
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
	s.exceptions.forget(cutoff)

	switch data := event.Data.(type) {
	case *events.SettlementRecorded:
		s.applyRecorded(data, event.Time)
		return s.dequeueReport(data.By, &data.Record)
	case *events.SettlementRepeated:
		s.records.add(keyOf(data.Tenant, data.Rail, &data.Record), &data.Record, "", event.Time)
		return s.dequeueReport(data.By, &data.Record)
	case *events.ExceptionRaised:
		s.applyRaised(data, event.Time)
	case *events.ExceptionResolved:
		s.exceptions.applyResolved(data, event.Time)
	}
	return nil
}

// applyRecorded remembers a booked record, counts it for its token, and queues what follows from it: its own exception,
// and the resolution of those that it disproves.
func (s *state) applyRecorded(recorded *events.SettlementRecorded, now time.Time) {
	record := &recorded.Record
	exceptionID := ""
	if raised := exceptionOf(recorded, now); raised != nil {
		exceptionID = raised.ExceptionID
		s.exceptions.enqueue(raised)
	}
	if recorded.Replaces != "" {
		_, replaced := s.records.duplicates.find(record.Booking)
		s.exceptions.autoResolve(replaced.exceptionID)
	}
	s.records.add(keyOf(recorded.Tenant, recorded.Rail, record), record, exceptionID, now)

	t := s.tokens[record.Nonce]
	if t == nil || t.CallID != recorded.CallID {
		return
	}
	t.Fold(recorded)
	if u := t.useWithID(recorded.UseID); u != nil {
		u.charged = true
		u.captured = u.captured || record.UseID == u.id
		s.stopExpectingCharge(u)
	}
	s.assignEarlyCharges(t)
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
