// Package reports holds the ready-made questions about the views. The API, the page of queries and the Grafana dashboard all ask these.
package reports

import (
	"embed"
	"path"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
)

// Each file is a title and a description, as two comments, and a query without a LIMIT. Its number is its place in the list.
//
//go:embed sql
var files embed.FS

// Report is one question.
type Report struct {
	Name        string `json:"name"`
	Title       string `json:"title"`
	Description string `json:"description"`
	query       string
}

// Bounds is what stands, as SQL, for the two ends of the span and for the condition on the tenant.
type Bounds struct{ Since, Until, Tenant string }

// SQL gives the query. Without a condition on the tenant, it is of all that its user may see.
func (r *Report) SQL(bounds Bounds) string {
	condition := ""
	if bounds.Tenant != "" {
		condition = " AND " + bounds.Tenant
	}
	return strings.NewReplacer("$since", bounds.Since, "$until", bounds.Until, " AND $tenant", condition).Replace(r.query)
}

// All lists the reports.
var All = func() (all []*Report) {
	entries, _ := files.ReadDir("sql")
	for _, entry := range entries {
		content, _ := files.ReadFile(path.Join("sql", entry.Name()))
		_, name, _ := strings.Cut(strings.TrimSuffix(entry.Name(), ".sql"), "_")
		lines := strings.SplitN(strings.TrimSpace(string(content)), "\n", 3)
		all = append(all, &Report{name, strings.TrimPrefix(lines[0], "-- "), strings.TrimPrefix(lines[1], "-- "), lines[2]})
	}
	return all
}()

// Find takes a name in any letter case, and with _ for -. The error is an *api.Problem that lists them.
func Find(name string) (*Report, error) {
	var names []string
	for _, report := range All {
		names = append(names, report.Name)
	}
	if at := slices.Index(names, strings.ReplaceAll(strings.ToLower(name), "_", "-")); at >= 0 {
		return All[at], nil
	}
	return nil, api.CodeNotFound.Problemf("there is no such report; they are %s", strings.Join(names, ", "))
}
