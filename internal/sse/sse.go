// Package sse reads server-sent events.
package sse

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// ErrTooLarge ends a stream that has an event past the reader's limit.
var ErrTooLarge = errors.New("an event of the stream is too large")

// Reader reads one event at a time, in memory for one.
type Reader struct {
	// LastID is the id of the last whole event that had one.
	LastID string

	source    *bufio.Reader
	limit     int
	raw, data []byte
}

// NewReader reads events of up to limit bytes.
func NewReader(stream io.Reader, limit int) *Reader {
	return &Reader{source: bufio.NewReader(stream), limit: limit}
}

// Next returns the next event as it was sent, and its data. Both are valid until the next call.
// With an error, it returns what had come of an unfinished event.
func (r *Reader) Next() (raw, data []byte, err error) {
	r.raw, r.data = r.raw[:0], r.data[:0]
	for lineStart, id := 0, r.LastID; ; {
		piece, err := r.source.ReadSlice('\n')
		if r.raw = append(r.raw, piece...); len(r.raw) > r.limit {
			return nil, nil, ErrTooLarge
		} else if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		line := bytes.TrimRight(r.raw[lineStart:], "\r\n")
		if value, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			r.data = append(append(r.data, bytes.TrimPrefix(value, []byte(" "))...), '\n')
		} else if value, isID := bytes.CutPrefix(line, []byte("id:")); isID {
			id = string(bytes.TrimSpace(value))
		}
		if err == nil && len(line) == 0 {
			r.LastID = id
		}
		if lineStart = len(r.raw); err != nil || len(line) == 0 {
			return r.raw, bytes.TrimSpace(r.data), err
		}
	}
}
