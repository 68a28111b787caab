package natsapi

import (
	"bytes"
	"strconv"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

// maxMessageBytes is the size above which a message closes its connection. It is well above edge.MaxBodyBytes, so that
// a message that is only somewhat too large gets a reply that says so.
const maxMessageBytes = 2 * edge.MaxBodyBytes

// protocolError is a violation of the NATS client protocol. Its text is a NATS server's own, which clients recognize.
type protocolError string

func (e protocolError) Error() string { return string(e) }

const (
	errBadPublish protocolError = "Parser Error"
	errMaxPayload protocolError = "Maximum Payload Violation"
)

// publishLine is the control line that comes before a message in the NATS client protocol:
//
//	PUB <subject> [reply-to] <size>
//	HPUB <subject> [reply-to] <header size> <size>
type publishLine struct {
	subject, replyTo string
	// size is that of the whole message, whose first headerSize bytes are its headers.
	headerSize, size int
}

// hasVerb reports whether a control line starts with a verb, in any case.
func hasVerb(line []byte, verb string) bool {
	return len(line) >= len(verb) && bytes.EqualFold(line[:len(verb)], []byte(verb))
}

// parsePublish parses a PUB or an HPUB. It returns nil and no error for any other control line.
func parsePublish(line []byte) (*publishLine, error) {
	hasHeaders := hasVerb(line, "HPUB")
	if !hasHeaders && !hasVerb(line, "PUB") {
		return nil, nil
	}
	fields := bytes.FieldsFunc(line, isSeparator)[1:]
	subjects := len(fields) - 1
	if hasHeaders {
		subjects--
	}
	if subjects != 1 && subjects != 2 {
		return nil, errBadPublish
	}

	parsed := &publishLine{subject: string(fields[0])}
	if subjects == 2 {
		parsed.replyTo = string(fields[1])
	}
	var err error
	if hasHeaders {
		parsed.headerSize, err = parseSize(fields[subjects])
		if err != nil {
			return nil, err
		}
	}
	parsed.size, err = parseSize(fields[len(fields)-1])
	if err != nil {
		return nil, err
	}
	if parsed.headerSize > parsed.size {
		return nil, errBadPublish
	}
	return parsed, nil
}

func isSeparator(r rune) bool { return r == ' ' || r == '\t' || r == '\r' || r == '\n' }

func parseSize(field []byte) (int, error) {
	size, err := strconv.Atoi(string(field))
	if err != nil || size < 0 {
		return 0, errBadPublish
	}
	if size > maxMessageBytes {
		return 0, errMaxPayload
	}
	return size, nil
}
