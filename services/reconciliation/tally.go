package reconciliation

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/remit-gateway/remit/internal/domain/money"
)

// tally adds up what each source has reported of one thing, such as the number of equal entries on one day.
//
// Sources overlap, and share no ids: a notification and a statement can both have the same booking. So the truth is
// taken to be the largest total of any one source. That does not depend on the order in which reports arrive, and it is
// exact as soon as one source is complete.
type tally []sourceTotal

type sourceTotal struct {
	source string
	total  int64
}

// known returns the largest total of any source.
func (t tally) known() (largest int64) {
	for _, each := range t {
		largest = max(largest, each.total)
	}
	return largest
}

// of returns what one source has reported.
func (t tally) of(source string) int64 {
	if at := slices.IndexFunc(t, func(each sourceTotal) bool { return each.source == source }); at >= 0 {
		return t[at].total
	}
	return 0
}

// plus returns a copy of the tally in which a source has reported more.
func (t tally) plus(source string, more int64) tally {
	at := slices.IndexFunc(t, func(each sourceTotal) bool { return each.source == source })
	if at < 0 {
		return append(slices.Clip(t), sourceTotal{source, more})
	}
	t = slices.Clone(t)
	t[at].total = money.Sum(t[at].total, more)
	return t
}

// rise returns how much more is known once a source has reported more.
func (t tally) rise(source string, more int64) int64 { return t.plus(source, more).known() - t.known() }

// digest stands for some values in a map. There can be millions of them, so the values themselves are not kept.
type digest [16]byte

func digestOf(values ...any) digest {
	var text []byte
	for _, value := range values {
		text = append(fmt.Append(text, value), 0)
	}
	sum := sha256.Sum256(text)
	return digest(sum[:len(digest{})])
}
