package judge

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// Proxied is what the gateway has read from a request that it is to forward.
type Proxied struct {
	events.Metering
	// PolicyVersion is that of the policy by which it read the request. If that has been replaced, the answer is
	// api.CodePolicyChanged, and the request must be read again.
	PolicyVersion uint64 `json:"policy_version"`
	// Fallbacks are the other models that the provider may use.
	Fallbacks []string `json:"fallbacks,omitempty"`
	// Obstacle, if set, is why the request cannot be forwarded whatever the key may do.
	Obstacle *Obstacle `json:"obstacle,omitzero"`
	// OnlyAsks is set if the call will not be sent on this answer. Of the others, exactly one gets an allow that is not replayed.
	OnlyAsks bool `json:"only_asks,omitzero"`
}

// Obstacle is a denial that only the gateway can see the cause of. Its message goes into the log.
type Obstacle struct {
	Reason  api.Reason `json:"reason"`
	Message string     `json:"message"`
	// Passing is set for an outage, which is not worth an approval: a call that waits stays pending, and its caller gets an error.
	Passing bool `json:"passing,omitzero"`
}
