package reconciliation

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// entryGroup is the entries that have the same account, day and amount.
type entryGroup struct {
	// count is the number of entries, and marks the number that have each mark.
	count        tally
	marks        []markCount
	explanations []explanation
	// bookedMinor is the part of their money that is in the books, with or without a token.
	bookedMinor int64
	// unmatched holds their records that have no token, and that a better description can still replace.
	unmatched []*unmatchedRecord
	// byHand holds their records that an operator has matched, which a report that names another token can replace.
	byHand []*events.SettlementRecorded
}

type markCount struct {
	mark  string
	count tally
}

// maxMarks limits the marks that a group counts. Further ones tell no entries apart.
const maxMarks = 64

// size returns how many entries the group has at least. Entries with different values of one mark are different, even if
// no source has both.
func (g *entryGroup) size() int64 {
	size, byName := g.count.known(), map[string]int64{}
	for _, each := range g.marks {
		name, _, _ := strings.Cut(each.mark, ":")
		byName[name] += each.count.known()
		size = max(size, byName[name])
	}
	return size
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

// totalMinor returns the money of all the group's entries. It is false if that is too much to count.
func (g *entryGroup) totalMinor(booking *events.Booking) (int64, bool) {
	count := g.size()
	return count * booking.TotalMinor, count <= math.MaxInt64/max(booking.TotalMinor, 1)
}

// replaceable returns records of the group that add up to at least an amount, or all that there are, apart from another
// tenant's. It takes unexplained records first, and explained ones only if asked to. Among those it takes the smallest
// that is enough, or else the largest.
func (g *entryGroup) replaceable(minor int64, explainedToo bool, tenant string) (chosen []*unmatchedRecord) {
	amountOf := func(each *unmatchedRecord) int64 { return abs(each.Record.AmountMinor) }
	for _, explained := range []bool{false, true} {
		if minor <= 0 || (explained && !explainedToo) {
			break
		}
		var candidates []*unmatchedRecord
		for _, each := range g.unmatched {
			if isExplained(&each.Record) != explained || (each.Tenant != "" && each.Tenant != tenant) {
				continue
			}
			if amountOf(each) == minor {
				return append(chosen, each)
			}
			candidates = append(candidates, each)
		}
		slices.SortStableFunc(candidates, func(a, b *unmatchedRecord) int { return cmp.Compare(amountOf(a), amountOf(b)) })
		for minor > 0 && len(candidates) > 0 {
			at, _ := slices.BinarySearchFunc(candidates, minor, func(each *unmatchedRecord, minor int64) int { return cmp.Compare(amountOf(each), minor) })
			at = min(at, len(candidates)-1)
			chosen = append(chosen, candidates[at])
			minor -= amountOf(candidates[at])
			candidates = candidates[:at]
		}
	}
	return chosen
}
