package suggest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const observeAcme = "\nobserve: [{tenant: acme, until: 2027-01-15}]\n"

var acmeBot = api.Grant{Tenant: "acme", Role: "bot"}

func TestWithoutCallsNothingChanges(t *testing.T) {
	w := newWorld(t, basePolicy)
	w.callTool(w.key(acmeBot), "wipe") // it is denied
	suggestion, edited := w.suggest(w.files, "")
	if len(suggestion.Edits) > 0 || !reflect.DeepEqual(edited, w.files) {
		t.Errorf("got the edits %+v", suggestion.Edits)
	}
	expectText(t, Summary(suggestion)[0], "No call", "unchanged")
}

func TestANewMCPToolIsPinnedAndNeedsApprovalWithoutAHint(t *testing.T) {
	w := newWorld(t, basePolicy)
	key := w.key(acmeBot)
	w.callMCP(key, "list all", 1, true).MaxLatencyMS = 41_000
	w.callMCP(key, "update", 1, true)
	w.callMCP(key, "update", 2, false).MaxCost = 21 * api.Dollar / 100
	after, summary := w.suggested()

	list, update := after.Tools["crm.list_all"], after.Tools["crm.update"]
	if list.RiskTier != policy.ReadOnly || list.MCPTool != "list all" || list.DefaultTimeoutMS != 90_000 || list.Hold() != 0 {
		t.Errorf("got %+v", list.Tool)
	}
	if update.Approval == nil || update.Hash != hashOf(2) || update.RollbackOwner != "sales" || update.Hold().String() != "0.3" {
		t.Errorf("got %+v", update.Tool)
	}
	expectText(t, summary, "crm.list_all: A new tool (1 call). It needs no approval, only because", "2 hashes were seen",
		"also within the scopes of odd: #role")
}

func TestTheSummaryCountsTheCallsThatWouldWaitForApproval(t *testing.T) {
	w := newWorld(t, basePolicy)
	key := w.key(acmeBot)
	w.callTool(key, "search")
	w.callMCP(key, "list", 1, true)
	w.callTool(key, "new").Calls = 3
	w.callTool(key, "mail.read")
	w.callTool(w.key(api.Grant{Tenant: "acme", Role: "reader"}), "new") // it would be refused
	_, summary := w.suggested()
	expectText(t, summary, "\n4 of the calls would wait for approval.")
}

func TestAHintNeverLowersTheTierOfAServersDefaults(t *testing.T) {
	w := newWorld(t, strings.Replace(basePolicy, "owner_team: sales", "owner_team: sales, defaults: {risk_tier: data_export}", 1))
	w.callMCP(w.key(acmeBot), "list", 1, true)
	if after, _ := w.suggested(); after.Tools["crm.list"].RiskTier != "data_export" {
		t.Errorf("got %+v", after.Tools["crm.list"].Tool)
	}
}

func TestASuggestionForOneTenantLeavesTheOthersObserved(t *testing.T) {
	w := newWorld(t, basePolicy)
	other := w.key(api.Grant{Tenant: "globex", Role: "bot"})
	w.callMCP(w.key(acmeBot), "list", 1, true)
	w.callMCP(other, "update", 1, false)
	_, edited := w.suggest(w.files, "acme")
	w.inForce = read(t, edited)
	if w.inForce.Tools["crm.update"] != nil || w.callMCP(other, "update", 1, false) == nil {
		t.Errorf("the other tenant's tool is listed or denied by:\n%s", edited[0].Content)
	}
	if !w.callTool(other, "crm.list").failed(api.ReasonConditionFailed) {
		t.Error("the other tenant is granted the new tool")
	}
}

