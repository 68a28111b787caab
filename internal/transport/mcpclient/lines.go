package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/remit-gateway/remit/internal/transport/loosejson"
)

// endBytes is how much is kept of each end of a text that is too large.
const endBytes = 256

// LineReader splits one side of a stdio connection into messages and other output, such as banners and log lines.
type LineReader struct{ source *bufio.Reader }

// NewLineReader reads texts of up to MaxMessageBytes.
func NewLineReader(stream io.Reader) *LineReader {
	return &LineReader{bufio.NewReaderSize(stream, 64<<10)}
}

// Next returns the next line, trimmed, or the lines of a JSON object that spans several.
// Of a text over the limit it returns only the two ends, with isCut set.
func (r *LineReader) Next() (text []byte, isCut bool, err error) {
	depth := 0
	for {
		line, isCut, err := r.readLine()
		if err != nil || isCut {
			return line, isCut, err
		}
		opensObject := bytes.HasPrefix(line, []byte("{"))
		switch {
		case text == nil && !opensObject:
			return line, false, nil
		case text == nil, opensObject && bytes.Contains(line, []byte(`"jsonrpc"`)): // a brace left open by a log line must not swallow messages
			text, depth = line, 0
		default:
			text = append(append(text, '\n'), line...)
		}
		if len(text) > MaxMessageBytes {
			return endsOf(text), true, nil
		}
		depth += openBraces(line)
		if depth <= 0 {
			return text, false, nil
		}
	}
}

// readLine also returns a last line that has no line end.
func (r *LineReader) readLine() (line []byte, isCut bool, err error) {
	for {
		piece, err := r.source.ReadSlice('\n')
		line = append(line, piece...)
		if isCut || len(line) > MaxMessageBytes {
			line, isCut = endsOf(line), true
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case len(line) > 0:
			return loosejson.Trim(line), isCut, nil
		default:
			return nil, false, err
		}
	}
}

// endsOf leaves out the middle of a long text.
func endsOf(text []byte) []byte {
	if len(text) <= 2*endBytes {
		return text
	}
	return slices.Concat(text[:endBytes], text[len(text)-endBytes:])
}

// openBraces counts the braces that a line opens, less those that it closes, outside JSON strings.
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
