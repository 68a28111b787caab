package audit

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
	"github.com/remit-gateway/remit/services/audit/internal/webhooks"
)

const (
	// webhookTimeout limits one attempt to deliver a webhook.
	webhookTimeout = 15 * time.Second
	// failureCountInterval is how often the metric of failed deliveries is updated from the state.
	failureCountInterval = time.Second
)

// webhookJob is a queued delivery. Its partition is the webhook's url as the policy has it.
type webhookJob = outbox.Job[webhooks.Message]

// sendWebhooks sends the queued deliveries until the context ends, and records in the log how each one ended.
func (a *audit) sendWebhooks(ctx context.Context) error {
	dispatcher := &outbox.Dispatcher[webhooks.Message]{
		Name:           "webhooks",
		AttemptTimeout: webhookTimeout,
		Ready:          a.nextDeliveries,
		Deliver:        a.deliver,
		GiveUp:         a.giveUp,
		RetryFor:       a.DeliveryPatience,
	}
	return dispatcher.Run(ctx)
}

// nextDeliveries returns the deliveries to attempt now. It returns none while the state is being rebuilt.
func (a *audit) nextDeliveries() (jobs []webhookJob) {
	_ = a.Peek(func(s *state, _ time.Time) error {
		jobs = s.deliveries.Ready()
		return nil
	})
	return jobs
}

// deliver makes one attempt, with the credential that the current policy names. Its error can end up in the log.
func (a *audit) deliver(ctx context.Context, job webhookJob) error {
	var webhook *policy.Webhook
	err := a.Peek(func(s *state, _ time.Time) error {
		webhook = s.Policy.Webhook(job.Partition)
		return nil
	})
	if err != nil {
		return err
	}
	if webhook == nil {
		return outbox.Permanent(errors.New("it has been removed from the policy"))
	}
	variable := policy.SecretVariable(webhook.Credential, "")
	secret := a.Getenv(variable)
	if secret == "" {
		return outbox.Permanent(errors.New(variable + " is not set"))
	}
	target, err := outbound.Resolve(policy.SharedAddress(webhook.URL), a.Getenv)
	if err != nil {
		return outbox.Permanent(err)
	}
	if err := webhooks.Send(ctx, target.URL, job.Value, secret, a.Now()); err != nil {
		return err
	}
	return a.recordOutcome(ctx, job, &events.WebhookDelivered{Delivery: job.Value.Delivery})
}

func (a *audit) giveUp(ctx context.Context, job webhookJob, cause string) error {
	slog.Warn("gave up on a webhook; see the view failed_deliveries", "delivery_id", job.ID, "cause", cause)
	return a.recordOutcome(ctx, job, &events.DeliveryFailed{Delivery: job.Value.Delivery, Cause: cause})
}

// recordOutcome appends the event that ends a delivery, unless it has ended already, as when its queue overflowed
// meanwhile.
func (a *audit) recordOutcome(ctx context.Context, job webhookJob, outcome events.Data) error {
	return a.Do(ctx, func(s *state, _ time.Time) ([]events.Data, error) {
		if !s.deliveries.Has(job.Partition, job.ID) {
			return nil, nil
		}
		return []events.Data{outcome}, nil
	})
}

// exportFailureCount keeps the metric of failed deliveries equal to the count in the state, until the context ends.
func (a *audit) exportFailureCount(ctx context.Context) error {
	ticks := time.Tick(failureCountInterval)
	for {
		_ = a.Peek(func(s *state, _ time.Time) error {
			telemetry.FailedDeliveries.WithLabelValues().Set(float64(s.failedDeliveries.Total))
			return nil
		})
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}
