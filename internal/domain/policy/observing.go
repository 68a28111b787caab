package policy

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
)

// Describe returns the entry as the API and the log give it.
func (o *Observe) Describe() api.Observe {
	return api.Observe{Tenant: o.Tenant, Role: o.Role, Until: time.Time(o.Until)}
}

// Observing returns a tenant's active entries under observe, or every tenant's for "". The first to end comes first.
func (p *Policy) Observing(tenant string, now time.Time) (active []api.Observe) {
	for _, entry := range p.Document.Observe {
		if IsUnsetOr(tenant, entry.Tenant) && entry.IsActive(now) {
			active = append(active, entry.Describe())
		}
	}
	slices.SortStableFunc(active, func(a, b api.Observe) int { return a.Until.Compare(b.Until) })
	return active
}
