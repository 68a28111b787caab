package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
)

// Requirement is a call that must have completed with success, in the same run, before a tool may be called.
type Requirement struct {
	// The tool_id of the call that must come first.
	After string `json:"after"`
	// Arguments that must be equal. Each key names an argument of this tool, and its value names one of the earlier
	// call, as in {order_id: id}. Write order.id for a nested argument.
	Same map[string]string `json:"same,omitzero"`
	// How recently the earlier call must have completed, such as 15m. If left out, any time in the run will do.
	Within Duration `json:"within,omitzero"`
}

// Equal reports whether two requirements say the same.
func (r Requirement) Equal(other Requirement) bool {
	return r.After == other.After && r.Within == other.Within && maps.Equal(r.Same, other.Same)
}

// Prerequisite is a Requirement with its pairs in a fixed order: the argument Own[i] of a call must equal the argument
// Earlier[i] of the call that comes first.
type Prerequisite struct {
	Requirement
	Own, Earlier []string
	// Place is where the policy has the requirement.
	Place api.PolicyPlace
}

// newPrerequisite sorts the pairs by the earlier call's arguments, so that the requirements of different tools which
// compare the same arguments of that call share what a run remembers of it.
func newPrerequisite(requirement Requirement) Prerequisite {
	resolved := Prerequisite{Requirement: requirement, Own: slices.Sorted(maps.Keys(requirement.Same))}
	slices.SortStableFunc(resolved.Own, func(a, b string) int { return strings.Compare(requirement.Same[a], requirement.Same[b]) })
	for _, own := range resolved.Own {
		resolved.Earlier = append(resolved.Earlier, requirement.Same[own])
	}
	return resolved
}

// resolveRequirements fills in Prerequisites and Remembered for every tool.
func (p *Policy) resolveRequirements() {
	for i := range p.Document.Tools {
		tool := &p.Document.Tools[i]
		rules := p.Tools[tool.ToolID]
		if rules.Tool != tool {
			continue // the id is listed twice
		}
		for at, requirement := range tool.Requires {
			prerequisite := newPrerequisite(requirement)
			prerequisite.Place = api.PolicyPlace{Section: "tools", ID: tool.ToolID, Field: "requires", Index: new(at)}
			rules.Prerequisites = append(rules.Prerequisites, prerequisite)
			for _, path := range prerequisite.Own {
				rules.NeedValue(path)
			}
			if earlier := p.Tools[prerequisite.After]; earlier != nil {
				earlier.remember(nil)
				earlier.remember(prerequisite.Earlier)
			}
		}
	}
}

func (t *ToolRules) remember(arguments []string) {
	if !slices.ContainsFunc(t.Remembered, func(known []string) bool { return slices.Equal(known, arguments) }) {
		t.Remembered = append(t.Remembered, arguments)
	}
	for _, path := range arguments {
		t.NeedValue(path)
	}
}
