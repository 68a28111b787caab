package queries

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

const (
	// maxResultBytes limits the result of an analyst's query. The analysts' own port streams results, and has no such
	// limit.
	//remit:limit Reports and the console | bytes | A result of `remit query`
	maxResultBytes = 64 << 20
	// resultCopies is how many copies of a result can be in memory: as it is read, encoded, sent to the gateway and
	// decoded.
	resultCopies = 4

	defaultFormat = "TSVWithNames"
)

var (
	formatName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,63}$`)
	// formatClause matches FORMAT and a name at the end of a query.
	formatClause = regexp.MustCompile(`(?i)\sFORMAT\s+([A-Za-z][A-Za-z0-9]+)[\s;]*$`)

	analystSettings = clickhouse.Settings{
		// The query can change nothing, even if it runs as the database's owner.
		"readonly": 1,
		// ClickHouse computes the entire result before it sends any, so that a failure is never mistaken for the
		// result's end.
		"wait_end_of_query":          1,
		"output_format_pretty_color": 0,
	}
)

// Analyst runs the SQL of `remit query`.
type Analyst struct {
	Reader projection.Reader
}

// Query runs a read-only query, and returns the result in the requested format. Before it reads a large result, it
// waits for the claim to be granted the memory.
func (a Analyst) Query(ctx context.Context, query api.Query, claim *fair.Claim) ([]byte, error) {
	sql, format := splitFormat(query)
	if err := checkQuery(sql, format); err != nil {
		return nil, err
	}
	stream, err := a.Reader.QueryFormat(clickhouse.Context(ctx, clickhouse.WithSettings(analystSettings)), format, sql)
	if err != nil {
		return nil, queryProblem(err)
	}
	defer stream.Close()
	source := &outbound.LargeReader{
		Source:      stream,
		BeforeLarge: func() error { return claim.Await(ctx, fair.Working, resultCopies*maxResultBytes) },
	}
	result, err := io.ReadAll(io.LimitReader(source, maxResultBytes+1))
	if len(result) > maxResultBytes {
		return nil, api.CodeQueryFailed.Problemf(
			"the result is larger than %d MiB; add a LIMIT, or query ClickHouse directly", maxResultBytes>>20)
	}
	return result, err
}

// splitFormat returns the SQL without any FORMAT clause, and the format to use. A clause overrides the request's format.
func splitFormat(query api.Query) (sql, format string) {
	clause := formatClause.FindStringSubmatch(query.SQL)
	// In "ORDER BY format DESC", the word is a column's name.
	if clause == nil || strings.EqualFold(clause[1], "asc") || strings.EqualFold(clause[1], "desc") {
		return query.SQL, cmp.Or(query.Format, defaultFormat)
	}
	return strings.TrimSuffix(query.SQL, clause[0]), clause[1]
}

func checkQuery(sql, format string) error {
	switch {
	case strings.TrimSpace(sql) == "":
		return api.CodeInvalid.Problemf("sql is required")
	case strings.Contains(sql, api.SecretPrefix):
		return api.CodeInvalid.Problemf("the SQL holds what looks like a key's secret, which ClickHouse could log; search by key_id")
	case !formatName.MatchString(format):
		return api.CodeInvalid.Problemf("format must name a ClickHouse output format, such as TSV, CSVWithNames or JSONEachRow")
	}
	if err := sqlcheck.Check(sql, sqlcheck.AllowListOnly); err != nil {
		return api.CodeInvalid.Problemf("%s", err)
	}
	return nil
}

// queryProblem tells a query that ClickHouse refused from a ClickHouse that could not be asked.
func queryProblem(err error) error {
	if exception, refused := errors.AsType[*clickhouse.Exception](err); refused {
		return api.CodeQueryFailed.Problemf("ClickHouse refused the query: %s", exception.Message)
	}
	if errors.Is(err, clickhouse.ErrFormatNativeUnsupported) {
		return projection.Unavailable("remit query needs its HTTP interface; set clickhouse_query_dsn to an http:// or https:// address")
	}
	return projection.AsProblem(err)
}
