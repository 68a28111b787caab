package judge_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/testbed"
)

// newRegistryForPerson returns a registry with the key "both", of a workload that acts for a person, and the key "child"
// of its sub-agent. Each side is a role, or "-" for none, followed by its own scopes.
func newRegistryForPerson(source, workload, person string) *catalog.Catalog {
	side := func(text string) (role string, scopes []string) {
		words := strings.Fields(text)
		return strings.TrimPrefix(words[0], "-"), words[1:]
	}
	both := &events.KeyCreated{KeyID: "both", Grant: api.Grant{Tenant: "acme", User: "u", ServiceAccount: "s"}}
	both.Role, both.Scopes = side(workload)
	both.Identity = api.Identity{Person: api.Subject{Issuer: "i", ID: "u"}, Workload: api.Subject{Issuer: "i", ID: "s"}}
	both.Identity.PersonRole, both.Identity.PersonScopes = side(person)
	child := &events.KeyCreated{KeyID: "child", Grant: both.Grant, Delegation: api.Delegation{ParentKeyID: "both"}}
	child.Scopes = []string{"tool:*", "model:chat"}

	registry := newRegistry(source)
	for _, created := range []*events.KeyCreated{both, child} {
		created.Version = registry.Version + 1
		testbed.Must(0, registry.Fold(events.Event{Data: created}))
	}
	return registry
}

func TestAWorkloadForAPersonCanDoOnlyWhatBothMay(t *testing.T) {
	const closed = `"operation":"chat","model":"closed"`
	for _, test := range []struct {
		one, other, fields string
		reason             api.Reason
		check              string
	}{
		{"bot", "reader", `"tool":"plain"`, "", ""},
		{"bot", "- tool:plain", `"tool":"plain"`, "", ""},
		{"bot", "bot", closed, "", ""},
		{"bot", "reader", `"operation":"chat","model":"open"`, api.ReasonMissingScope, "failed scopes roles[reader].scopes"},
		{"- tool:one", "- tool:two", `"tool":"both"`, api.ReasonMissingScope, "failed scopes "},
		{"bot", "reader", `"tool":"blocked"`, api.ReasonToolBlocked, "failed blocked roles[bot].scopes"},
		{"bot", "reader", `"tool":"asked"`, api.ReasonApprovalRequired, "waits approval roles[bot].scopes"},
		{"- tool:one tool:two", "- tool:* tool:both_requires_approval", `"tool":"both"`, api.ReasonApprovalRequired, "waits approval "},
		{"bot", "reader", `"tool":"read.only.honest"`, api.ReasonMissingScope, "failed allowed_risk_tiers roles[reader].allowed_risk_tiers"},
		{"bot", "reader", `"tool":"search"`, api.ReasonConditionFailed, "failed conditions roles[reader].conditions[0]"},
		{"bot", "reader model:chat", closed, api.ReasonModelNotAllowed, "failed allowed_roles models[closed].allowed_roles"},
		{"bot", "- model:chat", closed, api.ReasonModelNotAllowed, "failed allowed_roles models[closed].allowed_roles"},
		{"bot", "removed tool:*", `"tool":"plain"`, api.ReasonMissingScope, "failed role roles"},
	} {
		// It makes no difference which of the two is the person.
		for _, sides := range [][2]string{{test.one, test.other}, {test.other, test.one}} {
			registry := newRegistryForPerson(testPolicy, sides[0], sides[1])
			for _, key := range []string{"both", "child"} {
				what := fmt.Sprintf("%s of %q asks %s", key, sides, test.fields)
				expect(t, what, judgeFields(registry, key, test.fields, nil), test.reason, "")
				call, values := newCall(registry, key, test.fields)
				stopped := notPassed(judge.Explain(registry.Snapshot, registry.Key(key), call, values, explainedAt).Checks)
				if got := append(stopped, "")[0]; got != test.check {
					t.Errorf("%s: the explanation has %q, not %q", what, got, test.check)
				}
			}
		}
	}
}

