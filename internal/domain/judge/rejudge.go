package judge

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Recorded is a judgement as the log has it.
type Recorded struct {
	// Policy is the policy that the call was judged by.
	Policy *policy.Policy
	Result
	// Time is when the call was judged.
	Time time.Time
	// Asserted says which of the call's names were merely asserted under that policy.
	Asserted events.Asserted
	// Arguments returns the call's arguments, or nil if they are not available. It is called only if the record does
	// not settle a check.
	Arguments func() map[string]any
}

// needsArguments is a sentinel, compared by pointer. It has the type of a denial so that it ends the checks, and means
// that the result is unknown without the call's arguments.
var needsArguments = new(Denial)

// Rejudge judges a recorded call by another policy, with the same checks as Call. The log does not hold arguments, so a
// check that both policies share is assumed to come out as it did. If another check needs arguments that are not
// available, known is false and the result is meaningless.
func Rejudge(registry catalog.Snapshot, key *catalog.Key, call *events.Call, recorded Recorded) (result Result, known bool) {
	// before is the first check without arguments that the call failed, if that kept its arguments from being checked.
	var before *Denial
	if recorded.Denial != nil {
		oldRegistry := registry
		oldRegistry.Policy = recorded.Policy
		oldCall := *call
		oldCall.Asserted = recorded.Asserted
		before = checkWithoutArguments(oldRegistry, key, &oldCall)
	}
	e := newEvaluation(registry, key, call, nil)
	e.recorded = &recorded
	if e.isObserved(recorded.Time) {
		return e.reobserve(before), true
	}
	if recorded.Observation != nil {
		recorded.Result = resultOfArguments(call, recorded.Observation)
	}

	if recorded.Denial != nil {
		// Compare the two policies on the checks that need no arguments.
		after := checkWithoutArguments(registry, key, call)
		switch {
		case after != nil && (before == nil || before.Reason != after.Reason):
			return Result{Denial: after}, true
		case after != nil, before == nil && e.denialStillHolds():
			return recorded.Result, true
		}
	}

	result.Denial = e.checkCall()
	if result.Denial == nil {
		result = e.checkApproval()
	}
	if result.Cause == "" && recorded.Cause == api.CauseEdit {
		result.Cause = api.CauseEdit
	}
	return result, result.Denial != needsArguments
}

func checkWithoutArguments(registry catalog.Snapshot, key *catalog.Key, call *events.Call) *Denial {
	e := newEvaluation(registry, key, call, nil)
	e.skipArguments = true
	return e.checkCall()
}

// fromArguments lists the reasons of the denials that a tool's rules on arguments give.
var fromArguments = []api.Reason{api.ReasonInvalidArguments, api.ReasonConditionFailed, api.ReasonUndecidable}

// resultOfArguments returns what an observed call's arguments led to. They were checked whatever else the call failed.
func resultOfArguments(call *events.Call, observation *events.Observation) Result {
	for _, denied := range observation.Denials {
		if call.Tool != "" && slices.Contains(fromArguments, denied.Reason) {
			return Result{Denial: &Denial{denied.Reason, denied.Message}}
		}
	}
	return Result{Cause: observation.Cause}
}

// reobserve judges a recorded call that the other policy observes, which takes no arguments. The parameter before is as
// in Rejudge.
func (e *evaluation) reobserve(before *Denial) Result {
	recorded := e.recorded
	if recorded.Denial != nil && before == nil && !slices.Contains(fromArguments, recorded.Denial.Reason) {
		return recorded.Result // the gateway could not carry the call out
	}
	if recorded.Denial != nil && e.failedPrivatePaths(recorded.Denial) {
		return recorded.Result
	}
	var proxied *Proxied
	if e.call.Metering.ByRemit {
		proxied = &Proxied{UnlistedModel: ObservedModel(recorded.Observation)}
	}
	observation, denied := e.beginObserving(proxied)
	switch {
	case denied != nil:
		return Result{Denial: denied}
	case recorded.Cause == api.CauseEdit:
		return Result{Cause: api.CauseEdit}
	default:
		return Result{Observation: observation}
	}
}

// denialStillHolds reports whether a recorded denial stands, given that both policies pass the call without its
// arguments. A denial that came from the arguments stands if the tool's rules on arguments are unchanged. Any other
// came from the gateway or a task, which a policy does not change, and so always stands.
func (e *evaluation) denialStillHolds() bool {
	before, after := e.recorded.Policy.Tools[e.call.Tool], e.Policy.Tools[e.call.Tool]
	if before == nil || !slices.Contains(fromArguments, e.recorded.Denial.Reason) {
		return true
	}
	sameRule := func(a, b policy.Condition) bool { return a.Require == b.Require && e.seesSameNames(a.Require) }
	return bytes.Equal(before.InputSchema, after.InputSchema) && sameRequest(before, after) &&
		approvalCondition(before) == approvalCondition(after) &&
		e.seesSameNames(approvalCondition(after)) &&
		slices.EqualFunc(conditionsOf(e.recorded.Policy, e.call, before), conditionsOf(e.Policy, e.call, after), sameRule)
}

// seesSameNames reports whether an expression sees the same user and agent under both policies. It does not if it reads
// a name that was merely asserted and is now trusted, or the reverse.
func (e *evaluation) seesSameNames(source string) bool {
	before, after := e.recorded.Asserted, e.call.Asserted
	if before == after || source == "" {
		return true
	}
	expression, err := e.Policy.Expression(source)
	return err == nil && (!expression.ReadsUser || before.User == after.User) && (!expression.ReadsAgent || before.Agent == after.Agent)
}

// approvalCondition returns the when of the tool's approval policy, or "".
func approvalCondition(tool *policy.ToolRules) string {
	if tool.Approval == nil {
		return ""
	}
	return tool.Approval.When
}

// passedTool returns the tool's entry in the recorded policy, if the call passed all of that entry's checks. Otherwise,
// and outside Rejudge, it returns nil.
func (e *evaluation) passedTool() *policy.ToolRules {
	if e.recorded == nil || e.recorded.Denial != nil {
		return nil
	}
	return e.recorded.Policy.Tools[e.call.Tool]
}

// passedSchema reports whether the record shows that the arguments fit this tool's schema.
func (e *evaluation) passedSchema(tool *policy.ToolRules) bool {
	before := e.passedTool()
	return before != nil && bytes.Equal(before.InputSchema, tool.InputSchema)
}

// recordedValue returns the value that an expression had for the call, if the record shows it. The recorded cause shows
// the value of the approval's when, and every condition that the call had to meet was true.
func (e *evaluation) recordedValue(source string) (holds, known bool) {
	before := e.passedTool()
	if before == nil || !e.seesSameNames(source) {
		return false, false
	}
	if source == approvalCondition(before) && e.recorded.Cause != api.CauseScope {
		return e.recorded.Cause == api.CauseCondition, true
	}
	conditions := conditionsOf(e.recorded.Policy, e.call, before)
	return true, slices.ContainsFunc(conditions, func(c policy.Condition) bool { return c.Require == source })
}

// lacksArguments reports whether a recorded call's arguments are unavailable. It fetches them when a check first needs
// them. Outside Rejudge it is always false.
func (e *evaluation) lacksArguments() bool {
	if e.recorded != nil && e.arguments == nil {
		e.arguments = e.recorded.Arguments()
	}
	return e.recorded != nil && e.arguments == nil
}

// readsArguments reports whether an expression may read the arguments. A false positive only makes Rejudge fetch them.
func readsArguments(source string) bool { return strings.Contains(source, "arguments") }
