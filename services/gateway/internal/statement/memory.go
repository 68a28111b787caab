package statement

import (
	"fmt"
	"io"
)

// maxUnitBytes limits a unit of parsing: a CSV row, or an XML element without its children. The parsers hold a whole
// unit in memory.
//
//remit:limit Reconciliation | bytes | A row of a CSV, or an element of XML
const maxUnitBytes = 512 << 10

// Estimates of the memory that an import uses, in bytes.
const (
	// parserMemory covers parsing the largest unit, and sending one batch.
	parserMemory = 48 << 20
	// idMemory covers remembering one record's id, to detect duplicates.
	idMemory = 96
	// detailMemory covers one transaction detail of the camt entry that is being read.
	detailMemory = 1 << 10
	// claimStep is how much memory is used before it is claimed, so that not every record makes a claim.
	claimStep = 1 << 20
)

var errUnitTooLong = fmt.Errorf("a row or an element is longer than %d KiB", maxUnitBytes>>10)

// unitLimiter is a reader that fails once more than maxUnitBytes have been read since the last call of endUnit.
type unitLimiter struct {
	io.Reader
	read int
}

func (u *unitLimiter) Read(into []byte) (int, error) {
	if u.read > maxUnitBytes {
		return 0, errUnitTooLong
	}
	n, err := u.Reader.Read(into)
	u.read += n
	return n, err
}

func (u *unitLimiter) endUnit() { u.read = 0 }

// use accounts for memory that the import keeps until it ends. Once a claim has failed, it always returns that error.
func (r *reader) use(bytes int) error {
	r.unclaimed += bytes
	if r.unclaimed >= claimStep && r.ClaimMemory != nil && r.memoryErr == nil {
		r.memoryErr = r.ClaimMemory(r.unclaimed)
		r.unclaimed = 0
	}
	return r.memoryErr
}

// maxDirectoryBytes limits a ZIP's central directory, which archive/zip reads into memory. It is ample for maxMembers.
const maxDirectoryBytes = 4 << 20

// directoryReader fails if more than maxDirectoryBytes are read before opened is set.
type directoryReader struct {
	io.ReaderAt
	read   int
	opened bool
}

func (d *directoryReader) ReadAt(into []byte, at int64) (int, error) {
	d.read += len(into)
	if !d.opened && d.read > maxDirectoryBytes {
		return 0, errLargeZIP
	}
	return d.ReaderAt.ReadAt(into, at)
}
