package policyfile

import (
	"time"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// MaxObserveEntries is the largest number of entries under observe.
//
//remit:limit Policies | count | Entries under observe
const MaxObserveEntries = 10_000

func (c *checker) checkObserve() {
	if len(c.Document.Observe) > MaxObserveEntries {
		c.addf("observe", "has more than %d entries", MaxObserveEntries)
	}
	each("observe", c.Document.Observe, func(at fieldPath, entry *policy.Observe) {
		c.require(at, "tenant", entry.Tenant != "", true, "an entry under observe")
		checkReference(c, at.field("tenant"), entry.Tenant, "tenants", c.Tenants)
		checkReference(c, at.field("role"), entry.Role, "roles", c.Roles)
		if c.isWritten(at.field("role")) && entry.Role == "" {
			c.addf(at.field("role"), "is empty; leave it out to observe every key of the tenant")
		}
		c.checkListedOnce(entryID{"observe", entry.Name()}, at, at)
	})
}

// CheckAt makes the checks that depend on the time at which the file is applied. The error is as for Read.
func (f *File) CheckAt(now time.Time) error {
	errs := &findings{sources: f.sources}
	latest := now.Add(policy.MaxObservation)
	each("observe", f.Document.Observe, func(at fieldPath, entry *policy.Observe) {
		if time.Time(entry.Until).After(latest) {
			errs.addf(at.field("until"), "is more than 90 days ahead; the latest is %s", latest.UTC().Format(time.RFC3339))
		}
	})
	if len(errs.list) > 0 {
		return invalidPolicy(errs)
	}
	return nil
}

// warnAboutObserve warns of every entry. One that has ended is no error, so that a file in version control can still be
// applied.
func (w *warner) warnAboutObserve(at fieldPath, entry *policy.Observe) {
	if entry.IsActive(w.Now) {
		w.addf(at, "%s is observed until %s: calls that the policy would deny or hold for a person are allowed", entry.Name(), entry.Until)
	} else {
		w.addf(at, "ended at %s, so the policy is enforced for %s; remove the entry", entry.Until, entry.Name())
	}
}
