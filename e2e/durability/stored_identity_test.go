package durability_test

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// identityEntries takes the company's issuer, and the mail server's address and issuer.
const identityEntries = `
identity_providers:
  - name: company
    issuer: %s
    audience: remit
    key_ttl: 10s
    rules:
      - {when: 'claims.sub == "pod"', tenant: acme, scopes: [tool:note], agent: pod}
      - {group: staff, tenant: acme, scopes: [tool:note]}
      - {group: platform, scopes: [admin:policy]}
mcp_servers: [{server_id: mail, owner_team: t, auth: oauth_user, url: %q, oauth_issuer: %q}]
`

// actAsIdentities has a workload call for a person, and an operator sign in and connect an account. It ends all of their
// keys, whose status would otherwise change with time.
func (s *scenario) actAsIdentities() {
	ctx := s.T.Context()
	public := s.StableURL()
	company := testkit.StartProvider(s.T, testkit.ProviderOptions{RedirectURLs: testkit.RedirectURLs(public)})
	company.SetAccount("pat", testkit.Account{Email: "pat@example.com", Groups: []string{"staff"}})
	company.SetAccount("olga", testkit.Account{Email: "olga@example.com", Groups: []string{"platform"}})
	mail := testkit.StartMailServer(s.T)
	s.Env = append(s.Env, company.Settings(public)...)
	s.Restart()
	s.EditPolicy("\ntools:\n", fmt.Sprintf(identityEntries, company.URL, mail.URL, mail.Provider.URL)+"tools:\n")

	form := url.Values{
		"grant_type":    {api.GrantTokenExchange},
		"subject_token": {company.PersonToken("pat", "remit", time.Hour)}, "subject_token_type": {api.TokenTypeJWT},
		"actor_token": {company.WorkloadToken("pod", "remit", time.Hour, nil)}, "actor_token_type": {api.TokenTypeJWT},
	}
	_, body := s.Send("", "POST /oauth/token", form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
	forPat := &api.NewKey{Secret: testkit.Decode[api.AccessToken](body).AccessToken}
	s.expectVerdict(forPat, testkit.Intent("for-pat", "identified", "note"), "allow")
	testbed.Must(s.As(forPat).Complete(ctx, "for-pat", api.Completion{Outcome: api.OutcomeSuccess}))

	s.CLI("key", "create", "--sign-in", "--tenant", "acme", "--user", "pat@example.com", "--scope", "admin:freeze")
	company.Login(testkit.NewBrowser("").HTTP, public+"/console/oidc", "pat")

	cli := oauth2.Config{ClientID: "remit-cli", RedirectURL: "http://127.0.0.1:1/callback", Endpoint: oauth2.Endpoint{
		AuthURL: public + "/oauth/authorize", TokenURL: public + "/oauth/token", AuthStyle: oauth2.AuthStyleInParams,
	}}
	verifier := oauth2.GenerateVerifier()
	code := company.Consent(testkit.NewBrowser("").HTTP, cli.AuthCodeURL("s", oauth2.S256ChallengeOption(verifier)), "olga").Query().Get("code")
	token := testbed.Must(cli.Exchange(ctx, code, oauth2.VerifierOption(verifier)))
	review := func() error {
		token = testbed.Must(cli.TokenSource(ctx, &oauth2.Token{RefreshToken: token.RefreshToken}).Token())
		_, err := client.New(s.URL, token.AccessToken).ReviewMCPServer(ctx, "mail", "")
		return err
	}
	mail.Connect(s.T, company, testkit.ConnectLink.FindString(fmt.Sprint(review())), "olga")
	testbed.Check(s.T, review())
	mail.Expire("olga-mail")
	testbed.Check(s.T, review())
	s.Send("", "POST /oauth/revoke", "client_id=remit-cli&token="+token.RefreshToken, "Content-Type", "application/x-www-form-urlencoded")

	s.CLI("key", "revoke", "--user", "pat@example.com")
	s.CLI("key", "revoke", "--user", "olga@example.com")
	s.awaitEvents("key.claimed", "session.ended", "connection.refreshed", "connection.destroyed", "key.forgotten")
	s.Policy = strings.NewReplacer(company.URL, unreachableURL, mail.URL, unreachableURL, mail.Provider.URL, unreachableURL).Replace(s.Policy)
}
