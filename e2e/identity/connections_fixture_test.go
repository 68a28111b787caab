package identity_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// connectionsPolicy trusts the issuer COMPANY. It ends with its list of MCP servers.
const connectionsPolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles: [{name: staff, scopes: ["tool:*", delegate]}]
identity_providers:
  - {name: company, issuer: COMPANY, audience: remit, rules: [{group: staff, tenant: acme, role: staff}]}
approvers: [{user: boss}]
approval_policies: [{name: default, approvers: [boss]}]
mcp_servers:
`

// connectionsFixture is a server at which people sign in with a real provider.
type connectionsFixture struct {
	*testkit.Server
	company   *testkit.Provider
	publicURL string
	policy    string
}

func startConnections(t *testing.T, env ...string) *connectionsFixture {
	f := &connectionsFixture{Server: testkit.NewServer(t, append(env, testkit.NoEngine)...)}
	f.publicURL = f.StableURL()
	f.company = testkit.StartProvider(t, testkit.ProviderOptions{RedirectURLs: testkit.RedirectURLs(f.publicURL)})
	f.Env = append(f.Env, f.company.Settings(f.publicURL)...)
	f.Restart()
	f.policy = strings.Replace(connectionsPolicy, "COMPANY", f.company.URL, 1)
	return f
}

// hire gives a person an account at the company, and returns a key for which the provider has verified them.
func (f *connectionsFixture) hire(name string) *api.NewKey {
	f.company.SetAccount(name, testkit.Account{Email: name + "@example.com", Groups: []string{"staff"}})
	form := url.Values{
		"grant_type": {api.GrantTokenExchange}, "subject_token_type": {api.TokenTypeJWT},
		"subject_token": {f.company.PersonToken(name, "remit", time.Hour)},
	}
	_, body := f.Send("", "POST /oauth/token", form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
	return &api.NewKey{Secret: testkit.Decode[api.AccessToken](body).AccessToken}
}

func (f *connectionsFixture) callTool(key *api.NewKey, tool string, headers ...string) string {
	return f.CallMCP(key, "tools/call", tool, fmt.Sprintf(`"name":%q,"arguments":{}`, tool), headers...)
}

// linkFor calls a tool for a person who is not connected, and returns the link in the answer.
func (f *connectionsFixture) linkFor(t *testing.T, key *api.NewKey) string {
	t.Helper()
	answer := f.callTool(key, "mail__read")
	testkit.Contains(t, answer, `"isError":true`, `"reason":"connection_required"`, `"connect_url":"`+f.publicURL)
	return testkit.ConnectLink.FindString(answer)
}

// hireConnected returns the key of a new person who has connected their account, and has made one call with it.
func (f *connectionsFixture) hireConnected(t *testing.T, mail *testkit.MailServer, name string) *api.NewKey {
	t.Helper()
	key := f.hire(name)
	mail.Connect(t, f.company, f.linkFor(t, key), name)
	testkit.Contains(t, f.callTool(key, "mail__read"), "mailbox of "+name+"-mail")
	return key
}

func (f *connectionsFixture) connectionsOf(key *api.NewKey) []api.Connection {
	return testbed.Must(f.As(key).Connections(f.T.Context(), "", client.Page{})).Items
}
