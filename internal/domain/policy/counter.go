package policy

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// Counter is a limit as the ledger counts it. It comes from an entry under limits, from a tool's max_calls_per_run or
// max_cost_per_run_usd, or from an approval policy's after_calls.
type Counter struct {
	*Limit
	// ID joins the name, the window with any sum, the time zone and the dimensions. A count carries over to a later
	// policy that has a counter with the same ID, and otherwise starts at zero.
	ID string
	// Approval is the name of the approval policy if this counts its after_calls, and otherwise "".
	Approval string
	// Zone is the time zone of a calendar window. It is nil if the zone's name is unknown.
	Zone *time.Location
	// Dimensions is Per, sorted and without duplicates. It omits the tenant, because every count is inside one tenant,
	// and has the user if the limit matches one.
	Dimensions []Dimension
	// PerArguments has the paths of the arguments among Dimensions. Values lists those and the argument of Sum.
	PerArguments []string
	Values       []events.ValueName
}

// addCounter makes the counter of a limit, and adds it to Counters.
func (p *Policy) addCounter(limit *Limit) *Counter {
	counter := &Counter{Limit: limit, Dimensions: slices.Compact(slices.Sorted(slices.Values(limit.countedPer())))}
	counter.Dimensions = slices.DeleteFunc(counter.Dimensions, func(per Dimension) bool { return per == PerTenant })
	counter.Zone, _ = time.LoadLocation(limit.TimeZone)
	counter.resolveArguments()
	window := limit.Window.String()
	if limit.Sum != "" {
		window += " sum of " + limit.Sum
	}
	parts := []string{limit.Name, window, cmp.Or(limit.TimeZone, "UTC")}
	for _, per := range counter.Dimensions {
		parts = append(parts, string(per))
	}
	counter.ID = strings.Join(parts, "\x00")
	p.Counters[limit.Name] = counter
	if counter.Values != nil {
		p.argumentLimits = append(p.argumentLimits, counter)
	}
	return counter
}

// countedPer returns Per, with the user if the limit matches one. That keeps the calls which only assert the name out of
// the user's own count, so that they can neither use it up nor spend an extension of it.
func (l *Limit) countedPer() []Dimension {
	if l.Match.User == "" {
		return l.Per
	}
	return append(slices.Clip(l.Per), PerUser)
}

// RecordedCounter rebuilds the counter that an event names. It has only what it takes to find a call's count, even if the
// current policy no longer has the limit.
func RecordedCounter(counted events.Count) *Counter {
	const beforeDimensions = 3 // the name, the window and the time zone
	parts := counted.Limit
	counter := &Counter{ID: strings.Join(parts, "\x00"), Limit: &Limit{Match: Match{Team: counted.Team, User: counted.User}}}
	for _, per := range parts[min(len(parts), beforeDimensions):] {
		counter.Dimensions = append(counter.Dimensions, Dimension(per))
	}
	return counter
}

// toolCounters adds and returns the counters that a tool's own fields and its approval policy imply. Their names have a
// colon, which the name of a limit may not have, so they cannot collide with one.
func (p *Policy) toolCounters(tool *ToolRules) (counters []*Counter) {
	perRun := Span{Per: []Dimension{PerRun}}
	only := []string{tool.ToolID}
	if tool.MaxCallsPerRun != nil {
		counters = append(counters, p.addCounter(&Limit{
			Name: tool.ToolID + ":max_calls_per_run", Tools: only, Span: perRun, MaxCalls: tool.MaxCallsPerRun,
		}))
	}
	if tool.MaxCostPerRunUSD != nil {
		counters = append(counters, p.addCounter(&Limit{
			Name: tool.ToolID + ":max_cost_per_run_usd", Tools: only, Span: perRun, MaxCostUSD: tool.MaxCostPerRunUSD,
		}))
	}
	if approval := tool.Approval; approval != nil && approval.AfterCalls != nil {
		name := approval.Name + ":after_calls"
		if p.Counters[name] == nil {
			limit := &Limit{Name: name, Span: approval.AfterCalls.Span, MaxCalls: &approval.AfterCalls.Count}
			p.addCounter(limit).Approval = approval.Name
		}
		counters = append(counters, p.Counters[name])
	}
	return counters
}

// CountersOf returns the counters that apply to a call: the file's limits in their order, and then the tool's own. None
// applies to a purchase, which is limited by its task's budget instead.
func (p *Policy) CountersOf(call *events.Call) []*Counter {
	if call.TaskID != "" {
		return nil
	}
	const usualCounters = 8
	counters := make([]*Counter, 0, usualCounters)
	for _, counter := range p.limits {
		if counter.counts(call) {
			counters = append(counters, counter)
		}
	}
	if tool := p.Tools[call.Tool]; tool != nil {
		counters = append(counters, tool.counters...)
	}
	return counters
}

// Ceilings returns, by argument name, the value to which limits with on_limit: reduce would lower a call's arguments.
// Where several limits name an argument, the lowest value wins. It returns nil if no such limit applies.
func (p *Policy) Ceilings(call *events.Call) (ceilings map[string]int64) {
	for _, counter := range p.limits {
		if len(counter.Reduce) == 0 || counter.Observe || !counter.counts(call) {
			continue
		}
		if ceilings == nil {
			ceilings = map[string]int64{}
		}
		for name, ceiling := range counter.Reduce {
			if lowest, named := ceilings[name]; !named || ceiling < lowest {
				ceilings[name] = ceiling
			}
		}
	}
	return ceilings
}

