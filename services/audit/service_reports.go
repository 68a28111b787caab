package audit

import (
	"context"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/reports"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func (a *audit) getReport(ctx context.Context, by commands.By[commands.ReportRequest]) (api.Report, error) {
	asked := by.Input
	report, err := reports.Find(asked.Name)
	if err != nil {
		return api.Report{}, err
	}
	who, err := a.admit(ctx, by.KeyID, auditTenant, asked.Page)
	if err != nil {
		return api.Report{}, err
	}
	if asked.Until.IsZero() {
		asked.Until = who.now.Add(time.Millisecond) // so that it takes in this very millisecond
	}
	if asked.Since.IsZero() {
		asked.Since = asked.Until.Add(-api.DefaultReportSpan)
	}
	return a.views.report(ctx, report, who.tenant, asked)
}

func (r reader) report(ctx context.Context, report *reports.Report, tenant string, asked commands.ReportRequest) (api.Report, error) {
	answer := api.Report{Name: report.Name, Title: report.Title, Since: asked.Since, Until: asked.Until}
	query := report.SQL(reports.Bounds{
		Since: "fromUnixTimestamp64Milli({since:Int64}, 'UTC')", Until: "fromUnixTimestamp64Milli({until:Int64}, 'UTC')",
		Tenant: "({tenant:String} = '' OR tenant = {tenant:String})",
	})
	given := parameters{"since": max(asked.Since.UnixMilli(), 0), "until": min(asked.Until.UnixMilli(), maxMillis), "tenant": tenant, "rows": asked.Limit + 1}
	rows, err := given.ask(ctx, r.conn, "SELECT * APPLY toString FROM ("+query+" LIMIT {rows:UInt32})")
	if err != nil {
		return answer, err
	}
	defer rows.Close()
	for _, column := range rows.Columns() {
		answer.Columns = append(answer.Columns, strings.TrimSuffix(strings.TrimPrefix(column, "toString("), ")"))
	}
	for rows.Next() {
		row, cells := make([]string, len(answer.Columns)), make([]any, len(answer.Columns))
		for i := range row {
			cells[i] = &row[i]
		}
		if err := rows.Scan(cells...); err != nil {
			return answer, err
		}
		answer.Rows = append(answer.Rows, row)
	}
	answer.Rows, answer.Truncated = answer.Rows[:min(len(answer.Rows), asked.Limit)], len(answer.Rows) > asked.Limit
	if err := rows.Err(); err != nil || len(answer.Columns) > 0 {
		return answer, err
	}
	answer.Columns, err = r.columnsOf(ctx, query, given)
	return answer, err
}

// columnsOf is for a result without rows, which comes without its columns too.
func (r reader) columnsOf(ctx context.Context, query string, given parameters) (names []string, err error) {
	rows, err := given.ask(ctx, r.conn, "DESCRIBE ("+query+") SETTINGS describe_compact_output = 1")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var name, kind string
		if err := rows.Scan(&name, &kind); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, rows.Err()
}
