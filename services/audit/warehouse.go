package audit

import (
	"context"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/schemas"
)

const (
	database = "remit"
	// writeTimeout bounds one insert, or one step of a migration.
	writeTimeout = 30 * time.Second
)

// connect does not dial, so it fails only for a DSN that is malformed.
func connect(dsn, database string, trusted *x509.CertPool) (clickhouse.Conn, error) {
	options, err := clickhouse.ParseDSN(dsn)
	if err != nil {
		// The parser's error would repeat the password.
		return nil, errors.New("a ClickHouse DSN must look like https://user:password@host:8443 or clickhouse://user:password@host:9000")
	}
	options.Auth.Database, options.DialTimeout = database, 2*time.Second
	if options.TLS != nil {
		options.TLS.RootCAs = trusted
	}
	return clickhouse.Open(options)
}

// warehouse writes to ClickHouse.
type warehouse struct{ conn clickhouse.Conn }

// progress is the last commit that has been projected.
type progress struct {
	position uint64
	hash     string
}

func (w warehouse) migrate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	names, err := fs.Glob(schemas.Files, "clickhouse/*.sql")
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
	err = w.conn.QueryRow(ctx, "SELECT position, hash FROM remit.progress ORDER BY position DESC LIMIT 1").Scan(&at.position, &at.hash)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return at, err
}

// write stores a batch, and then how far that takes the projection.
func (w warehouse) write(ctx context.Context, b *batch) (progress, error) {
	reached := progress{b.last.Position, b.last.Hash.String()}
	var tables errgroup.Group
	if !b.isFarBehind() {
		tables.SetLimit(1) // each insert holds a copy of its rows
	}
	insert := func(table, columns string, rows int, row func(int) []any) {
		tables.Go(func() error { return w.insert(ctx, table, columns, rows, row) })
	}
	insert("call_rows", callColumns, len(b.calls), func(i int) []any { return b.calls[i].values() })
	insert("event_rows", eventColumns, len(b.events), func(i int) []any { return b.events[i].values() })
	insert("approval_rows", approvalColumns, len(b.approvals), func(i int) []any { return b.approvals[i].approvalValues() })
	insert("payment_rows", paymentColumns, len(b.payments), func(i int) []any { return b.payments[i].paymentValues() })
	if err := errors.Join(w.writeKeys(ctx, b), tables.Wait()); err != nil {
		return reached, err
	}
	return reached, w.insert(ctx, "progress", "position, hash", 1, func(int) []any { return []any{reached.position, reached.hash} })
}

func (w warehouse) writeKeys(ctx context.Context, b *batch) error {
	return w.insert(ctx, "key_rows", keyColumns, len(b.keys), func(i int) []any { return b.keys[i].values() })
}

// drop takes the progress first, so that whatever a crash leaves is projected again.
func (w warehouse) drop(ctx context.Context) error {
	for _, table := range append([]string{"progress"}, schemas.TenantTables...) {
		if err := w.conn.Exec(ctx, "DROP TABLE IF EXISTS remit."+table+" SYNC SETTINGS max_table_size_to_drop = 0"); err != nil {
			return err
		}
	}
	return nil
}

// An insert must be stored when it is acknowledged, and must not be skipped for looking like an earlier one:
// after rows were lost or deleted, it is meant to. Servers differ in their defaults for both.
var insertSettings = clickhouse.Settings{"async_insert": 0, "insert_deduplicate": 0}

func (w warehouse) insert(ctx context.Context, table, columns string, rows int, row func(int) []any) error {
	if rows == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(clickhouse.Context(ctx, clickhouse.WithSettings(insertSettings)), writeTimeout)
	defer cancel()
	insert, err := w.conn.PrepareBatch(ctx, fmt.Sprintf("INSERT INTO remit.%s (%s)", table, strings.Join(strings.Fields(columns), " ")))
	if err != nil {
		return err
	}
	defer insert.Close()
	for i := range rows {
		if err := insert.Append(row(i)...); err != nil {
			return err
		}
	}
	return insert.Send()
}
