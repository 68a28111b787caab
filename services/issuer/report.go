package issuer

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// reportMemory is how long the id of a reported record is remembered. It is longer than a rail keeps redelivering. A
// repeat that comes later still is reported again, and reconciliation recognizes it.
const reportMemory = 7 * 24 * time.Hour

// reports remembers which records the rails have reported recently, so that polls and redelivered webhooks do not fill
// the log with repeats.
type reports struct {
	seen  map[string]bool // by settlement id
	order []report        // oldest first
}

type report struct {
	settlementID string
	at           time.Time
}

// IsReported implements rail.View.
func (s *state) IsReported(settlementID string) bool { return s.reports.seen[settlementID] }

// Report implements rail.View.
func (s *state) Report(name api.Rail, record events.Record) []events.Data {
	if s.IsReported(record.SettlementID) || record.AmountMinor == 0 {
		return nil
	}
	return []events.Data{&events.RailReported{Rail: name, Record: record}}
}

func (s *state) applyReported(reported *events.RailReported, now time.Time) {
	r := &s.reports
	for len(r.order) > 0 && now.Sub(r.order[0].at) > reportMemory {
		delete(r.seen, r.order[0].settlementID)
		r.order = r.order[1:]
	}
	r.seen[reported.SettlementID] = true
	r.order = append(r.order, report{settlementID: reported.SettlementID, at: now})
	if t := s.tokens[reported.Nonce]; t != nil {
		t.Reported = true
		if use := t.FindUse(reported.UseID); use != nil {
			use.Reported = true
		}
	}
}
