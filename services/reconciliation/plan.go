package reconciliation

import (
	"fmt"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// bookingPlan collects the events for one record.
type bookingPlan struct {
	*state
	sender
	record *incoming
	// group is a copy of the record's group of entries, as it will be after the events so far. totalMinor is its money.
	group      entryGroup
	totalMinor int64
	// coversMinor is for the Booking of the record's event.
	coversMinor int64
	events      []events.Data
	// isCounted is true once an event has the record itself.
	isCounted bool
}

// roomMinor returns the group's money that is not booked.
func (p *bookingPlan) roomMinor() int64 { return p.totalMinor - p.group.bookedMinor }

func (p *bookingPlan) bookToToken(t *token) {
	record := &p.record.Record
	unseen := p.entries.unseenMinor(record, t.Nonce)
	p.coversMinor = t.reports.shareRise(&record.Booking, unseen)
	if p.coversMinor == 0 && p.roomMinor() >= reportedMinor(record) && t.differsFromAll(&record.Booking) {
		p.coversMinor = reportedMinor(record)
		p.group.bookedMinor += p.coversMinor
		recorded := p.judge(p.sender, p.record, t)
		recorded.Record.Booking.Distinct = true
		p.add(recorded)
		return
	}
	if p.coversMinor < reportedMinor(record) { // this source may include a fee that another has listed apart
		fees, _ := p.group.explanation(api.Fee)
		p.coversMinor = max(p.coversMinor-fees.bookedMinor, 0)
	}
	p.makeRoom(p.coversMinor, true)
	p.undoMismatch(t)
	p.group.bookedMinor += p.coversMinor

	if minor := t.reports.newMinor(record, p.coversMinor); minor > 0 && p.entries.isNewFor(t, *record) {
		p.add(p.judge(p.sender, p.partOf(minor), t))
		return
	}
	isNew := p.entries.isNewFor(t, *record)
	if unseen > 0 {
		p.repeat()
	}
	p.events = append(p.events, p.restate(p.sender, p.record, t, isNew)...)
}

func (p *bookingPlan) bookWithoutToken() {
	record := &p.record.Record
	minor, unseen := reportedMinor(record), int64(0)
	if isExplained(record) {
		unseen = p.entries.unseenMinor(record, string(record.Type))
		p.group.change(record.Type, func(explained *explanation) {
			explained.minor = explained.minor.plus(record.Booking.Source, unseen)
			minor = min(minor, explained.owedMinor())
		})
		p.makeRoom(minor, false)
		minor = min(minor, p.roomMinor())
	} else {
		p.makeRoomForTask()
		room := p.roomMinor()
		for _, explained := range p.group.explanations {
			room -= explained.owedMinor()
		}
		minor = min(minor, room)
	}

	if minor > 0 {
		part := p.partOf(minor)
		if recorded, _ := p.attribute(p.sender, part); p.entries.unmatched[keyOf(recorded.Tenant, recorded.Rail, record)] != nil {
			part.SettlementID = p.restID() // two records in the books must not share an id
		}
		p.group.addBooked(&part.Record, 1)
		p.add(p.judge(p.sender, part, nil))
	} else if unseen > 0 {
		p.repeat()
	}
}

// bookRemainder books the group's money that no record has. There is some after a record was replaced by smaller ones,
// or when a report was taken for a repeat, and a later one shows that there is one more entry.
func (p *bookingPlan) bookRemainder() {
	unexplained := api.Charge
	if payment.IsIncoming(&p.record.Settlement) {
		unexplained = api.Credit
	}
	for _, explained := range p.group.explanations {
		p.bookRest(explained.kind, explained.rule, min(explained.owedMinor(), p.roomMinor()))
	}
	p.bookRest(unexplained, "", p.roomMinor())
}

func (p *bookingPlan) bookRest(kind api.SettlementType, rule string, minor int64) {
	if minor <= 0 {
		return
	}
	record := &p.record.Record
	rest := incoming{rule: rule, Record: events.Record{DateOnly: record.DateOnly, Booking: record.Booking, Settlement: api.Settlement{
		Type: kind, AmountMinor: minor, Currency: record.Currency, ChargedAt: record.ChargedAt,
		SettlementID: p.restID(),
	}}}
	rest.Booking.ThroughMinor = 0 // no source has reported it
	if payment.IsSideCost(kind) && payment.IsIncoming(&record.Settlement) {
		rest.AmountMinor = -minor
	}
	p.group.addBooked(&rest.Record, 1)
	p.events = append(p.events, p.judge(p.sender, &rest, nil))
}

// restID returns a new settlement id that starts with the record's.
func (p *bookingPlan) restID() string {
	// The first number grows with each plan that books anything, and the second within a plan.
	return fmt.Sprintf("%.100s/rest-%d-%d", p.record.SettlementID, p.recorded, len(p.events))
}

// makeRoom withdraws records without a token until the group has an amount that is not booked, or none is left.
func (p *bookingPlan) makeRoom(minor int64, explainedToo bool) {
	if minor == 0 {
		return
	}
	recorded, _ := p.attribute(p.sender, p.record)
	for _, each := range p.group.replaceable(minor-p.roomMinor(), explainedToo, recorded.Tenant) {
		p.withdraw(each)
	}
}

// undoMismatch withdraws a record that an operator has matched to another token, if the group has no other entry that
// could be this token's.
func (p *bookingPlan) undoMismatch(t *token) {
	at := slices.IndexFunc(p.group.byHand, func(each *events.SettlementRecorded) bool {
		return each.Record.Nonce != t.Nonce && each.Tenant == t.Tenant && each.Record.AmountMinor == p.coversMinor
	})
	if at >= 0 && p.roomMinor() < p.coversMinor {
		p.group.bookedMinor -= p.coversMinor
		p.events = append(p.events, withdrawal(p.group.byHand[at], p.by, events.Mismatched))
	}
}

// makeRoomForTask withdraws an unexplained record that has no task, if a new report of the same money names one.
func (p *bookingPlan) makeRoomForTask() {
	record := &p.record.Record
	recorded, _ := p.attribute(p.sender, p.record)
	if p.taskOf(recorded) == nil || p.roomMinor() > 0 || !p.entries.isNew(&record.Booking) {
		return
	}
	hasTask := func(each *unmatchedRecord) bool { return each.TaskID == record.TaskID }
	lacksTask := func(each *unmatchedRecord) bool {
		return each.TaskID == "" && each.Record.Type == record.Type && each.Record.AmountMinor == record.AmountMinor &&
			policy.IsUnsetOr(each.Tenant, recorded.Tenant)
	}
	if at := slices.IndexFunc(p.group.unmatched, lacksTask); at >= 0 && !slices.ContainsFunc(p.group.unmatched, hasTask) {
		p.withdraw(p.group.unmatched[at])
	}
}

func (p *bookingPlan) withdraw(replaced *unmatchedRecord) {
	p.group.addBooked(&replaced.Record, -1)
	p.events = append(p.events, withdrawal(replaced.SettlementRecorded, p.by, events.Superseded))
}

// partOf returns the record, or if only some of its amount is new, a record of that much.
func (p *bookingPlan) partOf(minor int64) *incoming {
	part := *p.record
	if reported := reportedMinor(&part.Record); minor < reported {
		part.Booking.PartMinor = reported
		part.AmountMinor = minor * (part.AmountMinor / reported)
		part.OriginalAmountMinor = proportion(part.OriginalAmountMinor, minor, reported)
		part.FeeMinor = 0
	}
	return &part
}

func (p *bookingPlan) add(recorded *events.SettlementRecorded) {
	recorded.Record.Booking.CoversMinor = p.coversMinor
	p.events = append(p.events, recorded)
	p.isCounted = true
}

func (p *bookingPlan) repeat() {
	recorded, _ := p.attribute(p.sender, p.record)
	recorded.Record.Booking.CoversMinor = p.coversMinor
	p.events = append(p.events, repeated(recorded))
	p.isCounted = true
}
