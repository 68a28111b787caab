package statement

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash/maphash"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

// digest returns a short hash of some values. Digests are in users' logs, so neither this function nor the values that
// it is given may ever change: a file that was imported again would count twice.
func digest(values ...any) string { return hashOf(values...).String() }

// hash is a digest in binary, which takes less memory than its text.
type hash [12]byte

func (h hash) String() string { return base64.RawURLEncoding.EncodeToString(h[:]) }

func hashOf(values ...any) hash {
	var text []byte
	for _, value := range values {
		text = append(fmt.Append(text, value), 0)
	}
	sum := sha256.Sum256(text)
	return hash(sum[:])
}

// idGenerator derives ids for the records of one report that have none of their own. It counts equal records, so that
// they get different ids, and the same ones at every import.
type idGenerator map[hash]int32

func (g idGenerator) id(values ...any) string {
	content := hashOf(values...)
	g[content]++
	return digest(content.String(), g[content])
}

// unreferenced ends the source of a report whose first entry has no reference of the bank's. If the bank sends the
// report again with references, its entries then count once.
const unreferenced = "/unreferenced"

// pageIdentity returns the identity of an entry that has no reference, on a page of a report.
func pageIdentity(page string) string {
	return "\x00page " + cmp.Or(strings.TrimLeft(page, "0"), "1")
}

// Identities detects two records that have the same id but different content, before either is recorded. The zero value
// is ready to use.
type Identities struct {
	seed maphash.Seed
	// seen has a hash of each record's content, by a hash of its id. A charge and a refund may share an id.
	seen map[hash]uint64
}

// Check remembers a record. It returns an *api.Problem if an earlier one had the same id and different content.
func (i *Identities) Check(record *api.Settlement) error {
	if i.seen == nil {
		i.seed = maphash.MakeSeed()
		i.seen = map[hash]uint64{}
	}
	name := hashOf(record.SettlementID, payment.IsIncoming(record))
	content := maphash.Comparable(i.seed, api.Settlement{AmountMinor: record.AmountMinor, Currency: record.Currency, Nonce: record.Nonce})
	if earlier, seen := i.seen[name]; seen && earlier != content {
		return api.CodeConflict.Problemf("the settlement_id %q has come before, with another amount, currency or nonce", record.SettlementID)
	}
	i.seen[name] = content
	return nil
}
