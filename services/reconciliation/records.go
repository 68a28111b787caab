package reconciliation

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// MaxRecords bounds the records that are remembered. A rail's own reports are taken past it, since they are not sent again.
const MaxRecords = 50_000_000

// key is a record's identity. A charge and a refund may have one id, as when both are named after their order.
type key [16]byte

func recordKey(tenant string, rail api.Rail, record *events.Record) key {
	incoming := record.Type == api.Refund || record.Type == api.Credit
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%t\x00%s", tenant, rail, incoming, record.SettlementID))
	return key(sum[:len(key{})])
}

// content is what two records with one key must agree on. Currency and nonce are checksums, and a missing nonce is 0.
type content struct {
	amount          int64
	currency, nonce uint32
}

func contentOf(record *events.Record) content {
	return content{record.AmountMinor, crc32.ChecksumIEEE([]byte(record.Currency)), crc32.ChecksumIEEE([]byte(record.Nonce))}
}

// records remembers each record for the payment memory after it was taken, so that it counts once.
type records struct {
	known map[key]content
	order []taken
	twins twins
}

type taken struct {
	key key
	at  int64 // in seconds
}

func newRecords() records {
	return records{known: map[key]content{}, twins: twins{waiting: map[sighting][]*twin{}}}
}

// knows returns an *api.Problem too if the record differs from the one that is known.
func (r *records) knows(id key, record *events.Record) (bool, error) {
	first, known := r.known[id]
	if again := contentOf(record); known && (first.amount != again.amount || first.currency != again.currency ||
		(first.nonce != again.nonce && first.nonce != 0 && again.nonce != 0)) {
		return true, api.CodeConflict.Problemf("the settlement_id %q is known with another amount, currency or nonce", record.SettlementID)
	}
	return known, nil
}

func (r *records) note(id key, record *events.Record, exceptionID string, now time.Time) {
	if _, known := r.known[id]; !known {
		r.known[id], r.order = contentOf(record), append(r.order, taken{id, now.Unix()})
		r.twins.note(record, exceptionID, now)
	}
}

func (r *records) forget(before time.Time) {
	for len(r.order) > 0 && r.order[0].at < before.Unix() {
		delete(r.known, r.order[0].key)
		r.order = r.order[1:]
	}
	r.twins.forget(before)
}
