package events

// Delivery is one message to the world outside.
type Delivery struct {
	// ID is the same in every attempt.
	ID string `json:"delivery_id"`
	// Destination is a webhook's address, or slack: and a channel.
	Destination string `json:"destination"`
	// Topic is the name of the event that is told of, such as freeze.set.
	Topic  string `json:"topic"`
	Tenant string `json:"tenant,omitempty"`
}

// WebhookDelivered says that a webhook has acknowledged an event.
type WebhookDelivered struct {
	Delivery
}

// DeliveryFailed says that Remit has given up on a delivery.
type DeliveryFailed struct {
	Delivery
	// Cause is in Remit's own words, never the receiver's.
	Cause string `json:"cause"`
}

func (*WebhookDelivered) Type() string { return "remit.webhook.delivered.v1" }
func (*DeliveryFailed) Type() string   { return "remit.delivery.failed.v1" }
