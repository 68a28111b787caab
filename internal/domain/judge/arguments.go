package judge

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

func (h *hearing) checkSchema(tool *policy.ToolRules) *Denial {
	if !policy.IsUnsetOr(h.call.ClaimedSchemaHash, tool.Hash) {
		return denyf(api.ReasonSchemaChanged, "%s is registered with the schema %s. Its owner, %s, must review the change.",
			tool.ToolID, tool.Hash, tool.OwnerTeam)
	}
	if then := h.passedTool(); tool.InputSchema == nil || h.blind || (then != nil && bytes.Equal(then.InputSchema, tool.InputSchema)) {
		return nil
	} else if h.lacksArguments() {
		return needsArguments
	}
	schema, err := tool.Schema()
	if err != nil {
		return denyf(api.ReasonUndecidable, "The input_schema of %s cannot be used. Apply the policy again to see why.", tool.ToolID)
	}
	name, err := schema.Miscased(h.arguments)
	if name != "" {
		return denyMiscased(name)
	}
	if err == nil {
		err = schema.Check(h.arguments)
	}
	if err != nil {
		return denyf(api.ReasonInvalidArguments, "The arguments do not fit the schema of %s: %v.", tool.ToolID, err)
	}
	return nil
}

func conditionsOf(rules *policy.Policy, roleName string, tool *policy.ToolRules) []policy.Condition {
	conditions := slices.Clip(tool.Conditions)
	if role := rules.Roles[roleName]; role != nil {
		for _, condition := range role.Conditions {
			if policy.NamesTool(condition.Tools, tool.ToolID) {
				conditions = append(conditions, condition.Condition)
			}
		}
	}
	return conditions
}

func (h *hearing) checkConditions(tool *policy.ToolRules) *Denial {
	if h.blind {
		return nil
	}
	for _, condition := range conditionsOf(h.Policy, h.call.Role, tool) {
		switch holds, denied := h.evaluate(condition.Require, true); {
		case denied == needsArguments:
			return denied
		case denied != nil:
			denied.Message = strings.TrimSpace(denied.Message + " " + condition.Message)
			return denied
		case !holds:
			return &Denial{api.ReasonConditionFailed, cmp.Or(condition.Message, "This must hold: "+condition.Require) + h.adviceOn(condition.Require)}
		}
	}
	return nil
}

// adviceOn explains a failed condition that reads an asserted name.
func (h *hearing) adviceOn(source string) string {
	if expression, err := h.Policy.Expression(source); err == nil && expression.ReadsAsserted(h.call) {
		return " " + assertedAdvice
	}
	return ""
}

// evaluate gives a condition's value or, if it has none, the denial that follows. Lenient is the value that lets the call go on.
// The condition has it only if it does so both with and without the asserted names, which thus count against a call and never for it.
func (h *hearing) evaluate(source string, lenient bool) (bool, *Denial) {
	if holds, known := h.recall(source); known {
		return holds, nil
	} else if h.past != nil && readsArguments(source) && h.lacksArguments() {
		return false, needsArguments
	}
	expression, err := h.Policy.Expression(source)
	if err != nil {
		return false, denyf(api.ReasonUndecidable, "The rule `%s` cannot be used. Apply the policy again to see why.", source)
	}
	for _, path := range expression.Reads {
		if name := miscasedOnPath(h.arguments, path); name != "" {
			return false, denyMiscased(name)
		}
	}
	holds, err := expression.Holds(h.call, h.arguments)
	if err == nil && holds == lenient && expression.ReadsAsserted(h.call) {
		holds, err = expression.HoldsUnasserted(h.call, h.arguments)
	}
	if err != nil {
		return false, denyf(api.ReasonUndecidable, "The rule `%s` cannot be decided: %v.", source, err)
	}
	return holds, nil
}

// To a rule, "Limit" is not "limit"; to a tool whose decoder ignores case, it is. So it would slip past the rule.
func denyMiscased(name string) *Denial {
	return denyf(api.ReasonInvalidArguments, "Spell the argument %s in exactly that letter case.", name)
}

// miscasedOnPath returns the name on a path that a value has in another letter case, or "".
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

func firstName[T any](list []T, find func(T) string) string {
	for _, item := range list {
		if name := find(item); name != "" {
			return name
		}
	}
	return ""
}
