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
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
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

// signingKey reads a secret as the libraries of Standard Webhooks do: as base64, with or without whsec_ before it and padding after it.
// Other text is its own key, which those libraries call a raw secret.
func signingKey(secret string) ([]byte, error) {
	encoded, hasPrefix := strings.CutPrefix(secret, "whsec_")
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	switch {
	case err == nil && len(key) > 0:
		return key, nil
	case hasPrefix:
		return nil, errors.New("its secret starts with whsec_, and the rest is not base64")
	default:
		return []byte(secret), nil
	}
}

// signature is that of Standard Webhooks, whose libraries can check it.
func signature(secret, id, timestamp string, body []byte) (string, error) {
	key, err := signingKey(secret)
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)), nil
}
