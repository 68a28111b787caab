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

// budgets shows the counts that a run's calls have counted in. Without a run, it shows those that outlive runs:
// all of them to an auditor, and its own to any other key. It reads the counts that reserve decides by.
func (s *state) budgets(keyID string, page commands.RunPage, now time.Time) (list api.List[api.Budget], err error) {
	key, err := s.Usable(keyID, now)
	if err != nil {
		return list, err
	}
	tenant, tenantErr := page.TenantFor(key.Tenant)
	after, cursorErr := commands.After[[2]string](page.Page)
	if err := cmp.Or(tenantErr, cursorErr); err != nil {
		return list, err
	}

	var of *run
	var keys []counterKey
	switch audits := s.Scopes(key).Has(scope.AdminAudit); {
	case page.RunID != "":
		if of, err = s.findRun(tenant, page.RunID); err != nil {
			return list, err
		} else if !audits && !slices.Contains(of.keyIDs, keyID) {
			return list, errNoRun
		}
		keys = slices.Clone(of.shared)
		for _, own := range of.counters {
			keys = append(keys, own.key)
		}
	case audits:
		keys = s.tenantCounters(tenant)
	case key.Tenant == "":
		return list, api.CodeForbidden.Problemf("this needs a key with the scope %s", scope.AdminAudit)
	default:
		keys = s.ownCounters(key)
	}

	keys = slices.DeleteFunc(keys, func(k counterKey) bool {
		limit := s.Policy.Counters[k.name()]
		return limit == nil || limit.ID != k.limit || compareKeys(k, counterKey{after[0], after[1]}) <= 0
	})
	slices.SortFunc(keys, compareKeys)
	keys = slices.Compact(keys)
	for _, k := range keys[:min(len(keys), page.Limit+1)] {
		limit := s.Policy.Counters[k.name()]
		list.Items = append(list.Items, describeBudget(limit, k, s.counter(limit, k, of).use(now), now))
	}
	return commands.Cut(page.Page, list.Items, func(i int) [2]string { return [2]string{keys[i].limit, keys[i].bucket} }), nil
}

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

// tenantCounters returns the shared counts that hold something, and those that are per tenant alone even if they do not.
func (s *state) tenantCounters(tenant string) (keys []counterKey) {
	for key := range s.shared {
		if policy.IsUnsetOr(tenant, key.tenant()) {
			keys = append(keys, key)
		}
	}
	for _, limit := range s.Policy.Counters {
		if len(limit.Dimensions) > 0 {
			continue
		}
		for each := range s.Policy.Tenants {
			if policy.IsUnsetOr(tenant, each) && policy.IsUnsetOr(limit.Match.Tenant, each) {
				keys = append(keys, counterKey{limit.ID, each})
			}
		}
	}
	return keys
}

// ownCounters returns the counts that all of a key's calls count in, whatever they say.
func (s *state) ownCounters(key *catalog.Key) (keys []counterKey) {
	stated := key.Stated()
	for _, limit := range s.Policy.CountersOf(stated) {
		if !slices.ContainsFunc(limit.Dimensions, func(per policy.Dimension) bool { return per.Of(stated) == "" }) {
			keys = append(keys, keyOf(limit, stated))
		}
	}
	return keys
}

func describeBudget(limit *policy.Counter, key counterKey, u use, now time.Time) api.Budget {
	budget := api.Budget{Remaining: remaining(limit, u), Tenant: key.tenant(), Per: map[string]string{}, ResetsAt: u.freesAt}
	for i, value := range strings.Split(key.bucket, separator)[1:] {
		budget.Per[string(limit.Dimensions[i])] = value
	}
	if limit.Window.Calendar != "" {
		budget.ResetsAt = windowEnd(limit, now)
	}
	most := u.most(limit)
	if most.CostUSD != nil {
		budget.MaxUSD, budget.HeldUSD, budget.SpentUSD = most.CostUSD, &u.held, &u.spent
	}
	if most.Calls != nil {
		budget.MaxCalls, budget.HeldCalls, budget.SpentCalls = most.Calls, &u.heldCalls, &u.spentCalls
	}
	if most.LoopDepth != nil {
		budget.MaxLoopDepth, budget.LoopDepth = most.LoopDepth, &u.loop.depth
	}
	return budget
}
