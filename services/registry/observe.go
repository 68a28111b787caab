package registry

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// observe adds an entry under observe to the policy in force, or moves the end of the entry that is there.
func (s *state) observe(keyID string, request api.ObserveRequest, now time.Time) ([]events.Data, api.Observed, error) {
	key, err := s.Authorize(keyID, managePolicy, now)
	if err != nil {
		return nil, api.Observed{}, err
	}
	until, endErr := requestedEnd(request, now)
	if err := cmp.Or(s.checkObserveTarget(request.Tenant, request.Role), endErr); err != nil {
		return nil, api.Observed{}, err
	}
	entry := policy.Observe{Tenant: request.Tenant, Role: request.Role, Until: policy.Time(until.UTC())}
	list := slices.Clone(s.Policy.Document.Observe)
	at := slices.IndexFunc(list, func(other policy.Observe) bool { return other.Name() == entry.Name() })
	switch {
	case at >= 0:
		list[at] = entry
	case len(list) >= policyfile.MaxObserveEntries:
		return nil, api.Observed{}, api.CodeTooLarge.Problemf(
			"the policy has %d entries under observe, which is the most; end some first", len(list))
	default:
		list = append(list, entry)
	}
	return s.replaceObserve(key, request.Tenant, list, now)
}

// endObserving removes a role's entry from the policy in force. With no role it removes all of the tenant's entries, so
// that whoever ends observing for a tenant leaves none of its keys observed.
func (s *state) endObserving(keyID string, target commands.ObserveTarget, now time.Time) ([]events.Data, api.Observed, error) {
	key, err := s.Authorize(keyID, managePolicy, now)
	if err != nil {
		return nil, api.Observed{}, err
	}
	if err := s.checkObserveTarget(target.Tenant, target.Role); err != nil {
		return nil, api.Observed{}, err
	}
	list := slices.DeleteFunc(slices.Clone(s.Policy.Document.Observe), func(entry policy.Observe) bool {
		return entry.Tenant == target.Tenant && policy.IsUnsetOr(target.Role, entry.Role)
	})
	if len(list) == len(s.Policy.Document.Observe) && s.Policy.Observes(target.Tenant, "", now) {
		return nil, api.Observed{}, api.CodeInvalid.Problemf(
			"all of %s is observed, so the role %s would stay observed; leave out the role to end all of the tenant's entries, "+
				"and then observe the roles that need it", target.Tenant, target.Role)
	}
	return s.replaceObserve(key, target.Tenant, list, now)
}

func (s *state) checkObserveTarget(tenant, role string) error {
	switch {
	case tenant == "":
		return api.CodeInvalid.Problemf("tenant is required")
	case !s.Policy.Tenants[tenant]:
		return api.CodeInvalid.Problemf("the policy in force has no tenant %.100q; list it under tenants, and apply the policy", tenant)
	case role != "" && s.Policy.Roles[role] == nil:
		return api.CodeInvalid.Problemf("the policy in force has no role %.100q; list it under roles, and apply the policy", role)
	default:
		return nil
	}
}

// requestedEnd returns when a request asks observing to end. A duration counts from the registry's time and not from the
// caller's, so the longest duration is accepted whatever the caller's clock says.
func requestedEnd(request api.ObserveRequest, now time.Time) (time.Time, error) {
	until := request.Until
	if (request.For == "") == until.IsZero() {
		return until, api.CodeInvalid.Problemf("give either for, such as 7d, or until, such as 2027-01-15T09:00:00Z")
	}
	if request.For != "" {
		length, err := policy.ParseDuration(request.For)
		if err != nil {
			return until, api.CodeInvalid.Problemf("for must be a duration with its unit (m, h or d), such as 12h or 7d, up to 90d")
		}
		until = now.Add(length).Truncate(time.Second)
	}
	latest := now.Add(policy.MaxObservation)
	switch {
	case !until.After(now):
		return until, api.CodeInvalid.Problemf("observing would end at %s, which has passed; give a later time", policy.Time(until))
	case until.After(latest):
		return until, api.CodeInvalid.Problemf("observing may last at most 90 days, which is until %s; it can be renewed",
			policy.Time(latest.Truncate(time.Second)))
	default:
		return until, nil
	}
}

// replaceObserve returns the events that apply the policy in force with other entries under observe, which differ only
// for one tenant. The rest of the policy is stored as it is, and is not read as a file again, so that no price is
// updated. The bindings stay, whichever key asks.
func (s *state) replaceObserve(key *catalog.Key, tenant string, list []policy.Observe, now time.Time) ([]events.Data, api.Observed, error) {
	document := *s.Policy.Document
	document.Observe = list
	stored, err := policyfile.Encode(&document)
	if err != nil {
		return nil, api.Observed{}, err
	}
	changes, err := diff(s.Policy.Document, stored)
	if err != nil {
		return nil, api.Observed{}, err
	}
	observed := api.Observed{
		RegistryVersion: s.Version,
		Changes:         observeChanges(s.Policy.Document.Observe, list, now),
		Observing:       policy.New(&policy.Document{Observe: list}).Observing(tenant, now),
	}
	if len(changes) == 0 {
		return nil, observed, nil
	}
	activation := s.activation(key, stored, changes)
	activation.KeepsBindings = true
	activation.ObserveOnly = true
	observed.RegistryVersion = activation.Version
	return append(chunks(stored), activation), observed, nil
}

// observeChanges lists how observing changes when one list of entries replaces another. An entry whose time has passed
// counts as absent.
func observeChanges(before, after []policy.Observe, now time.Time) (changes []api.ObserveChange) {
	oldEnds, newEnds := futureEnds(before, now), futureEnds(after, now)
	add := func(action api.ObserveAction, entry *policy.Observe) {
		changes = append(changes, api.ObserveChange{Action: action, Observe: entry.Describe()})
	}
	for _, entry := range after {
		oldEnd, newEnd := oldEnds[entry.Name()], newEnds[entry.Name()]
		switch {
		case newEnd.IsZero():
		case oldEnd.IsZero():
			add(api.ObserveStarted, &entry)
		case newEnd.After(oldEnd):
			add(api.ObserveExtended, &entry)
		case newEnd.Before(oldEnd):
			add(api.ObserveShortened, &entry)
		}
	}
	for _, entry := range before {
		if !oldEnds[entry.Name()].IsZero() && newEnds[entry.Name()].IsZero() {
			add(api.ObserveEnded, &entry)
		}
	}
	return changes
}

// futureEnds returns the end of each entry that has not yet ended, by the entry's name.
func futureEnds(list []policy.Observe, now time.Time) map[string]time.Time {
	ends := map[string]time.Time{}
	for _, entry := range list {
		if until := time.Time(entry.Until); until.After(now) {
			ends[entry.Name()] = until
		}
	}
	return ends
}
