// Package access answers who could call a tool (tool.go), and what could be done in a person's name (user.go). It has no
// rules of its own: it lists the keys that exist or could exist (sources.go), and asks package judge about each.
//
// It is pure, and reads only immutable values, so it runs outside the registry's lock.
package access

import (
	"iter"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

const (
	// maxChecksPerPage ends a page early, so that one request takes a fraction of a second.
	//remit:limit Reports and the console | count | Checks for one page of `remit access` | The rest are on later pages
	maxChecksPerPage = 20_000
	// maxTextPerPage ends a page early, and is also the most that one path lists of its tools and models.
	//remit:limit Reports and the console | bytes | Tools and conditions on one page of `remit access` | The rest are on later pages, or only counted
	maxTextPerPage = 256 << 10
)

// Registry is the registry as one asker may see it.
type Registry struct {
	// Catalog has the policy and the freezes, but no keys.
	*catalog.Catalog
	// Tenant, if set, is the only tenant that the answer covers.
	Tenant string
	// Confined is true if the asker's key belongs to Tenant, and so must not learn of anything outside it.
	Confined bool
	// Keys are the next active keys to look at, oldest first, from the key at the page's Position.
	Keys []*catalog.Key
	// NextKey is the Version of the first key that comes after those, or 0 if there is none.
	NextKey uint64
	// MayCreate reports whether a creator could create a key with a grant, which it completes as creating the key would.
	MayCreate func(creator *catalog.Key, grant *api.Grant) bool
	Now       time.Time
}

// Position is where a page starts. It is zero for the first page.
type Position struct {
	// Key is the Version of a key, or 0 for the candidates that come from the policy, which are first.
	Key uint64 `json:"k"`
	// Skip counts the candidates of that key, or of the policy, that earlier pages have covered.
	Skip int `json:"s"`
}

// candidate works out one possible path, and reports whether there is such a path.
type candidate func() (api.AccessPath, bool)

// question yields the candidates of one question, in an order that depends only on the policy and the key.
type question interface {
	fromPolicy() iter.Seq[candidate]
	fromKey(key *catalog.Key) iter.Seq[candidate]
}

// pager fills one page.
type pager struct {
	*Registry
	// checks and text count the work done, and the bytes of tools and conditions listed.
	checks, text int
}

// page returns up to limit paths, and the position of the next page or nil.
func (p *pager) page(asked question, from Position, limit int) (paths []api.AccessPath, next *Position) {
	for at, work := range p.candidates(asked, from) {
		if len(paths) == limit || p.checks >= maxChecksPerPage || p.text >= maxTextPerPage {
			return paths, &at
		}
		p.checks++
		if path, found := work(); found {
			paths = append(paths, path)
		}
	}
	if p.NextKey != 0 {
		next = &Position{Key: p.NextKey}
	}
	return paths, next
}

// candidates yields those at and after a position.
func (p *pager) candidates(asked question, from Position) iter.Seq2[Position, candidate] {
	return func(yield func(Position, candidate) bool) {
		yieldAll := func(key uint64, all iter.Seq[candidate]) bool {
			at := Position{Key: key}
			for work := range all {
				isCovered := key == from.Key && at.Skip < from.Skip
				if !isCovered && !yield(at, work) {
					return false
				}
				at.Skip++
			}
			return true
		}
		if from.Key == 0 && !yieldAll(0, asked.fromPolicy()) {
			return
		}
		for _, key := range p.Keys {
			if !yieldAll(key.Version, asked.fromKey(key)) {
				return
			}
		}
	}
}

// Covers reports whether the answer includes the keys of a tenant. The keys of no tenant, "", reach into every tenant,
// but a confined asker does not see them.
func (r *Registry) Covers(tenant string) bool {
	return r.Tenant == "" || r.Tenant == tenant || (tenant == "" && !r.Confined)
}

// textOf returns about how many bytes a reach takes in the answer.
func textOf(reached *api.Reach) int {
	const overhead = 32
	size := overhead + len(reached.ID)
	for _, texts := range [][]string{reached.Conditions, reached.ApprovalWhen, reached.Needs} {
		for _, text := range texts {
			size += len(text)
		}
	}
	return size
}
