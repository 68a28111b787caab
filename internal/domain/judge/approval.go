package judge

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

func (h *hearing) judgeApproval(tool *policy.ToolRules) (ruling Ruling) {
	switch approval := tool.Approval; {
	case approval != nil && approval.When == "" && approval.AfterCalls == nil:
		ruling.Cause = api.CauseTool
	case h.restricted(tool, scope.NeedsApproval):
		ruling.Cause = api.CauseScope
	case approval == nil:
		return ruling
	case approval.When != "":
		holds, denied := h.evaluate(approval.When, false)
		if denied != nil {
			return Ruling{Denial: denied}
		} else if holds {
			ruling.Cause = api.CauseCondition
		}
	}
	if name := h.miscasedForApprover(tool); name != "" {
		return Ruling{Denial: denyMiscased(name)}
	}
	return ruling
}

// miscasedForApprover returns an argument that an approver would take for missing, and the tool might not.
func (h *hearing) miscasedForApprover(tool *policy.ToolRules) string {
	var paths [][]string
	for _, match := range policy.Placeholder.FindAllStringSubmatch(tool.Summary, -1) {
		paths = append(paths, strings.Split(match[1], "."))
	}
	for _, name := range slices.Concat(tool.VisibleArguments, tool.EditableArguments) {
		paths = append(paths, []string{name})
	}
	return firstName(paths, func(path []string) string { return miscasedOnPath(h.arguments, path) })
}
