// Package schemas embeds the machine-readable descriptions of Remit's formats.
//
// The JSON files (the OpenAPI description, the schemas of a policy and of its tests, and one schema for each type of
// event) are generated from the Go types by ./generate, and a test fails if they are out of date. The gateway serves the
// OpenAPI description.
//
// The SQL in clickhouse/ is written by hand. The audit service's projection runs it, and package chengine derives
// analysts' grants from it. clickhouse.go says how to change it.
package schemas

import "embed"

//go:generate go run ./generate

// OpenAPI describes the HTTP API.
//
//go:embed openapi.json
var OpenAPI []byte

// Files holds policy.json, a JSON Schema for each type of event in events/, and the SQL in clickhouse/.
//
//go:embed policy.json events clickhouse
var Files embed.FS
