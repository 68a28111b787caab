package statement

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash/maphash"

	"github.com/remit-gateway/remit/api"
)

// digest is a short hash of some values. What goes into one must never change, or a file imported again would count again.
func digest(values ...any) string { return hashOf(values...).String() }

// hash is a digest that takes less memory than its text.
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

// occurrences gives ids to records that have none of their own. Equal records in one document are told apart by their order.
type occurrences map[hash]int32

func (o occurrences) id(values ...any) string {
	same := hashOf(values...)
	o[same]++
	return digest(same.String(), o[same])
}

// Identities finds two records that have one id and differ, before either is taken. The zero Identities has seen none.
type Identities struct {
	seed maphash.Seed
	seen map[hash]uint64
}

// Check returns an *api.Problem if an earlier record had this one's id and other content.
func (i *Identities) Check(record *api.Settlement) error {
	if i.seen == nil {
		i.seed, i.seen = maphash.MakeSeed(), map[hash]uint64{}
	}
	name, content := hashOf(record.SettlementID, record.Type == api.Refund), maphash.Comparable(i.seed, api.Settlement{
		AmountMinor: record.AmountMinor, Currency: record.Currency, Nonce: record.Nonce,
	})
	if earlier, seen := i.seen[name]; seen && earlier != content {
		return api.CodeConflict.Problemf("the settlement_id %q has come before, with another amount, currency or nonce", record.SettlementID)
	}
	i.seen[name] = content
	return nil
}
