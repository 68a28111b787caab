package reconciliation

import (
	"math"
	"slices"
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
	// seen holds each entry that a source has reported, and how much of it the source has put down to each token, or
	// has explained.
	seen map[digest]int64
	// unmatched holds the records without a token by keyOf, and unmatchedOrder holds them oldest first.
	unmatched      map[digest]*unmatchedRecord
	unmatchedOrder []*unmatchedRecord
}

// entryGroup is the entries that have the same account, day and amount.
type entryGroup struct {
	// count is the number of entries.
	count        tally
	explanations []explanation
	// bookedMinor is the part of their money that is in the books, with or without a token.
	bookedMinor int64
	// unmatched holds their records that have no token, and that a better description can still replace.
	unmatched []*unmatchedRecord
}

// explanation is the money of a group that has no token, and that reports give one type, such as fee.
type explanation struct {
	kind api.SettlementType
	// rule is that of the last other_debit.
	rule  string
	minor tally
	// bookedMinor is how much of it is in the books. That is less while tokens take up the entries that are known.
	bookedMinor int64
}

func (e explanation) owedMinor() int64 { return max(e.minor.known()-e.bookedMinor, 0) }

// explanation returns the group's money of a type, and its index, which is -1 if there is none.
func (g *entryGroup) explanation(kind api.SettlementType) (explanation, int) {
	at := slices.IndexFunc(g.explanations, func(each explanation) bool { return each.kind == kind })
	if at < 0 {
		return explanation{kind: kind}, at
	}
	return g.explanations[at], at
}

// change alters the group's money of a type. It leaves alone any copy of the group.
func (g *entryGroup) change(kind api.SettlementType, alter func(*explanation)) {
	changed, at := g.explanation(kind)
	alter(&changed)
	g.explanations = replaced(slices.Clone(g.explanations), at, changed)
}

// addBooked counts a record without a token as booked, or with the sign -1, as no longer booked.
func (g *entryGroup) addBooked(record *events.Record, sign int64) {
	minor := sign * abs(record.AmountMinor)
	g.bookedMinor = money.Add(g.bookedMinor, minor)
	if isExplained(record) {
		g.change(record.Type, func(e *explanation) { e.bookedMinor += minor })
	}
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

// isNew reports whether a record's source has not reported its entry before.
func (e *entries) isNew(booking *events.Booking) bool {
	_, seen := e.seen[seenKey(booking, "")]
	return !seen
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
	e.seen[seenKey(booking, "")] = 0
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

// totalMinor returns the money of all the group's entries. It is false if that is too much to count.
func (g *entryGroup) totalMinor(booking *events.Booking) (int64, bool) {
	count := g.count.known()
	return count * booking.TotalMinor, count <= math.MaxInt64/max(booking.TotalMinor, 1)
}

// replaceable returns records of the group that add up to at least an amount, or all that there are. It takes
// unexplained records first, and explained ones only if asked to. Among those it takes the smallest that is enough.
func (g *entryGroup) replaceable(minor int64, explainedToo bool) (chosen []*unmatchedRecord) {
	var total int64
	for _, explained := range []bool{false, true} {
		for total < minor && (explainedToo || !explained) {
			best := g.bestFit(minor-total, explained, chosen)
			if best == nil {
				break
			}
			chosen = append(chosen, best)
			total += abs(best.Record.AmountMinor)
		}
	}
	return chosen
}

// bestFit returns the smallest record that has at least an amount, or else the largest, or nil.
func (g *entryGroup) bestFit(minor int64, explained bool, taken []*unmatchedRecord) (best *unmatchedRecord) {
	var bestMinor int64
	for _, each := range g.unmatched {
		if isExplained(&each.Record) != explained || slices.Contains(taken, each) {
			continue
		}
		amount := abs(each.Record.AmountMinor)
		if amount == minor {
			return each
		}
		if (bestMinor < minor && amount > bestMinor) || (amount > minor && amount < bestMinor) {
			best, bestMinor = each, amount
		}
	}
	return best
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

// withdraw drops a record that has no token. Its money can be booked again, unless it never moved.
func (e *entries) withdraw(withdrawn *events.SettlementWithdrawn) {
	found := e.unmatched[keyOf(withdrawn.Tenant, withdrawn.Rail, &withdrawn.Record)]
	if found == nil {
		return
	}
	if group := e.groups[found.group]; group != nil && withdrawn.Cause != events.ReportedTwice {
		group.addBooked(&found.Record, -1)
	}
	e.drop(found)
}

func (e *entries) drop(record *unmatchedRecord) {
	if key := keyOf(record.Tenant, record.Rail, &record.Record); e.unmatched[key] == record {
		delete(e.unmatched, key)
	}
	if group := e.groups[record.group]; group != nil {
		group.unmatched = without(group.unmatched, slices.Index(group.unmatched, record))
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
		e.unmatchedOrder = without(e.unmatchedOrder, 0)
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

// without removes an element from a queue. It moves the elements before it, which are few, and not those after it.
func without[T any](queue []T, at int) []T {
	copy(queue[1:], queue[:at])
	clear(queue[:1])
	return queue[1:]
}
