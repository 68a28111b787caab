package reconciliation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

const (
	// maxEntries limits the entries that are remembered. None is ever forgotten, since a file can be imported again at
	// any time.
	//remit:limit Reconciliation | count | Imported entries, over all time | Imports are refused, but a rail's own reports are booked
	maxEntries = 20_000_000
	// maxUnmatched limits the records without a token that can still be replaced or matched by hand.
	//remit:limit Reconciliation | count | Records without a token that can still be matched or replaced | The oldest stay as they are
	maxUnmatched = 250_000
)

// entries counts the money that has moved on an account, however often and in whatever words it is reported.
//
// Entries with the same account, day and amount form a group. The reports show how many entries the group has, and so
// how much money. Exactly that much is booked: first to the tokens that any report names, then to what any report
// explains as a fee or a rule's debit, and the rest as unexplained. A better description replaces a worse one.
type entries struct {
	groups map[digest]*entryGroup
	// seen holds what each source has said of each entry, by seenKey. Under a token's nonce or a type, it has how much
	// of the entry the source has put down to that. Under no label, or under a mark, only the key's presence counts.
	seen map[digest]int64
	// sentFor holds the tenant that each entry was first sent for by a key without a tenant, by the entry's hash.
	sentFor map[digest]string
	// unmatched holds the records without a token by keyOf, and unmatchedOrder holds them oldest first.
	unmatched      map[digest]*unmatchedRecord
	unmatchedOrder []*unmatchedRecord
}

// unmatchedRecord is a booked record that has no token.
type unmatchedRecord struct {
	// The event is nil once the record has been withdrawn or forgotten.
	*events.SettlementRecorded
	// group is zero for a rail's report.
	group digest
	// addedAt is a Unix time.
	addedAt int64
}

func groupKey(booking *events.Booking) digest { return digestOf(booking.Tenant, booking.Entry) }

// seenKey returns the key in entries.seen of a record's entry, or with a label, of the entry's money that has that
// label. The label is a token's nonce, or the type of an explained record.
func seenKey(booking *events.Booking, label string) digest {
	return digestOf(booking.Tenant, booking.Entry, booking.Source, booking.ID, label)
}

// isExplained reports whether a record that has no token says what its money is for.
func isExplained(record *events.Record) bool {
	return payment.IsSideCost(record.Type) || record.Type == api.OtherDebit
}

// tenantOf returns the tenant under which to count an entry that a key without a tenant has sent. Such a key may name the
// tenant in one import and not in another, and the entry stays where it first came.
func (e *entries) tenantOf(booking *events.Booking) string {
	switch {
	case e.groups[groupKey(booking)] != nil:
		return booking.Tenant
	case e.groups[groupKey(&events.Booking{Entry: booking.Entry})] != nil:
		return ""
	default:
		return cmp.Or(booking.Tenant, e.sentFor[digestOf(booking.Entry)])
	}
}

// isNew reports whether a record's source has not reported its entry before.
func (e *entries) isNew(booking *events.Booking) bool {
	_, seen := e.seen[seenKey(booking, "")]
	return !seen
}

// newMarks returns the marks that a record's source has not given its entry before.
func (e *entries) newMarks(booking *events.Booking) []string {
	return slices.DeleteFunc(strings.Fields(booking.Marks), func(mark string) bool {
		_, seen := e.seen[seenKey(booking, mark)]
		return seen
	})
}

// groupWith returns a copy of a record's group in which the record's entry is counted.
func (e *entries) groupWith(booking *events.Booking) entryGroup {
	var group entryGroup
	if known := e.groups[groupKey(booking)]; known != nil {
		group = *known
	}
	if e.isNew(booking) {
		group.count = group.count.plus(booking.Source, 1)
	}
	for _, mark := range e.newMarks(booking) {
		at := slices.IndexFunc(group.marks, func(each markCount) bool { return each.mark == mark })
		var count tally
		if at >= 0 {
			count = group.marks[at].count
		} else if len(group.marks) == maxMarks {
			continue
		}
		group.marks = replaced(slices.Clone(group.marks), at, markCount{mark, count.plus(booking.Source, 1)})
	}
	return group
}

// unseenMinor returns how much of a record's amount its source has not given this label before.
func (e *entries) unseenMinor(record *events.Record, label string) int64 {
	return min(max(record.Booking.ThroughMinor-e.seen[seenKey(&record.Booking, label)], 0), reportedMinor(record))
}

// isNewFor reports whether a record's source has not reported it for its token before. One file can reach a token in
// two ways: sent for the token's tenant, or for none.
func (e *entries) isNewFor(t *token, record events.Record) bool {
	for _, tenant := range []string{"", t.Tenant} {
		record.Booking.Tenant = tenant
		if e.unseenMinor(&record, t.Nonce) == 0 {
			return false
		}
	}
	return true
}

