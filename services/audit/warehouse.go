package audit

import (
	"context"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/column"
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
	for _, rows := range b.inserts() {
		tables.Go(func() error { return w.insert(ctx, rows) })
	}
	if err := tables.Wait(); err != nil {
		return reached, err
	}
	return reached, w.insert(ctx, insertOf("progress", "position, hash", []progress{reached}, func(at progress, to []any) []any {
		return append(to, at.position, at.hash)
	}))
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

// preparing is the insert for which the driver is probably making columns. A wrong guess costs only memory.
var preparing atomic.Pointer[insert]

// The driver grows a column by quarters, which would be a third of all that Remit allocates. It has only this global way to size one.
func init() {
	const usualIDBytes = 32
	column.WithColStrProvider(func(name string) (texts proto.ColStr) {
		if all := preparing.Load(); all != nil {
			if texts.Pos = make([]proto.Position, 0, all.rows); name == "data" {
				texts.Buf = make([]byte, 0, all.dataBytes)
			} else if name == "id" || strings.HasSuffix(name, "_id") {
				texts.Buf = make([]byte, 0, all.rows*usualIDBytes)
			}
		}
		return texts
	})
}

func (w warehouse) insert(ctx context.Context, all insert) error {
	if all.rows == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(clickhouse.Context(ctx, clickhouse.WithSettings(insertSettings)), writeTimeout)
	defer cancel()
	preparing.Store(&all)
	sending, err := w.conn.PrepareBatch(ctx, fmt.Sprintf("INSERT INTO remit.%s (%s)", all.table, strings.Join(strings.Fields(all.columns), " ")))
	preparing.Store(nil)
	if err != nil {
		return err
	}
	defer sending.Close()
	var values []any
	for i := range all.rows {
		values = all.values(i, values[:0])
		if err := sending.Append(values...); err != nil {
			return err
		}
	}
	return sending.Send()
}
