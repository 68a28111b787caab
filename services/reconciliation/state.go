// Package reconciliation holds the money that has moved against the money that was authorized, and raises an exception where they differ.
package reconciliation

import (
	"fmt"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/schedule"
)

type state struct {
	*catalog.Catalog
	settings Settings

	// tasks holds the nonces of each one's tokens, which are remembered for as long as it is.
	tasks     payment.Tasks[[]string]
	tokens    map[string]*token
	deadlines schedule.Timers[*use]

	// reported holds the rails' own records that have yet to be taken, in the order of the log.
	reported []*events.RailReported
	records  records

	exceptions exceptions
}

func newState(settings Settings) *state {
	return &state{
		Catalog: catalog.New(), settings: settings, tasks: payment.Tasks[[]string]{}, tokens: map[string]*token{},
		records: newRecords(), exceptions: exceptions{byID: map[string]*exception{}},
	}
}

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
			s.tokens[data.Nonce], task.Own = issued, append(task.Own, data.Nonce)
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

// Due takes what the rails have reported before it finds a charge missing.
func (s *state) Due(now time.Time) events.Data {
	if owed := s.exceptions.owed; len(owed) > 0 {
		return owed[0]
	}
	if len(s.reported) > 0 {
		return s.takeReport(s.reported[0])
	}
	if due := s.deadlines.Due(now); due != nil {
		return due.Value.missing()
	}
	return nil
}

func (s *state) Apply(event events.Event) error {
	s.records.forget(event.Time.Add(-s.settings.PaymentMemory))
	s.exceptions.forget(event.Time.Add(-s.settings.PaymentMemory))
	switch data := event.Data.(type) {
	case *events.SettlementRecorded:
		s.applyRecorded(data, event.Time)
		return s.answered(data.By, &data.Record)
	case *events.SettlementRepeated:
		s.records.note(recordKey(data.Tenant, data.Rail, &data.Record), &data.Record, "", event.Time)
		return s.answered(data.By, &data.Record)
	case *events.ExceptionRaised:
		s.applyRaised(data, event.Time)
	case *events.ExceptionResolved:
		s.exceptions.applyResolved(data, event.Time)
	}
	return nil
}

// answered takes a record that no operator has sent off the queue, at whose head it is.
func (s *state) answered(by events.Actor, record *events.Record) error {
	if by.KeyID != "" {
		return nil
	} else if len(s.reported) == 0 || s.reported[0].SettlementID != record.SettlementID {
		return fmt.Errorf("reconciliation takes %s, whose turn it is not", record.SettlementID)
	}
	s.reported[0], s.reported = nil, s.reported[1:]
	return nil
}
