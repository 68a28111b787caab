package registry

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const testPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles:
  - {name: bot, scopes: [tool:crm.read], max_key_ttl: 2h}
  - {name: capped, scopes: [admin:keys, tool:crm.read], allowed_risk_tiers: [read_only]}
  - {name: voter, scopes: [approval:decide]}
  - {name: exempt, scopes: [tool:crm.read]}
limits: [{name: calls, except_roles: [exempt], per: [run], max_calls: 1}]
tools:
  - {tool_id: crm.read, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {tool_id: crm.vip, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, allowed_users: [bob]}
`

var now = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)

func (s *state) record(t *testing.T, all ...events.Data) {
	for _, data := range all {
		if err := s.Apply(events.Event{Time: now, Data: data}); err != nil {
			t.Fatal(err)
		}
	}
}

func (s *state) tryApply(t *testing.T, keyID string, change commands.PolicyChange) (api.Applied, error) {
	caused, applied, err := s.apply(keyID, testbed.Must(parseProposal(change, func(string) bool { return true })), now)
	s.record(t, caused...)
	return applied, err
}

func file(text string) commands.PolicyChange {
	return commands.PolicyChange{PolicyText: commands.PolicyText{Source: []byte(text)}}
}

func scopes(list string) []string { return strings.Fields(list) }

func testState(t *testing.T) *state {
	s := newState()
	s.record(t, testbed.Must(s.adoptRoot(credentials{"root", "root"}, now))...)
	testbed.Must(s.tryApply(t, "root", file(testPolicy)))
	adminScopes := scopes("admin:keys admin:freeze approval:decide tool:crm.* tool:crm.wipe_blocked")
	for id, request := range map[string]api.KeyRequest{
		"admin":  {Grant: api.Grant{Tenant: "acme", User: "alice", Scopes: adminScopes}, TTL: "1d"},
		"capped": {Grant: api.Grant{Tenant: "acme", Role: "capped", Customer: "c1"}},
		"editor": {Grant: api.Grant{Scopes: scopes("admin:policy")}},
		"bot":    {Grant: api.Grant{Tenant: "globex", Role: "bot"}},
	} {
		s.record(t, testbed.Must(s.createKey("root", request, credentials{id, id}, now)))
	}
	return s
}

// outcome returns an error as its HTTP status and detail, or "ok".
func outcome(err error) string {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return fmt.Sprintf("%d %s", problem.Status, problem.Detail)
	}
	return "ok"
}

func expect(t *testing.T, what any, err error, status, cause string) {
	t.Helper()
	if got := outcome(err); !strings.HasPrefix(got, status) || !strings.Contains(got, cause) {
		t.Errorf("%+v: got %s; want %s %s", what, got, status, cause)
	}
}

func TestWhoMayCreateWhichKey(t *testing.T) {
	s := testState(t)
	for _, test := range []struct {
		by                 string
		grant              api.Grant
		ttl, status, cause string
	}{
		{"bot", api.Grant{Role: "bot"}, "", "403", "admin:keys"},
		{"root", api.Grant{Role: "voter", User: "v"}, "", "ok", ""},
		{"root", api.Grant{Role: "bot"}, "", "422", "needs a tenant"},
		{"root", api.Grant{Tenant: "acme"}, "", "422", "a role or scopes"},
		{"root", api.Grant{Tenant: "acne", Role: "bot"}, "", "422", "no tenant"},
		{"root", api.Grant{Tenant: "acme", Role: "boot"}, "", "422", "no role"},
		{"root", api.Grant{Tenant: "acme", Scopes: scopes("tools:x")}, "", "422", "is not a scope"},
		{"root", api.Grant{Tenant: "acme", Role: "bot"}, "3h", "422", "max_key_ttl"},
		{"root", api.Grant{Tenant: "acme", Role: "bot"}, "-1h", "422", "above zero"},
		{"root", api.Grant{Tenant: "acme", Role: "capped", Agent: "a"}, "", "422", "raise its own limits"},
		{"admin", api.Grant{Role: "bot", User: "carol"}, "", "ok", ""},
		{"admin", api.Grant{Tenant: "globex", Role: "bot"}, "", "403", "confined to the tenant acme"},
		{"admin", api.Grant{Role: "exempt"}, "", "403", "escape the limit calls"},
		{"admin", api.Grant{Role: "voter"}, "", "403", "only the root key"},
		{"admin", api.Grant{Scopes: scopes("admin:audit")}, "", "403", "admin:audit"},
		{"admin", api.Grant{Scopes: scopes("tool:*")}, "", "403", "tool:*"},
		{"admin", api.Grant{Scopes: scopes("tool:crm.*"), User: "alice"}, "", "403", "crm.wipe_blocked"},
		{"admin", api.Grant{Scopes: scopes("tool:crm.* tool:crm.wipe_blocked"), User: "alice"}, "", "ok", ""},
		{"admin", api.Grant{Scopes: scopes("tool:crm.vip"), User: "bob"}, "", "403", "crm.vip"},
		{"admin", api.Grant{Scopes: scopes("tool:crm.vip")}, "", "403", "crm.vip"},
		{"admin", api.Grant{Scopes: scopes("admin:keys")}, "2d", "403", "outlive"},
		{"capped", api.Grant{Role: "capped"}, "", "ok", ""},
		{"capped", api.Grant{Role: "capped", Customer: "c2"}, "", "403", "customer c1"},
		{"capped", api.Grant{Scopes: scopes("tool:crm.read")}, "", "403", "escape"},
	} {
		_, err := s.createKey(test.by, api.KeyRequest{Grant: test.grant, TTL: test.ttl}, credentials{}, now)
		expect(t, test, err, test.status, test.cause)
	}

	child := testbed.Must(s.createKey("admin", api.KeyRequest{Grant: api.Grant{Scopes: scopes("admin:keys")}}, credentials{}, now))
	if child.Tenant != "acme" || child.ExpiresAt != now.Add(24*time.Hour) || s.Key("bot").ExpiresAt != now.Add(2*time.Hour) {
		t.Errorf("a key is not confined to its creator's tenant and life, or its role's: %+v", child)
	}
	_, err := s.createKey("admin", api.KeyRequest{Grant: api.Grant{Role: "bot"}}, credentials{}, now.Add(24*time.Hour))
	expect(t, "an expired key", err, "401", "")
}

func TestATenantsKeySeesAndTouchesOnlyThatTenant(t *testing.T) {
	s := testState(t)
	if keys := testbed.Must(s.listKeys("admin", commands.KeyFilter{Page: commands.Page{Limit: 10}}, now)).Items; len(keys) != 2 {
		t.Errorf("it lists %+v", keys)
	}
	for _, id := range []string{"bot", "root", "nonesuch"} {
		_, _, err := s.revokeKey("admin", catalog.Revocation{KeyID: id}, now)
		expect(t, id, err, "404", "")
	}
	for target, want := range map[api.FreezeTarget]string{
		{All: true}: "403", {Tenant: "globex"}: "403", {KeyID: "bot"}: "422", {Tool: "crm.raed"}: "422", {}: "422", {Tool: "crm.read"}: "ok",
	} {
		set, err := s.freeze("admin", api.FreezeRequest{FreezeTarget: target, Reason: "r"}, now)
		expect(t, target, err, want, "")
		if err == nil && set.Tenant != "acme" {
			t.Errorf("its freeze reaches past its tenant: %+v", set)
		}
	}
	set := testbed.Must(s.freeze("root", api.FreezeRequest{FreezeTarget: api.FreezeTarget{Tenant: "acme"}, Reason: "unpaid"}, now))
	s.record(t, set)
	_, _, err := s.unfreeze("admin", set.FreezeID, now)
	expect(t, "lifting the platform's freeze", err, "403", "")
}

func TestApply(t *testing.T) {
	s := testState(t)
	version := s.Version
	if applied := testbed.Must(s.tryApply(t, "editor", file("# A comment\n"+testPolicy))); len(applied.Changes) != 0 || s.Version != version {
		t.Errorf("the same policy makes a version: %+v", applied)
	}

	next := strings.NewReplacer("globex", "initech", "2h", "1h").Replace(testPolicy)
	dry := testbed.Must(s.tryApply(t, "editor", commands.PolicyChange{PolicyText: commands.PolicyText{Source: []byte(next)}, DryRun: true}))
	want := `[{added tenants initech []} {removed tenants globex []} {changed roles bot [{max_key_ttl "2h" "1h"}]}]`
	got := fmt.Sprintf("%s", dry.Changes)
	if got != want || s.Version != version || !strings.Contains(dry.Warnings[0], "tenant globex is removed") {
		t.Errorf("a dry run gives %s and %q", got, dry.Warnings)
	}

	seen := s.PolicyVersion // keys have been created since, which is no conflict
	for _, want := range []string{"ok", "412"} {
		_, err := s.tryApply(t, "editor", commands.PolicyChange{PolicyText: commands.PolicyText{Source: []byte(next)}, IfVersion: &seen})
		expect(t, "If-Match", err, want, "")
	}
	_, err := s.tryApply(t, "editor", file(strings.Replace(next, "[tool:crm.read]", "[admin:keys]", 1)))
	expect(t, "a role gains a scope that the editor lacks", err, "403", "admin:keys")
}

func TestALargePolicyIsSplitBetweenCharacters(t *testing.T) {
	s, text := testState(t), "version: 1\napprovers:\n"
	for n := range 6000 {
		text += fmt.Sprintf("  - user: %s%d\n", strings.Repeat("語", 35), n)
	}
	caused, _, err := s.apply("root", testbed.Must(parseProposal(file(text), nil)), now)
	log := testbed.NewLog()
	for _, data := range caused {
		err = errors.Join(err, log.Append(events.Registry, data).Each(s.Apply))
	}
	if err != nil || len(caused) < 4 || len(s.Policy.Document.Approvers) != 6000 {
		t.Errorf("%d events give %d approvers (%v)", len(caused), len(s.Policy.Document.Approvers), err)
	}
}

func TestANewRootKeyEndsTheOldOne(t *testing.T) {
	s := testState(t)
	if again := testbed.Must(s.adoptRoot(credentials{"unused", "root"}, now)); again != nil {
		t.Errorf("a restart causes %+v", again)
	}
	s.record(t, testbed.Must(s.adoptRoot(credentials{"root2", "root2"}, now))...)
	_, old := s.ActiveKey("root", now)
	_, back := s.adoptRoot(credentials{"root3", "root"}, now)
	_, agent := s.adoptRoot(credentials{"root3", "bot"}, now)
	if old == nil || back == nil || agent == nil {
		t.Errorf("old root: %v; taken back: %v; an agent's key as root: %v", old, back, agent)
	}
}

func TestOneTenantsFreezeDoesNotVoidAnothersJudgements(t *testing.T) {
	s := testState(t)
	judged := &events.Call{CallRef: events.CallRef{IntentKey: events.IntentKey{KeyID: "bot"}}, RegistryVersion: s.Version}
	for _, by := range []string{"admin", "root"} {
		set := testbed.Must(s.freeze(by, api.FreezeRequest{FreezeTarget: api.FreezeTarget{Tool: "crm.read"}, Reason: "r"}, now))
		s.record(t, set)
		lifted, _, err := s.unfreeze(by, set.FreezeID, now)
		expect(t, by, err, "ok", "")
		s.record(t, lifted...)
		if voided := s.Voids(judged); voided != (by == "root") {
			t.Errorf("the freeze of %s voids a judgement in globex: %t", by, voided)
		}
	}
}