func TestALaterSuggestionWidensOnlyASuggestedCondition(t *testing.T) {
	for message, isWidened := range map[string]bool{tenantMessage: true, "Only for Acme.": false} {
		w := newWorld(t, basePolicy)
		first, next := w.key(acmeBot), w.key(api.Grant{Tenant: "globex", Role: "bot"})
		for _, tool := range []string{"both", "first", "mail.new"} {
			w.callTool(first, tool)
		}
		_, edited := w.suggest(w.files, "acme")
		w.files[0].Content = []byte(strings.Replace(string(edited[0].Content), tenantMessage, message, 1))
		w.inForce = read(t, w.files)
		if w.callTool(next, "both") == nil {
			t.Fatalf("the tenant that is still observed is denied by:\n%s", w.files[0].Content)
		}
		_, edited = w.suggest(w.files, "globex")
		w.inForce = read(t, edited)
		if (w.callTool(next, "both") != nil) != isWidened || w.callTool(next, "first") != nil || w.callTool(next, "mail.new") != nil ||
			w.callTool(first, "first") == nil {
			t.Errorf("with the message %q, got:\n%s", message, edited[0].Content)
		}
		expectText(t, string(edited[0].Content), "# answers customers", "made no such call")
	}
}

func TestANewModelStaysOpenToATenantThatIsStillObserved(t *testing.T) {
	w := newWorld(t, strings.Replace(basePolicy, "allowed_tenants: [acme]}", "allowed_tenants: [acme, globex]}", 1))
	next := w.key(api.Grant{Tenant: "globex", Role: "reader"})
	intent := api.Intent{Operation: api.OperationChat, Model: "gpt-5.4-mini"}
	w.call(w.key(acmeBot), intent, nil, nil)
	for _, tenant := range []string{"acme", "globex"} {
		_, w.files = w.suggest(w.files, tenant)
		w.inForce = read(t, w.files)
		if w.call(next, intent, nil, nil) == nil {
			t.Fatalf("after the suggestion for %s, the model is denied by:\n%s", tenant, w.files[0].Content)
		}
	}
}

