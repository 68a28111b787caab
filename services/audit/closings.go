package audit

import (
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/services/audit/internal/books"
)

// closings is what the state keeps of the closed months. Their statements and journals stay in the log.
type closings struct {
	// stored has the closings that have been read back from the log, in its order.
	stored []closing
	// decided has the tenant of each closing in the same order, including those that are not in the log yet.
	decided []string
	// chunkCommits has the positions of the commits with the chunks of the latest journal.
	chunkCommits []uint64
}

// closing is a closed month of one tenant, or of all if Tenant is empty.
type closing struct {
	api.Closing
	// number counts the closings from 1.
	number uint64
	// commits has the positions of the commits with its journal and its statement, in order.
	commits []uint64
}

// observe folds an event of the commit at a position.
func (c *closings) observe(data events.Data, position uint64) {
	switch data := data.(type) {
	case *events.JournalChunk:
		if data.Index == 0 {
			c.chunkCommits = nil // A crash may have left chunks without a statement.
		}
		c.chunkCommits = append(c.chunkCommits, position)
	case *events.MonthClosed:
		summary := api.Closing{
			Month: data.Month, Tenant: data.Tenant, ClosedAt: data.ClosedAt, ClosedBy: data.By.Name(),
			LogPosition: data.LogPosition, OpenItems: api.CountOpen(data.Open),
		}
		c.chunkCommits = append(c.chunkCommits, position)
		c.stored = append(c.stored, closing{Closing: summary, number: uint64(len(c.stored) + 1), commits: slices.Compact(c.chunkCommits)})
		c.chunkCommits = nil
	}
}

// find returns the closing of exactly this tenant and month.
func (c *closings) find(tenant string, month books.Month) (closing, bool) {
	at := slices.IndexFunc(c.stored, func(stored closing) bool { return stored.Tenant == tenant && stored.Month == string(month) })
	if at < 0 {
		return closing{}, false
	}
	return c.stored[at], true
}

// lastClosed returns the latest month that is closed for a tenant, by itself or along with all others. The empty
// tenant asks about the closings of all tenants. The month is empty if none is closed.
func (c *closings) lastClosed(tenant string) (last books.Month) {
	for _, stored := range c.stored {
		if stored.Tenant == tenant || stored.Tenant == "" {
			last = max(last, books.Month(stored.Month))
		}
	}
	return last
}

// countClosedAlone returns how many tenants have locked a month by themselves.
func (c *closings) countClosedAlone(month books.Month) int {
	tenants := map[string]bool{}
	for _, stored := range c.stored {
		if stored.Tenant != "" && books.Month(stored.Month) >= month {
			tenants[stored.Tenant] = true
		}
	}
	return len(tenants)
}

// decidedSince reports whether any closing after the first few concerns a tenant. Every closing concerns the empty one.
func (c *closings) decidedSince(first int, tenant string) bool {
	return slices.ContainsFunc(c.decided[first:], func(other string) bool { return other == tenant || other == "" || tenant == "" })
}
