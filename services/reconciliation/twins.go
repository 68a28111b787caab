package reconciliation

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"strconv"
	"time"

	"github.com/remit-gateway/remit/events"
)

// twins pairs a bank's two reports of one booking: its camt.054 and its camt.053. The two share no id that every bank gives,
// so they are paired by what they say, one to one: two equal charges in each report are two charges, and not one or four.
type twins struct {
	// waiting holds what one kind of report has had and the other has not, oldest first. The head of a list is never paired.
	waiting map[sighting][]*twin
	order   []*twin
}

// sighting stands for a hash of an events.Booking, and how it was reported. 0 is none.
type sighting uint64

func sightingOf(hash string, notified, lump bool) sighting {
	if hash == "" {
		return 0
	}
	sum := sha256.Sum256(strconv.AppendBool(strconv.AppendBool([]byte(hash), notified), lump))
	return sighting(binary.BigEndian.Uint64(sum[:]))
}

// twin is a record, which waits as an item and, if it is the first of its entry, as that entry too.
type twin struct {
	places [2]sighting
	// lump is set for an entry that has neither parts nor a reference. It waits as an entry alone.
	lump   *lump
	at     uint32 // in seconds
	paired bool
}

type lump struct{ settlementID, exceptionID string }

// match returns the other report of a booking, or nil. One report may give as a lump sum what the other gives in detail.
func (t *twins) match(booking events.Booking) *twin {
	first := func(hash string, lump bool) *twin {
		if waiting := t.waiting[sightingOf(hash, !booking.Notified, lump)]; len(waiting) > 0 {
			return waiting[0]
		}
		return nil
	}
	if booking.Lump {
		return cmp.Or(first(booking.Entry, true), first(booking.Entry, false))
	}
	return cmp.Or(first(booking.Item, false), first(booking.Entry, true))
}

// find reports whether a booking has been counted. If it has only as a lump sum, it returns that, to be replaced.
func (t *twins) find(booking events.Booking) (repeats bool, replaces lump) {
	switch other := t.match(booking); {
	case other == nil:
		return false, replaces
	case other.lump != nil && !booking.Lump:
		return false, *other.lump
	default:
		return true, replaces
	}
}

func (t *twins) note(record *events.Record, exceptionID string, now time.Time) {
	booking := record.Booking
	if booking.Item == "" {
		return
	} else if other := t.match(booking); other != nil {
		t.drop(other)
		return
	}
	added := &twin{at: uint32(now.Unix()), places: [2]sighting{
		sightingOf(booking.Item, booking.Notified, false), sightingOf(booking.Entry, booking.Notified, booking.Lump),
	}}
	if booking.Lump {
		added.places[0], added.lump = 0, &lump{record.SettlementID, exceptionID}
	}
	for _, place := range added.places {
		if place != 0 {
			t.waiting[place] = append(t.waiting[place], added)
		}
	}
	t.order = append(t.order, added)
}

func (t *twins) drop(dropped *twin) {
	dropped.paired = true
	for _, place := range dropped.places {
		waiting := t.waiting[place]
		for len(waiting) > 0 && waiting[0].paired {
			waiting = waiting[1:]
		}
		if t.waiting[place] = waiting; len(waiting) == 0 {
			delete(t.waiting, place)
		}
	}
}

func (t *twins) forget(before time.Time) {
	for len(t.order) > 0 && int64(t.order[0].at) < before.Unix() {
		t.drop(t.order[0])
		t.order[0], t.order = nil, t.order[1:]
	}
}
