package policy

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// Counter is a limit, whether the file lists it under limits or a tool or an approval policy implies it.
type Counter struct {
	*Limit
	// ID is the name, per and window. What was counted carries over to any later policy with the same ID.
	ID string
	// Approval names the approval policy whose after_calls this counts, if it does.
	Approval string
	// Zone is nil if the time zone is unknown.
	Zone *time.Location
	// Dimensions is Per in a fixed order, without the tenant, which every counter is per.
	Dimensions []Dimension
}

func (p *Policy) counter(limit *Limit) *Counter {
	counter := &Counter{Limit: limit, Dimensions: slices.Compact(slices.Sorted(slices.Values(limit.Per)))}
	counter.Dimensions = slices.DeleteFunc(counter.Dimensions, func(per Dimension) bool { return per == PerTenant })
	counter.Zone, _ = time.LoadLocation(limit.TimeZone)
	parts := []string{limit.Name, limit.Window.String(), cmp.Or(limit.TimeZone, "UTC")}
	for _, per := range counter.Dimensions {
		parts = append(parts, string(per))
	}
	counter.ID = strings.Join(parts, "\x00")
	p.Counters[limit.Name] = counter
	return counter
}

// CounterWithID returns a counter that has only its ID and Dimensions, from the parts of an ID. It finds a count under any policy.
func CounterWithID(parts []string) *Counter {
	const beforeDimensions = 3
	counter := &Counter{ID: strings.Join(parts, "\x00")}
	for _, per := range parts[min(len(parts), beforeDimensions):] {
		counter.Dimensions = append(counter.Dimensions, Dimension(per))
	}
	return counter
}

// toolCounters returns the counters that a tool's own fields imply. No limit's name may have their colon.
func (p *Policy) toolCounters(tool *ToolRules) (counters []*Counter) {
	perRun, only := Span{Per: []Dimension{PerRun}}, []string{tool.ToolID}
	if tool.MaxCallsPerRun != nil {
		counters = append(counters, p.counter(&Limit{
			Name: tool.ToolID + ":max_calls_per_run", Tools: only, Span: perRun, MaxCalls: tool.MaxCallsPerRun,
		}))
	}
	if tool.MaxCostPerRunUSD != nil {
		counters = append(counters, p.counter(&Limit{
			Name: tool.ToolID + ":max_cost_per_run_usd", Tools: only, Span: perRun, MaxCostUSD: tool.MaxCostPerRunUSD,
		}))
	}
	if approval := tool.Approval; approval != nil && approval.AfterCalls != nil {
		name := approval.Name + ":after_calls"
		if p.Counters[name] == nil {
			limit := &Limit{Name: name, Span: approval.AfterCalls.Span, MaxCalls: &approval.AfterCalls.Count}
			p.counter(limit).Approval = approval.Name
		}
		counters = append(counters, p.Counters[name])
	}
	return counters
}

// CountersOf returns the counters that a call counts in: the file's limits in order, and then its tool's own.
// A purchase counts in none, since its task is its limit.
func (p *Policy) CountersOf(call *events.Call) []*Counter {
	if call.TaskID != "" {
		return nil
	}
	var counters []*Counter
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

// Ceilings returns the most that each argument of a call may be once a limit reduces it, or nil if none would.
func (p *Policy) Ceilings(call *events.Call) (ceilings map[string]int64) {
	for _, counter := range p.limits {
		if len(counter.Reduce) == 0 || !counter.counts(call) {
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

// CountsTool reports whether the limit counts calls of a tool or, for "", model calls.
func (l *Limit) CountsTool(toolID string) bool {
	return len(l.Tools) == 0 || (toolID != "" && NamesTool(l.Tools, toolID))
}

func (l *Limit) counts(call *events.Call) bool {
	return l.Match.covers(call) && l.CountsTool(call.Tool) && !slices.Contains(l.ExceptRoles, call.Role)
}

// covers also goes by asserted names, since a further limit can only count against a call.
func (m Match) covers(call *events.Call) bool {
	return IsUnsetOr(m.Tenant, call.Tenant) && IsUnsetOr(m.Customer, call.Customer) && IsUnsetOr(m.Team, call.Team) &&
		IsUnsetOr(m.Role, call.Role) && IsUnsetOr(m.Agent, call.Agent) && IsUnsetOr(m.Model, call.Model)
}

// IsUnsetOr reports whether a filter that may be left out lets a value pass.
func IsUnsetOr(filter, value string) bool { return filter == "" || filter == value }

// Of returns a call's value in the dimension. Calls that have none, or only an asserted one, share the empty one.
func (d Dimension) Of(call *events.Call) string {
	switch d {
	case PerWorkspace:
		return call.Verified().Workspace
	case PerTeam:
		return call.Team
	case PerCustomer:
		return call.Verified().Customer
	case PerKey:
		return call.KeyID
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
	default:
		return call.Tenant
	}
}

// Max is the limit itself, in each unit that it counts.
func (l *Limit) Max() Amounts {
	return Amounts{CostUSD: l.MaxCostUSD, Calls: l.MaxCalls, LoopDepth: l.MaxLoopDepth}
}

// Warning is the amounts at which the limit warns. The share is rounded to millionths, so that no money passes through a float.
func (l *Limit) Warning() Amounts {
	share := int64(math.Round(l.WarnAt * 1_000_000))
	return Amounts{CostUSD: part(l.MaxCostUSD, share), Calls: part(l.MaxCalls, share), LoopDepth: part(l.MaxLoopDepth, share)}
}

func part[T ~int64](whole *T, millionths int64) *T {
	if whole == nil {
		return nil
	}
	return new(T(money.USD(*whole).PerMillion(millionths)))
}

// Above reports whether the amounts are greater than others in a unit that both have.
func (a Amounts) Above(other Amounts) bool {
	return above(a.CostUSD, other.CostUSD) || above(a.Calls, other.Calls) || above(a.LoopDepth, other.LoopDepth)
}

func above[T ~int64](a, b *T) bool { return a != nil && b != nil && *a > *b }

// Plus adds others to the amounts, in the units that these have.
func (a Amounts) Plus(other Amounts) Amounts {
	return Amounts{CostUSD: plus(a.CostUSD, other.CostUSD), Calls: plus(a.Calls, other.Calls), LoopDepth: plus(a.LoopDepth, other.LoopDepth)}
}

func plus[T ~int64](a, b *T) *T {
	if a == nil || b == nil {
		return a
	}
	return new(T(money.USD(*a).Add(money.USD(*b)))) // it stops at the largest amount
}
