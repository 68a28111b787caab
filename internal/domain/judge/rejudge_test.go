package judge_test

import (
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/judge"
)

func TestRejudgeNeedsArgumentsOnlyForRulesThatHaveChanged(t *testing.T) {
	const (
		small   = `"tool":"search","arguments":{"limit":50}`
		large   = `"tool":"search","arguments":{"limit":500}`
		refund  = `"tool":"refund","arguments":{"amount":6000}`
		typed   = `"tool":"typed","arguments":{"to":"a@b.example"}`
		unknown = api.Reason("(unknown)")
	)
	actual := newRegistry(testPolicy)
	for _, test := range []struct {
		name, fields string
		// The proposed policy is testPolicy with old replaced.
		old, replacement string
		// These are the reasons without the call's arguments, and with them.
		without, with api.Reason
	}{
		{"an unchanged condition", small, "", "", "", ""},
		{"an unchanged denial", large, "", "", api.ReasonConditionFailed, api.ReasonConditionFailed},
		{"an unchanged approval", refund, "", "", api.ReasonApprovalRequired, api.ReasonApprovalRequired},
		{"an unchanged schema", typed, "", "", "", ""},
		{"a tighter condition", small, "<= 100", "<= 10", unknown, api.ReasonConditionFailed},
		{"a looser condition", large, "<= 100", "<= 1000", unknown, ""},
		{"a higher threshold", refund, "> 5000", "> 9000", unknown, ""},
		{"a stricter schema", typed, "required: [to]", "required: [to, id]", unknown, api.ReasonInvalidArguments},
		{"an earlier denial", large, "tool_id: search", "tool_id: search, enabled: false", api.ReasonToolDisabled, api.ReasonToolDisabled},
		{"a lifted denial", `"tool":"off"`, "enabled: false", "enabled: true", "", ""},
	} {
		proposed := newRegistry(strings.Replace(testPolicy, test.old, test.replacement, 1))
		call, values := newCall(actual, "bot", test.fields)
		recorded := judge.Recorded{Policy: actual.Policy, Result: judgeFields(actual, "bot", test.fields, nil), Asserted: call.Asserted}
		rejudge := func(what string, available map[string]any, want api.Reason) {
			recorded.Arguments = func() map[string]any { return available }
			result, known := judge.Rejudge(proposed.Snapshot, proposed.Key("bot"), call, recorded)
			if !known {
				result = judge.Result{Denial: &judge.Denial{Reason: unknown}}
			}
			expect(t, test.name+what, result, want, "")
		}
		rejudge(", without arguments", nil, test.without)
		rejudge(", with arguments", values, test.with)
	}
}
