package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

var webhookClient = outbound.Within(15 * time.Second)

func (a *audit) sendWebhooks(ctx context.Context) error {
	courier := &outbox.Dispatcher[notice]{
		Patience: a.DeliveryPatience, Deliver: a.deliver,
		Heads: func() (heads []outbox.Job[notice]) {
			_ = a.Peek(func(s *state, _ time.Time) error { heads = s.owed.Heads(); return nil })
			return heads
		},
		GiveUp: func(ctx context.Context, job outbox.Job[notice], cause string) error {
			slog.Warn("gave up on a webhook; see the view failed_deliveries", "delivery_id", job.ID, "cause", cause)
			return a.record(ctx, job, &events.DeliveryFailed{Delivery: job.Value.Delivery, Cause: cause})
		},
	}
	return courier.Run(ctx)
}

// deliver's errors go into the log, so they hold nothing that the receiver said.
func (a *audit) deliver(ctx context.Context, job outbox.Job[notice]) error {
	var webhook *policy.Webhook
	if err := a.Peek(func(s *state, _ time.Time) error { webhook = s.Policy.Webhook(job.Lane); return nil }); err != nil {
		return err
	} else if webhook == nil {
		return outbox.Final(errors.New("it has been removed from the policy"))
	}
	variable, timestamp := policy.SecretVariable(webhook.Credential, ""), strconv.FormatInt(a.Now().Unix(), 10)
	secret := a.Getenv(variable)
	if secret == "" {
		return outbox.Final(errors.New(variable + " is not set"))
	}
	signed, err := signature(secret, job.ID, timestamp, job.Value.body)
	if err != nil {
		return outbox.Final(err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, webhook.URL, bytes.NewReader(job.Value.body))
	if err != nil {
		return outbox.Final(errors.New("its address cannot be used"))
	}
	request.Header = http.Header{
		"Content-Type": {"application/cloudevents+json"}, "Webhook-Id": {job.ID}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {signed},
	}
	response, err := webhookClient.Do(request)
	if err != nil {
		return errors.New("it could not be reached, or did not answer in time")
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	return a.record(ctx, job, &events.WebhookDelivered{Delivery: job.Value.Delivery})
}

func (a *audit) record(ctx context.Context, job outbox.Job[notice], end events.Data) error {
	return a.Do(ctx, func(s *state, _ time.Time) ([]events.Data, error) {
		if !s.owed.Has(job.Lane, job.ID) {
			return nil, nil
		}
		return []events.Data{end}, nil
	})
}
