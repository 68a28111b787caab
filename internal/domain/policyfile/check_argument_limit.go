package policyfile

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// MaxLimitArguments limits the different arguments that the limits of a policy name, so that a call's event stays small.
	//remit:limit Policies | count | Different arguments that limits add up or count by
	MaxLimitArguments = 200
	// MaxLimitPathBytes limits the path of such an argument.
	//remit:limit Policies | bytes | The path of an argument in a limit
	MaxLimitPathBytes = 200
)

// checkArgumentLimit checks a limit's sum, and the arguments in its per.
func (c *checker) checkArgumentLimit(at fieldPath, limit *policy.Limit) {
	c.require(at, "max_sum", limit.MaxSum != nil, limit.Sum != "", "sum")
	c.require(at, "sum", limit.Sum != "", limit.MaxSum != nil, "max_sum, and names the argument to add up, such as arguments.amount")
	namesArgument := limit.Sum != ""
	switch {
	case limit.Sum == "":
	case !strings.HasPrefix(limit.Sum, policy.ArgumentPrefix):
		c.addf(at.field("sum"), "must start with %s and name an argument, such as arguments.amount", policy.ArgumentPrefix)
	default:
		c.checkLimitArgument(at.field("sum"), limit, events.ValueName{Path: limit.SumPath(), As: events.AsNumber})
	}
	for i, per := range limit.Per {
		if path, ok := per.Argument(); ok {
			namesArgument = true
			c.checkLimitArgument(at.field("per").item(i), limit, events.ValueName{Path: path, As: events.AsFolded})
		}
	}
	if !namesArgument {
		return
	}
	c.require(at, "tools", len(limit.Tools) > 0, true, "a limit over arguments, because model calls have none")
	for _, tool := range c.toolsOf(limit) {
		if tool.ExecutionType == policy.Hosted {
			c.addf(at.field("tools"), "covers %s, a hosted tool, whose arguments Remit never sees; list only other tools", tool.ToolID)
			return
		}
	}
}

// checkLimitArgument checks the path of an argument that a limit needs. Every tool of the limit must declare it, because
// a call without it is denied.
func (c *checker) checkLimitArgument(at fieldPath, limit *policy.Limit, name events.ValueName) {
	path := strings.Split(name.Path, ".")
	if slices.Contains(path, "") || strings.ContainsFunc(name.Path, isOutsidePath) || len(name.Path) > MaxLimitPathBytes {
		c.addf(at, "must be names joined by dots, such as arguments.order.id, of at most %d bytes; it cannot index a list or calculate",
			MaxLimitPathBytes)
		return
	}
	if !slices.Contains(c.limitArguments, name) {
		if len(c.limitArguments) == MaxLimitArguments {
			c.addf(at, "is one argument too many: the limits of a policy may name %d", MaxLimitArguments)
			return
		}
		c.limitArguments = append(c.limitArguments, name)
	}
	for _, tool := range c.toolsOf(limit) {
		if _, _, lacks := lacksArgument(tool, path); lacks {
			c.checkReads(at, tool, path)
			return
		}
	}
}

// isOutsidePath reports whether a character suggests an expression or a pattern in place of a path.
func isOutsidePath(r rune) bool { return r <= ' ' || strings.ContainsRune(`[]()*+"'`, r) }

// toolsOf returns the tools that a limit lists.
func (c *checker) toolsOf(limit *policy.Limit) (tools []*policy.ToolRules) {
	for _, pattern := range limit.Tools {
		for _, index := range toolsMatching(c.Policy, pattern) {
			tools = append(tools, c.Tools[c.Document.Tools[index].ToolID])
		}
	}
	return tools
}

// checkRepeats checks a limit's max_repeats.
func (c *checker) checkRepeats(at fieldPath, limit *policy.Limit) {
	switch {
	case limit.MaxRepeats == nil:
	case *limit.MaxRepeats == 0:
		c.addf(at.field("max_repeats"), "counts the first call too, so it must be at least 1")
	case !slices.Contains(limit.Per, policy.PerRun) || limit.Window != policy.Window{}:
		c.addf(at.field("max_repeats"), "counts the calls that a run makes in a row, so it needs run in per, and no window")
	}
}
