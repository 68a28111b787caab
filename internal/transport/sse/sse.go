// Package sse reads server-sent events. It returns each event's bytes as well as its data, so that the model proxy can
// forward a stream unchanged while it meters it. The MCP client and server use it too.
package sse

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// ErrTooLarge is returned for an event that exceeds the reader's limit. The stream cannot be read any further.
var ErrTooLarge = errors.New("an event of the stream is too large")

var byteOrderMark = []byte("\uFEFF")

// Reader reads one event at a time, and keeps only that one in memory.
// Lines may end in LF, CRLF or CR, and the stream may start with a byte order mark.
type Reader struct {
	// LastID is the id of the last complete event that had one. A stream is resumed from there.
	LastID string

	source    *bufio.Reader
	limit     int
	raw, data []byte
	// started is set once the first line has been read.
	started bool
	// afterCR is set while the last byte read is a CR, which may be the first half of a CRLF.
	afterCR bool
}

// NewReader returns a reader for events of up to limit bytes.
func NewReader(stream io.Reader, limit int) *Reader {
	return &Reader{source: bufio.NewReader(stream), limit: limit}
}

// Next returns the next event as it was sent, and its data. Both are valid until the next call. If the stream ends or
// fails, it returns the error together with whatever had arrived of an unfinished event.
//
// An event that ends in CR is returned at once, without waiting to see whether an LF follows. If one does, the next
// call returns it by itself, with no data.
func (r *Reader) Next() (raw, data []byte, err error) {
	r.raw = r.raw[:0]
	r.data = r.data[:0]
	id := r.LastID
	for {
		line, err := r.readLine()
		if len(r.raw) > r.limit {
			return nil, nil, ErrTooLarge
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch string(field) {
		case "data":
			r.data = append(r.data, bytes.TrimPrefix(value, []byte(" "))...)
			r.data = append(r.data, '\n')
		case "id":
			id = string(bytes.TrimSpace(value))
		}
		if err == nil && len(line) == 0 {
			r.LastID = id
		}
		if err != nil || len(line) == 0 {
			return r.raw, bytes.TrimSpace(r.data), err
		}
	}
}

// readLine appends a line to r.raw, and returns it without its ending. It stops early once r.raw is over the limit.
func (r *Reader) readLine() (line []byte, err error) {
	if r.afterCR {
		startsEvent := len(r.raw) == 0
		if err := r.finishCRLF(); err != nil {
			return nil, err
		}
		if startsEvent && len(r.raw) > 0 {
			return nil, nil
		}
	}
	start := len(r.raw)
	ended := false
	for !ended && err == nil && len(r.raw) <= r.limit {
		ended, err = r.readChunk()
	}
	line = bytes.TrimRight(r.raw[start:], "\r\n")
	if !r.started {
		r.started = true
		line = bytes.TrimPrefix(line, byteOrderMark)
	}
	if r.afterCR && r.source.Buffered() > 0 {
		err = r.finishCRLF()
	}
	return line, err
}

// readChunk waits for input, and appends what has come to r.raw, up to and including the first CR or LF.
func (r *Reader) readChunk() (endsLine bool, err error) {
	if _, err := r.source.Peek(1); err != nil {
		return false, err
	}
	chunk, _ := r.source.Peek(r.source.Buffered())
	for _, ending := range []byte{'\n', '\r'} {
		if at := bytes.IndexByte(chunk, ending); at >= 0 {
			chunk = chunk[:at+1]
			endsLine = true
		}
	}
	r.raw = append(r.raw, chunk...)
	r.afterCR = chunk[len(chunk)-1] == '\r'
	_, err = r.source.Discard(len(chunk))
	return endsLine, err
}

// finishCRLF waits for the byte after a CR, and appends it to r.raw if it is an LF.
func (r *Reader) finishCRLF() error {
	r.afterCR = false
	next, err := r.source.Peek(1)
	if err != nil || next[0] != '\n' {
		return err
	}
	r.raw = append(r.raw, '\n')
	_, err = r.source.Discard(1)
	return err
}
