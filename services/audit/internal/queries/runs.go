package queries

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// activeWindow is how long after its last call a run with no open calls still counts as active.
const activeWindow = 15 * time.Minute

const selectRuns = `SELECT tenant, run_id, agent, user, started_at, last_call_at, allowed, denied, open,
	toString(cost_usd), toString(model_cost_usd), toString(tool_cost_usd), toString(held_usd), ` + identityColumns + `
	FROM remit.runs `

func runFields(r *api.Run) []any {
	return append([]any{
		&r.Tenant, &r.RunID, &r.Agent, &r.User, &r.StartedAt, &r.LastCallAt, &r.Allowed, &r.Denied, &r.Open,
		usd{&r.CostUSD}, usd{&r.ModelCostUSD}, usd{&r.ToolCostUSD}, usd{&r.HeldUSD},
	}, identityFields(&r.Provenance)...)
}

// runCursor is the sort key of the last run on a page. It is zero for the first page.
type runCursor struct {
	StartedAt int64  `json:"s"`
	Tenant    string `json:"t"`
	RunID     string `json:"r"`
}

// Runs returns one page of runs, newest first.
func (v Views) Runs(ctx context.Context, tenant string, filter commands.RunFilter, now time.Time) (api.List[api.Run], error) {
	after, err := commands.After[runCursor](filter.Page)
	if err != nil {
		return api.List[api.Run]{}, err
	}
	var since int64
	if filter.Active {
		since = now.Add(-activeWindow).UnixMilli()
	}
	const query = selectRuns + `
		WHERE ({tenant:String} = '' OR tenant = {tenant:String})
		  AND (open > 0 OR toUnixTimestamp64Milli(last_call_at) >= {since:Int64})
		  AND ({after_time:Int64} = 0
		    OR (toUnixTimestamp64Milli(started_at), tenant, run_id) < ({after_time:Int64}, {after_tenant:String}, {after_run:String}))
		ORDER BY started_at DESC, tenant DESC, run_id DESC LIMIT {rows:UInt32}`
	runs, err := selectRows(ctx, v, runFields, query, parameters{
		"tenant": tenant, "since": since, "rows": filter.Limit + 1,
		"after_time": after.StartedAt, "after_tenant": after.Tenant, "after_run": after.RunID,
	})
	if err != nil {
		return api.List[api.Run]{}, err
	}
	for i := range runs {
		completeProvenance(&runs[i].Provenance)
	}
	return commands.NewList(filter.Page, runs, func(i int) runCursor {
		return runCursor{StartedAt: runs[i].StartedAt.UnixMilli(), Tenant: runs[i].Tenant, RunID: runs[i].RunID}
	}), nil
}

// Run returns the run with an id, and fails if several tenants have one. If participantKeyID is not empty, only a run
// in which that key or one of its sub-agents made a call is found.
func (v Views) Run(ctx context.Context, tenant, runID, participantKeyID string) (api.Run, error) {
	const query = selectRuns + `
		WHERE run_id = {run:String} AND ({tenant:String} = '' OR tenant = {tenant:String})
		  AND ({key:String} = '' OR tenant IN (SELECT tenant FROM remit.calls WHERE run_id = {run:String} AND has(chain, {key:String})))
		LIMIT 2`
	runs, err := selectRows(ctx, v, runFields, query, parameters{"run": runID, "tenant": tenant, "key": participantKeyID})
	switch {
	case err != nil:
		return api.Run{}, err
	case len(runs) == 0:
		return api.Run{}, api.CodeNotFound.Problemf("this key can see no run with this id")
	case len(runs) > 1:
		return api.Run{}, commands.ErrAmbiguousRun
	default:
		completeProvenance(&runs[0].Provenance)
		return runs[0], nil
	}
}

// EventPlace says where an event is in the log.
type EventPlace struct {
	// Position is that of the event's commit, and Ordinal is the event's index in the commit.
	Position uint64
	Ordinal  uint16
}

func (p *EventPlace) fields() []any { return []any{&p.Position, &p.Ordinal} }

// EventPlaces returns where a run's first events are, in the order of the log: at most limit of them, and none after
// lastPosition.
func (v Views) EventPlaces(ctx context.Context, run *api.Run, lastPosition uint64, limit int) ([]EventPlace, error) {
	const query = `SELECT DISTINCT position, ordinal FROM remit.event_rows
		WHERE tenant = {tenant:String} AND run_id = {run:String} AND position <= {last:UInt64}
		ORDER BY position, ordinal LIMIT {rows:UInt32}`
	values := parameters{"tenant": run.Tenant, "run": run.RunID, "last": lastPosition, "rows": limit}
	return selectRows(ctx, v, (*EventPlace).fields, query, values)
}
