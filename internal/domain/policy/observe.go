package policy

import (
	"errors"
	"time"

	"github.com/remit-gateway/remit/events"
)

// MaxObservation is how far ahead the end of an entry under observe may be.
//
//remit:limit Policies | duration | The time until an observe entry ends
const MaxObservation = 90 * day

// Observe lets a tenant's calls through that the policy would deny or hold for a person, and records what the answer
// would have been. Keys, freezes, _blocked scopes, allowed_tenants, pins, limits, financial and privileged tools, and
// spending are enforced as always.
type Observe struct {
	// The id of a tenant that is listed under tenants.
	Tenant string `json:"tenant"`
	// The name of a role that is listed under roles. If left out, all of the tenant's keys are observed.
	Role string `json:"role,omitempty"`
	// When observing ends, such as 2027-01-15T00:00:00Z. It may be at most 90 days ahead.
	Until Time `json:"until"`
}

// Name identifies the entry among the others: "acme", or "acme/support-bot" if it has a role.
func (o *Observe) Name() string {
	if o.Role == "" {
		return o.Tenant
	}
	return o.Tenant + "/" + o.Role
}

// IsActive reports whether the entry is in effect. An entry that ends more than MaxObservation ahead is not, since it
// can only have been applied while the clock was wrong. The extra hour allows for clocks that differ between machines.
func (o *Observe) IsActive(now time.Time) bool {
	left := time.Time(o.Until).Sub(now)
	return left > 0 && left <= MaxObservation+time.Hour
}

// Observes reports whether an active entry under observe covers the keys of a tenant that have a role, or "" for none.
func (p *Policy) Observes(tenant, role string, now time.Time) bool {
	for _, entry := range p.observed[tenant] {
		if IsUnsetOr(entry.Role, role) && entry.IsActive(now) {
			return true
		}
	}
	return false
}

// ObservesCaller reports whether a call's key is observed. A workload that acts for a person is only if both are.
func (p *Policy) ObservesCaller(call *events.Call, now time.Time) bool {
	return p.Observes(call.Tenant, call.Role, now) && (!call.ActsForPerson() || p.Observes(call.Tenant, call.Identity.PersonRole, now))
}

// ActiveObservations returns how many entries under observe are in effect for a tenant, or for any if it is "".
func (p *Policy) ActiveObservations(tenant string, now time.Time) (count int) {
	for i := range p.Document.Observe {
		entry := &p.Document.Observe[i]
		if IsUnsetOr(tenant, entry.Tenant) && entry.IsActive(now) {
			count++
		}
	}
	return count
}

// IsObservable reports whether observing may let a call of a tool with this tier through.
func (t RiskTier) IsObservable() bool { return t != Financial && t != Privileged }

// Time is a moment. It is stored in UTC, however it was written.
type Time time.Time

// zonedLayouts lists the ways to write a time together with its zone.
var zonedLayouts = []string{
	time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04Z07:00",
	"2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04:05 -0700", "2006-01-02 15:04:05 UTC", "2006-01-02 15:04 UTC",
}

// UnmarshalText accepts a time with its zone, or a day, which means the start of that day in UTC.
func (t *Time) UnmarshalText(text []byte) error {
	parsed, ok := parseAny(zonedLayouts, string(text))
	if !ok {
		parsed, ok = ParseDay(string(text))
	}
	if !ok {
		return errors.New("must be a time with its zone, such as 2027-01-15T09:00:00Z, or a date with the year first")
	}
	*t = Time(parsed.UTC())
	return nil
}

// MarshalText gives the String form.
func (t Time) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// String formats the time as in RFC 3339.
func (t Time) String() string { return time.Time(t).UTC().Format(time.RFC3339Nano) }
