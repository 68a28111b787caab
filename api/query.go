package api

// Query is read-only SQL for ClickHouse.
type Query struct {
	SQL string `json:"sql"`
	// Format is any ClickHouse output format. The default is TSVWithNames.
	Format string `json:"format,omitempty"`
}
