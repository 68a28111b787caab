package statement

import (
	"fmt"
	"io"
)

// maxPieceBytes bounds a row of a CSV, and an element of XML without its children. Their parsers hold all of one.
const maxPieceBytes = 512 << 10

// These estimate memory: of parsing the largest piece and sending a batch; of knowing a record's id again; and of a detail of the entry that is being read.
const parserMemory, idMemory, detailMemory = 48 << 20, 96, 1 << 10

var errLongPiece = fmt.Errorf("a row or an element is longer than %d KiB", maxPieceBytes>>10)

// pieceReader fails once more than maxPieceBytes are read between two calls of endPiece.
type pieceReader struct {
	io.Reader
	read int
}

func (p *pieceReader) Read(into []byte) (int, error) {
	if p.read > maxPieceBytes {
		return 0, errLongPiece
	}
	n, err := p.Reader.Read(into)
	p.read += n
	return n, err
}

func (p *pieceReader) endPiece() { p.read = 0 }

// use counts memory that the import keeps to its end. It is claimed a MiB at a time.
func (r *reader) use(bytes int) error {
	r.unclaimed += bytes
	if r.unclaimed >= 1<<20 && r.ClaimMemory != nil && r.refusal == nil {
		r.refusal, r.unclaimed = r.ClaimMemory(r.unclaimed), 0
	}
	return r.refusal
}

// maxDirectoryBytes bounds a ZIP's list of files, which the library reads whole. It is ample for maxMembers.
const maxDirectoryBytes = 4 << 20

// directoryReader fails past maxDirectoryBytes, until the ZIP has been opened.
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