// see notes that a record's source has given its money a label, and returns what unseenMinor did.
func (e *entries) see(record *events.Record, label string) int64 {
	unseen := e.unseenMinor(record, label)
	if unseen > 0 {
		e.seen[seenKey(&record.Booking, label)] = record.Booking.ThroughMinor
	}
	return unseen
}

// add counts the entry of a record, whether that is booked or a repeat.
func (e *entries) add(record *events.Record) {
	booking := &record.Booking
	group := e.groupWith(booking)
	for _, label := range append(strings.Fields(booking.Marks), "") {
		e.seen[seenKey(booking, label)] = 0
	}
	group.bookedMinor = money.Sum(group.bookedMinor, booking.CoversMinor)
	e.groups[groupKey(booking)] = &group
}

// explain counts the money of a record that has no token as explained, if the record does explain it.
func (e *entries) explain(record *events.Record, rule string) {
	if isExplained(record) {
		e.groups[groupKey(&record.Booking)].change(record.Type, func(explained *explanation) {
			explained.minor = explained.minor.plus(record.Booking.Source, e.see(record, string(record.Type)))
			explained.rule = rule
		})
	}
}

// addUnmatched keeps a booked record that has no token. Its entry must have been added.
func (e *entries) addUnmatched(recorded *events.SettlementRecorded, now time.Time) {
	added := &unmatchedRecord{SettlementRecorded: recorded, addedAt: now.Unix()}
	if booking := &recorded.Record.Booking; booking.Entry != "" {
		added.group = groupKey(booking)
		group := e.groups[added.group]
		group.addBooked(&recorded.Record, 1)
		group.unmatched = append(group.unmatched, added)
	}
	e.unmatched[keyOf(recorded.Tenant, recorded.Rail, &recorded.Record)] = added
	e.unmatchedOrder = append(e.unmatchedOrder, added)
}

// addByHand keeps a record that an operator has matched.
func (e *entries) addByHand(recorded *events.SettlementRecorded) {
	if group := e.groups[groupKey(&recorded.Record.Booking)]; group != nil {
		group.byHand = append(slices.Clip(group.byHand), recorded)
	}
}

// withdrawByHand drops such a record. If it was another token's, its money is free for that one.
func (e *entries) withdrawByHand(withdrawn *events.SettlementWithdrawn) {
	group := e.groups[groupKey(&withdrawn.Record.Booking)]
	if group == nil {
		return
	}
	group.byHand = slices.DeleteFunc(slices.Clone(group.byHand), func(each *events.SettlementRecorded) bool {
		return each.Record.SettlementID == withdrawn.Record.SettlementID
	})
	if withdrawn.Cause == events.Mismatched {
		group.bookedMinor -= withdrawn.Record.AmountMinor
	}
}

// withdraw drops a record that has no token. If another report of its entry takes its place, its money is free for that.
func (e *entries) withdraw(withdrawn *events.SettlementWithdrawn) {
	isReplaced := withdrawn.Cause == events.MatchedByHand || (withdrawn.Cause == events.Superseded && withdrawn.By.KeyID != "")
	if group := e.groups[groupKey(&withdrawn.Record.Booking)]; group != nil && isReplaced {
		group.addBooked(&withdrawn.Record, -1)
	}
	if found := e.unmatched[keyOf(withdrawn.Tenant, withdrawn.Rail, &withdrawn.Record)]; found != nil {
		e.drop(found)
	}
}

func (e *entries) drop(record *unmatchedRecord) {
	if key := keyOf(record.Tenant, record.Rail, &record.Record); e.unmatched[key] == record {
		delete(e.unmatched, key)
	}
	if group := e.groups[record.group]; group != nil {
		group.unmatched = dequeued(group.unmatched, slices.Index(group.unmatched, record))
	}
	record.SettlementRecorded = nil
}

// forget leaves as they are the records without a token that were added before a time, or that are too many. One whose
// exception is open is kept past that time, so that it can be matched by hand.
func (e *entries) forget(before time.Time, now time.Time, isOpen func(exceptionID string) bool) {
	for len(e.unmatchedOrder) > 0 {
		oldest := e.unmatchedOrder[0]
		tooMany := len(e.unmatchedOrder) > maxUnmatched
		if oldest.addedAt >= before.Unix() && !tooMany {
			return
		}
		e.unmatchedOrder = dequeued(e.unmatchedOrder, 0)
		switch {
		case oldest.SettlementRecorded == nil:
		case isOpen(oldest.ExceptionID) && !tooMany:
			oldest.addedAt = now.Unix()
			e.unmatchedOrder = append(e.unmatchedOrder, oldest)
		default:
			e.drop(oldest)
		}
	}
}

// dequeued returns a queue without one of its elements. It moves the elements before it, which are few, and not those after it.
func dequeued[T any](queue []T, at int) []T {
	copy(queue[1:], queue[:at])
	clear(queue[:1])
	return queue[1:]
}
