package policyfile

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// maxRequirements limits the work of deciding one call.
	//remit:limit Policies | count | Entries under one tool's `requires`
	maxRequirements = 16
	// maxSamePairs limits the digests that one requirement adds to an event.
	//remit:limit Policies | count | Pairs of arguments under one `same`
	maxSamePairs = 8
	// maxComparisons limits what a run remembers of one call.
	//remit:limit Policies | count | Different sets of one tool's arguments that other tools compare under `same`
	maxComparisons = 16
	// maxComparedPathBytes keeps the events that name compared arguments small.
	//remit:limit Policies | bytes | The name of an argument under `same`
	maxComparedPathBytes = 200
)

// checkRequirements checks the requires of every tool.
func (c *checker) checkRequirements() {
	each("tools", c.Document.Tools, func(at fieldPath, tool *policy.Tool) {
		rules := c.Tools[tool.ToolID]
		if len(tool.Requires) > maxRequirements {
			c.addf(at.field("requires"), "has more than %d entries", maxRequirements)
		}
		if len(rules.Remembered)-1 > maxComparisons {
			c.addf(at.field("tool_id"), "has more than %d different sets of its arguments compared under other tools' same", maxComparisons)
		}
		each(at.field("requires"), tool.Requires, func(at fieldPath, requirement *policy.Requirement) {
			c.checkRequirement(at, rules, requirement)
		})
	})
	c.checkRequirementCycles()
}

func (c *checker) checkRequirement(at fieldPath, tool *policy.ToolRules, requirement *policy.Requirement) {
	earlier := c.Tools[requirement.After]
	switch after := at.field("after"); {
	case requirement.After == "":
		c.rejectf(after, "must be the tool_id of the call that comes first")
	case strings.Contains(requirement.After, "*"):
		c.addf(after, "must be one tool_id, and not a pattern")
	default:
		checkReference(c, after, requirement.After, "tools", c.Tools)
	}

	same := at.field("same")
	switch pairs := len(requirement.Same); {
	case requirement.Same != nil && pairs == 0:
		c.addf(same, "is empty; name a pair such as {order_id: id}, or leave it out to accept any arguments")
	case pairs > maxSamePairs:
		c.rejectf(same, "has more than %d pairs", maxSamePairs)
	}
	for _, own := range slices.Sorted(maps.Keys(requirement.Same)) {
		c.checkPair(same.field(own), tool, own, earlier, requirement.Same[own])
	}
}

// checkPair checks one pair under same. The earlier tool is nil if it is not listed.
func (c *checker) checkPair(at fieldPath, tool *policy.ToolRules, own string, earlier *policy.ToolRules, other string) {
	if earlier != nil && lacksPath(tool, own) && !lacksPath(tool, other) && !lacksPath(earlier, own) {
		c.addf(at, "is the wrong way round; the argument of %s comes first, as in {%s: %s}", tool.ToolID, other, own)
		return
	}
	c.checkCompared(at, tool, own)
	if earlier != nil {
		c.checkCompared(at, earlier, other)
	}
}

func lacksPath(tool *policy.ToolRules, path string) bool {
	_, _, lacks := lacksArgument(tool, strings.Split(path, "."))
	return lacks
}

// checkCompared checks that a path can name an argument of a tool's calls.
func (c *checker) checkCompared(at fieldPath, tool *policy.ToolRules, path string) {
	names := strings.Split(path, ".")
	isOdd := func(r rune) bool { return !unicode.IsGraphic(r) || strings.ContainsRune("[]*", r) }
	switch bare, hasPrefix := strings.CutPrefix(path, "arguments."); {
	case tool.ExecutionType == policy.Hosted:
		c.addf(at, "cannot be compared, because a model provider runs %s and Remit never sees its arguments", tool.ToolID)
	case len(path) > maxComparedPathBytes:
		c.addf(at, "names an argument of more than %d bytes", maxComparedPathBytes)
	case slices.Contains(names, "") || strings.ContainsFunc(path, isOdd):
		c.addf(at, "must name an argument, such as order_id or order.id, and %q does not; an item of a list cannot be named", path)
	case hasPrefix && (tool.InputSchema == nil || lacksPath(tool, path)):
		c.addf(at, "must name the argument without arguments. in front: write %s", bare)
	default:
		c.checkReads(at, tool, names)
	}
}

// checkRequirementCycles reports each requirement that closes a cycle, because no tool in a cycle could be called first.
func (c *checker) checkRequirementCycles() {
	var chain []string
	depths := map[string]int{} // the position in chain of each tool that is in it
	visited := map[string]bool{}
	var visit func(id string)
	visit = func(id string) {
		if visited[id] || c.Tools[id] == nil {
			return
		}
		visited[id] = true
		depths[id] = len(chain)
		chain = append(chain, id)
		for i, requirement := range c.Tools[id].Requires {
			if depth, isInChain := depths[requirement.After]; isInChain {
				at := c.entries[entryID{"tools", id}].field("requires").item(i).field("after")
				c.addf(at, "can never be met, because %s requires %.500s", id, strings.Join(chain[depth:], ", which requires "))
			}
			visit(requirement.After)
		}
		chain = chain[:len(chain)-1]
		delete(depths, id)
	}
	for i := range c.Document.Tools {
		visit(c.Document.Tools[i].ToolID)
	}
}
