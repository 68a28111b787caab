package policyfile

import (
	"reflect"
	"slices"

	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// inheritable lists the required fields that a tool may take from its group.
var inheritable = []string{"owner_team", "execution_type", "risk_tier"}

// isInheritable reports whether a path is such a field. completeTools reports those that stay without a value.
func isInheritable(field fieldPath) bool {
	tool := field.parent()
	return tool.parent() == "tools" && slices.ContainsFunc(inheritable, func(name string) bool { return tool.field(name) == field })
}

// completeTools fills in what each tool takes from its group, so that the stored policy is explicit.
func completeTools(document *policy.Document, errs *findings) {
	groups := document.ToolGroups()
	each("tools", document.Tools, func(at fieldPath, tool *policy.Tool) {
		group, named := groups.Of(tool)
		if group != nil {
			traceInherited(at, tool, group, errs)
			group.Complete(tool)
		} else if named || errs.suppressed[at.field("mcp_server")] || errs.suppressed[at.field("api_server")] {
			// The group is unknown, which is the one error to report, because it might have supplied the rest.
			for _, name := range append([]string{"cost_per_call_usd", "rollback_owner"}, inheritable...) {
				if !errs.isWritten(at.field(name)) {
					errs.suppress(at.field(name))
				}
			}
		}
		for i, value := range []string{tool.OwnerTeam, string(tool.ExecutionType), string(tool.RiskTier)} {
			if value == "" {
				errs.rejectf(at.field(inheritable[i]), "is required")
			}
		}
	})
}

// traceInherited records which of a tool's fields come from its group, so that an error in one is reported once, where
// it is written. A default that is invalid or misspelled counts too, although it supplies no value.
func traceInherited(at fieldPath, tool *policy.Tool, group *policy.ToolGroup, errs *findings) {
	groupAt := fieldPath(group.Path)
	defaults := groupAt.field("defaults")
	trace := func(name string, origin fieldPath) {
		if !errs.isWritten(at.field(name)) {
			errs.origins[at.field(name)] = origin
		}
	}
	trace("owner_team", groupAt.field("owner_team"))
	if group.OwnerTeam == "" {
		trace("rollback_owner", groupAt.field("owner_team"))
	}
	hasOwnPrice := tool.CostPerCallUSD != nil || tool.MaxCostPerCallUSD != nil
	for _, name := range shapeOf(reflect.TypeFor[policy.ToolDefaults]()).names {
		origin := defaults.field(name)
		isPrice := name == "cost_per_call_usd" || name == "max_cost_per_call_usd"
		isGiven := errs.isWritten(origin) || errs.suppressed[origin] || errs.suppressed[defaults]
		if isGiven && (!isPrice || !hasOwnPrice) {
			trace(name, origin)
		}
	}
	if !hasOwnPrice && errs.suppressed[defaults.field("max_cost_per_call_usd")] {
		errs.suppress(at.field("cost_per_call_usd"))
	}
	if tool.Logging == "" {
		trace("retention_policy", defaults.field("retention_policy"))
		trace("sample_rate", defaults.field("sample_rate"))
	}
}

// checkDefaults checks a group's defaults in themselves. They matter even if no entry inherits them, because a tool
// that has no entry is observed under them.
func (c *checker) checkDefaults(at fieldPath, defaults *policy.ToolDefaults) {
	if defaults == nil {
		return
	}
	c.checkPrice(at, defaults.CostPerCallUSD, defaults.MaxCostPerCallUSD)
	c.checkLinks(at.field("on_call"), defaults.OnCall)
	c.checkTimeout(at, defaults.DefaultTimeoutMS)
	checkReferences(c, at.field("allowed_tenants"), defaults.AllowedTenants, "tenants", c.Tenants)
	c.checkToolLogging(at, &policy.Tool{Logging: defaults.Logging, SampleRate: defaults.SampleRate, RetentionPolicy: defaults.RetentionPolicy})
}

func (c *checker) checkPrice(at fieldPath, fixed, held *money.USD) {
	if fixed != nil && held != nil {
		c.addf(at.field("max_cost_per_call_usd"), "cannot be combined with cost_per_call_usd; a tool's price is either fixed or reported")
	}
	c.checkAmount(at.field("cost_per_call_usd"), fixed, money.MaxPerCall)
	c.checkAmount(at.field("max_cost_per_call_usd"), held, money.MaxPerCall)
}

func (c *checker) checkTimeout(at fieldPath, milliseconds int64) {
	if milliseconds > MaxToolTimeout.Milliseconds() {
		c.addf(at.field("default_timeout_ms"), "is too large; the maximum is %d", MaxToolTimeout.Milliseconds())
	}
}
