package reconciliation

import (
	"cmp"
	"hash/crc32"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

// The sources of records that have ids of their own. The statement reader names the others.
const (
	sourceID   = "id"
	sourceRail = "rail"
)

// records remembers the records that have ids of their own, so that one which is sent again counts once.
//
// An operator's records are never forgotten, since a file can be imported again at any time. A rail's reports are far
// more, and are forgotten after the payment memory.
type records struct {
	known map[digest]recordContent
	// reported holds the rails' reports among those, oldest first.
	reported []reportAge
	// forgottenThrough holds when the last report that is forgotten was booked.
	forgottenThrough map[tenantRail]time.Time
}

type tenantRail struct {
	tenant string
	rail   api.Rail
}

// recordContent is what two records with the same key must agree on. The currency and the nonce are checksums, and the
// checksum of a missing nonce is 0.
type recordContent struct {
	amount          int64
	currency, nonce uint32
}

type reportAge struct {
	key digest
	tenantRail
	// addedAt is a Unix time.
	addedAt int64
}

// keyOf returns a record's identity. Its direction is part of that because a charge and its refund may have the same
// id, as when both are named after their order.
func keyOf(tenant string, rail api.Rail, record *events.Record) digest {
	return digestOf(tenant, rail, payment.IsIncoming(&record.Settlement), record.SettlementID)
}

// reportedMinor returns the amount that a record was sent with, without a sign.
func reportedMinor(record *events.Record) int64 {
	return cmp.Or(record.Booking.PartMinor, abs(record.AmountMinor))
}

func abs(n int64) int64 { return max(n, -n) }

func contentOf(record *events.Record) recordContent {
	return recordContent{
		amount:   reportedMinor(record),
		currency: crc32.ChecksumIEEE([]byte(record.Currency)),
		nonce:    crc32.ChecksumIEEE([]byte(record.Nonce)),
	}
}

// agreesWith reports whether two records can be the same one. Either may lack the nonce.
func (c recordContent) agreesWith(other recordContent) bool {
	noncesAgree := c.nonce == other.nonce || c.nonce == 0 || other.nonce == 0
	return c.amount == other.amount && c.currency == other.currency && noncesAgree
}

func hasOwnID(record *events.Record) bool {
	return record.Booking.Source == sourceID || record.Booking.Source == sourceRail
}

// has reports whether a record's own id is known. If it is known with other content, has also returns an *api.Problem.
func (r *records) has(tenant string, rail api.Rail, record *events.Record) (bool, error) {
	first, known := r.known[keyOf(tenant, rail, record)]
	if !known || !hasOwnID(record) {
		return false, nil
	}
	if !first.agreesWith(contentOf(record)) {
		return true, api.CodeConflict.Problemf("the settlement_id %q is known with another amount, currency or nonce", record.SettlementID)
	}
	return true, nil
}

// mayBeForgotten reports whether a record is so old that its rail's own report of it would be forgotten.
func (r *records) mayBeForgotten(from sender, record *events.Record) bool {
	return !record.ChargedAt.IsZero() && !record.ChargedAt.After(r.forgottenThrough[tenantRail{from.tenant, from.rail}])
}

// add remembers a record that has an id of its own, unless that is known.
func (r *records) add(tenant string, rail api.Rail, record *events.Record, now time.Time) {
	key := keyOf(tenant, rail, record)
	if _, known := r.known[key]; known || !hasOwnID(record) {
		return
	}
	r.known[key] = contentOf(record)
	if record.Booking.Source == sourceRail {
		r.reported = append(r.reported, reportAge{key, tenantRail{tenant, rail}, now.Unix()})
		r.add("", rail, record, now) // an export may list it without its nonce, and be sent for no tenant
	}
}

// forget drops the rails' reports that were added before a time.
func (r *records) forget(before time.Time) {
	for len(r.reported) > 0 && r.reported[0].addedAt < before.Unix() {
		oldest := r.reported[0]
		delete(r.known, oldest.key)
		r.forgottenThrough[oldest.tenantRail] = time.Unix(oldest.addedAt, 0).UTC()
		r.reported = r.reported[1:]
	}
}
