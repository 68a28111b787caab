package ledger

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// MaxOpenRuns bounds the runs that have not closed. Past it, a call that would open another is denied.
	MaxOpenRuns = 10_000_000
	// maxNoted bounds the keys and shared counters that a run notes. They serve only to show its budgets.
	maxNoted = 256
	// maxSummarized bounds the tools that a run's summary names.
	maxSummarized = 50
)

type runKey struct{ tenant, runID string }

// run is a run that has not closed.
type run struct {
	key        runKey
	allowed    allowedSpan
	lastCallAt time.Time
	open       int        // holds
	counters   []*counter // in the order of their keys; a map would be half of a run's memory

	// before and after are its neighbours in idleRuns.
	before, after *run

	// booked is where its last call counts.
	booked *bookings

	keyIDs []string
	shared []counterKey

	total      tally
	modelCalls int64
	tools      []api.ToolCount
	// stops holds the limits with on_limit: summarize that have ended the run.
	stops     map[counterKey]*mark
	wrappedUp bool
}

// count adds calls of a tool or, for "", of a model, to the run's summary.
func (r *run) count(tool string, calls int64) {
	switch at := slices.IndexFunc(r.tools, func(count api.ToolCount) bool { return count.Tool == tool }); {
	case tool == "":
		r.modelCalls += calls
	case at >= 0:
		r.tools[at].Calls += calls
	case len(r.tools) < maxSummarized:
		r.tools = append(r.tools, api.ToolCount{Tool: tool, Calls: calls})
	}
}

// resume lifts the stop that a limit with on_limit: summarize has put on the run, if there is one.
func (r *run) resume(key counterKey) {
	if r.stops[key] != nil {
		delete(r.stops, key)
		r.wrappedUp = false
	}
}

// summary may be asked of a nil run.
func (r *run) summary() *api.RunSummary {
	if r == nil {
		return new(api.RunSummary)
	}
	return &api.RunSummary{
		ModelCalls: r.modelCalls, ToolCalls: r.total.calls() - r.modelCalls, Tools: slices.Clone(r.tools),
		CostUSD: r.total.spent, HeldUSD: r.total.held,
	}
}

// touchRun returns a request's run, and opens it if need be. A refused call keeps it open too,
// or a runaway loop could wait out its own limit.
func (s *state) touchRun(r *request, now time.Time) *run {
	key := runKey{r.Tenant, r.RunID}
	current := s.runs[key]
	if current == nil {
		current = &run{key: key}
		s.runs[key] = current
		s.shares.runs.Add(r.Tenant, 1)
	}
	s.idle.touch(current)
	current.lastCallAt, current.keyIDs = now, note(current.keyIDs, r.KeyID)
	for i, limit := range r.limits {
		if key := r.keys[i]; !isPerRun(limit) {
			current.shared = note(current.shared, key)
		} else if at, found := current.findCounter(key); !found {
			current.counters = slices.Insert(current.counters, at, &counter{key: key})
		}
	}
	return current
}

func note[T comparable](noted []T, value T) []T {
	if len(noted) >= maxNoted || slices.Contains(noted, value) {
		return noted
	}
	return append(noted, value)
}

// counter returns a count, or nil if it is empty. The run may be nil.
func (s *state) counter(limit *policy.Counter, key counterKey, of *run) *counter {
	if !isPerRun(limit) {
		return s.shared[key]
	} else if of == nil {
		return nil
	} else if at, found := of.findCounter(key); found {
		return of.counters[at]
	}
	return nil
}

func (r *run) findCounter(key counterKey) (at int, found bool) {
	return slices.BinarySearchFunc(r.counters, key, func(c *counter, key counterKey) int { return compareKeys(c.key, key) })
}

// openCounter is counter for a count that is about to change. It is nil only for that of a run which has closed.
func (s *state) openCounter(limit *policy.Counter, key counterKey, of *run, now time.Time) *counter {
	count := s.counter(limit, key, of)
	if count == nil && !isPerRun(limit) {
		count = &counter{key: key}
		s.shared[key] = count
		s.emptying.Add(count, windowEnd(limit, now))
	}
	return count
}

func (s *state) closeIdleRun(now time.Time) events.Data {
	longest := s.idle.longest
	if longest == nil || longest.open > 0 || now.Sub(longest.lastCallAt) < s.settings.RunIdle {
		return nil
	}
	return &events.RunClosed{Tenant: longest.key.tenant, RunID: longest.key.runID}
}

func (s *state) applyRunClosed(closed *events.RunClosed) {
	if ended := s.runs[runKey{closed.Tenant, closed.RunID}]; ended != nil {
		s.idle.remove(ended)
		s.shares.runs.Add(closed.Tenant, -1)
		delete(s.runs, ended.key)
	}
}
