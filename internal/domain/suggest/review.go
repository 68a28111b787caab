package suggest

import (
	"cmp"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

// maxRefusalsListed keeps the list for review readable.
//
//remit:limit Policies | count | Kinds of refusal that a suggestion lists | The others are counted together
const maxRefusalsListed = 200

// noEntries stands for the policy under which an unlisted tool was called.
var noEntries = policy.New(&policy.Document{Version: 1})

// refusal says why a policy would refuse a group's calls. It is zero if the policy would not. It has a message and no
// reason if that cannot be told.
type refusal struct {
	reason  api.Reason
	message string
}

// rejudge judges a group's calls by a policy, as a replay does if it has no arguments.
func (d *Draft) rejudge(rules *policy.Policy, key *catalog.Key, group *Group) (result judge.Result, known bool) {
	call := group.Call
	call.Identity = key.BaseCall().Identity // a group does not say whom its workload acted for
	recorded := judge.Recorded{
		Policy: d.judgedBy, Result: judge.Result{Observation: group.Observation}, Time: group.Last, Asserted: call.Asserted,
		Arguments: func() map[string]any { return nil },
	}
	if group.failed(api.ReasonUnknownTool) {
		recorded.Policy = noEntries
	}
	return judge.Rejudge(catalog.Snapshot{Policy: rules}, key, &call, recorded)
}

// judge returns why a policy would refuse a group's calls.
func (d *Draft) judge(rules *policy.Policy, key *catalog.Key, group *Group) refusal {
	result, known := d.rejudge(rules, key, group)
	return refusalOf(group, result, known)
}

// refusalOf returns the refusal that follows from what rejudge gave for a group.
func refusalOf(group *Group, result judge.Result, known bool) refusal {
	switch {
	case known && result.Denial != nil:
		return refusal{result.Denial.Reason, result.Denial.Message}
	case known:
		return refusal{}
	}
	// The rules on arguments have changed, but one that the calls failed is likely to be among them still.
	for _, reason := range []api.Reason{api.ReasonInvalidArguments, api.ReasonConditionFailed, api.ReasonUndecidable} {
		if group.failed(reason) {
			at := slices.IndexFunc(group.Observation.Denials, func(would api.Would) bool { return would.Reason == reason })
			return refusal{reason, group.Observation.Denials[at].Message}
		}
	}
	return refusal{message: "A rule on its arguments applies, which these calls were not checked by."}
}

// reviewCalls judges the calls by the draft. It lists those that are refused, and finds the prices of the others.
func (d *Draft) reviewCalls() {
	type kind struct {
		name, role string
		refusal
	}
	rules := d.rules()
	var items []api.ReviewItem
	itemAt, priceAt := map[kind]int{}, map[uint64]int{}
	refusals := map[*Group]refusal{}
	for _, group := range d.own {
		result, known := d.rejudge(rules, d.keys[group.Call.KeyID], group)
		if known && result.Cause != "" {
			d.result.NeedApproval += group.Calls
		}
		refusals[group] = refusalOf(group, result, known)
	}
	d.reviewHistory(rules, refusals)
	for _, group := range d.own {
		refused := refusals[group]
		if refused.reason == "" {
			d.addPrice(rules, group, priceAt)
		}
		if refused == (refusal{}) {
			continue
		}
		refused.message = d.advise(rules, group, refused)
		key := kind{group.name(), group.Call.Role, refused}
		if _, listed := itemAt[key]; !listed {
			itemAt[key] = len(items)
			items = append(items, api.ReviewItem{Subject: key.name, Message: refused.message, Reason: refused.reason})
		}
		items[itemAt[key]].Refused += group.Calls
	}
	d.listRefusals(items)
	d.reviewDisputes()
}

func (d *Draft) addPrice(rules *policy.Policy, group *Group, priceAt map[uint64]int) {
	price := Price{Class: group.Class, Hold: group.MaxHold}
	if tool := rules.Tools[group.Call.Tool]; tool != nil {
		price.Hold, price.Fixed = tool.Hold(), tool.CostPerCallUSD != nil
	}
	if at, listed := priceAt[price.Class]; listed {
		d.prices[at].Hold = max(d.prices[at].Hold, price.Hold)
		return
	}
	priceAt[price.Class] = len(d.prices)
	d.prices = append(d.prices, price)
}

// advise returns what to tell a person about a refusal.
func (d *Draft) advise(rules *policy.Policy, group *Group, refused refusal) string {
	isUnlisted := refused.reason == api.ReasonUnknownTool || refused.reason == api.ReasonUnknownModel
	switch obstacle, role := d.obstacles[group.name()], group.Call.Role; {
	case isUnlisted && obstacle != "":
		return obstacle
	case d.keys[group.Call.KeyID].IsDelegated():
		return "For a sub-agent, which has only what its parent passes on: " + refused.message
	case d.keys[group.Call.KeyID].Identity.ActsForPerson():
		return "For a workload that acts for a person, and can do only what both may: " + refused.message
	case role == "" && refused.reason == api.ReasonMissingScope:
		return "Its keys have no role to grant it to, such as " + group.Call.KeyID + ". Replace them with keys that have one."
	case role == "":
		return refused.message
	case refused.reason == api.ReasonMissingScope:
		// The scope was withheld if another rule would refuse the calls anyway, and that rule is then the one to name.
		withScope := d.judge(rules, withScopes(d.keys[group.Call.KeyID], neededScopes(rules, group)), group)
		return "For the role " + role + ": " + cmp.Or(withScope.message, refused.message)
	default:
		return "For the role " + role + ": " + refused.message
	}
}

func (d *Draft) listRefusals(items []api.ReviewItem) {
	slices.SortStableFunc(items, func(a, b api.ReviewItem) int { return cmp.Compare(b.Refused, a.Refused) })
	others := d.traffic.LeftOut
	for i, item := range items {
		if i < maxRefusalsListed {
			d.result.Review = append(d.result.Review, item)
			d.result.Refused += item.Refused
		} else {
			others += item.Refused
		}
	}
	if others > 0 {
		d.result.Refused += others
		d.result.Review = append(d.result.Review, api.ReviewItem{
			Subject: "other calls", Refused: others,
			Message: "They are of too many kinds to list. An agent may be inventing names.",
		})
	}
}

func (d *Draft) reviewDisputes() {
	disputed := where(d.own, func(g *Group) bool { return g.Disputed > 0 })
	var calls int64
	for _, group := range disputed {
		calls += group.Disputed
	}
	if calls > 0 {
		d.reviewf(shortList(distinct(disputed, (*Group).name)),
			"The reported cost of %s was disputed, and sets no price or limit. A replay may refuse the later calls of those runs.",
			preview.Count(calls, "call"))
	}
}

// reviewLimits lists the limits of Base that the holds of new tools may now reach. They are never raised, and only a
// replay can tell whether the calls still fit.
func (d *Draft) reviewLimits(usage *Usage) {
	rules := d.rules()
	holding := map[string]int64{}
	for _, group := range d.own {
		if !d.newTools[group.Call.Tool] || rules.Tools[group.Call.Tool].Hold() <= group.MaxHold {
			continue
		}
		for _, limit := range rules.CountersOf(&group.Call) {
			if limit.MaxCostUSD != nil && !limit.Observe && !usage.surelyFits(limit) {
				holding[limit.Name] += group.Calls
			}
		}
	}
	for _, limit := range d.Base.Document.Limits {
		if calls := holding[limit.Name]; calls > 0 {
			d.result.Refused = min(d.result.Refused+calls, d.result.Calls)
			d.result.Review = append(d.result.Review, api.ReviewItem{
				Subject: limit.Name, Refused: calls,
				Message: "This limit now counts what new tools hold. remit replay shows whether their calls still fit.",
			})
		}
	}
	if usage.Reopened > 0 {
		d.reviewf("denied calls", "%s that did not run may now be allowed, like others of the same kind that did. "+
			"A replay counts them against the limits.", preview.Count(usage.Reopened, "call"))
	}
}

// surelyFits reports whether the peaks show that a limit on cost is never reached. They can for a limit per run, or one
// whose window is inside a day in UTC.
func (u *Usage) surelyFits(limit *policy.Counter) bool {
	var most api.USD
	switch window := limit.Window.Calendar; {
	case slices.Contains(limit.Dimensions, policy.PerRun):
		for _, peak := range u.Runs {
			if policy.IsUnsetOr(limit.Match.Role, peak.Name) && !slices.Contains(limit.ExceptRoles, peak.Name) {
				most = most.Add(peak.Held) // several roles may take part in one run
			}
		}
	case limit.TimeZone == "" && (window == "hour" || window == "day"):
		for _, peak := range u.Days {
			if policy.IsUnsetOr(limit.Match.Tenant, peak.Name) {
				most = max(most, peak.Held)
			}
		}
	default:
		return false
	}
	return most < *limit.MaxCostUSD
}
