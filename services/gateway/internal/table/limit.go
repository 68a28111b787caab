package table

import (
	"fmt"
	"io"
)

// MaxUnitBytes limits a unit of parsing, such as a CSV row or an XML element without its children. A parser holds a
// whole unit in memory.
//
//remit:limit Reconciliation | bytes | A row of a CSV, an element of XML, or a field of an MT940
const MaxUnitBytes = 512 << 10

var errUnitTooLong = fmt.Errorf("a row or an element is longer than %d KiB", MaxUnitBytes>>10)

// Limiter is a reader that fails once more than MaxUnitBytes have been read since the last call of EndUnit.
type Limiter struct {
	io.Reader
	read int
}

func (l *Limiter) Read(into []byte) (int, error) {
	if l.read > MaxUnitBytes {
		return 0, errUnitTooLong
	}
	n, err := l.Reader.Read(into)
	l.read += n
	return n, err
}

// EndUnit starts the count again.
func (l *Limiter) EndUnit() { l.read = 0 }