// CountsTool reports whether the limit counts calls of a tool. The id "" asks about model calls.
func (l *Limit) CountsTool(toolID string) bool {
	return len(l.Tools) == 0 || (toolID != "" && NamesTool(l.Tools, toolID))
}

func (l *Limit) counts(call *events.Call) bool {
	return l.coversCaller(call) && l.CountsTool(call.Tool)
}

// coversCaller reports whether the limit applies to a call's key. If a workload acts for a person, it does if it would
// apply to either of them.
func (l *Limit) coversCaller(call *events.Call) bool {
	if !l.Match.covers(call) {
		return false
	}
	if l.coversRole(call.Role) && IsUnsetOr(l.Match.Team, call.Team) {
		return true
	}
	return call.ActsForPerson() && l.coversRole(call.Identity.PersonRole) && IsUnsetOr(l.Match.Team, call.Identity.PersonTeam)
}

func (l *Limit) coversRole(role string) bool {
	return IsUnsetOr(l.Match.Role, role) && !slices.Contains(l.ExceptRoles, role)
}

// covers reports whether a call has every value that the match sets, apart from the role and the team. Names that the
// call only asserts count here, because matching one more limit can only restrict the call.
func (m Match) covers(call *events.Call) bool {
	return IsUnsetOr(m.Tenant, call.Tenant) && IsUnsetOr(m.Customer, call.Customer) &&
		(m.Agent == "" || call.HasAgent(m.Agent)) && IsUnsetOr(m.Model, call.Model) && m.CoversUser(call.User)
}

// CoversUser reports whether the match has no user, or this one. Another letter case does not get an email address out
// from under a limit.
func (m Match) CoversUser(user string) bool { return m.User == "" || m.User == api.CanonicalUser(user) }

// IsUnsetOr reports whether an optional filter is empty or equal to the value.
func IsUnsetOr(filter, value string) bool { return filter == "" || filter == value }

// ValueOf is Dimension.Of for one of the limit's dimensions. A limit that matches a team counts for that team, which
// may be that of the person whom a workload acts for. One that matches a user has one count for all letter cases.
func (l *Limit) ValueOf(per Dimension, call *events.Call) string {
	switch {
	case per == PerTeam && l.Match.Team != "":
		return l.Match.Team
	case per == PerUser && l.Match.User != "":
		return api.CanonicalUser(per.Of(call))
	default:
		return per.Of(call)
	}
}

// Of returns a call's value in the dimension. It returns "" for a value that is missing or only asserted, so all such
// calls share one count, and an agent cannot get a fresh count by inventing a name. It also returns "" for an argument,
// which a Call does not have.
func (d Dimension) Of(call *events.Call) string {
	switch d {
	case PerWorkspace:
		return call.Verified().Workspace
	case PerTeam:
		return call.Team
	case PerCustomer:
		return call.Verified().Customer
	case PerKey:
		return call.TopKeyID()
	case PerUser:
		return call.Verified().User
	case PerAgent:
		return call.Verified().Agent
	case PerRun:
		return call.RunID
	case PerTool:
		return call.Tool
	case PerModel:
		if call.Asserted.Model {
			return ""
		}
		return call.Model
	case PerTenant:
		return call.Tenant
	default:
		return ""
	}
}

// Max returns the limit's maximum in each unit that it counts.
func (l *Limit) Max() Amounts {
	return Amounts{CostUSD: l.MaxCostUSD, Calls: l.MaxCalls, LoopDepth: l.MaxLoopDepth, Sum: l.MaxSum, Repeats: l.MaxRepeats}
}

// Warning returns the amounts at which the limit warns. WarnAt is first rounded to millionths, so that no money passes
// through a float.
func (l *Limit) Warning() Amounts {
	millionths := int64(math.Round(l.WarnAt * 1_000_000))
	return Amounts{
		CostUSD:   fractionOf(l.MaxCostUSD, millionths),
		Calls:     fractionOf(l.MaxCalls, millionths),
		LoopDepth: fractionOf(l.MaxLoopDepth, millionths),
		Sum:       fractionOf(l.MaxSum, millionths),
		Repeats:   fractionOf(l.MaxRepeats, millionths),
	}
}

func fractionOf[T ~int64](total *T, millionths int64) *T {
	if total == nil {
		return nil
	}
	return new(T(money.USD(*total).PerMillion(millionths)))
}

// Above reports whether a is greater than other in any unit that both have.
func (a Amounts) Above(other Amounts) bool {
	return above(a.CostUSD, other.CostUSD) || above(a.Calls, other.Calls) || above(a.LoopDepth, other.LoopDepth) ||
		above(a.Sum, other.Sum) || above(a.Repeats, other.Repeats)
}

func above[T ~int64](a, b *T) bool { return a != nil && b != nil && *a > *b }

// Plus returns the sum of a and other, in the units that a has.
func (a Amounts) Plus(other Amounts) Amounts {
	return Amounts{
		CostUSD:   plus(a.CostUSD, other.CostUSD),
		Calls:     plus(a.Calls, other.Calls),
		LoopDepth: plus(a.LoopDepth, other.LoopDepth),
		Sum:       plus(a.Sum, other.Sum),
		Repeats:   plus(a.Repeats, other.Repeats),
	}
}

func plus[T ~int64](a, b *T) *T {
	if a == nil || b == nil {
		return a
	}
	return new(T(money.USD(*a).Add(money.USD(*b)))) // Add saturates instead of overflowing
}
