package events

// Delivery identifies one outbound message, such as a webhook.
type Delivery struct {
	// ID is the same in every attempt.
	ID string `json:"delivery_id"`
	// Destination is where the message goes, such as a webhook's URL, or "slack:" followed by a channel.
	Destination string `json:"destination"`
	// Topic is the name of the event that the message reports, such as freeze.set.
	Topic  string `json:"topic"`
	Tenant string `json:"tenant,omitempty"`
}

// WebhookDelivered records that a webhook's receiver acknowledged an event.
type WebhookDelivered struct {
	Delivery
}

// DeliveryFailed records that Remit has stopped retrying a delivery.
type DeliveryFailed struct {
	Delivery
	// Cause is Remit's own description of the failure. It never quotes the receiver.
	Cause string `json:"cause"`
}

// Type returns "remit.webhook.delivered.v1".
func (*WebhookDelivered) Type() string { return "remit.webhook.delivered.v1" }

// Type returns "remit.delivery.failed.v1".
func (*DeliveryFailed) Type() string { return "remit.delivery.failed.v1" }
