package queries

import (
	"context"

	"github.com/remit-gateway/remit/api"
)

// maxLabelsListed limits the labels in a trail. A run id that is used again after its run has closed takes its labels
// again.
const maxLabelsListed = 1000

// Labels returns the labels that a run has taken, oldest first, each with the call that gave it. It reads the table and
// not the view run_labels, so that the index by run is used.
func (v Views) Labels(ctx context.Context, run *api.Run) ([]api.Label, error) {
	const query = `SELECT given.label, called.tool, given.call_id, given.time
		FROM (
			SELECT DISTINCT position, ordinal, time, call_id, arrayJoin(JSONExtract(data, 'labels', 'Array(String)')) AS label
			FROM remit.event_rows
			WHERE tenant = {tenant:String} AND run_id = {run:String} AND type = 'remit.budget.reserved.v1'
		) AS given
		JOIN (SELECT call_id, tool FROM remit.calls WHERE tenant = {tenant:String} AND run_id = {run:String}) AS called
			ON called.call_id = given.call_id
		ORDER BY given.position, given.ordinal, given.label LIMIT {rows:UInt32}`
	fields := func(l *api.Label) []any {
		l.RunID = run.RunID
		return []any{&l.Label, &l.Tool, &l.CallID, &l.Time}
	}
	return selectRows(ctx, v, fields, query, parameters{"tenant": run.Tenant, "run": run.RunID, "rows": maxLabelsListed})
}
