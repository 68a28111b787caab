package projection

import (
	"cmp"
	"context"
	"crypto/x509"
	"database/sql"
	"errors"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// Database is the ClickHouse database that holds the tables and the views.
const Database = "remit"

const (
	// statementTimeout limits one short statement, or one SQL script.
	statementTimeout = 30 * time.Second
	// dialTimeout limits opening a connection, and waiting for a free one.
	dialTimeout = 2 * time.Second
	// defaultPoolSize limits the connections of one pool, unless the DSN sets max_open_conns.
	defaultPoolSize = 32
	// minPoolSize is the smallest pool that the projector can work with. Two batches exist at a time, each with a
	// connection for every table, and the progress and a check need one each.
	minPoolSize = 2*tableCount + 2
	// defaultConnLifetime limits how long a connection is reused, unless the DSN sets conn_max_lifetime. The driver
	// keeps a buffer as large as the connection's largest insert, and frees it only with the connection.
	defaultConnLifetime = time.Minute
)

// errBadDSN replaces the parser's error, which would repeat the password.
var errBadDSN = errors.New("a ClickHouse DSN must look like https://user:password@host:8443 or clickhouse://user:password@host:9000")

// Connect returns a pool of connections whose default database is the given one, or the user's own for "". Connect does
// not dial, so it fails only for a malformed DSN.
//
// Each new connection takes its user and password from dsn, and its certificate authorities from rootCAs unless that is
// nil. The address stays the first one, because the projector's progress is that of one server.
func Connect(dsn func() string, database string, rootCAs func() *x509.CertPool) (clickhouse.Conn, error) {
	options, err := clickhouse.ParseDSN(dsn())
	if err != nil {
		return nil, errBadDSN
	}
	options.Auth.Database = database
	options.DialTimeout = dialTimeout
	options.MaxOpenConns = max(cmp.Or(options.MaxOpenConns, defaultPoolSize), minPoolSize)
	options.ConnMaxLifetime = cmp.Or(options.ConnMaxLifetime, defaultConnLifetime)
	if options.Settings == nil {
		options.Settings = clickhouse.Settings{}
	}
	// ClickHouse Cloud sends each request to any replica, which may not have seen the last insert yet. This setting makes
	// the replica catch up before it answers.
	options.Settings["select_sequential_consistency"] = 1
	options.DialStrategy = func(ctx context.Context, id int, first *clickhouse.Options, dial clickhouse.Dial) (clickhouse.DialResult, error) {
		latest, err := clickhouse.ParseDSN(dsn())
		if err != nil {
			return clickhouse.DialResult{}, errBadDSN
		}
		current := *first
		current.Auth.Username = cmp.Or(latest.Auth.Username, first.Auth.Username) // the driver has filled in its default user
		current.Auth.Password = latest.Auth.Password
		if first.TLS != nil && rootCAs != nil {
			current.TLS = first.TLS.Clone()
			current.TLS.RootCAs = rootCAs()
		}
		return clickhouse.DefaultDialStrategy(ctx, id, &current, dial)
	}
	return clickhouse.Open(options)
}

// store runs the statements that need only ClickHouse, and not the log.
type store struct {
	conn clickhouse.Conn
	// overHTTP is false for a DSN of the native protocol.
	overHTTP bool
	// embedded is true for the engine that Remit runs itself, whose tables nobody else tunes.
	embedded bool
}

// progress is the one row of the progress table. It says how far the log has been projected, and what the other tables
// must hold up to there.
type progress struct {
	// position and hash identify the last commit that has been projected.
	position uint64
	hash     string
	counts   eventCounts
	// layout is the hash of the tables' definitions after the last migration. See layoutOf.
	layout string
}

// eventCounts says how many events have gone into each table.
type eventCounts struct{ events, calls, approvals, payments uint64 }

const progressColumns = "position, hash, events, call_events, approval_events, payment_events, layout"

// fields returns pointers to the fields, in the order of progressColumns.
func (at *progress) fields() []any {
	return []any{&at.position, &at.hash, &at.counts.events, &at.counts.calls, &at.counts.approvals, &at.counts.payments, &at.layout}
}

// readProgress returns the zero progress if none has been stored.
func (s store) readProgress(ctx context.Context) (at progress, err error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	err = s.conn.QueryRow(ctx, "SELECT "+progressColumns+" FROM remit.progress FINAL").Scan(at.fields()...)
	if errors.Is(err, sql.ErrNoRows) {
		return at, nil
	}
	return at, err
}

// writeProgress must be called only after the rows that it counts are stored. A crash then repeats rows and skips none.
func (s store) writeProgress(ctx context.Context, at progress) error {
	return s.insertRow(ctx, "progress", progressColumns, at.fields()...)
}

func (s store) insertRow(ctx context.Context, table, columns string, values ...any) error {
	ctx, cancel := context.WithTimeout(withInsertSettings(ctx), statementTimeout)
	defer cancel()
	insert, err := s.conn.PrepareBatch(ctx, insertStatement(table, columns))
	if err != nil {
		return err
	}
	defer insert.Close()
	if err := insert.Append(values...); err != nil {
		return err
	}
	return insert.Send()
}
