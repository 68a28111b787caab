package offline

import (
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
)

func (n *naive) checkPrerequisites(c *naiveCall, found *findings) {
	for _, required := range c.entry().Requires {
		rule := c.tool + " after " + required.After
		if slices.ContainsFunc(n.allowed, func(earlier *naiveCall) bool { return n.meets(required, c, earlier) }) {
			found.passed = append(found.passed, rule)
		} else {
			found.denials = append(found.denials, naiveStop{rule: rule, reason: api.ReasonPrerequisiteMissing})
		}
	}
}

func (n *naive) meets(required naiveRequirement, c, earlier *naiveCall) bool {
	succeeded := earlier.report != nil && earlier.report.Outcome == api.OutcomeSuccess
	if earlier.tool != required.After || !succeeded || !n.inRunOf(c, earlier) || !wasWatched(earlier, required) {
		return false
	}
	for own, theirs := range required.Same {
		if !sameExactly(c.arguments[own], earlier.arguments[theirs]) {
			return false
		}
	}
	// The age of a success that was reported after its hold had expired runs from the expiry.
	age := max(n.now.Sub(earlier.completedAt), n.now.Sub(earlier.judgedAt)-holdLifetime)
	return required.Within == "" || age <= length(required.Within)
}

// wasWatched reports whether a call was allowed while some rule asked the same of it. A new rule does not look back.
func wasWatched(earlier *naiveCall, required naiveRequirement) bool {
	compared := slices.Sorted(maps.Values(required.Same))
	for _, tool := range earlier.rules.Tools {
		for _, then := range tool.Requires {
			if then.After == earlier.tool && (compared == nil || slices.Equal(compared, slices.Sorted(maps.Values(then.Same)))) {
				return true
			}
		}
	}
	return false
}

func (n *naive) checkFlows(c *naiveCall, found *findings) {
	for _, flow := range n.rules.Flows {
		if !flow.covers(c.entry()) {
			continue
		}
		rule := "flow " + flow.Name
		isLacking := func(label string) bool { return !n.hasLabel(c, flow, label) && !c.entry().gives(label) }
		switch {
		case slices.ContainsFunc(flow.After, isLacking):
			found.passed = append(found.passed, rule)
		case flow.Action == "deny":
			found.denials = append(found.denials, naiveStop{rule: rule, reason: api.ReasonFlowBlocked})
		default:
			found.holding = append(found.holding, flow.Name)
			found.labels = append(found.labels, flow.After...)
			for _, label := range flow.After {
				if n.hasLabel(c, flow, label) {
					found.taken = append(found.taken, label)
				}
			}
		}
	}
}

// hasLabel reports whether a flow counts a label of an earlier call against a call. The labels for which a call was last
// held count for as long as it waits.
func (n *naive) hasLabel(c *naiveCall, flow *naiveFlow, label string) bool {
	if c.approval != nil && slices.Contains(c.approval.taken, label) {
		return true
	}
	return slices.ContainsFunc(n.allowed, func(earlier *naiveCall) bool {
		switch {
		case !earlier.entry().gives(label):
			return false
		case n.inRunOf(c, earlier):
			return true
		default:
			wasWide := slices.ContainsFunc(earlier.rules.Flows, func(then *naiveFlow) bool { return then.Name == flow.Name })
			return flow.Per != nil && wasWide && n.shareCount(flow.Per, c, earlier) && n.inWindow(flow.Window, earlier)
		}
	})
}

func (n *naive) checkLimits(c *naiveCall, found *findings) {
	for _, limit := range n.rules.Limits {
		if !limit.covers(c.tool) {
			continue
		}
		stop := naiveStop{rule: "a value that a limit needs", reason: api.ReasonInvalidArguments, limit: limit.Name}
		if !lacksValue(limit, c) {
			found.passed = append(found.passed, stop.rule)
			stop.rule, stop.reason = "limit "+limit.Name, api.ReasonLimitReached
			if left, fits := n.leftAfter(limit, c); fits {
				found.passed = append(found.passed, stop.rule)
				found.left[limit.Name] = left
				continue
			}
		}
		if limit.Observe {
			found.tried = append(found.tried, stop)
		} else {
			found.refusals = append(found.refusals, stop)
		}
	}
}

// lacksValue reports whether a call lacks an argument that a limit counts by, or a number that it can add up.
func lacksValue(limit *naiveLimit, c *naiveCall) bool {
	for _, dimension := range limit.Per {
		if name, isArgument := strings.CutPrefix(dimension, "arguments."); isArgument && isMissing(c.arguments[name]) {
			return true
		}
	}
	_, isNumber := summand(limit, c)
	return limit.Sum != "" && !isNumber
}

