package statement

import (
	"io"
)

// Estimates of the memory that an import uses, in bytes.
const (
	// parserMemory covers parsing the largest unit, and sending one batch.
	parserMemory = 48 << 20
	// idMemory covers remembering one record's id, to detect duplicates.
	idMemory = 96
	// detailMemory covers one transaction detail of the camt entry that is being read, and its record.
	detailMemory = 2 << 10
	// valueMemory covers keeping one more value, apart from its text.
	valueMemory = 64
	// claimStep is how much memory is used before it is claimed, so that not every record makes a claim.
	claimStep = 1 << 20
)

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
