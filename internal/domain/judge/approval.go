package judge

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// checkApproval says whether a call that has passed every other check needs approval. It can still deny the call, if
// the approval policy's condition cannot be evaluated, or if an approver would be shown misleading arguments. Approval
// that depends on a count (after_calls), an amount or a flow is left to the ledger.
func (e *evaluation) checkApproval() (result Result) {
	tool := e.tool
	if tool == nil {
		return result
	}
	switch approval := tool.Approval; {
	case approval != nil && approval.When == "" && approval.AfterCalls == nil:
		result.Cause = api.CauseTool
	case e.hasRestriction(scope.NeedsApproval):
		result.Cause = api.CauseScope
	case approval == nil && len(tool.Flows) == 0:
		return result
	case approval != nil && approval.When != "":
		holds, denied := e.evaluateCondition(approval.When, false)
		if denied != nil {
			return Result{Denial: denied}
		}
		if holds {
			result.Cause = api.CauseCondition
		}
	}
	if name := e.miscasedForApprover(tool); name != "" {
		return Result{Denial: denyMiscased(name)}
	}
	return result
}

// miscasedForApprover returns the name of an argument that approvers are shown and that the call spells in another
// letter case, or "". An approver would see that argument as missing, while the tool might still read it.
func (e *evaluation) miscasedForApprover(tool *policy.ToolRules) string {
	var paths [][]string
	for _, match := range policy.Placeholder.FindAllStringSubmatch(tool.Summary, -1) {
		paths = append(paths, strings.Split(match[1], "."))
	}
	for _, name := range slices.Concat(tool.VisibleArguments, tool.EditableArguments) {
		paths = append(paths, []string{name})
	}
	return firstName(paths, func(path []string) string { return miscasedOnPath(e.arguments, path) })
}
