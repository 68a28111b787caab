package judge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// checkPin checks the schema hash that the caller claims. An unlisted tool has no pin that could have changed.
func (e *evaluation) checkPin() *Denial {
	tool := e.tool
	if tool.Unlisted || policy.IsUnsetOr(e.call.ClaimedSchemaHash, tool.Hash) {
		return nil
	}
	return denyf(api.ReasonSchemaChanged, "%s is registered with the schema %s. Its owner, %s, must review the change.",
		tool.ToolID, tool.Hash, tool.OwnerTeam)
}

// checkSchema checks the arguments against the tool's input_schema.
func (e *evaluation) checkSchema() *Denial {
	tool := e.tool
	if tool.InputSchema == nil || e.skipArguments || e.argumentsUnknown || e.passedSchema(tool) {
		return nil
	}
	if e.lacksArguments() {
		return needsArguments
	}
	schema, err := tool.Schema()
	if err != nil {
		return denyf(api.ReasonUndecidable, "The input_schema of %s cannot be used. Apply the policy again to see why.", tool.ToolID)
	}
	name, err := schema.Miscased(e.arguments)
	if name != "" {
		return denyMiscased(name)
	}
	if err == nil {
		err = schema.Check(e.arguments)
	}
	if err != nil {
		return denyf(api.ReasonInvalidArguments, "The arguments do not fit the schema of %s: %v.", tool.ToolID, err)
	}
	return nil
}

// conditionsOf returns the conditions that a call of a tool must meet: the tool's own, and then those of its roles.
func conditionsOf(rules *policy.Policy, call *events.Call, tool *policy.ToolRules) []policy.Condition {
	conditions := slices.Clip(tool.Conditions)
	for _, name := range call.Roles() {
		role := rules.Roles[name]
		if role == nil {
			continue
		}
		for _, condition := range role.Conditions {
			if policy.NamesTool(condition.Tools, tool.ToolID) {
				conditions = append(conditions, condition.Condition)
			}
		}
	}
	return conditions
}

func (e *evaluation) checkConditions() *Denial {
	if e.skipArguments || e.tool.Unlisted {
		return nil
	}
	return e.checkEach(conditionsOf(e.Policy, e.call, e.tool))
}

// checkEach returns the denial of the first of these conditions that the call does not meet, or nil.
func (e *evaluation) checkEach(conditions []policy.Condition) *Denial {
	for _, condition := range conditions {
		if denied := e.checkCondition(condition); denied != nil {
			return denied
		}
	}
	return nil
}

func (e *evaluation) checkCondition(condition policy.Condition) *Denial {
	switch holds, denied := e.evaluateCondition(condition.Require, true); {
	case denied == needsArguments:
		return denied
	case denied != nil:
		denied.Message = strings.TrimSpace(denied.Message + " " + condition.Message)
		return denied
	case !holds:
		message := cmp.Or(condition.Message, "This must hold: "+condition.Require)
		return &Denial{api.ReasonConditionFailed, message + e.assertedAdviceFor(condition.Require)}
	default:
		return nil
	}
}

// cannotEvaluate reports whether a condition reads arguments that were not given, or a name that is still open.
func (e *evaluation) cannotEvaluate(source string) bool {
	return e.argumentsUnknown && (readsArguments(source) || e.readsOpenName(source))
}

// assertedAdviceFor returns the advice to add to a failed condition that reads an asserted name, or "".
func (e *evaluation) assertedAdviceFor(source string) string {
	if expression, err := e.Policy.Expression(source); err == nil && expression.ReadsAsserted(e.call) {
		return " " + assertedAdvice
	}
	return ""
}

// evaluateCondition returns the value of a condition or, if it has none, the denial that follows.
//
// The parameter passing is the value that lets the call go on: true for a requirement, and false for an approval's
// when. The condition has that value only if it has it both with and without the names that the caller merely asserts.
// So an asserted name can count against a call, but never for it.
func (e *evaluation) evaluateCondition(source string, passing bool) (bool, *Denial) {
	if e.cannotEvaluate(source) {
		return passing, nil
	}
	if holds, known := e.recordedValue(source); known {
		return holds, nil
	}
	if e.recorded != nil && readsArguments(source) && e.lacksArguments() {
		return false, needsArguments
	}
	expression, err := e.Policy.Expression(source)
	if err != nil {
		return false, denyf(api.ReasonUndecidable, "The rule `%s` cannot be used. Apply the policy again to see why.", source)
	}
	for _, path := range expression.Reads {
		if name := miscasedOnPath(e.arguments, path); name != "" {
			return false, denyMiscased(name)
		}
	}
	holds, err := expression.Holds(e.call, e.arguments)
	if err == nil && holds == passing && expression.ReadsAsserted(e.call) {
		holds, err = expression.HoldsUnasserted(e.call, e.arguments)
	}
	if err != nil {
		return false, denyf(api.ReasonUndecidable, "The rule `%s` cannot be decided: %v.", source, err)
	}
	return holds, nil
}

// denyMiscased denies an argument whose name differs from the policy's only in letter case. A rule on "limit" does not
// see "Limit", but a tool whose decoder ignores case does, so the argument would bypass the rule.
func denyMiscased(name string) *Denial {
	return denyf(api.ReasonInvalidArguments, "Spell the argument %s in exactly that letter case.", name)
}

// miscasedOnPath follows a path into a value, and returns the first name on it that the value spells in another letter
// case, or "". It follows the path into every element of a list.
func miscasedOnPath(value any, path []string) string {
	if len(path) == 0 {
		return ""
	}
	switch value := value.(type) {
	case []any:
		return firstName(value, func(element any) string { return miscasedOnPath(element, path) })
	case map[string]any:
		if policy.IsMiscased(value, path[0]) {
			return path[0]
		}
		return miscasedOnPath(value[path[0]], path[1:])
	default:
		return ""
	}
}

// firstName returns the first result of find that is not "".
func firstName[T any](list []T, find func(T) string) string {
	for _, item := range list {
		if name := find(item); name != "" {
			return name
		}
	}
	return ""
}
