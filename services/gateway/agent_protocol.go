package gateway

import (
	"bytes"
	"strconv"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

// maxAgentMessageBytes leaves room above edge.MaxBodyBytes, so that a message just over the limit gets an answer that says so.
// A far larger one closes its connection.
const maxAgentMessageBytes = 2 * edge.MaxBodyBytes

// protocolError is in a NATS server's own words, which clients know.
type protocolError string

func (e protocolError) Error() string { return string(e) }

const errBadPublish, errMaxPayload protocolError = "Parser Error", "Maximum Payload Violation"

// publish is the control line of a PUB or an HPUB in the NATS client protocol.
type publish struct {
	subject, reply string
	// size is that of the message, of which the first headerSize bytes are its headers.
	headerSize, size int
}

func hasVerb(line []byte, verb string) bool {
	return len(line) >= len(verb) && bytes.EqualFold(line[:len(verb)], []byte(verb))
}

// parsePublish returns nil for any other control line.
func parsePublish(line []byte) (*publish, error) {
	sizes := 1
	if hasVerb(line, "HPUB") {
		sizes = 2
	} else if !hasVerb(line, "PUB") {
		return nil, nil
	}
	fields := bytes.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' || r == '\r' || r == '\n' })[1:]
	subjects := len(fields) - sizes
	if subjects != 1 && subjects != 2 {
		return nil, errBadPublish
	}
	p := &publish{subject: string(fields[0])}
	if subjects == 2 {
		p.reply = string(fields[1])
	}
	targets := []*int{&p.headerSize, &p.size}[2-sizes:]
	for i, field := range fields[subjects:] {
		size, err := strconv.Atoi(string(field))
		if err != nil || size < 0 {
			return nil, errBadPublish
		} else if size > maxAgentMessageBytes {
			return nil, errMaxPayload
		}
		*targets[i] = size
	}
	if p.headerSize > p.size {
		return nil, errBadPublish
	}
	return p, nil
}
