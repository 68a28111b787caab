package projection

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/app/chengine"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/schemas"
)

const (
	// firstCheckedVersion is the first schema that stores what the check needs. Earlier ones are rebuilt, and later
	// ones are kept.
	firstCheckedVersion = 5
	// lastUnversioned is the last schema that a release without the version table had.
	lastUnversioned = 7
)

// installOldSchema replaces the database with one at an earlier version that has no version table. From
// firstCheckedVersion on, it holds the projected log. Its tables are marked, for wasRebuilt.
func (s testServer) installOldSchema(t *testing.T, log *journal.Journal, version int) {
	t.Helper()
	ctx := t.Context()
	rows := map[string][]byte{}
	if version >= firstCheckedVersion {
		s.project(t, log)
		for _, table := range projectedTables() {
			stream := testbed.Must(s.conn.QueryFormat(ctx, "JSONEachRow", "SELECT * FROM remit."+table+" FINAL"))
			rows[table] = testbed.Must(io.ReadAll(stream))
			_ = stream.Close()
		}
	}
	s.exec(t, "DROP DATABASE IF EXISTS remit SYNC")
	s.exec(t, slices.Concat(schemas.Migrations()[:version]...)...)
	s.markTables(t)
	if version < firstCheckedVersion {
		return
	}
	for table, lines := range rows {
		// ClickHouse skips the columns that the old tables do not have.
		testbed.Check(t, s.conn.InsertFormat(withInsertSettings(ctx), "JSONEachRow", "INSERT INTO remit."+table, bytes.NewReader(lines)))
	}
	testbed.Check(t, s.recordLayout(ctx))
}

// expectUpgraded checks that the database is at this release's version, and holds sampleLog.
func (s testServer) expectUpgraded(t *testing.T, when string) {
	t.Helper()
	latest := uint32(len(schemas.Migrations()))
	if version := testbed.Must(s.readVersion(t.Context())); version != (schemaVersion{current: latest, target: latest}) {
		t.Errorf("%s, the version is %+v, want %d", when, version, latest)
	}
	s.expectSampleLog(t, when)
}

func TestEverySchemaWithoutAVersionIsUpgraded(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	log := journalOf(t, sampleLog().Commits)
	for version := 1; version <= lastUnversioned; version++ {
		server.installOldSchema(t, log, version)
		server.project(t, log)
		server.expectUpgraded(t, fmt.Sprint("after an upgrade from schema ", version))
		if got, want := server.wasRebuilt(t), version < firstCheckedVersion; got != want {
			t.Errorf("schema %d: rebuilt = %v, want %v", version, got, want)
		}
	}
}

func TestMigrationsRunOnceButViewsFollowTheRelease(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	log := journalOf(t, sampleLog().Commits)
	server.project(t, log)
	const records = "SELECT count() FROM remit." + versionTable
	recordsBefore := server.text(t, records)

	// Migration 3 would add this index again. An operator may drop it on an external server without causing a rebuild.
	server.exec(t, "ALTER TABLE remit.call_rows DROP INDEX by_run_finely", "CREATE OR REPLACE VIEW remit.runs AS SELECT 'old release'")
	server.project(t, log)
	server.expectUpgraded(t, "after a restart")
	if strings.Contains(server.text(t, "SELECT create_table_query FROM system.tables WHERE name = 'call_rows'"), "by_run_finely") {
		t.Error("a migration ran again")
	}
	if recordsAfter := server.text(t, records); recordsAfter != recordsBefore {
		t.Errorf("the version table had %s rows, and has %s after a restart", recordsBefore, recordsAfter)
	}
}

// failingAfter returns the migrations, with one changed to fail after some of its statements.
func failingAfter(version, statements int) []schemas.Script {
	migrations := schemas.Migrations()
	migrations[version-1] = append(migrations[version-1][:statements], "SELECT throwIf(1)")
	return migrations
}

func TestAnInterruptedUpgradeIsFinishedWithoutARebuild(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	log := journalOf(t, sampleLog().Commits)
	interruptAndResume := func(version, statements int) {
		when := fmt.Sprintf("after a crash at statement %d of migration %d", statements, version)
		if _, err := server.migrate(t.Context(), schemaVersion{}, failingAfter(version, statements)); err == nil {
			t.Fatalf("%s, the upgrade succeeded", when)
		}
		server.markTables(t)
		server.project(t, log)
		server.expectUpgraded(t, when)
		if server.wasRebuilt(t) {
			t.Errorf("%s, the projection was rebuilt", when)
		}
	}
	// In a new database: with some of the tables, and with half of the columns that the check needs.
	for _, crash := range [][2]int{{1, 3}, {firstCheckedVersion, 1}} {
		server.exec(t, "DROP DATABASE IF EXISTS remit SYNC")
		interruptAndResume(crash[0], crash[1])
	}
	// In a database with rows: after every statement that changes it.
	for version := firstCheckedVersion + 1; version <= len(schemas.Migrations()); version++ {
		for i := range schemas.Migrations()[version-1] {
			server.installOldSchema(t, log, firstCheckedVersion)
			interruptAndResume(version, i+1)
		}
	}
}

