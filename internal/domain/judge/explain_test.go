package judge_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/judge"
)

var explainedAt = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

const observeAcme = "observe: [{tenant: acme, until: 2027-01-02T00:00:00Z}]\n"

// notPassed describes the checks that stop a call or are unknown.
func notPassed(checks []api.Check) (described []string) {
	for _, check := range checks {
		if check.Result != api.CheckPassed && check.Result != api.CheckNotApplicable {
			described = append(described, fmt.Sprintf("%s %s %s", check.Result, check.Name, check.Place))
		}
	}
	return described
}

func TestExplainNamesEveryCheckThatStopsACallAndItsPlace(t *testing.T) {
	registry := newRegistry(testPolicy)
	for _, c := range []struct {
		key, fields string
		want        []string
	}{
		{"bot", `"tool":"plain"`, nil},
		{"bot", `"tool":"missing"`, []string{"failed tool tools"}},
		{"bot", `"tool":"blocked"`, []string{"failed blocked roles[bot].scopes"}},
		{"bot", `"tool":"asked"`, []string{"waits approval roles[bot].scopes"}},
		{"bot", `"tool":"refund","arguments":{"amount":5001}`, []string{"waits approval approval_policies[large].when"}},
		{"reader", `"tool":"risky"`, []string{"failed allowed_risk_tiers roles[reader].allowed_risk_tiers", "waits approval tools[risky].risk_tier"}},
		{"reader", `"tool":"search"`, []string{"failed conditions roles[reader].conditions[0]"}},
		{"reader", `"tool":"search","arguments":{"limit":101}`, []string{"failed conditions tools[search].conditions[0]"}},
		{"globex", `"operation":"chat","model":"closed","max_output_tokens":101`, []string{
			"failed allowed_tenants models[closed].allowed_tenants", "failed max_output_tokens models[closed].max_output_tokens",
		}},
		{"one", `"operation":"chat","model":"missing"`, []string{"failed model models", "failed scopes "}},
	} {
		call, values := newCall(registry, c.key, c.fields)
		got := notPassed(judge.Explain(registry.Snapshot, registry.Key(c.key), call, values, explainedAt).Checks)
		if !slices.Equal(got, c.want) {
			t.Errorf("%s asks %s: got %q; want %q", c.key, c.fields, got, c.want)
		}
	}
}

func TestExplainWithoutArgumentsChecksWhatItCan(t *testing.T) {
	registry := newRegistry(testPolicy)
	for tool, want := range map[string]string{
		"typed":  "unknown input_schema tools[typed].input_schema",
		"own":    "unknown conditions tools[own].conditions[0]",
		"refund": "unknown approval approval_policies[large].when",
		"banned": "failed conditions tools[banned].conditions[0]",
	} {
		call, _ := newCall(registry, "fixed", `"tool":"`+tool+`"`)
		explained := judge.ExplainWithoutArguments(registry.Snapshot, registry.Key("fixed"), call, explainedAt)
		if got := notPassed(explained.Checks); !slices.Equal(got, []string{want}) || (explained.Denial != nil) != (tool == "banned") {
			t.Errorf("%s: got %q and the denial %v; want %q", tool, got, explained.Denial, want)
		}
	}
}

// The checks of an explanation must add up to the live judgement, for every key, tool and model.
func TestExplainAgreesWithTheJudgement(t *testing.T) {
	for _, source := range []string{testPolicy, testPolicy + observeAcme} {
		registry := newRegistry(source)
		var calls []string
		for _, tool := range []string{"missing", "Plain", "files.new"} {
			calls = append(calls, `"tool":"`+tool+`"`)
		}
		for tool := range registry.Policy.Tools {
			calls = append(calls, `"tool":"`+tool+`"`, `"tool":"`+tool+`","user":"u","arguments":{"limit":101,"Amount":1}`)
		}
		for _, model := range []string{"open", "closed", "embedder", "Open", "missing"} {
			calls = append(calls, `"operation":"chat","max_output_tokens":101,"model":"`+model+`"`)
		}
		for keyID := range testKeys {
			for _, fields := range calls {
				call, values := newCall(registry, keyID, fields)
				want := judge.CallOrObserve(registry.Snapshot, registry.Key(keyID), call, values, nil, explainedAt)
				got := judge.Explain(registry.Snapshot, registry.Key(keyID), call, values, explainedAt)
				var firstFailed *judge.Denial
				if at := slices.IndexFunc(got.Checks, func(c api.Check) bool { return c.Result == api.CheckFailed }); at >= 0 {
					firstFailed = &judge.Denial{Reason: got.Checks[at].Reason, Message: got.Checks[at].Message}
				}
				if !reflect.DeepEqual(got.Result, want) || !reflect.DeepEqual(firstFailed, want.Denial) {
					t.Errorf("%s asks %s: the checks are %q; the denial is %v", keyID, fields, notPassed(got.Checks), want.Denial)
				}
			}
		}
	}
}
