package api

const (
	// DefaultPageSize is how many items a list gives unless ?limit= says otherwise.
	DefaultPageSize = 100
	// MaxPageSize is the highest ?limit=.
	MaxPageSize = 1000
)

// List is one page of a list.
type List[T any] struct {
	Items []T `json:"items"`
	// NextCursor is the ?cursor= of the next page, or null on the last.
	NextCursor *string `json:"next_cursor" jsonschema:"nullable"`
}