func TestAWorkloadForAPersonHasNoOperatorScopeAndListsWhatBothMay(t *testing.T) {
	const all = " admin:audit approval:decide assert:user spend:request"
	registry := newRegistryForPerson(testPolicy, "- tool:plain tool:risky tool:typed"+all, "- tool:plain tool:risky"+all)
	key := registry.Key("both")
	if got := registry.Scopes(key); !slices.Equal(got, []string{"spend:request", "tool:plain", "tool:risky"}) {
		t.Errorf("its scopes are %v", got)
	}
	registry = newRegistryForPerson(testPolicy, "bot", "reader")
	key = registry.Key("both")
	for tool, want := range map[string]bool{"plain": true, "risky": false, "blocked": false} {
		if judge.CanCall(registry.Snapshot, key, key.BaseCall(), registry.Policy.Tools[tool]) != want {
			t.Errorf("whether %s is listed is not %v", tool, want)
		}
	}
}

func TestAWorkloadForAPersonIsObservedOnlyIfBothAre(t *testing.T) {
	entry := func(role string) string { return "{tenant: acme, " + role + " until: 2027-01-02T00:00:00Z}," }
	bot, reader := entry("role: bot,"), entry("role: reader,")
	for entries, want := range map[string]bool{bot: false, reader: false, bot + reader: true, entry(""): true} {
		registry := newRegistryForPerson(testPolicy+"observe: ["+entries+"]", "bot", "reader")
		call, values := newCall(registry, "child", `"tool":"search"`)
		if result := judge.CallOrObserve(registry.Snapshot, registry.Key("child"), call, values, nil, explainedAt); (result.Denial == nil) != want {
			t.Errorf("under %s: %+v", entries, result)
		}
	}
}

func TestALimitOnEitherRoleCountsAWorkloadForAPerson(t *testing.T) {
	const limit = "{name: apart, match: {model: counted}"
	for fields, want := range map[string]int{
		"match: {role: bot}": 1, "match: {role: reader}": 1,
		"except_roles: [bot]": 1, "except_roles: [reader]": 1, "except_roles: [bot, reader]": 0,
	} {
		registry := newRegistryForPerson(strings.Replace(testPolicy, limit, "{name: apart, "+fields, 1), "bot", "reader")
		call, _ := newCall(registry, "child", `"tool":"plain"`)
		if got := len(registry.Policy.CountersOf(call)); got != want {
			t.Errorf("with %s, %d limits count the call", fields, got)
		}
	}
}

func TestBothTeamsCountForAWorkloadForAPerson(t *testing.T) {
	limit := strings.NewReplacer("match: {model: counted}, per: [run]", "match: {team: blue}, per: [team], window: day")
	registry := newRegistryForPerson(limit.Replace(testPolicy), "bot", "bot")
	for _, test := range []struct {
		workload, person string
		reason           api.Reason
		countedFor       string
	}{
		{"red", "red", "", ""},
		{"red", "", api.ReasonTeamNotAllowed, ""},
		{"red", "blue", api.ReasonTeamNotAllowed, "blue"},
		{"blue", "", api.ReasonTeamNotAllowed, "blue"},
		{"blue", "red", api.ReasonTeamNotAllowed, "blue"},
	} {
		key := registry.Key("both")
		key.Agent, key.Team, key.Identity.PersonTeam = "b", test.workload, test.person
		call, values := newCall(registry, "both", `"tool":"narrow","model":"open"`)
		call.Asserted.Model = false
		expect(t, fmt.Sprint(test), judge.Call(registry.Snapshot, key, call, values, nil), test.reason, "")
		countedFor := ""
		for _, counter := range registry.Policy.CountersOf(call) {
			countedFor = counter.ValueOf(policy.PerTeam, call)
		}
		if countedFor != test.countedFor {
			t.Errorf("%v is counted for the team %q", test, countedFor)
		}
	}
}

func TestAnEmailAddressInAnotherCaseEscapesNoLimitOrFreeze(t *testing.T) {
	limit := strings.NewReplacer("match: {model: counted}, per: [run]", "match: {user: u@x.example}, per: [user], window: day")
	registry := newRegistryForPerson(limit.Replace(testPolicy), "bot", "bot")
	registry.Key("both").User = "U@x.example"
	call, _ := newCall(registry, "both", `"tool":"plain"`)
	if countedFor := registry.Policy.CountersOf(call)[0].ValueOf(policy.PerUser, call); countedFor != "u@x.example" {
		t.Errorf("the call is counted for %s", countedFor)
	}
	testbed.Check(t, registry.Fold(events.Event{Data: &events.FreezeSet{FreezeTarget: api.FreezeTarget{User: "u@X.example"}}}))
	if registry.FreezeFor(call) == nil {
		t.Error("the freeze does not stop the call")
	}
}
