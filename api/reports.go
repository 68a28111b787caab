package api

import "time"

// Report is the result of one of Remit's built-in analytics queries.
type Report struct {
	Name    string    `json:"name"`
	Title   string    `json:"title"`
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until"`
	Columns []string  `json:"columns"`
	// Rows holds every value as text, so that amounts keep all their digits.
	Rows [][]string `json:"rows"`
	// Truncated is true if there are more rows than were asked for.
	Truncated bool `json:"truncated"`
}

const (
	// DefaultReportSpan is the period that a report covers if the request gives no start.
	DefaultReportSpan = 30 * 24 * time.Hour
	// MaxReportRows limits the number of rows in a report.
	//remit:limit Reports and the console | count | Rows in a report
	MaxReportRows = 100_000
)

// Projection is the progress of copying the log into ClickHouse.
type Projection struct {
	// Position is the last log position that ClickHouse has, and LogPosition is the end of the log.
	Position    uint64 `json:"position"`
	LogPosition uint64 `json:"log_position"`
}
