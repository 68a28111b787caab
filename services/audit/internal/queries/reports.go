package queries

import (
	"context"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/reports"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// reportBounds makes a report take its time range and its tenant from query parameters.
var reportBounds = reports.Bounds{
	Since:  "fromUnixTimestamp64Milli({since:Int64}, 'UTC')",
	Until:  "fromUnixTimestamp64Milli({until:Int64}, 'UTC')",
	Tenant: "({tenant:String} = '' OR tenant = {tenant:String})",
}

// Report runs a built-in report over the request's time range, and returns at most request.Limit rows, with every cell
// as text.
func (v Views) Report(ctx context.Context, report *reports.Report, tenant string, request commands.ReportRequest) (api.Report, error) {
	query := report.SQL(reportBounds)
	values := parameters{
		"since":  max(request.Since.UnixMilli(), 0),
		"until":  min(request.Until.UnixMilli(), maxMillis),
		"tenant": tenant,
		"rows":   request.Limit + 1, // The extra row shows that the result is truncated.
	}
	rows, err := v.query(ctx, "SELECT * APPLY toString FROM ("+query+" LIMIT {rows:UInt32})", values)
	if err != nil {
		return api.Report{}, err
	}
	defer rows.Close()

	result := api.Report{Name: report.Name, Title: report.Title, Since: request.Since, Until: request.Until}
	for _, column := range rows.Columns() {
		// APPLY has renamed each column x to toString(x).
		result.Columns = append(result.Columns, strings.TrimSuffix(strings.TrimPrefix(column, "toString("), ")"))
	}
	result.Rows, err = scanText(rows)
	if err != nil {
		return api.Report{}, err
	}
	if len(result.Rows) > request.Limit {
		result.Rows = result.Rows[:request.Limit]
		result.Truncated = true
	}
	if len(result.Columns) == 0 {
		// A result without rows arrives without its columns too.
		result.Columns, err = v.columnNames(ctx, query, values)
	}
	return result, err
}

// scanText reads a result whose columns are all strings.
func scanText(rows driver.Rows) ([][]string, error) {
	var all [][]string
	for rows.Next() {
		row := make([]string, len(rows.Columns()))
		cells := make([]any, len(row))
		for i := range row {
			cells[i] = &row[i]
		}
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// columnNames returns the names of a query's columns, without running it.
func (v Views) columnNames(ctx context.Context, query string, values parameters) ([]string, error) {
	var columnType string
	fields := func(name *string) []any { return []any{name, &columnType} }
	return selectRows(ctx, v, fields, "DESCRIBE ("+query+") SETTINGS describe_compact_output = 1", values)
}
