package api

const (
	// DefaultPageSize is the number of items in a page if the request has no limit parameter.
	//remit:limit Requests | count | Items in a page, by default | The rest are on later pages
	DefaultPageSize = 100
	// MaxPageSize is the highest value of the limit parameter.
	//remit:limit Requests | count | Items in a page, with the `limit` parameter
	MaxPageSize = 1000
)

// List is one page of a list.
type List[T any] struct {
	Items []T `json:"items"`
	// NextCursor is the cursor parameter that fetches the next page. It is null on the last page.
	NextCursor *string `json:"next_cursor" jsonschema:"nullable"`
}
