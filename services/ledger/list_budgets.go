package ledger

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

var errNoRun = api.CodeNotFound.Problemf("this key can see no open run with this id")

// listBudgets returns one page of budgets, read from the same counters that reserve decides by.
func (s *state) listBudgets(keyID string, page commands.RunPage, now time.Time) (list api.List[api.Budget], err error) {
	key, err := s.ActiveKey(keyID, now)
	if err != nil {
		return list, err
	}
	tenant, tenantErr := page.TenantFor(key.Tenant)
	after, cursorErr := commands.After[[2]string](page.Page)
	if err := cmp.Or(tenantErr, cursorErr); err != nil {
		return list, err
	}
	keys, inRun, err := s.visibleCounters(key, tenant, page.RunID)
	if err != nil {
		return list, err
	}

	// Leave out the counters of limits that the policy has since removed or redefined, and those on earlier pages.
	keys = slices.DeleteFunc(keys, func(k counterKey) bool {
		limit := s.limitNamed(k.name())
		return limit == nil || limit.ID != k.limit || s.isEndedCap(k.name(), now) || compareKeys(k, counterKey{after[0], after[1]}) <= 0
	})
	keys = firstKeys(keys, page.Limit+1)
	for _, k := range keys {
		limit := s.limitNamed(k.name())
		list.Items = append(list.Items, describeBudget(limit, k, s.counter(limit, k, inRun).usage(now), now))
	}
	return commands.NewList(page.Page, list.Items, func(i int) [2]string { return [2]string{keys[i].limit, keys[i].bucket} }), nil
}

// firstKeys returns the lowest n different keys, in order. It does not sort them all, because limits per argument can have
// a million counters, and no call is decided meanwhile.
func firstKeys(keys []counterKey, n int) (first []counterKey) {
	for _, key := range keys {
		if len(first) == n && compareKeys(key, first[n-1]) >= 0 {
			continue
		}
		if at, found := slices.BinarySearchFunc(first, key, compareKeys); !found {
			first = slices.Insert(first[:min(len(first), n-1)], at, key)
		}
	}
	return first
}

// visibleCounters returns the counters that a key may list. Given a run id, they are those that the run's calls have
// counted in, and the run is returned too. Otherwise they are the counters that outlive runs: all of them for an
// auditor, and its own for any other key.
func (s *state) visibleCounters(key *catalog.Key, tenant, runID string) ([]counterKey, *run, error) {
	isAuditor := s.Scopes(key).Has(scope.AdminAudit)
	if runID == "" {
		switch {
		case isAuditor:
			return s.tenantCounters(tenant), nil, nil
		case key.Tenant == "":
			return nil, nil, api.CodeForbidden.Problemf("this needs a key with the scope %s", scope.AdminAudit)
		default:
			return s.ownCounters(key), nil, nil
		}
	}
	found, err := s.findRun(tenant, runID)
	if err != nil {
		return nil, nil, err
	}
	if !isAuditor && !found.hasCaller(key.Top().KeyID) {
		return nil, nil, errNoRun
	}
	keys := slices.Clone(found.shared)
	for _, own := range found.counters {
		keys = append(keys, own.key)
	}
	return keys, found, nil
}

// findRun returns an open run. If tenant is "", it searches all tenants, and fails if several have a run with this id.
func (s *state) findRun(tenant, runID string) (*run, error) {
	found := s.runs[runKey{tenant, runID}]
	for other := range s.Policy.Tenants {
		if candidate := s.runs[runKey{other, runID}]; tenant == "" && candidate != nil {
			if found != nil {
				return nil, commands.ErrAmbiguousRun
			}
			found = candidate
		}
	}
	if found == nil {
		return nil, errNoRun
	}
	return found, nil
}

// tenantCounters returns the shared counters of one tenant, or of all for "". A limit with one count in a tenant,
// or one for the user whom it matches, is included even if nothing has been counted under it yet.
func (s *state) tenantCounters(tenant string) (keys []counterKey) {
	for key := range s.shared {
		if policy.IsUnsetOr(tenant, key.tenant()) {
			keys = append(keys, key)
		}
	}
	for _, limit := range s.Policy.Counters {
		subject := ""
		switch {
		case limit.Match.User != "" && len(limit.Dimensions) == 1:
			subject = separator + limit.Match.User
		case len(limit.Dimensions) > 0:
			continue
		}
		for each := range s.Policy.Tenants {
			if policy.IsUnsetOr(tenant, each) && policy.IsUnsetOr(limit.Match.Tenant, each) {
				keys = append(keys, counterKey{limit.ID, each + subject})
			}
		}
	}
	return keys
}

// ownCounters returns the counters that the key alone determines, which are those that every one of its calls counts
// in.
func (s *state) ownCounters(key *catalog.Key) (keys []counterKey) {
	stated := key.BaseCall()
	for _, limit := range append(s.Policy.CountersOf(stated), s.capsOf(stated)...) {
		if !slices.ContainsFunc(limit.Dimensions, func(per policy.Dimension) bool { return per.Of(stated) == "" }) {
			keys = append(keys, keyOf(limit, stated, nil))
		}
	}
	return keys
}

// describeBudget returns a counter as the API shows it.
func describeBudget(limit *policy.Counter, key counterKey, u usage, now time.Time) api.Budget {
	budget := api.Budget{Remaining: remaining(limit, u), Tenant: key.tenant(), Per: map[string]string{}, ResetsAt: u.freesAt}
	budget.Observe = limit.Observe
	for i, value := range strings.Split(key.bucket, separator)[1:] {
		if _, isArgument := limit.Dimensions[i].Argument(); isArgument {
			value = describeValue(u.callID)
		}
		budget.Per[string(limit.Dimensions[i])] = value
	}
	if limit.Window.Calendar != "" {
		budget.ResetsAt = windowEnd(limit, now)
	}
	ceiling := u.effectiveMax(limit)
	if ceiling.CostUSD != nil {
		budget.MaxUSD, budget.HeldUSD, budget.SpentUSD = ceiling.CostUSD, &u.held, &u.spent
	}
	if ceiling.Calls != nil {
		budget.MaxCalls, budget.HeldCalls, budget.SpentCalls = ceiling.Calls, &u.heldCalls, &u.spentCalls
	}
	if ceiling.LoopDepth != nil {
		budget.MaxLoopDepth, budget.LoopDepth = ceiling.LoopDepth, &u.loop.depth
	}
	if ceiling.Sum != nil {
		budget.Sum = limit.Sum
		budget.MaxSum, budget.HeldSum, budget.SpentSum = ceiling.Sum, &u.heldSum, &u.spentSum
	}
	if ceiling.Repeats != nil {
		budget.MaxRepeats, budget.Repeats = ceiling.Repeats, &u.repeats
	}
	return budget
}
