package issuer

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

const (
	// reportMemory outlasts a rail's own repeats. One that comes later still is passed on, and reconciliation knows it.
	reportMemory = 7 * 24 * time.Hour
	// cursorInterval is how often a poll's progress is recorded. What a restart reads again counts once.
	cursorInterval = 10 * time.Minute
)

// source is a place whose records are polled.
type source struct {
	rail    api.Rail
	account events.Account
}

var stripeSource = source{rail: api.RailCard}

type cursor struct {
	at         int64
	recordedAt time.Time
}

// reports is what the rails have told of lately, and how far they have been read.
type reports struct {
	seen    map[string]bool
	order   []report
	cursors map[source]cursor
}

type report struct {
	id string
	at time.Time
}

// begin gives a source whose cursor is a time its first.
func (r *reports) begin(of source, now time.Time) {
	if _, begun := r.cursors[of]; !begun {
		r.cursors[of] = cursor{now.Unix(), now}
	}
}

// report returns the event for a rail's record, unless it is known.
func (s *state) report(rail api.Rail, record events.Record) []events.Data {
	if s.reports.seen[record.SettlementID] || record.AmountMinor == 0 {
		return nil
	}
	return []events.Data{&events.RailReported{Rail: rail, Record: record}}
}

func (s *state) applyReported(reported *events.RailReported, now time.Time) {
	r := &s.reports
	for len(r.order) > 0 && now.Sub(r.order[0].at) > reportMemory {
		delete(r.seen, r.order[0].id)
		r.order = r.order[1:]
	}
	r.seen[reported.SettlementID], r.order = true, append(r.order, report{reported.SettlementID, now})
	if t := s.tokens[reported.Nonce]; t != nil {
		t.reported = true
	}
}

// advance returns the event for a poll's progress, if that is worth recording.
func (s *state) advance(of source, to int64, now time.Time) []events.Data {
	if last, begun := s.reports.cursors[of]; begun && (to <= last.at || now.Sub(last.recordedAt) < cursorInterval) {
		return nil
	}
	return []events.Data{&events.RailPolled{Rail: of.rail, Account: of.account, Cursor: to}}
}
