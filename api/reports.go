package api

import "time"

// Report is the answer to one of the ready-made questions.
type Report struct {
	Name    string    `json:"name"`
	Title   string    `json:"title"`
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until"`
	Columns []string  `json:"columns"`
	// Rows have each value as text, so that amounts keep all their digits.
	Rows [][]string `json:"rows"`
	// Truncated is true if there are more rows than were asked for.
	Truncated bool `json:"truncated"`
}

const (
	// DefaultReportSpan is how far back a report looks unless it is told.
	DefaultReportSpan = 30 * 24 * time.Hour
	// MaxReportRows bounds a report.
	MaxReportRows = 100_000
)

// Projection is how far ClickHouse has come.
type Projection struct {
	Position    uint64 `json:"position"`
	LogPosition uint64 `json:"log_position"`
}
