package projection

import (
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// batch holds the rows that a sequence of commits gives. The rows depend only on those commits and the registry's state,
// so the projection can resume at any position without reading earlier rows.
type batch struct {
	events, approvals, payments []eventRow
	calls                       []*callRow
	callsByID                   map[string]*callRow
	keys                        []keyRow

	// The fields below cover all of the batch's commits, including those whose rows takeFinished has removed.

	// bytes is the size of the commits, and takenBytes what it was at the last call of takeFinished.
	bytes, takenBytes int
	// lastCommit is nil for a batch without commits.
	lastCommit *events.Commit
	counts     eventCounts
}

// eventRow is a row of event_rows, approval_rows or payment_rows.
type eventRow struct {
	commit *events.Commit
	// ordinal is the event's index in its commit.
	ordinal int
	event   *events.Event
	// void is true for a judgement that a change of the registry overtook, and for a refusal that is not a decision.
	void bool
}

// placeOf returns an event's place: one number that orders all events of the log, with the commit's position in the
// high bits and the event's ordinal in the low 16. No event has place 0. SQL recovers the position with
// bitShiftRight(place, 16).
func placeOf(commit *events.Commit, ordinal int) uint64 {
	return commit.Position<<16 | uint64(ordinal)
}

// add adds the rows of the log's next commit, and folds the commit into the registry.
func (b *batch) add(commit *events.Commit, registry *catalog.Catalog) error {
	decoded, err := commit.Events()
	if err != nil {
		return err
	}
	for ordinal, event := range decoded {
		row := eventRow{commit: commit, ordinal: ordinal, event: &decoded[ordinal]}
		ref := events.RefOf(event.Data)
		place := placeOf(commit, ordinal)
		switch {
		case isPaymentEvent(event.Data):
			b.payments = append(b.payments, row)
			b.counts.payments++
			if _, closesToken := event.Data.(*events.TokenClosed); closesToken {
				b.callRowFor(ref, place).closePurchase(place)
			}
		case ref.CallID != "":
			row.void = b.callRowFor(ref, place).fold(event, place, registry)
		default:
			if err := b.foldRegistry(event, registry); err != nil {
				return err
			}
		}
		b.events = append(b.events, row)
		b.counts.events++
		if approvalIDOf(event.Data) != "" {
			b.approvals = append(b.approvals, row)
			b.counts.approvals++
		}
	}
	b.bytes += len(commit.Bytes)
	b.lastCommit = commit
	return nil
}

// callRowFor returns the row of a call, which it creates if needed, and counts the event at a place as part of that row.
func (b *batch) callRowFor(ref *events.CallRef, place uint64) *callRow {
	row := b.callsByID[ref.CallID]
	if row == nil {
		const usualEvents = 3 // Cleared, reserved and settled.
		row = &callRow{ref: ref, places: make([]uint64, 0, usualEvents)}
		b.addCall(row)
	}
	row.places = append(row.places, place)
	b.counts.calls++
	return row
}

func (b *batch) addCall(row *callRow) {
	if b.callsByID == nil {
		b.callsByID = map[string]*callRow{}
	}
	b.callsByID[row.ref.CallID] = row
	b.calls = append(b.calls, row)
}

// takeFinished moves the rows into a new batch, which it returns. It keeps back the rows of calls that are cleared and
// wait for the ledger's answer, since that usually comes in the next commit and can share the row. A later event of a
// call whose row was taken starts another row, which ClickHouse merges with the first.
func (b *batch) takeFinished() *batch {
	taken := *b
	*b = batch{bytes: b.bytes, takenBytes: b.bytes, lastCommit: b.lastCommit, counts: b.counts, callsByID: b.callsByID}
	clear(b.callsByID)
	finished := taken.calls[:0]
	for _, row := range taken.calls {
		if row.judgementPlace > row.verdictPlace {
			b.addCall(row)
		} else {
			finished = append(finished, row)
		}
	}
	taken.calls = finished
	return &taken
}

// advance returns the progress once the batch is stored. The batch must have a commit.
func (b *batch) advance(at progress) progress {
	at.position = b.lastCommit.Position
	at.hash = b.lastCommit.Hash.String()
	at.counts.events += b.counts.events
	at.counts.calls += b.counts.calls
	at.counts.approvals += b.counts.approvals
	at.counts.payments += b.counts.payments
	return at
}

// approvalIDOf returns the id of the approval that an event opens or belongs to, or "" if there is none.
func approvalIDOf(data events.Data) string {
	switch data := data.(type) {
	case *events.IntentDismissed:
		// This event names an approval, but can be about any call that waited for it, and not only the one that opened
		// it.
		return ""
	case interface{ Approval() *events.ApprovalRef }:
		return data.Approval().ApprovalID
	case *events.BudgetDeferred:
		if data.Opens != nil {
			return data.ApprovalID
		}
	}
	return ""
}

// isPaymentEvent reports whether an event belongs in payment_rows: it is about a token, a settlement or an exception, or
// it closes a month.
func isPaymentEvent(data events.Data) bool {
	switch data.(type) {
	case interface{ Token() *events.TokenRef }, *events.SettlementRecorded, *events.SettlementWithdrawn,
		*events.ExceptionRaised, *events.ExceptionResolved, *events.MonthClosed:
		return true
	default:
		return false
	}
}
