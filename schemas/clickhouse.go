package schemas

import (
	"io/fs"
	"regexp"
	"strings"
)

// TenantTables lists the ClickHouse tables in which every row belongs to a tenant, and which therefore need row policies.
// The other two tables, progress and schema_migrations, hold no tenant's data.
var TenantTables = []string{"call_rows", "event_rows", "approval_rows", "payment_rows", "key_rows"}

// Script is the statements of one SQL file, in order. In the file, each statement ends with a semicolon at the end of a
// line.
type Script []string

// Migrations returns the scripts that create and alter the ClickHouse tables. The script at index i is the file whose
// name starts with the number i+1, and brings the schema to that version.
//
// To change a table, add a file with the next number. Never edit the statements of a released migration, since
// databases that have had it will not run it again. Every statement must be safe to repeat (IF NOT EXISTS), because
// ClickHouse cannot apply a migration and record it atomically.
func Migrations() []Script {
	names, _ := fs.Glob(Files, "clickhouse/[0-9]*.sql") // Glob fails only for a malformed pattern.
	var migrations []Script
	for _, name := range names {
		migrations = append(migrations, readScript(name))
	}
	return migrations
}

// VersionTableScript creates the database, and the table that records which migrations have run.
func VersionTableScript() Script { return readScript("clickhouse/schema_migrations.sql") }

// ViewsScript creates or replaces the views, from the files of the folder views in the order of their names. The views
// are the public interface, and docs/views.md describes their columns. The tables are not public.
//
// A change to a view needs no migration. The script runs each time that the projection resumes, once the tables have
// caught up with the log, so the views are always those of the running release.
func ViewsScript() Script {
	names, _ := fs.Glob(Files, "clickhouse/views/*.sql")
	var script Script
	for _, name := range names {
		script = append(script, readScript(name)...)
	}
	return script
}

var viewName = regexp.MustCompile(`(?m)^CREATE OR REPLACE VIEW remit\.(\w+)`)

// Views lists the names of the views, which are all that analysts are meant to read.
func Views() []string {
	var names []string
	for _, statement := range ViewsScript() {
		if match := viewName.FindStringSubmatch(statement); match != nil {
			names = append(names, match[1])
		}
	}
	return names
}

func readScript(name string) Script {
	const terminator = ";\n"
	content, _ := Files.ReadFile(name) // The file is embedded, so reading it cannot fail.
	return strings.Split(strings.TrimSuffix(string(content), terminator), terminator)
}
