package policyfile

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// MaxLimits bounds the limits section, so that one call's event fits in a commit even if all of them apply.
const MaxLimits = 1000

func (c *checker) checkLimit(at place, limit *policy.Limit) {
	if strings.Contains(limit.Name, ":") {
		c.addf(at.field("name"), "must not have a colon, which marks the limits that tools imply")
	}
	refers(c, at.field("match.tenant"), limit.Match.Tenant, "tenants", c.Tenants)
	refers(c, at.field("match.role"), limit.Match.Role, "roles", c.Roles)
	allRefer(c, at.field("except_roles"), limit.ExceptRoles, "roles", c.Roles)
	refers(c, at.field("match.model"), limit.Match.Model, "models", c.Models)
	if strings.ContainsAny(limit.Match.Agent, "@*") || strings.Contains(limit.Match.Customer+limit.Match.Team, "*") {
		c.addf(at.field("match"), "takes exact ids, without a version or a *; as it is, it would match no call")
	}
	c.checkToolPatterns(at.field("tools"), limit.Tools)
	c.checkSpan(at, &limit.Span)
	c.checkAmount(at.field("max_cost_usd"), limit.MaxCostUSD, money.MaxPerLimit)
	if limit.MaxCostUSD == nil && limit.MaxCalls == nil && limit.MaxLoopDepth == nil {
		c.addf(at, "needs max_cost_usd, max_calls or max_loop_depth")
	}
	if limit.MaxLoopDepth != nil && (!slices.Equal(limit.Per, []policy.Dimension{policy.PerRun}) || limit.Window != policy.Window{} ||
		limit.Tools != nil || limit.Match.Model != "") {
		c.addf(at.field("max_loop_depth"), "counts the turns of a whole run, so it needs per: [run], and no window, tools or match.model")
	}
	c.checkOnLimit(at, limit)
}

func (c *checker) checkSpan(at place, span *policy.Span) {
	c.require(at, "window", span.Window != policy.Window{}, !slices.Contains(span.Per, policy.PerRun), "a count that is not per run")
	switch _, err := time.LoadLocation(span.TimeZone); {
	case span.TimeZone == "":
	case err != nil || span.TimeZone == "Local":
		c.addf(at.field("time_zone"), "must be an IANA time zone in its exact spelling, such as Europe/Berlin")
	case span.Window.Calendar == "" && !c.unread[at.field("window")]:
		c.addf(at.field("time_zone"), "only has a meaning with a window of hour, day or month")
	}
}

func (c *checker) checkOnLimit(at place, limit *policy.Limit) {
	if c.unread[at.field("on_limit")] {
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
			c.unreadablef(at.field(field.name), "has no effect with this on_limit")
		}
	}
	c.require(at, "window", limit.Window != policy.Window{}, mode == policy.OnLimitQueue, "on_limit: queue, which waits for it to free")
	if mode == policy.OnLimitAskApproval {
		c.needsDefaultApproval(at.field("on_limit"))
	}
	if by := limit.ExtendBy; by != nil {
		c.checkUnits(at.field("extend_by"), by, limit)
	}
	if most := limit.HardMax; most != nil {
		c.checkUnits(at.field("hard_max"), most, limit)
		if limit.Max().Above(*most) {
			c.addf(at.field("hard_max"), "is below the limit itself")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(limit.Reduce)) {
		c.checkReadsOfAny(at.field("reduce").field(name), limit.Tools, [][]string{{name}})
	}
}

func (c *checker) checkUnits(at place, amounts *policy.Amounts, limit *policy.Limit) {
	c.checkAmount(at.field("cost_usd"), amounts.CostUSD, money.MaxPerLimit)
	if (amounts.CostUSD == nil) != (limit.MaxCostUSD == nil) || (amounts.Calls == nil) != (limit.MaxCalls == nil) ||
		(amounts.LoopDepth == nil) != (limit.MaxLoopDepth == nil) {
		c.addf(at, "must give each unit that the limit counts, and no other: cost_usd, calls or loop_depth")
	}
}