func TestTwoInstancesCanUpgradeAtOnce(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	log := journalOf(t, sampleLog().Commits)
	want := server.project(t, log)
	runBoth := func(when string) {
		first, second := server.start(t, log), server.start(t, log)
		first.expect(want)
		second.expect(want)
		first.stop()
		second.stop()
		server.expectUpgraded(t, when)
	}
	server.exec(t, "DROP DATABASE remit SYNC")
	runBoth("after two instances created the schema")

	server.installOldSchema(t, log, firstCheckedVersion)
	runBoth("after two instances upgraded the schema")
	if server.wasRebuilt(t) {
		t.Error("one instance took the other's upgrade for damage")
	}
}

func TestAVersionThatClaimsMoreThanTheTablesHaveLeadsToARebuild(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	log := journalOf(t, sampleLog().Commits)

	// A release without the version table leaves that table as it is when it rebuilds the others.
	server.installOldSchema(t, log, firstCheckedVersion)
	server.exec(t, schemas.VersionTableScript()...)
	testbed.Check(t, server.recordVersion(t.Context(), uint32(len(schemas.Migrations())), true))
	server.project(t, log)
	server.expectUpgraded(t, "after an earlier release rebuilt the tables")

	// A crash just before the end of a drop leaves only the version table.
	for _, table := range slices.Concat(schemas.Views(), projectedTables()) {
		server.exec(t, "DROP TABLE remit."+table+" SYNC")
	}
	server.project(t, log)
	server.expectUpgraded(t, "after all other tables were dropped")
}

func TestANewerSchemaIsRefusedUntilARebuildIsRequested(t *testing.T) {
	t.Parallel()
	log := journalOf(t, sampleLog().Commits)
	newer := append(schemas.Migrations(), schemas.Script{"ALTER TABLE remit.call_rows ADD COLUMN from_newer_release String"})
	server, dir := startServer(t), t.TempDir()
	for name, start := range map[string]func(*testing.T) testProjector{
		"external": func(t *testing.T) testProjector { return server.start(t, log) },
		"embedded": func(t *testing.T) testProjector { return startEmbedded(t, log, dir) },
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			projector := start(t)
			want := projector.firstAnswer()
			// The view tells whether the database was touched: a rebuild and a resumption would each replace it.
			testbed.Check(t, projector.Conn.Exec(ctx, "CREATE OR REPLACE VIEW remit.failed_deliveries AS SELECT 1 AS from_newer_release"))
			testbed.Must(projector.store.migrate(ctx, schemaVersion{current: uint32(len(newer) - 1)}, newer))
			projector.stop()

			projector = start(t)
			refusal := fmt.Sprintf("its schema is at version %d, from a newer release", len(newer))
			testbed.Eventually(t, "the database is refused", func() bool {
				_, err := projector.contents()
				if err == nil {
					t.Fatal("a read was answered from a newer schema")
				}
				return strings.Contains(err.Error(), refusal)
			})
			testbed.Check(t, projector.Conn.Exec(ctx, "SELECT from_newer_release FROM remit.failed_deliveries"))

			testbed.Check(t, projector.Rebuild(ctx))
			projector.expect(want)
		})
	}
}

func TestAnalystsCannotChangeTheVersionAndTenantsCannotReadIt(t *testing.T) {
	t.Parallel()
	engine := testbed.Must(chengine.New(chengine.DefaultLibrary(), t.TempDir(), "password"))
	projector := startProjector(t, engine.WriterDSN(), Config{Log: journalOf(t, sampleLog().Commits), Engine: engine}, engine.Run)
	projector.firstAnswer()
	port := httptest.NewServer(engine.AnalystHandler())
	defer port.Close()
	ask := func(user, password, query string) string {
		request := testbed.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, port.URL, strings.NewReader(query)))
		request.SetBasicAuth(user, password)
		response, err := port.Client().Do(request)
		testbed.Check(t, err)
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body) // ClickHouse cuts the connection after an error.
		return string(answer)
	}

	const table = "remit." + versionTable
	for _, query := range []string{"INSERT INTO " + table + " (version) VALUES (99)", "TRUNCATE TABLE " + table, "DROP TABLE " + table} {
		if answer := ask(chengine.AnalystUser, "password", query); !strings.Contains(answer, "ACCESS_DENIED") {
			t.Errorf("the analyst's %s gives %q", query, answer)
		}
	}

	user, password := chengine.TenantAnalyst("password", "acme")
	testbed.Eventually(t, "the tenant's analyst can read its calls", func() bool {
		return ask(user, password, "SELECT count() FROM remit.calls") == "3\n"
	})
	for _, query := range []string{"SELECT * FROM " + table, "SELECT * FROM mergeTreeIndex(remit, " + versionTable + ")"} {
		if answer := ask(user, password, query); !strings.Contains(answer, "ACCESS_DENIED") {
			t.Errorf("the tenant's %s gives %q", query, answer)
		}
	}
}
