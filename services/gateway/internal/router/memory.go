package router

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"

	"github.com/remit-gateway/remit/api"
)

// These estimate the memory that a response takes, in the gateway and in the service that makes it.
const (
	// rowMemory is the memory of one item of a list.
	rowMemory = 2 << 10
	// MaxResponseMemory is the most that is claimed in advance for one response. Routes claim all of it if their
	// response has no pages and can reach tens of MiB.
	MaxResponseMemory = 96 << 20
	// ResponseCopies is how many copies of a relayed response are in memory at once: as it is read, redacted, repaired
	// and encoded.
	ResponseCopies = 5
)

// responseMemory returns the bytes to claim before a route's handler runs.
func responseMemory(route *Route, query url.Values) int {
	size := route.ResponseMemory
	if slices.Contains(route.Query, "limit") {
		rows, _ := strconv.Atoi(query.Get("limit")) // the handler refuses a bad limit
		if rows <= 0 {
			rows = api.DefaultPageSize
		}
		size += rowMemory * min(rows, cmp.Or(route.MaxRows, api.MaxPageSize))
	}
	return min(size, MaxResponseMemory)
}
