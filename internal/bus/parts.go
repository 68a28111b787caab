package bus

import (
	"context"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
)

// A body that is too large for one message stays with its sender, and the receiver fetches it part by part.
// So a server's default max_payload is enough, and nothing has to be stored.
const (
	partBytes = 512 << 10
	// MaxBodyBytes bounds a request or a reply.
	MaxBodyBytes = 128 << 20

	partsHeader = "Remit-Parts"
	sizeHeader  = "Remit-Size"
)

// pack returns a message for the body, and a function that frees what the receiver has not fetched.
func pack(conn *nats.Conn, subject string, body []byte) (message *nats.Msg, withdraw func(), err error) {
	if len(body) <= partBytes {
		return &nats.Msg{Subject: subject, Data: body}, func() {}, nil
	}
	rest := body
	subscription, err := conn.Subscribe(nats.NewInbox(), func(fetch *nats.Msg) {
		size := min(len(rest), partBytes)
		_ = fetch.Respond(rest[:size]) // a part that is lost fails the receiver's request
		if rest = rest[size:]; len(rest) == 0 {
			rest = nil
		}
	})
	if err != nil {
		return nil, nil, err
	}
	message = &nats.Msg{Subject: subject}
	setHeader(message, partsHeader, subscription.Subject)
	setHeader(message, sizeHeader, strconv.Itoa(len(body)))
	return message, func() { _ = subscription.Unsubscribe() }, nil
}

func unpack(ctx context.Context, conn *nats.Conn, message *nats.Msg) ([]byte, error) {
	source := message.Header.Get(partsHeader)
	if source == "" {
		return message.Data, nil
	}
	size, err := strconv.Atoi(message.Header.Get(sizeHeader))
	if err != nil || size < 0 || size > MaxBodyBytes {
		return nil, fmt.Errorf("a body is larger than %d bytes", MaxBodyBytes)
	}
	body := make([]byte, 0, size)
	for len(body) < size {
		part, err := conn.RequestWithContext(ctx, source, nil)
		if err != nil {
			return nil, fmt.Errorf("fetch a large body: %w", err)
		}
		body = append(body, part.Data...)
	}
	return body, nil
}

func setHeader(message *nats.Msg, name, value string) {
	if message.Header == nil {
		message.Header = nats.Header{}
	}
	message.Header.Set(name, value)
}
