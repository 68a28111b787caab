package registry

import (
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestApplyWarnsOfRulesOnAssertedNames(t *testing.T) {
	const base = `
version: 1
tenants: [{tenant_id: acme}]
roles:
  - {name: bot, scopes: [tool:t]}
  - {name: backend, scopes: [tool:t, assert:user]}
  - {name: buyer, scopes: [spend:request]}
  - {name: operator, scopes: [admin:audit]}
approvers: [{user: ann}]
tools: [{tool_id: t, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, summary: s, TOOL}]
`
	const provider = "identity_providers: [{name: idp, issuer: 'https://idp.example', audience: remit, rules: "
	for _, test := range []struct {
		tool, more string
		key        api.Grant
		want       string
	}{
		{"enabled: true", "limits: [{name: l, per: [run], max_calls: 1}]", api.Grant{}, ""},
		{
			"allowed_users: [ann]", "", api.Grant{},
			"line 10: role bot: the allowed_users of t counts a call's user only if its key states one (--user) or has the scope assert:user",
		},
		{"allowed_users: [ann]", "", api.Grant{Role: "bot", User: "ann"}, ""},
		{"allowed_users: [ann]", "", api.Grant{Role: "bot", Scopes: scopes("assert:user")}, ""},
		{"allowed_users: [ann]", "", api.Grant{Role: "bot", Agent: "a"}, "line 10: role bot: the allowed_users"},
		{"allowed_agents: [a]", "", api.Grant{Scopes: scopes("tool:*")}, "line 10: role bot, key k: the allowed_agents of t counts a call's agent"},
		{`conditions: [{require: 'arguments.owner == user'}]`, "", api.Grant{}, "line 10: role bot: a condition of t counts a call's user"},
		{`conditions: [{require: 'arguments.user == "u"'}]`, "", api.Grant{}, ""},
		{
			"enabled: true", "limits: [{name: l, per: [customer], window: day, max_calls: 1}]", api.Grant{},
			"line 11: role bot: the limit l counts a call's customer",
		},
		{
			"enabled: true", "limits: [{name: l, match: {user: ann}, per: [tenant], window: day, max_calls: 1}]", api.Grant{},
			"line 11: role bot: the limit l matches one user, so a call avoids it by naming another or none",
		},
		{"enabled: true", "limits: [{name: l, match: {user: ann}, per: [tenant], window: day, max_calls: 1}]", api.Grant{Role: "bot", User: "bob"}, ""},
		{"allowed_users: [ann]", provider + "[{group: g, tenant: acme, role: bot}]}]", api.Grant{}, ""},
		{
			"allowed_users: [ann]", provider + `[{when: 'claims.sub == "a"', tenant: acme, role: bot, agent: a}]}]`,
			api.Grant{Role: "bot", User: "ann"}, "line 10: role bot: the allowed_users",
		},
		{"enabled: true", "limits: [{name: l, except_roles: [bot], per: [workspace], window: day, max_calls: 1}]", api.Grant{}, ""},
		{
			"approval_policy: default", "approval_policies: [{name: default, approvers: [ann], when: 'agent.id != \"a\"'}]", api.Grant{},
			"line 11: role bot: the approval policy default counts a call's agent",
		},
		{
			"enabled: true", "approval_policies: [{name: default, approvers: [requester]}]", api.Grant{},
			"line 11: role buyer: the approval policy default counts a call's user",
		},
	} {
		s, text := newState(), strings.Replace(base, "TOOL", test.tool, 1)+test.more
		s.record(t, testbed.Must(s.adoptRoot(credentials{"root", "root"}, now))...)
		testbed.Must(s.tryApply(t, "root", file(text)))
		test.key.Tenant = "acme"
		if test.key.Role != "" || test.key.Scopes != nil {
			s.record(t, testbed.Must(s.createKey("root", api.KeyRequest{Grant: test.key}, credentials{"k", "k"}, now)))
		}
		got := s.warnOfAssertedNames(testbed.Must(policyfile.Read([]byte(text))), now)
		if len(got) != min(len(test.want), 1) || !strings.HasPrefix(strings.Join(got, ""), test.want) {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
