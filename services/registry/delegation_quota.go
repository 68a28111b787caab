package registry

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// Every service keeps a key in memory until a day after it has ended, and these are the only keys that agents can create.
const (
	// maxActiveDelegations limits the active keys under one top key, at all levels together.
	//remit:limit Keys and freezes | count | Active sub-agents under one key, at all levels together | Another gets 429
	maxActiveDelegations = 1000
	// maxDailyDelegations limits the keys that are delegated under one top key in 24 hours.
	//remit:limit Keys and freezes | count | Delegations under one key in 24 hours | Another gets 429
	maxDailyDelegations = 5000
	// maxDailyTenantDelegations limits the keys that are delegated in one tenant in 24 hours.
	//remit:limit Keys and freezes | count | Delegations in one tenant in 24 hours | Another gets 429
	maxDailyTenantDelegations = 20_000
	// maxDelegations limits the delegated keys of all tenants together, until they are forgotten.
	//remit:limit Keys and freezes | count | Listed keys of sub-agents, in all tenants together | Another gets 429
	maxDelegations = 1_000_000

	quotaWindow = 24 * time.Hour
)

// delegationQuotas counts the delegated keys.
type delegationQuotas struct {
	// active holds, by top key, the ids of the delegated keys that had not ended at the last delegation under it.
	active map[string][]string
	// byTopKey and byTenant hold the times of recent delegations.
	byTopKey, byTenant map[string]recentTimes
	all                fair.Count
	// byRequest holds the id of the key that each request with an id has created.
	byRequest map[delegationRequest]string
}

type delegationRequest struct{ parentKeyID, requestID string }

func newDelegationQuotas() delegationQuotas {
	return delegationQuotas{
		active: map[string][]string{}, byTopKey: map[string]recentTimes{}, byTenant: map[string]recentTimes{},
		byRequest: map[delegationRequest]string{},
	}
}

// recentTimes holds times, oldest first.
type recentTimes []time.Time

// inWindow returns the times that are less than quotaWindow ago.
func (t recentTimes) inWindow(now time.Time) recentTimes {
	for len(t) > 0 && now.Sub(t[0]) >= quotaWindow {
		t = t[1:]
	}
	return t
}

// countDelegation counts a delegated key that has just been created.
func (s *state) countDelegation(key *catalog.Key, now time.Time) {
	top, quotas := key.Top().KeyID, &s.delegations
	quotas.active[top] = append(s.activeUnder(top, now), key.KeyID)
	quotas.byTopKey[top] = append(quotas.byTopKey[top].inWindow(now), now)
	quotas.byTenant[key.Tenant] = append(quotas.byTenant[key.Tenant].inWindow(now), now)
	quotas.all.Add(key.Tenant, 1)
	if key.RequestID != "" {
		quotas.byRequest[delegationRequest{key.ParentKeyID, key.RequestID}] = key.KeyID
	}
}

// forget drops what is kept for a key of any kind.
func (q *delegationQuotas) forget(key *catalog.Key) {
	delete(q.active, key.KeyID)
	delete(q.byTopKey, key.KeyID)
	if key.IsDelegated() {
		delete(q.byRequest, delegationRequest{key.ParentKeyID, key.RequestID})
		q.all.Add(key.Tenant, -1)
	}
}

// activeUnder returns the ids of the delegated keys under a top key that have not ended.
func (s *state) activeUnder(top string, now time.Time) []string {
	return slices.DeleteFunc(slices.Clone(s.delegations.active[top]), func(keyID string) bool { return s.HasEnded(keyID, now) })
}

// checkRoomToDelegate refuses a delegation that would pass one of the limits above.
func (s *state) checkRoomToDelegate(parent *catalog.Key, now time.Time) error {
	top, quotas := parent.Top().KeyID, &s.delegations
	ofKey, ofTenant := quotas.byTopKey[top].inWindow(now), quotas.byTenant[parent.Tenant].inWindow(now)
	switch {
	case len(s.activeUnder(top, now)) >= maxActiveDelegations:
		return api.CodeOverloaded.Problemf("%s has %d active sub-agents already; end some with DELETE /v1/delegations/{key_id}",
			top, maxActiveDelegations)
	case len(ofKey) >= maxDailyDelegations:
		return errDailyDelegations(top, ofKey)
	case len(ofTenant) >= maxDailyTenantDelegations:
		return errDailyDelegations("this tenant", ofTenant)
	case !quotas.all.Admits(parent.Tenant, maxDelegations):
		return api.CodeOverloaded.Problemf("Remit holds %d delegated keys, which is its limit; each is forgotten a day after it ends", maxDelegations)
	default:
		return nil
	}
}

func errDailyDelegations(who string, made recentTimes) error {
	return api.CodeOverloaded.Problemf("%s has had %d delegations in 24 hours; use an existing sub-agent's key, or retry after %s",
		who, len(made), made[0].Add(quotaWindow).UTC().Format(time.RFC3339))
}
