package ledger

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// MaxOpenRuns limits the open runs of all tenants together. Beyond it, a call that would open another is denied.
	//remit:limit Calls | count | Open runs
	MaxOpenRuns = 10_000_000
	// maxTrackedPerRun limits the keys, and the shared counters, that one run keeps track of.
	maxTrackedPerRun = 256
	// maxSummaryTools limits the tools that a run's summary names.
	maxSummaryTools = 50
)

type runKey struct{ tenant, runID string }

// run is an open run. It opens with its first call, and closes once it has been idle for Settings.RunIdle.
type run struct {
	key        runKey
	allowed    timeSpan
	lastCallAt time.Time
	openHolds  int
	// counters holds the run's per-run counters, sorted by key. A map would take half of a run's memory.
	counters []*counter

	// prev and next link the run into idleRuns.
	prev, next *run

	// booked is where the run's last call counts, kept so that the next call can share it.
	booked *bookings

	// successes has the completed calls that other tools require. It is nil until there is one.
	successes *successes

	// keyIDs are the keys that have made calls in the run, and shared are the shared counters that those calls counted
	// in. They serve to list the run's budgets, and keyIDs also tells a dispute whether one key has the run to itself.
	keyIDs []string
	shared []counterKey
	// delegators are the top keys whose sub-agents have made calls in the run. A sub-agent's key is not among keyIDs.
	delegators []string

	// labels are the labels that the run's allowed calls have given it, oldest first.
	labels []runLabel

	// total, modelCalls and tools make up the run's summary.
	total      tally
	modelCalls int64
	tools      []api.ToolCount
	// stops marks the limits with on_limit: summarize that have stopped the run. wrappedUp is set once the stopped run
	// has made its last model call.
	stops     map[counterKey]*mark
	wrappedUp bool
}

// count adds calls of a tool to the run's summary. An empty tool means model calls.
func (r *run) count(tool string, calls int64) {
	switch at := slices.IndexFunc(r.tools, func(count api.ToolCount) bool { return count.Tool == tool }); {
	case tool == "":
		r.modelCalls += calls
	case at >= 0:
		r.tools[at].Calls += calls
	case len(r.tools) < maxSummaryTools:
		r.tools = append(r.tools, api.ToolCount{Tool: tool, Calls: calls})
	}
}

// resume lifts the stop that a counter's limit has put on the run, if there is one.
func (r *run) resume(key counterKey) {
	if r.stops[key] != nil {
		delete(r.stops, key)
		r.wrappedUp = false
	}
}

// summary returns what the run has done so far. The run may be nil.
func (r *run) summary() *api.RunSummary {
	if r == nil {
		return new(api.RunSummary)
	}
	return &api.RunSummary{
		ModelCalls: r.modelCalls, ToolCalls: r.total.calls() - r.modelCalls, Tools: slices.Clone(r.tools),
		CostUSD: r.total.spent, HeldUSD: r.total.held,
	}
}

// touchRun returns a request's run, opens it if necessary, and resets its idle time. Refused calls touch their run too.
// Otherwise a runaway loop could keep asking until its run closed, and start again with empty counters.
func (s *state) touchRun(r *request, now time.Time) *run {
	key := runKey{r.Tenant, r.RunID}
	current := s.runs[key]
	if current == nil {
		current = &run{key: key}
		s.runs[key] = current
		s.shares.runs.Add(r.Tenant, 1)
	}
	s.idle.touch(current)
	current.lastCallAt = now
	s.noteCaller(current, &r.Call)
	for i, limit := range r.limits {
		key := r.keys[i]
		if limit.PerArguments != nil {
			continue // see openValueCounter
		}
		if !isPerRun(limit) {
			current.shared = appendUnique(current.shared, key)
			continue
		}
		if at, found := current.findCounter(key); !found {
			current.counters = slices.Insert(current.counters, at, &counter{key: key})
		}
	}
	return current
}

// appendUnique appends a value, unless the list has it already or has reached maxTrackedPerRun.
func appendUnique[T comparable](list []T, value T) []T {
	if len(list) >= maxTrackedPerRun || slices.Contains(list, value) {
		return list
	}
	return append(list, value)
}

// counter returns a counter, or nil if nothing is counted under its key. A per-run counter is looked up in the run,
// which may be nil.
func (s *state) counter(limit *policy.Counter, key counterKey, inRun *run) *counter {
	if !isPerRun(limit) {
		return s.shared[key]
	}
	if inRun == nil {
		return nil
	}
	if at, found := inRun.findCounter(key); found {
		return inRun.counters[at]
	}
	return nil
}

func (r *run) findCounter(key counterKey) (at int, found bool) {
	return slices.BinarySearchFunc(r.counters, key, func(c *counter, key counterKey) int { return compareKeys(c.key, key) })
}

// openCounter returns a counter that is about to change, and creates it if it is shared and missing. It returns nil
// only for a per-run counter whose run has closed.
func (s *state) openCounter(limit *policy.Counter, key counterKey, inRun *run, now time.Time) *counter {
	if limit.PerArguments != nil {
		return s.openValueCounter(limit, key, inRun, now)
	}
	count := s.counter(limit, key, inRun)
	if count == nil && !isPerRun(limit) {
		count = &counter{key: key}
		s.shared[key] = count
		if s.capNamed(limit.Name) == nil { // a cap is dropped with its key
			s.counterTimers.Add(count, windowEnd(limit, now))
		}
	}
	return count
}

// closeIdleRun returns run.closed for the run that has been idle longest, if its time is up and it has no holds, or
// nil.
func (s *state) closeIdleRun(now time.Time) events.Data {
	oldest := s.idle.oldest
	if oldest == nil || oldest.openHolds > 0 || now.Sub(oldest.lastCallAt) < s.settings.RunIdle {
		return nil
	}
	return &events.RunClosed{Tenant: oldest.key.tenant, RunID: oldest.key.runID}
}

func (s *state) applyRunClosed(closed *events.RunClosed) {
	if ended := s.runs[runKey{closed.Tenant, closed.RunID}]; ended != nil {
		s.idle.remove(ended)
		for _, count := range ended.counters {
			s.valueCounters.add(count, -1)
		}
		s.delegations.forgetCallers(ended)
		s.shares.runs.Add(closed.Tenant, -1)
		delete(s.runs, ended.key)
	}
}
