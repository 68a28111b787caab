package registry

import (
	"maps"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
)

// pastEntries remembers the entries under observe that files may still hold, by name. An operator who ends an entry with
// `remit observe` does not change those files, and applying one must not switch enforcement off again.
type pastEntries map[string]pastEntry

type pastEntry struct {
	// latest is the latest end that the entry has had.
	latest time.Time
	// cutFrom is what latest was when an operator last ended or shortened the entry without a file, or zero if none has.
	// cutBy is that operator, and cutAt is when they did so.
	cutFrom time.Time
	cutBy   events.Actor
	cutAt   time.Time
}

func nameOf(entry api.Observe) string {
	return (&policy.Observe{Tenant: entry.Tenant, Role: entry.Role}).Name()
}

// fold notes the changes that a policy has made, and forgets the entries that no file can bring back any more.
func (p pastEntries) fold(changes []api.ObserveChange, applied *events.PolicyApplied, at time.Time) {
	maps.DeleteFunc(p, func(_ string, past pastEntry) bool { return !past.latest.After(at) })
	for _, change := range changes {
		past := p[nameOf(change.Observe)]
		if change.Until.After(past.latest) {
			past.latest = change.Until
		}
		if applied.ObserveOnly && !observesLonger(change) {
			past.cutFrom, past.cutBy, past.cutAt = past.latest, applied.By, at
		}
		p[nameOf(change.Observe)] = past
	}
}

// checkNotStale refuses a file's changes if one of them would bring back an entry that an operator has cut short. An end
// that is later than any that the entry had then cannot come from an old file, and is accepted.
func (p pastEntries) checkNotStale(changes []api.ObserveChange, file *policyfile.File) error {
	for _, change := range changes {
		past := p[nameOf(change.Observe)]
		if !observesLonger(change) || change.Until.After(past.cutFrom) {
			continue
		}
		flags := "--tenant " + change.Tenant
		if change.Role != "" {
			flags += " --role " + change.Role
		}
		until := policy.Time(change.Until)
		at, _ := file.LocateEntry("observe", nameOf(change.Observe))
		return api.CodeInvalid.Problemf(
			"%s: this policy would observe %s until %s, but %s cut that short at %s; remove the entry under observe from your file, "+
				"or to observe again, first run: remit observe %s --until %s",
			at, change.Subject(), until, past.cutBy.Name(), policy.Time(past.cutAt.Truncate(time.Second)), flags, until)
	}
	return nil
}

func observesLonger(change api.ObserveChange) bool {
	return change.Action == api.ObserveStarted || change.Action == api.ObserveExtended
}
