package projection

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/remit-gateway/remit/schemas"
)

// projectedTables lists the tables that are filled from the log. The progress comes first, which drop relies on.
func projectedTables() []string { return append([]string{"progress"}, schemas.TenantTables...) }

// createViews replaces the views with this release's. They hold no data, so they have no version and are replaced every
// time that the projection resumes.
func (s store) createViews(ctx context.Context) error {
	return s.runScript(ctx, schemas.ViewsScript())
}

func (s store) runScript(ctx context.Context, script schemas.Script) error {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	for _, statement := range script {
		if err := s.conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// drop removes the views and the tables, in an order that makes a crash at any point safe. The views go first, so that
// nobody reads what is left. The progress goes next, so that the check finds what is left incomplete and rebuilds it.
// The version goes last, so that what is left of a newer release's tables is still refused.
func (s store) drop(ctx context.Context) error {
	for _, table := range slices.Concat(schemas.Views(), projectedTables(), []string{versionTable}) {
		if err := s.conn.Exec(ctx, "DROP TABLE IF EXISTS remit."+table+" SYNC SETTINGS max_table_size_to_drop = 0"); err != nil {
			return err
		}
	}
	return nil
}

// definitions describes the projected tables as one text, which is empty if none exists. It has "table.column type" for
// each column. For the embedded engine it also has each CREATE statement. On an external server those are left out,
// because the operator may tune the tables, and a new version of ClickHouse may print the statements differently.
//
// The hash of this text is stored, so any change to its form makes every existing projection rebuild.
func (s store) definitions(ctx context.Context) (definitions string, err error) {
	lines := "SELECT concat(table, '.', name, ' ', type) AS line FROM system.columns WHERE database = 'remit' AND has(@tables, table)"
	if s.embedded {
		lines += " UNION ALL SELECT create_table_query FROM system.tables WHERE database = 'remit' AND has(@tables, name)"
	}
	query := "SELECT arrayStringConcat(arraySort(groupArray(line)), ';') FROM (" + lines + ")"
	err = s.conn.QueryRow(ctx, query, clickhouse.Named("tables", projectedTables())).Scan(&definitions)
	return definitions, err
}

// layoutOf returns the hash of the tables' definitions, by which the check notices a table that changed outside a
// migration.
func layoutOf(definitions string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(definitions)))
}
