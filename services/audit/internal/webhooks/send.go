// Package webhooks signs and sends one webhook request, as the Standard Webhooks specification describes, so that
// receivers can verify it with that project's libraries.
//
// The audit service decides what to send, and its outbox retries an attempt that fails.
package webhooks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

// Message is one event on its way to one webhook. The delivery's Destination is its url as the policy has it.
type Message struct {
	events.Delivery
	// Body is the CloudEvent, byte for byte as the log has it.
	Body []byte
}

// Send makes one attempt to deliver a message. An error that no retry can fix is marked with outbox.Permanent.
//
// The error may be written to the log, which cannot be erased. So it holds no part of the URL, and nothing that the
// receiver sent but its status code.
func Send(ctx context.Context, url string, message Message, secret string, now time.Time) error {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	signature, err := sign(secret, message.ID, timestamp, message.Body)
	if err != nil {
		return outbox.Permanent(err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(message.Body))
	if err != nil {
		return outbox.Permanent(errors.New("its address cannot be used"))
	}
	request.Header = http.Header{
		"Content-Type":      {"application/cloudevents+json"},
		"Webhook-Id":        {message.ID},
		"Webhook-Timestamp": {timestamp},
		"Webhook-Signature": {signature},
	}
	response, err := outbound.Client.Do(request)
	if err != nil {
		return errors.New("it could not be reached, or did not answer in time")
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	return nil
}
