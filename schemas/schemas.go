// Package schemas holds the descriptions of Remit's formats that programs read. The JSON files are generated
// from the Go types, and a test fails if they differ.
package schemas

import (
	"embed"
	"regexp"
)

//go:generate go run ./generate

// OpenAPI describes the HTTP API.
//
//go:embed openapi.json
var OpenAPI []byte

// Files holds policy.json, a JSON Schema for each type of event in events/, and the SQL in clickhouse/.
//
//go:embed policy.json events clickhouse
var Files embed.FS

// TenantTables lists the tables whose rows each belong to a tenant. The only other one is progress.
var TenantTables = []string{"call_rows", "event_rows", "approval_rows", "payment_rows", "key_rows"}

var viewName = regexp.MustCompile(`(?m)^CREATE OR REPLACE VIEW remit\.(\w+)`)

// Views lists ClickHouse's views, which are all that analysts are meant to read.
func Views() (names []string) {
	script, _ := Files.ReadFile("clickhouse/views.sql") // it is embedded
	for _, match := range viewName.FindAllSubmatch(script, -1) {
		names = append(names, string(match[1]))
	}
	return names
}
