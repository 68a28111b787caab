package reconciliation

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// maxRecords limits the records that are remembered. An operator's records are refused past it. A rail's own reports
// are still booked, because the rail does not send them again.
//
//remit:limit Reconciliation | count | Settlement records that are remembered | Imports are refused, but a rail's own reports are booked
const maxRecords = 50_000_000

// records remembers each booked record for the length of the payment memory, so that one which is sent again counts
// once. There can be millions, so it keeps only hashes.
type records struct {
	known map[recordKey]recordContent
	// order holds the keys of known, oldest first.
	order      []recordAge
	duplicates duplicateIndex
}

// recordKey is a record's identity: a hash of its tenant, its rail, its direction and its settlement id. The direction
// is part of it because a charge and its refund may have the same id, as when both are named after their order.
type recordKey [16]byte

// recordContent is what two records with the same key must agree on. The currency and the nonce are checksums, and the
// checksum of a missing nonce is 0.
type recordContent struct {
	amount          int64
	currency, nonce uint32
}

type recordAge struct {
	key recordKey
	// addedAt is a Unix time.
	addedAt int64
}

func newRecords() records {
	return records{known: map[recordKey]recordContent{}, duplicates: duplicateIndex{unpaired: map[fingerprint][]*bookingReport{}}}
}

func keyOf(tenant string, rail api.Rail, record *events.Record) recordKey {
	incoming := record.Type == api.Refund || record.Type == api.Credit
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%t\x00%s", tenant, rail, incoming, record.SettlementID))
	return recordKey(sum[:len(recordKey{})])
}

func contentOf(record *events.Record) recordContent {
	return recordContent{
		amount:   record.AmountMinor,
		currency: crc32.ChecksumIEEE([]byte(record.Currency)),
		nonce:    crc32.ChecksumIEEE([]byte(record.Nonce)),
	}
}

// agreesWith reports whether two records can be the same one. Either may lack the nonce.
func (c recordContent) agreesWith(other recordContent) bool {
	noncesAgree := c.nonce == other.nonce || c.nonce == 0 || other.nonce == 0
	return c.amount == other.amount && c.currency == other.currency && noncesAgree
}

// has reports whether a record's key is known. If it is known with other content, has also returns an *api.Problem.
func (r *records) has(key recordKey, record *events.Record) (bool, error) {
	first, known := r.known[key]
	if known && !first.agreesWith(contentOf(record)) {
		return true, api.CodeConflict.Problemf("the settlement_id %q is known with another amount, currency or nonce", record.SettlementID)
	}
	return known, nil
}

// add remembers a record, unless its key is known. The exception is the one that the record raises, or "".
func (r *records) add(key recordKey, record *events.Record, exceptionID string, now time.Time) {
	if _, known := r.known[key]; known {
		return
	}
	r.known[key] = contentOf(record)
	r.order = append(r.order, recordAge{key: key, addedAt: now.Unix()})
	r.duplicates.add(record, exceptionID, now)
}

// forget drops the records that were added before a time.
func (r *records) forget(before time.Time) {
	for len(r.order) > 0 && r.order[0].addedAt < before.Unix() {
		delete(r.known, r.order[0].key)
		r.order = r.order[1:]
	}
	r.duplicates.forget(before)
}
