package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/events"
)

// A body that is too large for one NATS message stays with its sender, and the receiver fetches it in parts. The
// server's default max_payload is therefore enough, and nothing has to be stored.
const (
	partBytes = 512 << 10
	// MaxBodyBytes limits a command's request or reply.
	MaxBodyBytes = 128 << 20

	partsHeader = "Remit-Parts"
	sizeHeader  = "Remit-Size"
)

// Parts matches the subjects at which a service offers large bodies.
func Parts(sender events.Service) string { return "remit.parts." + string(sender) + ".*" }

// pack returns a message for the body, without a subject. Call withdraw once the receiver has had time to fetch a large
// body.
func pack(conn *nats.Conn, sender events.Service, body []byte) (message *nats.Msg, withdraw func(), err error) {
	if len(body) <= partBytes {
		return &nats.Msg{Data: body}, func() {}, nil
	}
	rest := body
	subscription, err := conn.Subscribe(strings.Replace(Parts(sender), "*", rand.Text(), 1), func(fetch *nats.Msg) {
		if !repliesToInbox(fetch) {
			return
		}
		size := min(len(rest), partBytes)
		_ = fetch.Respond(rest[:size]) // a part that is lost fails the receiver's request
		rest = rest[size:]
		if len(rest) == 0 {
			rest = nil // frees the body
		}
	})
	if err != nil {
		return nil, nil, err
	}
	message = new(nats.Msg)
	setHeader(message, partsHeader, subscription.Subject)
	setHeader(message, sizeHeader, strconv.Itoa(len(body)))
	return message, func() { _ = subscription.Unsubscribe() }, nil
}

// unpack returns a message's body, and fetches it from the sender if it is large.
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
	for retries := 20; len(body) < size; {
		part, err := conn.RequestWithContext(ctx, source, nil)
		// In a cluster, the sender's new subscription takes a moment to reach this server.
		if errors.Is(err, nats.ErrNoResponders) && len(body) == 0 && retries > 0 {
			retries--
			time.Sleep(10 * time.Millisecond)
			continue
		}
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