// leftAfter adds up all the calls that count together with a call, and returns what the limit would then have left.
func (n *naive) leftAfter(limit *naiveLimit, c *naiveCall) (left api.Remaining, fits bool) {
	var counted []*naiveCall
	for _, earlier := range n.allowed {
		wasCounted := earlier.rules.limit(limit.Name) != nil && limit.covers(earlier.tool) && !lacksValue(limit, earlier)
		if wasCounted && n.shareCount(limit.Per, c, earlier) && n.inWindow(limit.Window, earlier) {
			counted = append(counted, earlier)
		}
	}
	cost, calls, sum, repeats := api.USD(limit.MaxCost)*api.Dollar, limit.MaxCalls, api.Quantity(limit.MaxSum)*api.Unit, int64(0)
	for _, each := range append(counted, c) {
		number, _ := summand(limit, each)
		cost -= each.cost()
		calls--
		sum -= number
		repeats++
		if each.tool != c.tool || !maps.EqualFunc(each.sent, c.sent, sameJSON) {
			repeats = 0
		}
	}
	switch {
	case limit.MaxCost != 0:
		return api.Remaining{Name: limit.Name, RemainingUSD: &cost}, cost >= 0
	case limit.MaxCalls != 0:
		return api.Remaining{Name: limit.Name, RemainingCalls: &calls}, calls >= 0
	case limit.MaxSum != 0:
		return api.Remaining{Name: limit.Name, RemainingSum: &sum}, sum >= 0
	default:
		return api.Remaining{Name: limit.Name, RemainingRepeats: new(limit.MaxRepeats - repeats)}, repeats <= limit.MaxRepeats
	}
}

// shareCount reports whether two calls agree in every dimension of a per. A sub-agent counts as its topmost ancestor.
func (n *naive) shareCount(per []string, c, earlier *naiveCall) bool {
	same := c.key.tenant == earlier.key.tenant
	for _, dimension := range per {
		switch dimension {
		case "run":
			same = same && n.inRunOf(c, earlier)
		case "key":
			same = same && c.key.top() == earlier.key.top()
		case "user":
			same = same && c.key.user == earlier.key.user
		default:
			name := strings.TrimPrefix(dimension, "arguments.")
			same = same && sameLoosely(c.arguments[name], earlier.arguments[name])
		}
	}
	return same
}

func (n *naive) inWindow(window string, earlier *naiveCall) bool {
	switch window {
	case "":
		return true
	case "hour":
		return earlier.judgedAt.Truncate(time.Hour).Equal(n.now.Truncate(time.Hour))
	default:
		return n.now.Sub(earlier.judgedAt) < length(window)
	}
}

// checkCaps checks the cap of a call's key, and of each of its ancestors, against all that was spent under that key.
func (n *naive) checkCaps(c *naiveCall, found *findings) {
	for _, key := range c.key.chain() {
		if key.cap == nil {
			continue
		}
		left := *key.cap - c.cost()
		for _, earlier := range n.allowed {
			if slices.Contains(earlier.key.chain(), key) {
				left -= earlier.cost()
			}
		}
		stop := naiveStop{rule: "an ancestor's cap", reason: api.ReasonLimitReached, limit: key.id + ":max_cost_usd"}
		if key == c.key {
			stop.rule = "a key's own cap"
		}
		if left < 0 {
			found.refusals = append(found.refusals, stop)
		} else {
			found.passed = append(found.passed, stop.rule)
		}
	}
}

func isMissing(value string) bool { return value == "" || value == "null" }

// summand returns the number that a limit adds up for a call, if the call has one that is exact and not negative.
func summand(limit *naiveLimit, c *naiveCall) (number api.Quantity, ok bool) {
	exact, isNumber := new(big.Rat).SetString(c.arguments[strings.TrimPrefix(limit.Sum, "arguments.")])
	if !isNumber {
		return 0, false
	}
	millionths := exact.Mul(exact, big.NewRat(1_000_000, 1))
	return api.Quantity(millionths.Num().Int64()), millionths.IsInt() && millionths.Sign() >= 0
}

// sameJSON reports whether two values are the same text, or the same number.
func sameJSON(a, b string) bool {
	first, isNumber := new(big.Rat).SetString(a)
	second, bothAre := new(big.Rat).SetString(b)
	return a == b || (isNumber && bothAre && first.Cmp(second) == 0)
}

// sameExactly compares values as a rule that allows does: an integer also equals the string of its plain digits.
func sameExactly(a, b string) bool {
	plain := func(value string) string {
		if integer, ok := new(big.Int).SetString(strings.Trim(value, `"`), 10); ok && `"`+integer.String()+`"` == value {
			return integer.String()
		}
		return value
	}
	return !isMissing(a) && sameJSON(plain(a), plain(b))
}

// sameLoosely compares values as a rule that restricts does: letter case, outer space and quotes make no difference.
func sameLoosely(a, b string) bool {
	loose := func(value string) string { return strings.TrimLeft(strings.ToLower(strings.Trim(value, `" `)), "0") }
	return sameJSON(loose(a), loose(b))
}
