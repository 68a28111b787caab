package client

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
)

// Page selects one page of a list. The zero value is the first page, with the default size.
type Page struct {
	// Limit is the maximum number of items, up to [api.MaxPageSize].
	Limit int
	// Cursor is the NextCursor of the previous page.
	Cursor string
	// Tenant restricts the list to one tenant. It is for keys that are not confined to a tenant.
	Tenant string
}

// get returns a GET request for the page. params has further query parameters as alternating names and values, and
// those with an empty value are left out.
func (p Page) get(path string, params ...string) request {
	query := url.Values{}
	if p.Limit != 0 {
		query.Set("limit", strconv.Itoa(p.Limit))
	}
	for pair := range slices.Chunk(append(params, "cursor", p.Cursor, "tenant", p.Tenant), 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return request{method: http.MethodGet, path: path, query: query}
}
