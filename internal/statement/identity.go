package statement

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash/maphash"
	"strings"

	"github.com/remit-gateway/remit/api"
)

// digest is a short hash of some values. What goes into one must never change, or a file imported again would count again.
func digest(values ...any) string {
	var text []byte
	for _, value := range values {
		text = append(fmt.Append(text, value), 0)
	}
	sum := sha256.Sum256(text)
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

// occurrences gives ids to records that have none of their own. Equal records in one document are told apart by their order.
type occurrences map[string]int

func (o occurrences) id(values ...any) string {
	same := digest(values...)
	o[same]++
	return digest(same, o[same])
}

// Identities finds two records that have one id and differ, before either is taken. The zero Identities has seen none.
type Identities struct {
	seed maphash.Seed
	seen map[identity]uint64
}

type identity struct {
	id     string // a copy, since the original may be part of a whole row
	refund bool
}

// Check returns an *api.Problem if an earlier record had this one's id and other content.
func (i *Identities) Check(record *api.Settlement) error {
	if i.seen == nil {
		i.seed, i.seen = maphash.MakeSeed(), map[identity]uint64{}
	}
	name, content := identity{strings.Clone(record.SettlementID), record.Type == api.Refund}, maphash.Comparable(i.seed, api.Settlement{
		AmountMinor: record.AmountMinor, Currency: record.Currency, Nonce: record.Nonce,
	})
	if earlier, seen := i.seen[name]; seen && earlier != content {
		return api.CodeConflict.Problemf("the settlement_id %q has come before, with another amount, currency or nonce", record.SettlementID)
	}
	i.seen[name] = content
	return nil
}
