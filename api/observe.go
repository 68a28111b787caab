package api

// Would says what the policy would have answered to a call that was allowed only because it is observed, either by an
// entry under the policy's observe or by a limit with observe: true.
type Would struct {
	// Decision is Deny or Pending.
	Decision Verdict `json:"decision"`
	Reason   Reason  `json:"reason"`
	// Limit names the limit that would have stopped the call.
	Limit string `json:"limit,omitempty"`
	// Message is the message that a denial would have had. A permit leaves it out.
	Message string `json:"message,omitempty"`
}
