// Package queries reads from ClickHouse for the audit service's handlers.
//
// [Views] runs Remit's own SQL: runs.go, calls.go, branches.go, reports.go, traffic.go and usage.go have the queries,
// and this file the code that they share. [Analyst] runs SQL that an analyst wrote. Both go through a
// projection.Reader, so they never see a partial projection. Nothing here authorizes a caller: the handlers do that, and
// pass in the tenant whose rows may be read.
package queries

import (
	"context"
	"errors"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/audit/internal/projection"
)

// maxMillis keeps a Unix time that a caller chose within the range of ClickHouse's DateTime64. It is in the year 2248.
const maxMillis = 1 << 43

// Views runs Remit's own queries. In every method that takes a tenant, "" means all tenants.
type Views struct {
	Reader projection.Reader
}

// parameters holds the values for a query's {name:Type} placeholders. Values always reach ClickHouse this way, and
// never as part of the SQL.
type parameters map[string]any

func (v Views) query(ctx context.Context, query string, values parameters) (driver.Rows, error) {
	var named []any
	for name, value := range values {
		named = append(named, clickhouse.Named(name, value))
	}
	rows, err := v.Reader.Query(ctx, query, named...)
	if err != nil {
		return nil, projection.AsProblem(err)
	}
	return rows, nil
}

// selectRows runs a query and scans every row. fields returns the scan targets in a Row, in the order of the query's
// columns.
func selectRows[Row any](ctx context.Context, v Views, fields func(*Row) []any, query string, values parameters) ([]Row, error) {
	rows, err := v.query(ctx, query, values)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var found []Row
	for rows.Next() {
		var row Row
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		found = append(found, row)
	}
	return found, rows.Err()
}

// usd scans an amount from its decimal text, so that it never passes through a float.
type usd struct{ into *api.USD }

// Scan implements sql.Scanner. A sum that is too large saturates at api.MaxUSD, as the ledger's own sums do.
func (u usd) Scan(value any) error {
	text, _ := value.(string)
	err := u.into.UnmarshalText([]byte(text))
	if errors.Is(err, api.ErrAmountRange) {
		*u.into = api.MaxUSD
		return nil
	}
	return err
}

// optionalTime scans Unix milliseconds, and leaves the time zero for 0.
type optionalTime struct{ into *time.Time }

// Scan implements sql.Scanner.
func (o optionalTime) Scan(value any) error {
	if millis, _ := value.(int64); millis != 0 {
		*o.into = time.UnixMilli(millis).UTC()
	}
	return nil
}
