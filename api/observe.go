package api

import "time"

// WouldHeader is the response header in which the model proxy and the hooks give a call's Would, as in
// `deny; reason=limit_reached; limit="daily"`.
const WouldHeader = "Remit-Would"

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

// Observe is an entry under the policy's observe. Until it ends, calls that the policy would deny or hold for a person
// are allowed.
type Observe struct {
	Tenant string `json:"tenant"`
	// Role is empty if the entry covers all of the tenant's keys.
	Role  string    `json:"role,omitempty"`
	Until time.Time `json:"until"`
}

// Subject says in words whom the entry covers, such as "the role support-bot in acme".
func (o Observe) Subject() string {
	if o.Role == "" {
		return "all of " + o.Tenant
	}
	return "the role " + o.Role + " in " + o.Tenant
}

// ObserveRequest starts observing a tenant or one of its roles, or changes when that ends. It needs exactly one of For
// and Until, and the end may be at most 90 days ahead.
type ObserveRequest struct {
	Tenant string `json:"tenant"`
	// Role is empty to observe all of the tenant's keys.
	Role string `json:"role,omitempty"`
	// For is a duration from now, such as 7d or 12h.
	For   string    `json:"for,omitempty"`
	Until time.Time `json:"until,omitzero"`
}

// Observed is the result of starting or ending observing.
type Observed struct {
	// RegistryVersion is the version at which the change took effect or, if there was none, the current version.
	RegistryVersion uint64          `json:"registry_version"`
	Changes         []ObserveChange `json:"changes"`
	// Observing lists the tenant's entries that are in effect afterwards.
	Observing []Observe `json:"observing"`
}

// ObserveChange says how observing changes for one entry. If observing has ended, Until is when it would have.
type ObserveChange struct {
	Action ObserveAction `json:"action"`
	Observe
}

// ObserveAction is what happens to an entry under observe.
type ObserveAction string

// The actions of an [ObserveChange].
const (
	ObserveStarted   ObserveAction = "started"
	ObserveExtended  ObserveAction = "extended"
	ObserveShortened ObserveAction = "shortened"
	ObserveEnded     ObserveAction = "ended"
)
