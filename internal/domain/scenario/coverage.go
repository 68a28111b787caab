package scenario

import (
	"cmp"
	"maps"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// coverage tracks what the tests have reached in a policy. A tool is reached when it is called. A rule is reached only
// when it stops, holds or changes a call, because until then the tests would also pass without it.
type coverage struct {
	policy *policy.Policy
	file   *policyfile.File
	tools  map[string]bool
	rules  map[Rule]bool
}

func newCoverage(file *policyfile.File) *coverage {
	return &coverage{policy: file.Policy, file: file, tools: map[string]bool{}, rules: map[Rule]bool{}}
}

// record notes what a call's latest answer has reached.
func (v *coverage) record(c *call) {
	v.tools[c.intent.Tool] = true
	for _, rule := range c.rules {
		v.rules[rule] = true
	}
}

// unreached lists what no test has reached. A condition that is shared through a YAML anchor is reached for all that
// share it. Unreached conditions of tools that have the same expression are listed once, wherever they are written.
func (v *coverage) unreached() (left Unreached) {
	document := v.policy.Document
	for i := range document.Tools {
		if id := document.Tools[i].ToolID; !v.tools[id] {
			left.Tools = append(left.Tools, id)
		}
	}

	conditions, others := v.allRules()
	written := func(condition Rule) Rule {
		return Rule{File: condition.File, Line: condition.Line, Text: condition.Text}
	}
	seen := map[Rule]bool{}
	for rule := range v.rules {
		seen[written(rule)] = true
	}
	listedAt := map[string]int{} // by the expression of a tool's condition
	for _, condition := range conditions {
		at, isListed := listedAt[condition.Text]
		switch {
		case seen[written(condition.Rule)]:
		case condition.Tools == nil:
			seen[written(condition.Rule)] = true
			left.Rules = append(left.Rules, condition)
		case isListed:
			left.Rules[at].Tools = append(left.Rules[at].Tools, condition.Tools...)
		default:
			listedAt[condition.Text] = len(left.Rules)
			left.Rules = append(left.Rules, condition)
		}
	}
	for _, at := range listedAt {
		left.Rules[at].Tools = slices.Compact(left.Rules[at].Tools) // a tool may have the same condition twice
	}
	for _, rule := range others {
		if !v.rules[rule] {
			left.Rules = append(left.Rules, UnreachedRule{Rule: rule})
		}
	}
	slices.SortStableFunc(left.Rules, func(a, b UnreachedRule) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return left
}

// allRules returns the policy's conditions, and its requirements, limits, approval policies and scopes that restrict.
func (v *coverage) allRules() (conditions []UnreachedRule, others []Rule) {
	document := v.policy.Document
	addCondition := func(section, id string, index int, condition policy.Condition, tools ...string) {
		rule := v.rule(api.PolicyPlace{Section: section, ID: id, Field: "conditions", Index: &index}, condition.Require)
		conditions = append(conditions, UnreachedRule{Rule: rule, Tools: tools})
	}
	for i := range document.Roles {
		role := &document.Roles[i]
		for index, condition := range role.Conditions {
			addCondition("roles", role.Name, index, condition.Condition)
		}
		for index, held := range role.Scopes {
			if _, access := scope.Split(held); access != scope.Granted {
				others = append(others, v.scopeRule(role, index))
			}
		}
	}
	for i := range document.Tools {
		id := document.Tools[i].ToolID
		for index, condition := range v.policy.Tools[id].Conditions {
			addCondition("tools", id, index, condition, id)
		}
		for _, prerequisite := range v.policy.Tools[id].Prerequisites {
			others = append(others, v.rule(prerequisite.Place, ""))
		}
	}
	for _, flow := range document.Flows {
		others = append(others, v.flowRule(flow.Name))
	}
	for _, name := range slices.Sorted(maps.Keys(v.policy.Approvals)) {
		others = append(others, v.approvalRule(name))
	}
	for _, name := range slices.Sorted(maps.Keys(v.policy.Counters)) {
		others = append(others, v.limitRule(name))
	}
	return conditions, others
}
