package reconciliation

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"strconv"
	"time"

	"github.com/remit-gateway/remit/events"
)

// duplicateIndex pairs a bank's two reports of one booking, so that it counts once: the notification (camt.054) and the
// statement (camt.053). The two share no id that every bank gives, so they are paired by their content. Pairing is one
// to one: two equal charges that are in both reports count as two, and neither as one nor as four.
//
// A report is made of entries, and an entry may list several items. One report can give as a lump sum what the other
// gives item by item. The items then replace the lump sum.
type duplicateIndex struct {
	// unpaired holds the bookings that only one kind of report has had, oldest first. A booking that is paired through
	// one of its fingerprints stays in the list of the other until it reaches the head, so a head is never paired.
	unpaired map[fingerprint][]*bookingReport
	// order holds all bookings, oldest first.
	order []*bookingReport
}

// fingerprint identifies a booking's content together with the form in which it was reported. Zero means none.
type fingerprint uint64

// fingerprintOf combines one of the hashes of an events.Booking with the kind of report, and with whether the booking
// is a lump sum.
func fingerprintOf(hash string, notified, isLump bool) fingerprint {
	if hash == "" {
		return 0
	}
	input := strconv.AppendBool([]byte(hash), notified)
	input = strconv.AppendBool(input, isLump)
	sum := sha256.Sum256(input)
	return fingerprint(binary.BigEndian.Uint64(sum[:]))
}

// bookingReport is one report of a booking, which waits for the other.
type bookingReport struct {
	// item is its fingerprint as an item, which a lump sum lacks. entry is the fingerprint of its whole entry, which
	// only the first record of an entry has.
	item, entry fingerprint
	// lump is set for an entry that has neither items nor a reference.
	lump *lumpSum
	// addedAt is a Unix time.
	addedAt uint32
	paired  bool
}

// lumpSum names the record of a lump sum and the exception that it raised, which its items will resolve.
type lumpSum struct{ settlementID, exceptionID string }

// counterpart returns the unpaired report of a booking in the other kind of report, or nil. It prefers one in the same
// form: a lump sum for a lump sum, and an item for an item.
func (d *duplicateIndex) counterpart(booking events.Booking) *bookingReport {
	oldest := func(hash string, isLump bool) *bookingReport {
		reports := d.unpaired[fingerprintOf(hash, !booking.Notified, isLump)]
		if len(reports) == 0 {
			return nil
		}
		return reports[0]
	}
	if booking.Lump {
		return cmp.Or(oldest(booking.Entry, true), oldest(booking.Entry, false))
	}
	return cmp.Or(oldest(booking.Item, false), oldest(booking.Entry, true))
}

// find reports whether a booking has already been counted. If it was counted only as part of a lump sum, it is not a
// duplicate, and find returns the lump sum that it replaces.
func (d *duplicateIndex) find(booking events.Booking) (isDuplicate bool, replaces lumpSum) {
	other := d.counterpart(booking)
	switch {
	case other == nil:
		return false, lumpSum{}
	case other.lump != nil && !booking.Lump:
		return false, *other.lump
	default:
		return true, lumpSum{}
	}
}

// add pairs a record with its counterpart, or else keeps it until that comes. It ignores a record that is not from a
// bank's report.
func (d *duplicateIndex) add(record *events.Record, exceptionID string, now time.Time) {
	booking := record.Booking
	if booking.Item == "" {
		return
	}
	if other := d.counterpart(booking); other != nil {
		d.remove(other)
		return
	}
	report := &bookingReport{entry: fingerprintOf(booking.Entry, booking.Notified, booking.Lump), addedAt: uint32(now.Unix())}
	if booking.Lump {
		report.lump = &lumpSum{settlementID: record.SettlementID, exceptionID: exceptionID}
	} else {
		report.item = fingerprintOf(booking.Item, booking.Notified, false)
	}
	for _, key := range []fingerprint{report.item, report.entry} {
		if key != 0 {
			d.unpaired[key] = append(d.unpaired[key], report)
		}
	}
	d.order = append(d.order, report)
}

// remove marks a report as paired, and drops the paired reports at the heads of its lists.
func (d *duplicateIndex) remove(report *bookingReport) {
	report.paired = true
	for _, key := range []fingerprint{report.item, report.entry} {
		reports := d.unpaired[key]
		for len(reports) > 0 && reports[0].paired {
			reports = reports[1:]
		}
		if len(reports) == 0 {
			delete(d.unpaired, key)
		} else {
			d.unpaired[key] = reports
		}
	}
}

// forget drops the reports that were added before a time.
func (d *duplicateIndex) forget(before time.Time) {
	for len(d.order) > 0 && int64(d.order[0].addedAt) < before.Unix() {
		d.remove(d.order[0])
		d.order[0] = nil
		d.order = d.order[1:]
	}
}
