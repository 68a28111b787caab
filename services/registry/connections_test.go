package registry

import (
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

const connectionsPolicy = testPolicy + `
mcp_servers:
  - {server_id: mail, owner_team: t, auth: oauth_user, url: "https://mail.example/mcp", oauth_issuer: "https://id.example", credential: mail}
`

var annAtCompany = api.Subject{Issuer: "https://company.example", ID: "1"}

// connectedState has the connection "verified", of a person, and "stated", of the key ann.
func connectedState(t *testing.T) *state {
	s := testState(t)
	testbed.Must(s.tryApply(t, "root", file(connectionsPolicy)))
	for id, grant := range map[string]api.Grant{
		"ann":    {Tenant: "acme", User: "ann", Role: "bot"},
		"ann2":   {Tenant: "acme", User: "ann", Role: "bot"},
		"other":  {Tenant: "globex", Scopes: scopes("admin:keys admin:payloads")},
		"eraser": {Scopes: scopes("admin:payloads")},
	} {
		s.record(t, testbed.Must(s.createKey("root", api.KeyRequest{Grant: grant}, credentials{id, id}, now)))
	}
	s.connect(t, "verified", api.ConnectionHolder{ServerID: "mail", Tenant: "acme", User: "ann", Person: annAtCompany})
	s.connect(t, "stated", api.ConnectionHolder{ServerID: "mail", Tenant: "acme", User: "ann", KeyID: "ann"})
	return s
}

func (s *state) connect(t *testing.T, id string, holder api.ConnectionHolder) {
	asked := &commands.ConnectionOpening{ConnectionID: id, Holder: holder, ConnectedBy: annAtCompany, Target: s.Policy.ConnectionTarget("mail")}
	opened := testbed.Must(s.openConnection(asked, now))
	opened.TokensRef = "1"
	s.record(t, opened)
}

func TestAccessListsConnectedAccountsUntilTheirUserIsRevoked(t *testing.T) {
	s := connectedState(t)
	connected := func() string {
		return fmt.Sprint(testbed.Must(s.askAccess("root", commands.AccessQuestion{User: "ann"})).Person.Connections)
	}
	expectLines(t, []string{connected()}, "[{acme mail}]")
	s.record(t, &events.UserRevoked{Revision: s.revision(events.Actor{}), User: "ann"})
	expectLines(t, []string{connected()}, "[]")

	late := &commands.ConnectionOpening{
		Holder:      api.ConnectionHolder{ServerID: "mail", Tenant: "acme", User: "ann", Person: annAtCompany},
		ConnectedBy: annAtCompany, SignedInAt: now.Add(-time.Minute), Target: s.Policy.ConnectionTarget("mail"),
	}
	if _, err := s.openConnection(late, now); !strings.Contains(fmt.Sprint(err), "revoked since") {
		t.Errorf("finishing a connection after the revocation: %v", err)
	}
}

func TestWhatClosesAConnection(t *testing.T) {
	edit := func(old, replacement string) func(*state) {
		return func(s *state) {
			testbed.Must(s.tryApply(t, "root", file(strings.Replace(connectionsPolicy, old, replacement, 1))))
			testbed.Must(s.tryApply(t, "root", file(connectionsPolicy)))
		}
	}
	erase := func(keyID string, erasure api.Erasure) func(*state) {
		return func(s *state) { s.record(t, testbed.Must(s.eraseConnections(keyID, erasure, now))...) }
	}
	recovery := func(logIsWhole bool) func(*state) {
		return func(s *state) {
			s.record(t, &events.LogRecovered{Revision: s.revision(events.Actor{}), LogIsWhole: logIsWhole})
		}
	}
	const byPolicy = "policy_changed policy_changed"
	for name, test := range map[string]struct {
		change func(*state)
		// want has the causes of the connections verified and stated.
		want string
	}{
		"another owner":    {edit("mail, owner_team: t", "mail, owner_team: u"), " "},
		"another path":     {edit("/mcp", "/v2"), byPolicy},
		"another issuer":   {edit("id.example", "id2.example"), byPolicy},
		"other scopes":     {edit("credential: mail", "credential: mail, oauth_scopes: [all]"), byPolicy},
		"another server":   {edit("server_id: mail", "server_id: post"), byPolicy},
		"no tenant":        {edit("{tenant_id: acme}, ", ""), byPolicy},
		"erasing the user": {erase("eraser", api.Erasure{Tenant: "acme", User: "ann"}), "erased erased"},
		"erasing a tenant": {erase("eraser", api.Erasure{Tenant: "acme"}), "erased erased"},
		"erasing a run":    {erase("eraser", api.Erasure{Tenant: "acme", RunID: "r"}), " "},
		"erasing abroad":   {erase("other", api.Erasure{User: "ann"}), " "},
		"a lost log":       {recovery(false), "recovered recovered"},
		"a whole log":      {recovery(true), " "},
		"revoking the key": {func(s *state) { s.record(t, &events.KeyRevoked{Revision: s.revision(events.Actor{}), KeyID: "ann"}) }, " key_ended"},
		"revoking the user": {
			func(s *state) { s.record(t, &events.UserRevoked{Revision: s.revision(events.Actor{}), User: "ann"}) }, "user_revoked user_revoked",
		},
		"connecting again": {func(s *state) { s.connect(t, "new", s.Connection("verified").ConnectionHolder) }, "replaced "},
	} {
		s := connectedState(t)
		test.change(s)
		got := string(s.ClosingCause(s.Connection("verified"), now) + " " + s.ClosingCause(s.Connection("stated"), now))
		recorded, closed := s.toDestroy(commands.ClosedFilter{}, now)
		s.record(t, recorded...)
		again, _ := s.toDestroy(commands.ClosedFilter{}, now)
		if got != test.want || len(closed) != len(strings.Fields(got)) || s.HasClosedConnections() != (got != " ") || len(again) > 0 {
			t.Errorf("%s: got %q and %d to destroy, want %q", name, got, len(closed), test.want)
		}
	}
	if _, closed := connectedState(t).toDestroy(commands.ClosedFilter{}, now.Add(catalog.ConnectionLifetime)); len(closed) != 2 {
		t.Errorf("%d connections have expired", len(closed))
	}
}

func TestOnlyTheRootKeySaysWherePeoplesTokensGo(t *testing.T) {
	s := connectedState(t)
	for _, test := range [][3]string{
		{"mail.example", "evil.example", "users of mail tokens_sent_to https://evil.example"},
		{"id.example", "evil.example", "REMIT_SECRET_MAIL gets_tokens_at https://evil.example"},
		{"credential: mail", `token_url: "https://evil.example/t"`, "users of mail gets_tokens_at https://evil.example"},
		{`oauth_user, url: "https://mail.example/mcp", oauth_issuer: "https://id.example"`, `bearer, url: "https://mail.example/mcp"`, "sent_to"},
		{"https://mail", "http://mail", "422"},
		{"credential: mail", "credential: mail, credential_per_tenant: true", "422"},
	} {
		parsed, err := parseProposal(file(strings.Replace(connectionsPolicy, test[0], test[1], 1)), func(string) bool { return true })
		if err == nil {
			_, _, err = s.apply("editor", parsed, now)
		}
		if !strings.Contains(outcome(err), test[2]) {
			t.Errorf("%s: %s", test[1], outcome(err))
		}
	}
}

func TestWhoMayDisconnect(t *testing.T) {
	s := connectedState(t)
	for test, want := range map[[2]string]string{
		{"ann", "stated"}: "ok", {"admin", "verified"}: "ok", {"root", "stated"}: "ok",
		{"ann", "verified"}: "404", {"ann2", "stated"}: "404", {"other", "stated"}: "404", {"editor", "stated"}: "404",
	} {
		if _, _, err := s.disconnect(test[0], test[1], now); !strings.HasPrefix(outcome(err), want) {
			t.Errorf("%v: %s", test, outcome(err))
		}
	}
}

func TestOneGatewayAtATimeRefreshes(t *testing.T) {
	s := connectedState(t)
	query := func(claimID, ref string) commands.TokensQuery {
		return commands.TokensQuery{ConnectionID: "verified", ClaimID: claimID, Ref: ref}
	}
	claim := func(claimID, ref string, after time.Duration, want string) {
		t.Helper()
		caused, found, err := s.claimTokens(query(claimID, ref), now.Add(after))
		s.record(t, caused...)
		if got := found.ClaimID + "@" + found.TokensRef; got != want || err != nil {
			t.Errorf("%s claims %s: got %s and %v, want %s", claimID, ref, got, err, want)
		}
	}
	end := func(claimID, ref, newRef string, refused bool) {
		s.record(t, testbed.Must(s.endRefresh(&commands.RefreshOutcome{TokensQuery: query(claimID, ref), Refused: refused}, newRef, now))...)
	}
	claim("a", "1", 0, "a@1")
	claim("b", "1", 0, "a@1")
	end("b", "1", "", false) // Another gateway cannot end the claim.
	claim("a", "1", 0, "a@1")
	end("a", "1", "", false)
	claim("b", "1", 0, "b@1")
	claim("c", "1", catalog.ClaimLifetime, "c@1")
	end("b", "1", "2", false) // Tokens that come late are kept,
	end("c", "1", "", true)   // and a refusal of those that they replaced closes nothing.
	claim("d", "1", 0, "@2")
	end("d", "2", "", true)
	if _, _, err := s.claimTokens(query("", ""), now); !strings.HasPrefix(outcome(err), "404") {
		t.Errorf("after a refusal: %s", outcome(err))
	}
}
