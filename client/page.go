package client

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
)

// Page chooses a page of a list. The zero Page is the first, of the default size.
type Page struct {
	Limit  int
	Cursor string
	// Tenant narrows the list, for a key that has none.
	Tenant string
}

func (p Page) get(path string, more ...string) request {
	query := url.Values{}
	if p.Limit != 0 {
		query.Set("limit", strconv.Itoa(p.Limit))
	}
	for pair := range slices.Chunk(append(more, "cursor", p.Cursor, "tenant", p.Tenant), 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return request{method: http.MethodGet, path: path, query: query}
}
