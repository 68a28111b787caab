package reconciliation

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

// tokenReports is what the sources have reported about one token. A record is new money only if it is new in two ways:
//
//   - Its group of entries has more money for the token than any source has shown. That rules out an entry which comes
//     again, split otherwise.
//   - The token has more records of its amount on its day than any source has shown. That rules out a payment which one
//     source lists alone and another within a batch, or which both a processor and a bank report.
type tokenReports struct {
	// currency is the token's.
	currency string
	shares   []entryShare
	items    []item
}

// entryShare is a token's money in one group of entries.
type entryShare struct {
	group digest
	minor tally
}

// item counts a token's records that have the same kind and amount.
type item struct {
	itemKind
	// all counts them whatever their day, and days counts those that have one. A record without a day can so be the same
	// as one of any day.
	all  tally
	days []dayCount
	// waiting counts the records that were new in their entry, and were taken for another source's. Once that source
	// shows one more, it is booked, though its own entry is known by then.
	waiting int
}

type itemKind struct {
	minor              int64
	currency           string
	incoming, sideCost bool
}

type dayCount struct {
	day   string
	count tally
}

func (i item) known() int64 {
	var dated int64
	for _, each := range i.days {
		dated += each.count.known()
	}
	return max(i.all.known(), dated)
}

// plus returns a copy of the item with one more record.
func (i item) plus(booking *events.Booking) item {
	source := booking.Source
	if source == sourceRail { // an export of a rail's records has the same ids, so each id is one record
		source = sourceID
	}
	i.all = i.all.plus(source, 1)
	if booking.Day == "" {
		return i
	}
	i.days = slices.Clone(i.days)
	at := slices.IndexFunc(i.days, func(each dayCount) bool { return each.day == booking.Day })
	if at < 0 {
		at = len(i.days)
		i.days = append(i.days, dayCount{day: booking.Day})
	}
	i.days[at].count = i.days[at].count.plus(source, 1)
	return i
}

// kindOf goes by the payment itself, without its fee and in the token's currency, because only some sources see those.
func (r *tokenReports) kindOf(record *events.Record) itemKind {
	kind := itemKind{reportedMinor(record), record.Currency, payment.IsIncoming(&record.Settlement), payment.IsSideCost(record.Type)}
	switch {
	case record.Booking.PartMinor != 0:
	case record.OriginalCurrency == r.currency:
		kind.minor, kind.currency = record.OriginalAmountMinor, r.currency
	default:
		kind.minor = abs(payment.Principal(&record.Settlement))
	}
	return kind
}

// item returns the item that a record counts in, and its index, which is -1 if it is new.
func (r *tokenReports) item(record *events.Record) (item, int) {
	kind := r.kindOf(record)
	at := slices.IndexFunc(r.items, func(each item) bool { return each.itemKind == kind })
	if at < 0 {
		return item{itemKind: kind}, at
	}
	return r.items[at], at
}

// share returns the token's money in a record's group of entries, and its index, which is -1 if there is none.
func (r *tokenReports) share(booking *events.Booking) (entryShare, int) {
	group := groupKey(booking)
	at := slices.IndexFunc(r.shares, func(each entryShare) bool { return each.group == group })
	if at < 0 {
		return entryShare{group: group}, at
	}
	return r.shares[at], at
}

// shareRise returns how much more of a group of entries is the token's, once a source has put more down to it.
func (r *tokenReports) shareRise(booking *events.Booking, more int64) int64 {
	share, _ := r.share(booking)
	return share.minor.rise(booking.Source, more)
}

// newMinor returns how much of a record is new money. Its source has not reported it before, and covers is how much of
// it is new in its entry.
func (r *tokenReports) newMinor(record *events.Record, covers int64) int64 {
	before, _ := r.item(record)
	switch {
	case before.plus(&record.Booking).known() == before.known():
		return 0
	case covers == 0 && before.waiting > 0:
		return reportedMinor(record)
	default:
		return covers
	}
}

// add counts a record that its source has not reported before.
func (r *tokenReports) add(record *events.Record) {
	before, at := r.item(record)
	after := before.plus(&record.Booking)
	isNewItem, isNewInEntry := after.known() > before.known(), record.Booking.CoversMinor > 0 && !record.Booking.Distinct
	switch {
	case isNewInEntry && !isNewItem:
		after.waiting++
	case isNewItem && !isNewInEntry && after.waiting > 0:
		after.waiting--
	}
	r.items = replaced(r.items, at, after)
}

// addShare adds to the token's money in a record's group of entries.
func (r *tokenReports) addShare(booking *events.Booking, minor int64) {
	share, at := r.share(booking)
	share.minor = share.minor.plus(booking.Source, minor)
	r.shares = replaced(r.shares, at, share)
}

// differsFromAll reports whether the token has records in a booking's group, and each has another value of one of the
// booking's marks.
func (t *token) differsFromAll(booking *events.Booking) (differs bool) {
	for _, booked := range t.booked {
		other := &booked.Record.Booking
		if other.Entry != booking.Entry {
			continue
		}
		differs = slices.ContainsFunc(strings.Fields(booking.Marks), func(mark string) bool {
			name, _, _ := strings.Cut(mark, ":")
			return slices.ContainsFunc(strings.Fields(other.Marks), func(its string) bool { return its != mark && strings.HasPrefix(its, name+":") })
		})
		if !differs {
			return false
		}
	}
	return differs
}

// addDistinct counts a record that only its marks tell from the token's others. No source has shown them all, so they are
// counted under a source of their own. It must come before add and addShare.
func (r *tokenReports) addDistinct(record *events.Record) {
	booking := record.Booking
	booking.Source = "marks"
	counted, at := r.item(record)
	for known := counted.known(); counted.known() == known; {
		counted = counted.plus(&booking)
	}
	r.items = replaced(r.items, at, counted)
	share, _ := r.share(&booking)
	r.addShare(&booking, share.minor.known()-share.minor.of(booking.Source)+reportedMinor(record))
}

// replaced sets the element at an index, or appends it if the index is -1.
func replaced[T any](list []T, at int, element T) []T {
	if at < 0 {
		return append(list, element)
	}
	list[at] = element
	return list
}