func TestEveryCallOfANewToolIsApprovedBySomeone(t *testing.T) {
	const start = "version: 1\ntenants: [{tenant_id: acme}]\nroles: [{name: bot}]" + observeAcme
	for rest, want := range map[string]string{
		"": "default [on-call] ",
		"approvers: [{user: ann}]\napproval_policies: [{name: default, approvers: [ann], when: 'false'}]": "always-ask [ann] true",
	} {
		w := newWorld(t, start+rest)
		w.callTool(w.key(acmeBot), "new")
		after, _ := w.suggested()
		approval := after.Tools["new"].Approval
		if got := fmt.Sprint(approval.Name, " ", approval.Approvers, " ", approval.When); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLimitsAreAddedOnlyWhereNoEnforcedOneCovers(t *testing.T) {
	const both = "bot-run 30 0.7, acme-day 200 5"
	for existing, want := range map[string]string{
		"":                                       both,
		"{name: l, per: [run], max_cost_usd: 9}": "acme-day 200 5",
		"{name: l, per: [run], max_loop_depth: 9}":                      "bot-run - 0.7, acme-day 200 5",
		"{name: l, per: [tenant], window: month, max_cost_usd: 9}":      "bot-run 30 0.7",
		"{name: l, per: [run], max_cost_usd: 9, observe: true}":         both,
		"{name: l, per: [run], max_cost_usd: 9, except_roles: [bot]}":   both,
		"{name: l, per: [run], max_cost_usd: 9, tools: [search]}":       both,
		"{name: l, per: [user], window: day, max_cost_usd: 9}":          both,
		"{name: bot-run, per: [run], match: {team: red}, max_calls: 9}": "bot-run-2 30 0.7, acme-day 200 5",
	} {
		w := newWorld(t, basePolicy+"limits: ["+existing+"]")
		w.callTool(w.key(acmeBot), "search")
		w.usage.Runs = []Peak{{Name: "bot", Tenants: []string{"acme"}, Count: 9, Calls: 12, Held: 31 * api.Dollar / 100}}
		w.usage.Days = []Peak{{Name: "acme", Tenants: []string{"acme"}, Count: 7, Calls: 100, Held: 22 * api.Dollar / 10}}
		after, _ := w.suggested()
		var got []string
		for _, limit := range after.Document.Limits[len(w.inForce.Document.Limits):] {
			calls := "-"
			if limit.MaxCalls != nil {
				calls = fmt.Sprint(*limit.MaxCalls)
			}
			got = append(got, fmt.Sprint(limit.Name, " ", calls, " ", limit.MaxCostUSD))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("beside %q, got %q, want %q", existing, got, want)
		}
	}
}

func TestALimitThatTheNewHoldsMayReachIsListedAndKept(t *testing.T) {
	w := newWorld(t, basePolicy+"limits: [{name: tight, per: [run], max_cost_usd: 1}, {name: ample, per: [run], max_cost_usd: 5}]")
	w.callTool(w.key(acmeBot), "new").MaxCost = api.Dollar / 2
	w.usage.Runs = []Peak{{Name: "bot", Tenants: []string{"acme"}, Count: 1, Calls: 3, Held: 2 * api.Dollar}}
	after, summary := w.suggested()
	expectText(t, summary, "tight: 1 call may be refused")
	if strings.Contains(summary, "ample") || !reflect.DeepEqual(after.Document.Limits, w.inForce.Document.Limits) {
		t.Errorf("got the limits %+v, and:\n%s", after.Document.Limits, summary)
	}
}

func TestAScopeIsWithheldFromCallsThatAnotherRuleRefuses(t *testing.T) {
	w := newWorld(t, basePolicy)
	w.callTool(w.key(api.Grant{Tenant: "acme", Role: "reader"}), "new")
	after, summary := w.suggested()
	expectText(t, summary, "new: 1 call would be refused", "not among the allowed_risk_tiers")
	if scopes := after.Roles["reader"].Scopes; len(scopes) != 1 {
		t.Errorf("the role has %v", scopes)
	}
}

func TestAnAgentThatInventsNamesCrowdsOutNoOtherRole(t *testing.T) {
	w := newWorld(t, basePolicy)
	key := w.key(acmeBot)
	const surplus = maxRefusalsListed + 50
	for i := range maxNewToolsOfRole + surplus {
		w.callTool(key, fmt.Sprint("invented", i))
	}
	w.callTool(w.key(api.Grant{Tenant: "globex", Role: "bot"}), "real")
	suggestion, edited := w.suggest(w.files, "")
	after := read(t, edited)
	if added := len(after.Tools) - len(w.inForce.Tools); added != maxNewToolsOfRole+1 || after.Tools["real"] == nil {
		t.Errorf("%d tools were added", added)
	}
	expectText(t, strings.Join(Summary(suggestion), "\n"), fmt.Sprint("refuse up to ", surplus), "other calls: 50 calls may be refused")
	if _, again := w.suggest(edited, ""); !reflect.DeepEqual(again, edited) {
		t.Error("a second suggestion adds more")
	}
}

func TestEachEditGoesIntoTheFileThatHasItsEntry(t *testing.T) {
	w := newWorld(t,
		"version: 1\ntenants: [{tenant_id: acme}]\napprovers: [{user: ann}]\n"+
			"approval_policies: [{name: default, approvers: [ann]}]"+observeAcme,
		"mcp_servers: [{server_id: crm, owner_team: sales, url: 'https://crm.example'}]\n",
		"# Support owns this file.\nroles:\n  - {name: first, scopes: &shared [model:chat]}\n  - {name: bot, scopes: *shared}\n")
	key := w.key(acmeBot)
	w.callMCP(key, "list", 1, true)
	w.callTool(key, "note").Users = []uint64{1, 2, 3}
	_, edited := w.suggest(w.files, "")
	expectText(t, string(edited[1].Content), "tool_id: crm.list")
	expectText(t, string(edited[2].Content), "# Support owns this file.", "tool_id: note", "tool:note: 1 call, 3 users",
		"# unused: bot did not use model:chat")
	after := read(t, edited)
	if !slices.Equal(after.Roles["first"].Scopes, []string{"model:chat"}) || len(after.Roles["bot"].Scopes) != 3 {
		t.Errorf("got %+v", after.Document.Roles)
	}
	if strings.Contains(string(edited[0].Content), "observe") {
		t.Errorf("observing goes on:\n%s", edited[0].Content)
	}
}
