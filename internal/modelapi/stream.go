package modelapi

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// ErrEventTooLarge ends a stream that has an event of more than MaxEventBytes.
var ErrEventTooLarge = errors.New("an event of the provider's stream is too large")

// Events reads server-sent events, one at a time, in memory for one.
type Events struct {
	source    *bufio.Reader
	raw, data []byte
}

// NewEvents reads from a stream.
func NewEvents(stream io.Reader) *Events { return &Events{source: bufio.NewReaderSize(stream, 16<<10)} }

// Next returns the next event as it was sent, and its data. Both are valid until the next call.
// With an error, it returns what had come of an unfinished event.
func (e *Events) Next() (raw, data []byte, err error) {
	e.raw, e.data = e.raw[:0], e.data[:0]
	for lineStart := 0; ; {
		piece, err := e.source.ReadSlice('\n')
		if e.raw = append(e.raw, piece...); len(e.raw) > MaxEventBytes {
			return nil, nil, ErrEventTooLarge
		} else if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		line := bytes.TrimRight(e.raw[lineStart:], "\r\n")
		if value, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			e.data = append(append(e.data, value...), '\n')
		}
		if lineStart = len(e.raw); err != nil || len(line) == 0 {
			return e.raw, bytes.TrimSpace(e.data), err
		}
	}
}
