package queries

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// branchesQuery counts each call once for every key in its chain. A branch never costs more than its parent, so the order
// puts a parent before its children, and the limit cannot cut a listed branch off from the top.
const branchesQuery = `
SELECT branch_key, parent_key, toInt64(branch_level), name, allowed, denied, denied_by_cap,
	toString(cost), toString(held), toString(own_cost), first_call, count() OVER (), toInt64(max(branch_level) OVER ())
FROM (
	SELECT chain[branch_level] AS branch_key, if(branch_level = 1, '', chain[branch_level - 1]) AS parent_key, branch_level,
		argMin(if(branch_level = 1, agent, sub_agents[branch_level - 1]), sequence) AS name,
		countIf(decision = 'allow') AS allowed,
		countIf(decision = 'deny') AS denied,
		countIf(decision = 'deny' AND limit_name = concat(branch_key, {cap_suffix:String})) AS denied_by_cap,
		sum(cost_usd) AS cost,
		sum(held_usd) AS held,
		sumIf(cost_usd, key_id = branch_key) AS own_cost,
		min(sequence) AS first_call
	FROM (SELECT * FROM remit.calls WHERE tenant = {tenant:String} AND run_id = {run:String})
	ARRAY JOIN arrayEnumerate(chain) AS branch_level
	GROUP BY branch_key, parent_key, branch_level
)
ORDER BY cost + held DESC, first_call, branch_level
LIMIT {rows:UInt32}`

// branchRow is a row of branchesQuery.
type branchRow struct {
	api.Branch
	level int64
	// firstCall is the sequence of the branch's first call.
	firstCall uint64
	// branches and levels are the size and the height of the whole tree.
	branches uint64
	levels   int64
}

func (r *branchRow) fields() []any {
	return []any{
		&r.KeyID, &r.ParentKeyID, &r.level, &r.Agent, &r.Allowed, &r.Denied, &r.DeniedByCap,
		usd{&r.CostUSD}, usd{&r.HeldUSD}, usd{&r.OwnCostUSD}, &r.firstCall, &r.branches, &r.levels,
	}
}

// Tree returns a run's tree of sub-agents, with totals over all of the run's calls.
func (v Views) Tree(ctx context.Context, run *api.Run) (api.Tree, error) {
	values := parameters{"tenant": run.Tenant, "run": run.RunID, "cap_suffix": policy.CapSuffix, "rows": api.MaxBranches}
	rows, err := selectRows(ctx, v, (*branchRow).fields, branchesQuery, values)
	if err != nil || len(rows) == 0 || rows[0].levels == 1 {
		return api.Tree{}, err
	}
	tree := api.Tree{Branches: depthFirst(rows), BranchesLeftOut: rows[0].branches - uint64(len(rows))}
	return tree, v.addCaps(ctx, run.Tenant, tree.Branches)
}

type capRow struct {
	keyID string
	cap   api.USD
}

func (r *capRow) fields() []any { return []any{&r.keyID, (*int64)(&r.cap)} }

// addCaps sets the caps of a tree's branches. They come from ClickHouse, because the registry forgets keys that have ended.
func (v Views) addCaps(ctx context.Context, tenant string, branches []api.Branch) error {
	const query = `SELECT DISTINCT key_id, cap.2 FROM remit.key_rows
		WHERE key_id IN splitByChar(' ', {keys:String}) AND tenant = {tenant:String} AND cap.1`
	for some := range slices.Chunk(branches, keysPerQuery) {
		byKey := map[string]*api.Branch{}
		for i := range some {
			byKey[some[i].KeyID] = &some[i]
		}
		keyIDs := strings.Join(slices.Sorted(maps.Keys(byKey)), " ")
		rows, err := selectRows(ctx, v, (*capRow).fields, query, parameters{"tenant": tenant, "keys": keyIDs})
		if err != nil {
			return err
		}
		for _, row := range rows {
			byKey[row.keyID].MaxCostUSD = &row.cap
		}
	}
	return nil
}

// depthFirst puts each branch before its descendants, and siblings in the order of their first calls.
func depthFirst(rows []branchRow) []api.Branch {
	slices.SortFunc(rows, func(a, b branchRow) int { return cmp.Compare(a.firstCall, b.firstCall) })
	children := map[string][]api.Branch{}
	for _, row := range rows {
		row.Level = int(row.level)
		children[row.ParentKeyID] = append(children[row.ParentKeyID], row.Branch)
	}
	var ordered []api.Branch
	var addChildren func(parentKeyID string)
	addChildren = func(parentKeyID string) {
		for _, branch := range children[parentKeyID] {
			ordered = append(ordered, branch)
			addChildren(branch.KeyID)
		}
	}
	addChildren("")
	return ordered
}

// keysPerQuery keeps the list of key ids in one query well within the size of an HTTP parameter that ClickHouse accepts.
const keysPerQuery = 2000

// KeyPlaces returns where the events that created some keys of a tenant are. For an identity's key that was forgotten
// and created again, it returns the first.
func (v Views) KeyPlaces(ctx context.Context, tenant string, keyIDs []string) ([]EventPlace, error) {
	const query = `SELECT position, ordinal FROM remit.event_rows
		PREWHERE type = 'remit.key.created.v1' AND tenant = {tenant:String}
		WHERE has(splitByChar(' ', {keys:String}), JSONExtractString(data, 'key_id'))
		ORDER BY position, ordinal LIMIT 1 BY JSONExtractString(data, 'key_id')`
	var places []EventPlace
	for some := range slices.Chunk(keyIDs, keysPerQuery) {
		found, err := selectRows(ctx, v, (*EventPlace).fields, query, parameters{"tenant": tenant, "keys": strings.Join(some, " ")})
		if err != nil {
			return nil, err
		}
		places = append(places, found...)
	}
	return places, nil
}
