package audit

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/outbox"
	"github.com/remit-gateway/remit/internal/policy"
)

// notice is an event that a webhook is owed.
type notice struct {
	events.Delivery
	// body is the CloudEvent as the log has it.
	body []byte
}

// owe queues an event for each webhook that the policy, at that place in the log, wants told of it.
func (s *state) owe(commit *events.Commit, ordinal int, event events.Event) {
	for i, webhook := range s.Policy.Document.Webhooks {
		if topic := events.Name(event.Data); slices.Contains(webhook.Events, policy.WebhookEvent(topic)) {
			sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d", commit.Hash, ordinal, i))
			delivery := events.Delivery{ID: "msg_" + hex.EncodeToString(sum[:16]), Destination: webhook.URL, Topic: topic, Tenant: events.RefOf(event.Data).Tenant}
			s.owed.Add(outbox.Job[notice]{ID: delivery.ID, Lane: webhook.URL, Value: notice{delivery, commit.Stored[ordinal]}})
		}
	}
}

// signature is that of Standard Webhooks, whose libraries can check it. As they do, it decodes a secret that starts with whsec_.
func signature(secret, id, timestamp string, body []byte) (string, error) {
	key := []byte(secret)
	if encoded, ok := strings.CutPrefix(secret, "whsec_"); ok {
		var err error
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return "", errors.New("its secret starts with whsec_, and the rest is not base64")
		}
	}
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)), nil
}
