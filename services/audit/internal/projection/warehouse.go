package projection

import (
	"cmp"
	"context"
	"crypto/x509"
	"database/sql"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/remit-gateway/remit/schemas"
)

const (
	// Database holds the tables and the views.
	Database = "remit"
	// writeTimeout bounds one insert, or one step of a migration.
	writeTimeout = 30 * time.Second
	// maxConnections is for each Connect.
	maxConnections = 32
)

// Connect does not dial, so it fails only for a DSN that is malformed.
func Connect(dsn, database string, trusted *x509.CertPool) (clickhouse.Conn, error) {
	options, err := clickhouse.ParseDSN(dsn)
	if err != nil {
		// The parser's error would repeat the password.
		return nil, errors.New("a ClickHouse DSN must look like https://user:password@host:8443 or clickhouse://user:password@host:9000")
	}
	options.Auth.Database, options.DialTimeout = database, 2*time.Second
	options.MaxOpenConns = cmp.Or(options.MaxOpenConns, maxConnections)
	// ClickHouse Cloud sends each request to any replica, and one may not have seen the last insert yet. With this it catches up first.
	if options.Settings == nil {
		options.Settings = clickhouse.Settings{}
	}
	options.Settings["select_sequential_consistency"] = 1
	if options.TLS != nil {
		options.TLS.RootCAs = trusted
	}
	return clickhouse.Open(options)
}

// warehouse writes to ClickHouse.
type warehouse struct {
	conn     clickhouse.Conn
	embedded bool
}

// progress is the last commit that has been projected.
type progress struct {
	position uint64
	hash     string
	counts   counts
	// layout is a hash of the tables' definitions.
	layout string
}

// counts is how many events have gone into each table.
type counts struct{ events, calls, approvals, payments uint64 }

const progressColumns = "position, hash, events, call_events, approval_events, payment_events, layout"

func (at *progress) fields() []any {
	return []any{&at.position, &at.hash, &at.counts.events, &at.counts.calls, &at.counts.approvals, &at.counts.payments, &at.layout}
}

// upgrade migrates the tables, and records how they are then defined.
func (w warehouse) upgrade(ctx context.Context, at progress) (progress, error) {
	if err := w.migrate(ctx); err != nil {
		return at, err
	}
	record := w.newShipment(ctx)
	defer record.close()
	definitions, err := w.definitions(record.ctx)
	if err != nil || at.layout == layoutOf(definitions) {
		return at, err
	}
	at.layout = layoutOf(definitions)
	return at, record.sendProgress(at)
}

func (w warehouse) migrate(ctx context.Context) error {
	return w.runScripts(ctx, "clickhouse/[0-9]*.sql")
}

func (w warehouse) createViews(ctx context.Context) error {
	return w.runScripts(ctx, "clickhouse/views.sql")
}

func (w warehouse) runScripts(ctx context.Context, pattern string) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	names, err := fs.Glob(schemas.Files, pattern)
	if err != nil {
		return err
	}
	for _, name := range names {
		script, err := schemas.Files.ReadFile(name)
		if err != nil {
			return err
		}
		for statement := range strings.SplitSeq(strings.TrimSuffix(string(script), ";\n"), ";\n") {
			if err := w.conn.Exec(ctx, statement); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w warehouse) progress(ctx context.Context) (at progress, err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err = w.conn.QueryRow(ctx, "SELECT "+progressColumns+" FROM remit.progress FINAL").Scan(at.fields()...)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return at, err
}

// drop takes the views first, and then the progress, so that whatever a crash leaves is not read, and is rebuilt.
func (w warehouse) drop(ctx context.Context) error {
	for _, table := range append(schemas.Views(), allTables()...) {
		if err := w.conn.Exec(ctx, "DROP TABLE IF EXISTS remit."+table+" SYNC SETTINGS max_table_size_to_drop = 0"); err != nil {
			return err
		}
	}
	return nil
}
