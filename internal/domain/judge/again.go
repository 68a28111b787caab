package judge

import (
	"bytes"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Past is a judgement that is on the record.
type Past struct {
	// Policy is the one that it was made by.
	Policy *policy.Policy
	Ruling
	// Asserted is what the call had then.
	Asserted events.Asserted
	// Arguments is asked only if the record does not settle a rule. It gives nil for arguments that are not to be had.
	Arguments func() map[string]any
}

// needsArguments is a denial in form, so that it ends a hearing.
var needsArguments = new(Denial)

// Again judges a past call by another policy, with the rules of Call. A rule that both policies have is known to come out as it did,
// so its arguments are not needed. Known is false if another one needs them.
func Again(registry catalog.Snapshot, key *catalog.Key, call *events.Call, past Past) (ruling Ruling, known bool) {
	h := &hearing{Snapshot: registry, call: call, scopes: registry.Scopes(key), past: &past}
	if past.Denial != nil {
		then := registry
		then.Policy = past.Policy
		asItWas := *call
		asItWas.Asserted = past.Asserted
		before := (&hearing{Snapshot: then, call: &asItWas, scopes: then.Scopes(key), blind: true}).judgeCall()
		after := (&hearing{Snapshot: registry, call: call, scopes: h.scopes, blind: true}).judgeCall()
		switch {
		case after != nil && (before == nil || before.Reason != after.Reason):
			return Ruling{Denial: after}, true
		case after != nil, before == nil && h.deniedAlike():
			return past.Ruling, true
		}
	}
	if ruling = h.rule(nil); ruling.Cause == "" && past.Cause == api.CauseEdit {
		ruling.Cause = api.CauseEdit
	}
	return ruling, ruling.Denial != needsArguments
}

// deniedAlike reports whether a denial stands that came of the arguments, or of what only the gateway or a task could tell.
func (h *hearing) deniedAlike() bool {
	then, now := h.past.Policy.Tools[h.call.Tool], h.Policy.Tools[h.call.Tool]
	if then == nil || !slices.Contains([]api.Reason{api.ReasonInvalidArguments, api.ReasonConditionFailed, api.ReasonUndecidable}, h.past.Denial.Reason) {
		return true
	}
	sameRule := func(a, b policy.Condition) bool { return a.Require == b.Require && h.seesSameNames(a.Require) }
	return bytes.Equal(then.InputSchema, now.InputSchema) && whenOf(then) == whenOf(now) && h.seesSameNames(whenOf(now)) &&
		slices.EqualFunc(conditionsOf(h.past.Policy, h.call.Role, then), conditionsOf(h.Policy, h.call.Role, now), sameRule)
}

// seesSameNames is false for an expression that reads a name which was asserted and is now trusted, or the reverse.
func (h *hearing) seesSameNames(source string) bool {
	then, now := h.past.Asserted, h.call.Asserted
	if then == now || source == "" {
		return true
	}
	expression, err := h.Policy.Expression(source)
	return err == nil && (!expression.ReadsUser || then.User == now.User) && (!expression.ReadsAgent || then.Agent == now.Agent)
}

func whenOf(tool *policy.ToolRules) string {
	if tool.Approval == nil {
		return ""
	}
	return tool.Approval.When
}

// passedTool returns the tool as it was, if the call passed all its rules then.
func (h *hearing) passedTool() *policy.ToolRules {
	if h.past == nil || h.past.Denial != nil {
		return nil
	}
	return h.past.Policy.Tools[h.call.Tool]
}

// recall gives the value that an expression had for the call.
func (h *hearing) recall(source string) (holds, known bool) {
	switch then := h.passedTool(); {
	case then == nil || !h.seesSameNames(source):
		return false, false
	case source == whenOf(then) && h.past.Cause != api.CauseScope:
		return h.past.Cause == api.CauseCondition, true
	default:
		return true, slices.ContainsFunc(conditionsOf(h.past.Policy, h.call.Role, then), func(c policy.Condition) bool { return c.Require == source })
	}
}

// lacksArguments fetches those of a past call, the first time that a rule needs them.
func (h *hearing) lacksArguments() bool {
	if h.past != nil && h.arguments == nil {
		h.arguments = h.past.Arguments()
	}
	return h.past != nil && h.arguments == nil
}

func readsArguments(source string) bool { return strings.Contains(source, "arguments") }
