package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/remit-gateway/remit/internal/transport/loosejson"
)

// keptEndBytes is how much is kept from each end of a text that is too large. That is enough to find a response's id.
const keptEndBytes = 256

// LineReader splits one direction of a stdio connection into messages and other output, such as banners and log lines.
type LineReader struct{ source *bufio.Reader }

// NewLineReader returns a reader for texts of up to MaxMessageBytes.
func NewLineReader(stream io.Reader) *LineReader {
	return &LineReader{bufio.NewReaderSize(stream, 64<<10)}
}

// Next returns the next line, trimmed, or all the lines of a JSON object that spans several. For a text over the limit,
// it returns only the two ends, and sets truncated.
func (r *LineReader) Next() (text []byte, truncated bool, err error) {
	depth := 0
	for {
		line, truncated, err := r.readLine()
		if err != nil || truncated {
			return line, truncated, err
		}
		opensObject := bytes.HasPrefix(line, []byte("{"))
		switch {
		case text == nil && !opensObject:
			return line, false, nil
		case text == nil, opensObject && bytes.Contains(line, []byte(`"jsonrpc"`)):
			// A new message starts afresh, so that a brace left open by a log line cannot swallow it.
			text = line
			depth = 0
		default:
			text = append(append(text, '\n'), line...)
		}
		if len(text) > MaxMessageBytes {
			return headAndTail(text), true, nil
		}
		depth += openBraces(line)
		if depth <= 0 {
			return text, false, nil
		}
	}
}

// readLine returns the next line, trimmed. The last line needs no line ending.
func (r *LineReader) readLine() (line []byte, truncated bool, err error) {
	for {
		piece, err := r.source.ReadSlice('\n')
		line = append(line, piece...)
		if truncated || len(line) > MaxMessageBytes {
			line = headAndTail(line)
			truncated = true
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case len(line) > 0:
			return loosejson.Trim(line), truncated, nil
		default:
			return nil, false, err
		}
	}
}

// headAndTail returns a text without its middle, if it is long.
func headAndTail(text []byte) []byte {
	if len(text) <= 2*keptEndBytes {
		return text
	}
	return slices.Concat(text[:keptEndBytes], text[len(text)-keptEndBytes:])
}

// openBraces returns the braces that a line opens minus those that it closes, not counting any in JSON strings.
func openBraces(line []byte) (count int) {
	inString := false
	for i := 0; i < len(line); i++ {
		switch char := line[i]; {
		case char == '"':
			inString = !inString
		case inString && char == '\\':
			i++
		case inString:
		case char == '{':
			count++
		case char == '}':
			count--
		}
	}
	return count
}
