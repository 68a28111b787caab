package projection

import (
	"context"
	"fmt"
	"strings"

	"github.com/remit-gateway/remit/schemas"
)

// versionTable records which migrations have run. schemas/clickhouse/schema_migrations.sql describes its rows.
const versionTable = "schema_migrations"

// schemaVersion says how far a database has been migrated. It is zero for an empty database, and for one from a release
// that kept no version.
type schemaVersion struct {
	// current is the number of the last migration that has finished.
	current uint32
	// target is the highest version to which an upgrade has been started.
	target uint32
}

// isUpgrading reports whether an upgrade has started and not finished. Either it was interrupted, or another instance
// is running it.
func (v schemaVersion) isUpgrading() bool { return v.current < v.target }

// newerSchemaError refuses a database that a later release has migrated. This release would fill its tables wrongly and
// replace its views, so the projector changes nothing in it unless an operator asks for a rebuild.
type newerSchemaError struct{ found, supported int }

func (e *newerSchemaError) Error() string {
	return fmt.Sprintf("its schema is at version %d, from a newer release, and this release of Remit supports up to version %d; "+
		"upgrade Remit, or run remit audit rebuild to replace it", e.found, e.supported)
}

// readVersion returns the database's version. For one that this release does not know, the error is a *newerSchemaError.
func (s store) readVersion(ctx context.Context) (version schemaVersion, err error) {
	var tables uint64
	err = s.conn.QueryRow(ctx, "SELECT count() FROM system.tables WHERE database = 'remit' AND name = ?", versionTable).Scan(&tables)
	if err != nil || tables == 0 {
		return schemaVersion{}, err
	}
	// A damaged file must lead to a rebuild, and never pass for a newer version.
	if err := s.checkFiles(ctx, versionTable); err != nil {
		return schemaVersion{}, err
	}
	const query = "SELECT maxIf(version, finished), max(version) FROM remit." + versionTable
	if err := s.conn.QueryRow(ctx, query).Scan(&version.current, &version.target); err != nil {
		return schemaVersion{}, err
	}
	if supported := len(schemas.Migrations()); int(version.target) > supported {
		return schemaVersion{}, &newerSchemaError{found: int(version.target), supported: supported}
	}
	return version, nil
}

// migrate runs, in order, the migrations after the given version, and returns the new version. The tables must have
// passed the check before the upgrade began, because migrate stores whatever layout they end up with as the right one.
//
// ClickHouse has neither transactions nor locks for schema changes, so every statement of a migration must be safe to
// repeat. It is repeated after a crash, when two instances start at once, and in a database from a release that kept no
// version.
func (s store) migrate(ctx context.Context, from schemaVersion, migrations []schemas.Script) (schemaVersion, error) {
	target := uint32(len(migrations))
	if from.current >= target {
		return from, nil
	}
	if err := s.runScript(ctx, schemas.VersionTableScript()); err != nil {
		return from, err
	}
	// From this record until the last, the tables differ from their stored layout, and the version says why.
	if err := s.recordVersion(ctx, target, false); err != nil {
		return from, err
	}
	for version := from.current + 1; version <= target; version++ {
		if err := s.runScript(ctx, migrations[version-1]); err != nil {
			return from, fmt.Errorf("migration %d failed: %w", version, err)
		}
		if version == target {
			if err := s.recordLayout(ctx); err != nil {
				return from, err
			}
		}
		if err := s.recordVersion(ctx, version, true); err != nil {
			return from, err
		}
	}
	return schemaVersion{current: target, target: target}, nil
}

func (s store) recordVersion(ctx context.Context, version uint32, finished bool) error {
	return s.insertRow(ctx, versionTable, "version, finished", version, finished)
}

// recordLayout stores the hash of the tables' definitions with the progress, for later checks to compare.
func (s store) recordLayout(ctx context.Context) error {
	definitions, err := s.definitions(ctx)
	if err != nil {
		return err
	}
	at, err := s.readProgress(ctx)
	if err != nil || at.layout == layoutOf(definitions) {
		return err
	}
	at.layout = layoutOf(definitions)
	return s.writeProgress(ctx, at)
}

// checkInsertColumns returns a *mismatchError if the tables lack a column that the projector writes. The version can
// claim more than the tables have, if they were dropped by hand or were rebuilt by an earlier release that keeps no
// version. No migration would then run to add the column.
func (s store) checkInsertColumns(ctx context.Context) error {
	definitions, err := s.definitions(ctx)
	if err != nil {
		return err
	}
	for _, rows := range new(batch).tables() {
		for column := range strings.SplitSeq(rows.columns, ",") {
			name := rows.table + "." + strings.TrimSpace(column)
			if !strings.Contains(definitions, name+" ") {
				return mismatchf("it lacks the column %s, which its schema version should have", name)
			}
		}
	}
	return nil
}
