package api

// Query is a read-only SQL query for ClickHouse.
type Query struct {
	SQL string `json:"sql"`
	// Format is any ClickHouse output format. The default is TSVWithNames.
	Format string `json:"format,omitempty"`
}
