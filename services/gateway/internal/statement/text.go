package statement

import (
	"bufio"
	"errors"
	"io"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// withText opens a member and passes its text to read, as UTF-8 with each line ending in a line feed. A byte order mark
// selects UTF-16.
func (r *reader) withText(m member, reportProgress bool, read func(*bufio.Reader) error) error {
	file, err := m.open()
	if err != nil {
		return errors.New("it cannot be unpacked")
	}
	defer file.Close()
	source := io.Reader(file)
	if reportProgress && r.Progress != nil {
		source = &progressReader{Reader: file, done: r.done, total: r.total, report: r.Progress}
	}
	normalize := transform.Chain(encoding.BOMOverride(encoding.UTF8.NewDecoder()), new(newlineNormalizer))
	return read(bufio.NewReaderSize(transform.NewReader(source, normalize), 64<<10))
}

// progressReader reports the import's progress after each read.
type progressReader struct {
	io.Reader
	done, total int64
	report      func(done, total int64)
}

func (p *progressReader) Read(into []byte) (int, error) {
	n, err := p.Reader.Read(into)
	p.done += int64(n)
	p.report(p.done, p.total)
	return n, err
}

// newlineNormalizer is a transform.Transformer that turns CR and CRLF into LF, so that line numbers match an editor's.
type newlineNormalizer struct{ afterReturn bool }

func (l *newlineNormalizer) Reset() { l.afterReturn = false }

func (l *newlineNormalizer) Transform(to, from []byte, _ bool) (written, read int, err error) {
	for ; read < len(from) && written < len(to); read++ {
		character := from[read]
		skip := l.afterReturn && character == '\n'
		l.afterReturn = character == '\r'
		if l.afterReturn {
			character = '\n'
		}
		if !skip {
			to[written] = character
			written++
		}
	}
	if read < len(from) {
		err = transform.ErrShortDst
	}
	return written, read, err
}
