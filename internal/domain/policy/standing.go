package policy

import (
	"slices"
	"strings"
)

const (
	// MaxFixableArguments limits the arguments whose digests are recorded for the sake of standing approvals.
	//remit:limit Approvals | count | Arguments that a standing approval can fix | Only the first `visible_arguments` can be fixed
	MaxFixableArguments = 10
	// maxFixableNameBytes keeps the name of such an argument within what a Slack form can return.
	maxFixableNameBytes = 150
)

// Standing has the widest terms on which approvers may approve further calls of a tool in a run.
type Standing struct {
	// The most calls that one standing approval may cover, after the call that was approved.
	MaxCalls int64 `json:"max_calls"`
	// The longest that a standing approval may last, such as 1h.
	MaxFor Duration `json:"max_for"`
}

// StandingFor returns the widest terms of a standing approval of a tool, or nil if it can have none. The tool may be nil.
func (p *Policy) StandingFor(tool *ToolRules) *Standing {
	if approval := p.ApprovalFor(tool); tool != nil && approval != nil {
		return approval.Standing
	}
	return nil
}

// FixableArguments returns the arguments that a standing approval may fix. They are among those that approvers are
// shown, so that an approver knows each value. A name with a dot is left out, because it would be read as a path.
func (t *Tool) FixableArguments() (names []string) {
	for _, name := range t.VisibleArguments {
		isUsable := name != "" && len(name) <= maxFixableNameBytes && !strings.Contains(name, ".")
		if isUsable && len(names) < MaxFixableArguments && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// needFixableValues has the digests of the fixable arguments recorded, for each tool that can have a standing approval.
func (p *Policy) needFixableValues() {
	for _, tool := range p.Tools {
		if p.StandingFor(tool) == nil {
			continue
		}
		for _, name := range tool.FixableArguments() {
			tool.NeedValue(name)
		}
	}
}
