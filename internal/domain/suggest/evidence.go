package suggest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

// MaxUsers is how many users are told apart in the evidence for one entry.
const MaxUsers = 100

// Traffic is the calls that were allowed in a period, for every tenant.
type Traffic struct {
	// Groups has the groups with the most calls first, in an order that is the same for the same calls.
	Groups []*Group
	// LeftOut counts the calls of the tenants in question that are in no group, because there were too many groups.
	LeftOut int64
	// UnusedKeys has the ids of some active keys of agents that made no call, and UnusedKeyCount counts them all.
	UnusedKeys     []string
	UnusedKeyCount int64
}

// Group is a number of allowed calls that a policy judges alike. They have the same tenant, role, team and scopes, the
// same tool or model, the same way in, and the same results of their checks.
type Group struct {
	// Call is one of the calls, with the highest MaxOutputTokens of them all.
	Call events.Call
	// Observation is that call's, or nil if the calls were not observed.
	Observation *events.Observation
	// Would is the answer that the calls would have had, without its message. It is zero for a plain allow.
	Would api.Would
	// Class is a number that the groups with the same tenant, role and tool or model share.
	Class uint64

	Calls int64
	// Users has a hash for each of the first MaxUsers users.
	Users []uint64
	Last  time.Time
	// MaxHold and MaxCost are those of one call. MaxCost leaves out the costs that are disputed.
	MaxHold, MaxCost api.USD
	MaxLatencyMS     int64
	// Disputed counts the calls whose cost is or was disputed.
	Disputed int64
}

// name returns the tool or the model that was called.
func (g *Group) name() string { return cmp.Or(g.Call.Tool, g.Call.Model) }

// failed reports whether observing let the calls past a check that has this reason.
func (g *Group) failed(reason api.Reason) bool {
	return g.Observation != nil && slices.ContainsFunc(g.Observation.Denials, func(would api.Would) bool { return would.Reason == reason })
}

// Price is what the calls of a class are held and charged under a draft.
type Price struct {
	Class uint64
	// Hold is what one use of a tool holds. For a model, it is the most that one call held.
	Hold api.USD
	// Fixed is set if a tool is charged its hold, whatever is reported.
	Fixed bool
}

// Usage is what the calls of a period would have needed of limits, at a draft's prices.
type Usage struct {
	// Runs has the peaks of one run, for each role. Days has those of one day in UTC, for each tenant.
	Runs, Days []Peak
	// Reopened counts the calls that were not allowed, and that the draft may allow. The peaks include them, because a
	// replay would count them against the limits.
	Reopened int64
}

// Peak is the most that one of a role's runs, or one of a tenant's days, needed.
type Peak struct {
	// Name is the role or the tenant, and Tenants lists the tenants whose calls are counted.
	Name    string
	Tenants []string
	// Count is the number of runs or days.
	Count int64
	// Calls is the highest number of calls. Held is at least the highest sum of costs and open holds at any moment.
	Calls int64
	Held  api.USD
	// P99 is the 99th percentile of the cost.
	P99 api.USD
}

func countCalls(groups []*Group) (calls int64) {
	for _, group := range groups {
		calls += group.Calls
	}
	return calls
}

// evidence describes some groups, as in "412 calls, 3 users, at most $0.02 a call".
func evidence(groups []*Group) string {
	users := map[uint64]bool{}
	var maxCost api.USD
	for _, group := range groups {
		maxCost = max(maxCost, group.MaxCost)
		for _, user := range group.Users {
			users[user] = true
		}
	}
	parts := []string{preview.Count(countCalls(groups), "call")}
	if len(users) >= MaxUsers {
		parts = append(parts, fmt.Sprintf("%d or more users", MaxUsers))
	} else if len(users) > 0 {
		parts = append(parts, preview.Count(int64(len(users)), "user"))
	}
	if maxCost > 0 {
		parts = append(parts, "at most "+dollars(maxCost)+" a call")
	}
	return strings.Join(parts, ", ")
}

// dollars formats an amount for a comment. It rounds up to whole cents, or below a cent to one significant digit.
func dollars(amount api.USD) string {
	const cent = api.Dollar / 100
	if amount < cent {
		return roundUp(amount, cent).Dollars()
	}
	return (amount.Add(cent-1) / cent * cent).Dollars()
}

// shortList joins the first few names, and counts the others.
func shortList(names []string) string {
	const maxShown = 8
	if len(names) <= maxShown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxShown], ", "), len(names)-maxShown)
}

// distinct returns the values that the groups have in a field, sorted.
func distinct(groups []*Group, field func(*Group) string) []string {
	values := make([]string, len(groups))
	for i, group := range groups {
		values[i] = field(group)
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func tenantOf(group *Group) string { return group.Call.Tenant }

func roleOf(group *Group) string { return group.Call.Role }

// indexBy returns the groups by the value of a field. It keeps their order.
func indexBy(groups []*Group, field func(*Group) string) map[string][]*Group {
	index := map[string][]*Group{}
	for _, group := range groups {
		index[field(group)] = append(index[field(group)], group)
	}
	return index
}

// where returns the groups that pass a test.
func where(groups []*Group, test func(*Group) bool) (found []*Group) {
	for _, group := range groups {
		if test(group) {
			found = append(found, group)
		}
	}
	return found
}

// latest returns the group with the most recent call, or nil if there are no groups.
func latest(groups []*Group) *Group {
	if len(groups) == 0 {
		return nil
	}
	return slices.MaxFunc(groups, func(a, b *Group) int { return a.Last.Compare(b.Last) })
}

// roundUp returns the lowest number of one significant digit that is at least n, or ceiling if that is lower.
func roundUp[N ~int64](n, ceiling N) N {
	if n >= ceiling {
		return ceiling
	}
	unit := N(1)
	for n/unit >= 10 {
		unit *= 10
	}
	return min((n+unit-1)/unit*unit, ceiling)
}
