package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
	"github.com/remit-gateway/remit/services/audit/internal/webhooks"
)

// queueDeliveries queues a delivery of an event to each webhook that subscribes to it, under the policy that is in
// force at that point of the log.
func (s *state) queueDeliveries(commit *events.Commit, ordinal int, event events.Event) {
	for index, webhook := range s.Policy.Document.Webhooks {
		topic := events.Name(event.Data)
		if !slices.Contains(webhook.Events, policy.WebhookEvent(topic)) {
			continue
		}
		delivery := events.Delivery{
			ID:          deliveryID(commit, ordinal, index),
			Destination: webhook.URL,
			Topic:       topic,
			Tenant:      events.RefOf(event.Data).Tenant,
		}
		message := webhooks.Message{Delivery: delivery, Body: commit.Stored[ordinal]}
		s.deliveries.Add(outbox.Job[webhooks.Message]{ID: delivery.ID, Partition: webhook.URL, Value: message})
	}
}

// deliveryID depends only on the log, so a replay gives the same id. Receivers detect duplicates by it, and the events
// that end a delivery name it, so the way that it is computed must never change.
func deliveryID(commit *events.Commit, ordinal, webhookIndex int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d", commit.Hash, ordinal, webhookIndex))
	return "msg_" + hex.EncodeToString(sum[:16])
}

// dropOverflow returns the event that gives up on the oldest delivery to a webhook whose queue is over its limit, or nil.
func (s *state) dropOverflow() events.Data {
	oldest, full := s.deliveries.Overflow()
	if !full {
		return nil
	}
	return &events.DeliveryFailed{Delivery: oldest.Value.Delivery, Cause: "too many deliveries were waiting for it"}
}

// addFailedDelivery counts a failed delivery of any service, and puts it first in the list of the latest. It builds a new
// list, because a handler may still be encoding the old one.
func (s *state) addFailedDelivery(failure *events.DeliveryFailed, at time.Time) {
	newest := api.FailedDelivery{
		DeliveryID:  failure.ID,
		Destination: failure.Destination,
		Topic:       failure.Topic,
		Tenant:      failure.Tenant,
		Cause:       failure.Cause,
		FailedAt:    at,
	}
	failed := &s.failedDeliveries
	kept := failed.Latest[:min(len(failed.Latest), api.MaxFailedDeliveries-1)]
	failed.Latest = append([]api.FailedDelivery{newest}, kept...)
	failed.Total++
}
