package registry

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const accessPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles:
  - {name: bot, scopes: [tool:search, tool:refund, model:chat, delegate]}
  - {name: staff, scopes: [tool:search, tool:refund_requires_approval, approval:decide]}
identity_providers:
  - name: idp
    issuer: https://idp.example
    audience: remit
    rules:
      - {when: 'claims.sub == "bot"', tenant: acme, role: bot, agent: helper}
      - {group: staff, tenant: acme, role: staff}
approvers: [{user: ann, slack_user_id: U1}, {user: gus}]
approval_policies:
  - {name: default, approvers: [ann]}
  - {name: team, approvers: ["group:staff", requester]}
  - {name: theirs, approvers: [gus]}
limits: [{name: anns, match: {user: ann}, per: [tenant], window: day, max_calls: 5}]
models: [{model_id: small, api: openai, max_output_tokens: 10, usd_per_million: {input: 1, output: 2}}]
tools:
  - &tool {tool_id: search, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, summary: s}
  - {<<: *tool, tool_id: refund, allowed_users: [ann], conditions: [{require: arguments.amount < 100}]}
  - {<<: *tool, tool_id: secret, allowed_tenants: [globex], approval_policy: theirs}
`

func accessState(t *testing.T) *state {
	s := newState()
	s.record(t, testbed.Must(s.adoptRoot(credentials{"root", "root"}, now))...)
	testbed.Must(s.tryApply(t, "root", file(accessPolicy)))
	for _, key := range []struct {
		id    string
		grant api.Grant
	}{
		{"anns", api.Grant{Tenant: "acme", Role: "bot", User: "ann"}},
		{"bobs", api.Grant{Tenant: "acme", Role: "bot", User: "bob"}},
		{"nameless", api.Grant{Tenant: "acme", Role: "bot"}},
		{"backend", api.Grant{Tenant: "acme", Role: "bot", Scopes: scopes("assert:user")}},
		{"foreign", api.Grant{Tenant: "globex", Role: "bot", User: "ann"}},
		{"auditor", api.Grant{Tenant: "acme", Scopes: scopes("admin:audit")}},
		{"agent", api.Grant{Tenant: "acme", Agent: "a", Scopes: scopes("admin:audit")}},
		{"admin", api.Grant{Tenant: "acme", User: "ann", Scopes: scopes("admin:keys tool:search")}},
	} {
		s.record(t, testbed.Must(s.createKey("root", api.KeyRequest{Grant: key.grant}, credentials{key.id, key.id}, now)))
	}
	return s
}

func (s *state) askAccess(keyID string, asked commands.AccessQuestion) (api.Access, error) {
	request, err := s.prepareAccess(keyID, asked, now)
	if err != nil {
		return api.Access{}, err
	}
	return request.answer()
}

// allPaths follows an answer's pages to the end.
func (s *state) allPaths(keyID string, asked commands.AccessQuestion, pageSize int) (paths []api.AccessPath) {
	asked.Limit = pageSize
	for {
		page := testbed.Must(s.askAccess(keyID, asked))
		paths = append(paths, page.Items...)
		if page.NextCursor == nil {
			return paths
		}
		asked.Cursor = *page.NextCursor
	}
}

func expectLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestWhoCouldCallATool(t *testing.T) {
	var got []string
	for _, path := range accessState(t).allPaths("auditor", commands.AccessQuestion{Tool: "refund"}, 100) {
		got = append(got, fmt.Sprint(path.Kind, " ", path.Roles(), " ", path.Origin(), " ", path.Reach.Result, path.Reach.Needs))
		if path.Tenant != "acme" || !slices.Equal(path.Reach.Conditions, []string{"arguments.amount < 100"}) {
			t.Errorf("%+v has the wrong tenant or conditions", path)
		}
	}
	expectLines(t, got,
		"role bot  allowed[a user among allowed_users]",
		"role staff  needs_approval[a user among allowed_users]",
		"identity_rule staff idp.rules[1] needs_approval[a user among allowed_users]",
		"rule_for_person bot for staff idp.rules[0] for idp.rules[1] needs_approval[a user among allowed_users]",
		"key bot anns allowed[]",
		"key bot backend allowed[a user among allowed_users]",
	)
}

func TestWhatCouldBeDoneInAName(t *testing.T) {
	s := accessState(t)
	var got []string
	for _, path := range s.allPaths("auditor", commands.AccessQuestion{User: "ann"}, 100) {
		var ids []string
		for _, reached := range slices.Concat(path.Tools, path.Models) {
			ids = append(ids, reached.ID)
		}
		got = append(got, fmt.Sprint(path.Kind, " ", path.Origin(), " ", path.Provenance.User.How, ids, path.Scopes, path.Approves, path.Confirms))
	}
	expectLines(t, got,
		"identity_rule idp.rules[1] verified[search refund] [approval:decide] [default team] [team]",
		"identity_rule idp.rules[0] asserted[search small] [delegate] [] []",
		"rule_for_person idp.rules[0] for idp.rules[1] verified[search refund] [] [] []",
		"key anns stated[search refund small] [delegate] [] []",
		"key nameless asserted[search small] [delegate] [] []",
		"key backend relayed[search refund small] [assert:user delegate] [] []",
		"key admin stated[search] [admin:keys] [] []",
		"key_creator admin stated[] [admin:keys tool:search] [] []",
	)

	for _, test := range []struct{ by, user, want string }{
		{"auditor", "ann", "[default] U1"}, {"root", "gus", "[theirs] "}, {"auditor", "gus", "[] "},
	} {
		person := testbed.Must(s.askAccess(test.by, commands.AccessQuestion{User: test.user, Page: commands.Page{Limit: 1}})).Person
		expectLines(t, []string{fmt.Sprint(person.Approves, " ", person.SlackUserID)}, test.want)
	}
}

func TestAccessCoversAnyLetterCaseAndAnyGroup(t *testing.T) {
	s := accessState(t)
	changes := strings.NewReplacer("user: ann", "user: ann@x.example", "[ann]", "[ann@x.example]", "group:staff", "group:finance")
	testbed.Must(s.tryApply(t, "root", file(changes.Replace(accessPolicy))))
	answer := testbed.Must(s.askAccess("auditor", commands.AccessQuestion{User: "Ann@X.example", Page: commands.Page{Limit: 1}}))
	byRule := answer.Items[0]
	expectLines(t, []string{fmt.Sprint(len(byRule.Tools), byRule.Approves, answer.Person.Approves, answer.Person.SlackUserID)},
		"2 [default team] [default]U1")
}

func TestWhoMayAskAboutAccess(t *testing.T) {
	s := accessState(t)
	for _, test := range []struct{ by, tool, user, tenant, cursor, status, cause string }{
		{by: "admin", tool: "search", status: "403", cause: "admin:audit"},
		{by: "agent", tool: "search", status: "403", cause: "an agent's key"},
		{by: "auditor", status: "422", cause: "either a tool or a user"},
		{by: "auditor", tool: "search", user: "ann", status: "422", cause: "either a tool or a user"},
		{by: "auditor", user: "a\nb", status: "422", cause: "user"},
		{by: "auditor", tool: "search", tenant: "globex", status: "404", cause: "no such tenant"},
		{by: "root", tool: "search", tenant: "initech", status: "404", cause: "no such tenant"},
		{by: "auditor", tool: "search", cursor: "?", status: "422", cause: "cursor"},
		{by: "auditor", tool: "serch", status: "404", cause: "did you mean search?"},
		{by: "root", tool: "secrt", status: "404", cause: "did you mean secret?"},
		{by: "auditor", tool: "secrt", status: "404", cause: "secrt; remit policy shows"},
		{by: "auditor", tool: "secret", status: "404", cause: "secret; remit policy shows"},
		{by: "root", tool: "secret", tenant: "acme", status: "ok"},
	} {
		page := commands.Page{Limit: 10, Tenant: test.tenant, Cursor: test.cursor}
		_, err := s.askAccess(test.by, commands.AccessQuestion{Page: page, Tool: test.tool, User: test.user})
		expect(t, test, err, test.status, test.cause)
	}
}

func TestPagesOfAccessJoinUp(t *testing.T) {
	s := accessState(t)
	for _, asked := range []commands.AccessQuestion{{Tool: "search"}, {User: "ann"}} {
		whole := s.allPaths("root", asked, 100)
		for size := 1; size <= 3; size++ {
			if paged := s.allPaths("root", asked, size); len(whole) < 9 || !reflect.DeepEqual(paged, whole) {
				t.Errorf("%+v: pages of %d have %d paths, and one page has %d", asked, size, len(paged), len(whole))
			}
		}
	}

	asked := commands.AccessQuestion{Tool: "search", Page: commands.Page{Limit: 1}}
	asked.Cursor = *testbed.Must(s.askAccess("root", asked)).NextCursor
	testbed.Must(s.tryApply(t, "root", file(strings.Replace(accessPolicy, "max_calls: 5", "max_calls: 6", 1))))
	_, err := s.askAccess("root", asked)
	expect(t, "a cursor from an earlier policy", err, "409", "start again")
}

func TestAPageOfAccessEndsEarlyAmongManyKeys(t *testing.T) {
	s := accessState(t)
	for i := range maxKeysPerAccessPage + 10 {
		id := fmt.Sprint("k", i)
		grant := api.Grant{Tenant: "acme", Role: "bot", User: "bob"}
		if i == maxKeysPerAccessPage+9 {
			grant.User = "ann"
		}
		s.record(t, testbed.Must(s.createKey("root", api.KeyRequest{Grant: grant}, credentials{id, id}, now)))
	}
	for _, asked := range []commands.AccessQuestion{{Tool: "refund"}, {User: "ann"}} {
		asked.Limit = api.MaxPageSize
		if first := testbed.Must(s.askAccess("auditor", asked)); first.NextCursor == nil || len(first.Items) > 10 {
			t.Errorf("%+v: the first page has %d paths, and the cursor %v", asked, len(first.Items), first.NextCursor)
		}
		all := s.allPaths("auditor", asked, api.MaxPageSize)
		expectLines(t, []string{all[len(all)-1].KeyID}, fmt.Sprint("k", maxKeysPerAccessPage+9))
	}
}

func TestAKeyCannotCreateOneThatEscapesALimitOnItsUser(t *testing.T) {
	s := accessState(t)
	for _, test := range []struct{ user, scopes, status string }{
		{"ann", "tool:search", "ok"}, {"bob", "tool:search", "403"}, {"", "tool:search", "403"}, {"bob", "admin:keys", "ok"},
	} {
		_, err := s.createKey("admin", api.KeyRequest{Grant: api.Grant{User: test.user, Scopes: scopes(test.scopes)}}, credentials{}, now)
		expect(t, test, err, test.status, map[string]string{"403": "escape the limit anns"}[test.status])
	}
}
