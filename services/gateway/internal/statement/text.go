package statement

import (
	"bufio"
	"errors"
	"io"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// text gives a function a member as UTF-8, with each line ending in a line feed.
func (r *reader) text(m member, counts bool, read func(*bufio.Reader) error) error {
	file, err := m.open()
	if err != nil {
		return errors.New("it cannot be unpacked")
	}
	defer file.Close()
	source := io.Reader(file)
	if counts && r.Progress != nil {
		source = &counter{file, r.done, r}
	}
	return read(bufio.NewReaderSize(transform.NewReader(source, transform.Chain(encoding.BOMOverride(encoding.UTF8.NewDecoder()), new(lineEnds))), 64<<10))
}

type counter struct {
	io.Reader
	done int64
	of   *reader
}

func (c *counter) Read(into []byte) (int, error) {
	n, err := c.Reader.Read(into)
	c.done += int64(n)
	c.of.Progress(c.done, c.of.total)
	return n, err
}

// lineEnds makes a line feed of a carriage return, with or without its own line feed, so that lines are counted as an editor does.
type lineEnds struct{ afterReturn bool }

func (l *lineEnds) Reset() { l.afterReturn = false }

func (l *lineEnds) Transform(to, from []byte, _ bool) (written, read int, err error) {
	for ; read < len(from) && written < len(to); read++ {
		character, skip := from[read], l.afterReturn && from[read] == '\n'
		if l.afterReturn = character == '\r'; l.afterReturn {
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
