package policyfile

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// MaxLimits is the largest number of entries under limits. It keeps one call's event small enough for a commit, even if
// every limit applies to the call.
//
//remit:limit Policies | count | Limits in a policy
const MaxLimits = 1000

func (c *checker) checkLimit(at fieldPath, limit *policy.Limit) {
	if strings.Contains(limit.Name, ":") {
		c.addf(at.field("name"), "must not have a colon, which is reserved for generated names such as <tool_id>:max_calls_per_run")
	}
	checkReference(c, at.field("match.tenant"), limit.Match.Tenant, "tenants", c.Tenants)
	checkReference(c, at.field("match.role"), limit.Match.Role, "roles", c.Roles)
	checkReferences(c, at.field("except_roles"), limit.ExceptRoles, "roles", c.Roles)
	checkReference(c, at.field("match.model"), limit.Match.Model, "models", c.Models)
	if strings.ContainsAny(limit.Match.Agent, "@*") || strings.Contains(limit.Match.Customer+limit.Match.Team+limit.Match.User, "*") {
		c.addf(at.field("match"), "takes exact ids, without a version or a *; as it is, it would match no call")
	}
	if lower := api.CanonicalUser(limit.Match.User); lower != limit.Match.User {
		c.addf(at.field("match.user"), "is an email address, so write it in lower case: %s", lower)
	}
	c.checkToolPatterns(at.field("tools"), limit.Tools)
	c.checkWindow(at, &limit.Span)
	c.checkArgumentLimit(at, limit)
	c.checkRepeats(at, limit)
	c.checkAmount(at.field("max_cost_usd"), limit.MaxCostUSD, money.MaxPerLimit)
	if limit.Max() == (policy.Amounts{}) && limit.Sum == "" && !c.suppressed[at.field("max_sum")] {
		c.addf(at, "needs max_cost_usd, max_calls, max_loop_depth, max_sum or max_repeats")
	}
	coversWholeRun := slices.Equal(limit.Per, []policy.Dimension{policy.PerRun}) && limit.Window == policy.Window{} &&
		limit.Tools == nil && limit.Match.Model == ""
	if limit.MaxLoopDepth != nil && !coversWholeRun {
		c.addf(at.field("max_loop_depth"), "counts the turns of a whole run, so it needs per: [run], and no window, tools or match.model")
	}
	c.checkOnLimit(at, limit)
}

// checkSpan checks the per and the window of a rule that, unlike a limit, cannot count by an argument.
func (c *checker) checkSpan(at fieldPath, span *policy.Span) {
	c.refuseArguments(at.field("per"), span.Per)
	c.checkWindow(at, span)
}

func (c *checker) refuseArguments(at fieldPath, dimensions []policy.Dimension) {
	for i, per := range dimensions {
		if _, ok := per.Argument(); ok {
			c.addf(at.item(i), "names an argument, which only the per of a limit can")
		}
	}
}

func (c *checker) checkWindow(at fieldPath, span *policy.Span) {
	c.require(at, "window", span.Window != policy.Window{}, !slices.Contains(span.Per, policy.PerRun), "a count that is not per run")
	if span.TimeZone == "" {
		return
	}
	switch _, err := time.LoadLocation(span.TimeZone); {
	case err != nil || span.TimeZone == "Local":
		c.addf(at.field("time_zone"), "must be an IANA time zone in its exact spelling, such as Europe/Berlin")
	case span.Window.Calendar == "" && !c.suppressed[at.field("window")]:
		c.addf(at.field("time_zone"), "only has a meaning with a window of hour, day or month")
	}
}

// checkOnLimit checks that a limit has the fields that its on_limit needs, and none that belong to another mode.
func (c *checker) checkOnLimit(at fieldPath, limit *policy.Limit) {
	if c.suppressed[at.field("on_limit")] {
		return
	}
	mode := limit.OnLimit
	for _, field := range []struct {
		name        string
		set, needed bool
	}{
		{"extend_by", limit.ExtendBy != nil, mode == policy.OnLimitAskApproval},
		{"hard_max", limit.HardMax != nil, mode == policy.OnLimitReduce || mode == policy.OnLimitReadOnly},
		{"reduce", len(limit.Reduce) > 0, mode == policy.OnLimitReduce},
	} {
		c.require(at, field.name, field.set, field.needed, "on_limit: "+string(mode))
		if field.set && !field.needed {
			c.rejectf(at.field(field.name), "has no effect with this on_limit")
		}
	}
	c.require(at, "window", limit.Window != policy.Window{}, mode == policy.OnLimitQueue,
		"on_limit: queue, because a call waits for room in the window")
	if mode == policy.OnLimitAskApproval {
		c.needsDefaultApproval(at.field("on_limit"))
	}
	if by := limit.ExtendBy; by != nil {
		c.checkUnits(at.field("extend_by"), by, limit)
	}
	if hardMax := limit.HardMax; hardMax != nil {
		c.checkUnits(at.field("hard_max"), hardMax, limit)
		if limit.Max().Above(*hardMax) {
			c.addf(at.field("hard_max"), "is below the limit itself")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(limit.Reduce)) {
		c.checkReadsOfAny(at.field("reduce").field(name), limit.Tools, [][]string{{name}})
	}
}

// checkUnits checks that extend_by or hard_max has exactly the units that its limit counts.
func (c *checker) checkUnits(at fieldPath, amounts *policy.Amounts, limit *policy.Limit) {
	c.checkAmount(at.field("cost_usd"), amounts.CostUSD, money.MaxPerLimit)
	if (amounts.CostUSD == nil) != (limit.MaxCostUSD == nil) || (amounts.Calls == nil) != (limit.MaxCalls == nil) ||
		(amounts.LoopDepth == nil) != (limit.MaxLoopDepth == nil) || (amounts.Sum == nil) != (limit.MaxSum == nil) ||
		(amounts.Repeats == nil) != (limit.MaxRepeats == nil) {
		c.addf(at, "must give each unit that the limit counts, and no other: cost_usd, calls, loop_depth, sum or repeats")
	}
}
