package ledger

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// counterKey names a counter. A limit has one counter for each tenant and each combination of its dimensions' values.
type counterKey struct {
	// limit is the ID of the policy.Counter. It starts with the limit's name, and changes when its per or window
	// changes.
	limit string
	// bucket is the tenant followed by the value of each dimension, joined by separator.
	bucket string
}

// separator joins the parts of a counterKey. No identifier can contain it.
const separator = "\x00"

// keyOf returns the key of the counter in which a call counts under a limit. Only a limit per argument reads the
// call's values.
func keyOf(limit *policy.Counter, call *events.Call, values events.Values) counterKey {
	bucket := call.Tenant
	for _, per := range limit.Dimensions {
		if path, ok := per.Argument(); ok {
			bucket += separator + bucketOf(limit, values.Find(path, events.AsFolded))
		} else {
			bucket += separator + limit.ValueOf(per, call)
		}
	}
	return counterKey{limit.ID, bucket}
}

func compareKeys(a, b counterKey) int {
	return cmp.Or(strings.Compare(a.limit, b.limit), strings.Compare(a.bucket, b.bucket))
}

func (k counterKey) name() string {
	name, _, _ := strings.Cut(k.limit, separator)
	return name
}

func (k counterKey) tenant() string {
	tenant, _, _ := strings.Cut(k.bucket, separator)
	return tenant
}

func isPerRun(limit *policy.Counter) bool { return slices.Contains(limit.Dimensions, policy.PerRun) }

// tally is an amount of cost, of calls and of a summed argument, split into what is still held and what has been charged.
type tally struct {
	held, spent           api.USD
	heldCalls, spentCalls int64
	heldSum, spentSum     api.Quantity
}

// withSum returns one call's tally with the number that it adds to a limit's sum. The number is held or spent as the call
// is, so only a call that is not counted at all gives it back.
func (t *tally) withSum(number api.Quantity) tally {
	summed := *t
	if t.heldCalls > 0 {
		summed.heldSum = number
	}
	if t.spentCalls > 0 {
		summed.spentSum = number
	}
	return summed
}

func (t *tally) cost() api.USD     { return t.held.Add(t.spent) }
func (t *tally) calls() int64      { return t.heldCalls + t.spentCalls }
func (t *tally) sum() api.Quantity { return t.heldSum.Add(t.spentSum) }

func (t *tally) add(other tally) {
	t.held, t.spent = t.held.Add(other.held), t.spent.Add(other.spent)
	t.heldCalls, t.spentCalls = t.heldCalls+other.heldCalls, t.spentCalls+other.spentCalls
	t.heldSum, t.spentSum = t.heldSum.Add(other.heldSum), t.spentSum.Add(other.spentSum)
}

func (t *tally) remove(other tally) {
	t.held, t.spent = t.held.Less(other.held), t.spent.Less(other.spent)
	t.heldCalls, t.spentCalls = t.heldCalls-other.heldCalls, t.spentCalls-other.spentCalls
	t.heldSum, t.spentSum = t.heldSum.Less(other.heldSum), t.spentSum.Less(other.spentSum)
}

// mark records that a counter has crossed a threshold of its limit. It lasts until its time, or until the limit is
// raised.
type mark struct {
	// under is the limit as it was when the mark was set.
	under *policy.Limit
	// until is zero if the mark does not expire.
	until time.Time
}

// isActive reports whether the mark still applies under the limit as it is now. The mark may be nil.
func (m *mark) isActive(limit *policy.Limit, now time.Time) bool {
	return m != nil && !isOver(m.until, now) && !limit.Max().Above(m.under.Max())
}

// counter counts the calls under one counterKey. The methods that only read accept a nil counter, which is empty.
type counter struct {
	key   counterKey
	slots []*slot // oldest first
	loop  loop
	last  *lastCall
	// isPerValue is set if the counter is kept for the value of an argument.
	isPerValue bool
	// warned is set when the counter reaches warn_at. exceeded is set when on_limit lets a call past the limit.
	warned, exceeded *mark
	extensions       []*events.BudgetExtended // oldest first
}

// usage is the sum of a counter at one moment.
type usage struct {
	tally
	loop loop
	// callID names a call that counts here, and repeats is the length of the last run of identical calls. See lastCall.
	callID  string
	repeats int64
	// freesAt is when the oldest slot that still counts leaves the window.
	freesAt    time.Time
	extensions []*events.BudgetExtended
}

// usage adds up the slots and the extensions that are still in the window.
func (c *counter) usage(now time.Time) (sum usage) {
	if c == nil {
		return sum
	}
	sum.loop = c.loop
	if c.last != nil {
		sum.callID, sum.repeats = c.last.callID, c.last.repeats
	}
	sum.extensions = c.extensions
	for len(sum.extensions) > 0 && isOver(sum.extensions[0].Until, now) {
		sum.extensions = sum.extensions[1:]
	}
	for _, slot := range slices.Backward(c.slots) {
		if slot.over(now) {
			break
		}
		sum.add(slot.tally)
		sum.freesAt = slot.until
	}
	return sum
}

// effectiveMax returns the limit's maximum plus its extensions. Extensions count only while the limit has on_limit:
// ask_approval.
func (u usage) effectiveMax(limit *policy.Counter) policy.Amounts {
	ceiling := limit.Max()
	if limit.OnLimit == policy.OnLimitAskApproval {
		for _, extension := range u.extensions {
			ceiling = ceiling.Plus(policy.Amounts(extension.By))
		}
	}
	return ceiling
}

// exceeds reports whether the usage is above any amount that the ceiling sets.
func (u usage) exceeds(ceiling policy.Amounts) bool {
	return (ceiling.CostUSD != nil && u.cost() > *ceiling.CostUSD) ||
		(ceiling.Calls != nil && u.calls() > *ceiling.Calls) ||
		(ceiling.LoopDepth != nil && u.loop.depth > *ceiling.LoopDepth) ||
		(ceiling.Sum != nil && u.sum() > *ceiling.Sum) ||
		(ceiling.Repeats != nil && u.repeats > *ceiling.Repeats)
}

// reaches reports whether the usage is at or above any amount that the ceiling sets. Amounts are integers, so that is
// the case if one more unit of each would exceed the ceiling.
func (u usage) reaches(ceiling policy.Amounts) bool {
	u.add(tally{spent: 1, spentCalls: 1, spentSum: 1})
	u.repeats++
	u.loop.depth++
	return u.exceeds(ceiling)
}
