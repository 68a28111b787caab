// Package reports defines the built-in reports, which are SQL queries over ClickHouse's views, and writes a result as
// CSV.
//
// The audit service runs the queries, the console and the CLI list them, and schemas/generate puts them in
// docs/queries.md and the Grafana dashboard. To add a report, add a file to sql/ and run go generate ./schemas.
package reports

import (
	"embed"
	"path"
	"strings"

	"github.com/remit-gateway/remit/api"
)

// files has one file for each report, named NN_name.sql, where the number is the report's place in All.
//
// A file's first line is a comment with the title, and its second a comment with the description. The rest is a query
// without a LIMIT, which may use the placeholders $since, $until and "AND $tenant".
//
//go:embed sql
var files embed.FS

// All lists the reports, in the order in which they are shown.
var All = load()

// Report is a built-in report.
type Report struct {
	Name        string `json:"name"`
	Title       string `json:"title"`
	Description string `json:"description"`
	query       string
}

// Bounds holds the SQL that replaces a report's placeholders. It is inserted as it is, so it must never contain a
// caller's input.
type Bounds struct {
	// Since and Until are expressions for the start of the time range and for its exclusive end.
	Since, Until string
	// Tenant is a condition on the column tenant. If it is empty, the report covers all that the ClickHouse user may
	// read.
	Tenant string
}

// SQL returns the report's query with its placeholders filled in.
func (r *Report) SQL(bounds Bounds) string {
	condition := ""
	if bounds.Tenant != "" {
		condition = " AND " + bounds.Tenant
	}
	return strings.NewReplacer("$since", bounds.Since, "$until", bounds.Until, " AND $tenant", condition).Replace(r.query)
}

// Find returns the report with a name. It ignores case, and accepts _ for -. The error is an *api.Problem that lists
// the names.
func Find(name string) (*Report, error) {
	name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	var names []string
	for _, report := range All {
		if report.Name == name {
			return report, nil
		}
		names = append(names, report.Name)
	}
	return nil, api.CodeNotFound.Problemf("there is no such report; they are %s", strings.Join(names, ", "))
}

// load parses the files. They are embedded, so reading them cannot fail.
func load() []*Report {
	var all []*Report
	entries, _ := files.ReadDir("sql")
	for _, entry := range entries {
		content, _ := files.ReadFile(path.Join("sql", entry.Name()))
		_, name, _ := strings.Cut(strings.TrimSuffix(entry.Name(), ".sql"), "_")
		title, rest, _ := strings.Cut(strings.TrimSpace(string(content)), "\n")
		description, query, _ := strings.Cut(rest, "\n")
		all = append(all, &Report{
			Name:        name,
			Title:       strings.TrimPrefix(title, "-- "),
			Description: strings.TrimPrefix(description, "-- "),
			query:       query,
		})
	}
	return all
}
