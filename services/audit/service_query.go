package audit

import (
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/sqlcheck"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/services/audit/internal/projection"
)

// maxResultBytes bounds the result of a query. ClickHouse's own port has no such bound.
const maxResultBytes = 64 << 20

var (
	formatName   = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,63}$`)
	formatClause = regexp.MustCompile(`(?i)\sFORMAT\s+([A-Za-z][A-Za-z0-9]+)[\s;]*$`)

	// The whole result is made before any is sent, so that a failure is never mistaken for its end.
	querySettings = clickhouse.Settings{"readonly": 1, "wait_end_of_query": 1, "output_format_pretty_color": 0}
)

// query runs an analyst's SQL, which can change nothing.
func (r reader) query(ctx context.Context, query api.Query, claim *fair.Claim) ([]byte, error) {
	sql, format := query.SQL, cmp.Or(query.Format, "TSVWithNames")
	if clause := formatClause.FindStringSubmatch(sql); clause != nil && !strings.EqualFold(clause[1], "asc") && !strings.EqualFold(clause[1], "desc") {
		sql, format = strings.TrimSuffix(sql, clause[0]), clause[1]
	}
	switch {
	case strings.TrimSpace(sql) == "":
		return nil, api.CodeInvalid.Problemf("sql is required")
	case strings.Contains(sql, api.SecretPrefix):
		return nil, api.CodeInvalid.Problemf("the SQL holds what looks like a key's secret, which ClickHouse could log; search by key_id")
	case !formatName.MatchString(format):
		return nil, api.CodeInvalid.Problemf("format must name a ClickHouse output format, such as TSV, CSVWithNames or JSONEachRow")
	}
	if err := sqlcheck.Tenant(sql); err != nil {
		return nil, api.CodeInvalid.Problemf("%s", err)
	}

	stream, err := r.conn.QueryFormat(clickhouse.Context(ctx, clickhouse.WithSettings(querySettings)), format, sql)
	if exception, refused := errors.AsType[*clickhouse.Exception](err); refused {
		return nil, api.CodeQueryFailed.Problemf("ClickHouse refused the query: %s", exception.Message)
	} else if errors.Is(err, clickhouse.ErrFormatNativeUnsupported) {
		return nil, projection.Unavailable("free SQL needs its HTTP interface; set clickhouse_query_dsn to an http:// or https:// address")
	} else if err != nil {
		return nil, projection.ReadFailure(err)
	}
	defer stream.Close()
	const copies = 4 // as it is read, encoded, carried and decoded
	source := &outbound.LargeReader{Source: stream, BeforeLarge: func() error { return claim.Await(ctx, fair.Working, copies*maxResultBytes) }}
	result, err := io.ReadAll(io.LimitReader(source, maxResultBytes+1))
	if len(result) > maxResultBytes {
		return nil, api.CodeQueryFailed.Problemf("the result is larger than %d MiB; add a LIMIT, or query ClickHouse directly", maxResultBytes>>20)
	}
	return result, err
}
