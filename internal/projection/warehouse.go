package projection

import (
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
)

// Connect does not dial, so it fails only for a DSN that is malformed.
func Connect(dsn, database string, trusted *x509.CertPool) (clickhouse.Conn, error) {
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
type warehouse struct {
	conn     clickhouse.Conn
	overHTTP bool
}

func (w warehouse) newInsert(ctx context.Context, query string) (insert, error) {
	if w.overHTTP {
		return &rowBinary{ctx: ctx, conn: w.conn, query: query}, nil
	}
	return w.conn.PrepareBatch(ctx, query)
}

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

// drop takes the progress first, so that whatever a crash leaves is projected again.
func (w warehouse) drop(ctx context.Context) error {
	for _, table := range append([]string{"progress"}, schemas.TenantTables...) {
		if err := w.conn.Exec(ctx, "DROP TABLE IF EXISTS remit."+table+" SYNC SETTINGS max_table_size_to_drop = 0"); err != nil {
			return err
		}
	}
	return nil
}
