package identity_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const mailTools = `tools:
  - &tool {tool_id: mail.read, mcp_server: mail, schema_hash: %q, risk_tier: read_only, cost_per_call_usd: 0.01}
  - {<<: *tool, tool_id: mail.send, schema_hash: %q, risk_tier: irreversible_write, summary: Send}
`

func TestEachPersonCallsAnMCPServerWithTheirOwnAccount(t *testing.T) {
	testbed.OnlyWithAll(t, "runs real identity providers")
	t.Parallel()
	mail := testkit.StartMailServer(t)
	f := startConnections(t)
	ctx := t.Context()
	f.policy += fmt.Sprintf("  - {server_id: mail, owner_team: it, auth: oauth_user, url: %q, oauth_issuer: %q}\n", mail.URL, mail.Provider.URL)
	f.Apply(f.policy)

	// An operator reviews the server with their own account, and pins its tools.
	testkit.Contains(t, f.CLIError("mcp", "review", "mail"), "a review uses your own account")
	f.company.SetAccount("olga", testkit.Account{Email: "olga@example.com"})
	operator := f.CreateKey(api.Grant{User: "olga@example.com", Scopes: []string{"admin:policy"}})
	_, err := f.As(operator).ReviewMCPServer(ctx, "mail", "")
	mail.Connect(t, f.company, testkit.ConnectLink.FindString(fmt.Sprint(err)), "olga")
	review := testbed.Must(f.As(operator).ReviewMCPServer(ctx, "mail", ""))
	f.policy += fmt.Sprintf(mailTools, review.Items[0].SchemaHash, review.Items[1].SchemaHash)
	f.Apply(f.policy)
	ann, bob := f.hire("ann"), f.hire("bob")

	t.Run("before connecting, a person sees the tools, and gets a link before any approver is asked", func(t *testing.T) {
		testkit.Contains(t, f.CallMCP(ann, "tools/list", "", ""), "mail__read", "mail__send", "Uses your mailbox.")
		testkit.Contains(t, f.callTool(ann, "mail__send"), `"reason":"connection_required"`)
		_, approvals := f.Send(f.RootKey, "GET /v1/approvals", "")
		testkit.Contains(t, approvals, `"items":[]`)
		testkit.Equal(t, "the listed link", testbed.Must(f.As(ann).ConnectionLinks(ctx)).Items[0].URL, f.linkFor(t, ann))
	})

	t.Run("a link works only for its person, and a callback only in their browser", func(t *testing.T) {
		_, page := f.company.ConsentToConnect(testkit.NewBrowser("").HTTP, f.linkFor(t, ann), "bob")
		testkit.Contains(t, page, "This link is for someone else")
		f.company.SetAccount("namesake", testkit.Account{Email: "ann@example.com", Groups: []string{"staff"}})
		_, page = f.company.ConsentToConnect(testkit.NewBrowser("").HTTP, f.linkFor(t, ann), "namesake")
		testkit.Contains(t, page, "This link is for someone else")

		// Bob passes on the address at which he was to authorize, first to a browser that is idle, and then to one that is
		// in the middle of connecting.
		mail.Provider.SetAccount("ann-mail", testkit.Account{})
		forBob, _ := f.company.ConsentToConnect(testkit.NewBrowser("").HTTP, f.linkFor(t, bob), "bob")
		annsBrowser := testkit.NewBrowser("").HTTP
		_, page = mail.Provider.Login(annsBrowser, forBob, "ann-mail")
		testkit.Contains(t, page, "This browser is not connecting an account")
		f.company.ConsentToConnect(annsBrowser, f.linkFor(t, ann), "ann")
		_, page = mail.Provider.Login(annsBrowser, forBob, "ann-mail")
		testkit.Contains(t, page, "belongs to another attempt")
		testkit.Equal(t, "connections", len(f.connectionsOf(ann))+len(f.connectionsOf(bob)), 0)
	})

	t.Run("two people reach their own accounts, and never see a token", func(t *testing.T) {
		mail.Connect(t, f.company, f.linkFor(t, ann), "ann")
		mail.Connect(t, f.company, f.linkFor(t, bob), "bob")
		testkit.Contains(t, f.callTool(ann, "mail__read"), "mailbox of ann-mail, Bearer [redacted]")
		testkit.Contains(t, f.callTool(bob, "mail__read", "Remit-User", "bob@example.com"), "mailbox of bob-mail, Bearer [redacted]")
		testkit.Equal(t, "a token on disk", f.OnDisk(mail.TokenOf("ann-mail")) || strings.Contains(f.Output(), mail.TokenOf("ann-mail")), false)
		testkit.Equal(t, "registrations", mail.Provider.Counts().Registrations, 1)

		child := testbed.Must(f.As(ann).CreateDelegation(ctx, api.DelegationRequest{Agent: "helper"}))
		testkit.Contains(t, f.callTool(child, "mail__read"), "mailbox of ann-mail")
	})

	t.Run("a name that is asserted gets nothing, and one that a key states needs its own consent", func(t *testing.T) {
		bot := f.CreateKey(api.Grant{Tenant: "acme", Role: "staff"})
		testkit.Contains(t, f.callTool(bot, "mail__read", "Remit-User", "ann@example.com"), `"reason":"user_not_allowed"`)

		stated := f.CreateKey(api.Grant{Tenant: "acme", Role: "staff", User: "ann@example.com"})
		_, page := f.company.ConsentToConnect(testkit.NewBrowser("").HTTP, f.linkFor(t, stated), "bob")
		testkit.Contains(t, page, "This link is for someone else")
		mail.Connect(t, f.company, f.linkFor(t, stated), "ann")
		testkit.Contains(t, f.callTool(stated, "mail__read"), "mailbox of ann-mail")
		testkit.Equal(t, "what the person sees", len(f.connectionsOf(ann)), 2)
		testkit.Equal(t, "what the key sees", len(f.connectionsOf(stated)), 1)
		f.CLI("key", "revoke", stated.KeyID)
		testbed.Eventually(t, "its tokens are revoked", func() bool { return mail.IsRevoked("ann-mail") })
		testkit.Contains(t, f.callTool(ann, "mail__read"), "mailbox of ann-mail")
	})

	for _, revision := range []string{testkit.ModernMCP, testkit.LegacyMCP} {
		t.Run("a client of "+revision+" that opens links gets its result from the first call", func(t *testing.T) {
			name := "cleo" + revision
			key := f.hire(name)
			agent := mcp.NewClient(&mcp.Implementation{Name: "agent"}, &mcp.ClientOptions{
				Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: new(mcp.URLElicitationCapabilities)}},
				ElicitationHandler: func(_ context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					go mail.Connect(t, f.company, request.Params.URL, name)
					return &mcp.ElicitResult{Action: "accept"}, nil
				},
			})
			transport := &mcp.StreamableClientTransport{
				Endpoint: f.URL + "/mcp", HTTPClient: &http.Client{Transport: testkit.HeaderTransport{"Authorization", "Bearer " + key.Secret}},
			}
			session := testbed.Must(agent.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
			defer session.Close()
			result := testbed.Must(session.CallTool(ctx, &mcp.CallToolParams{Name: "mail__read"}))
			testkit.Contains(t, string(testbed.Must(result.Content[0].MarshalJSON())), "mailbox of "+name+"-mail")
		})
	}

	t.Run("an outage keeps the connection, racing calls refresh once, and a restart keeps the rotated token", func(t *testing.T) {
		mail.Provider.Stop()
		mail.Expire("bob-mail")
		testkit.Contains(t, f.callTool(bob, "mail__read"), `"reason":"undecidable"`)
		mail.Provider.Start()
		testbed.Eventually(t, "calls work again", func() bool {
			answers := make([]string, 8)
			testkit.Concurrently(len(answers), func(i int) { answers[i] = f.callTool(bob, "mail__read") })
			return strings.Count(strings.Join(answers, ""), "mailbox of bob-mail") == len(answers)
		})
		counts := mail.Provider.Counts()
		testkit.Equal(t, "refreshes, and failed ones", [2]int{counts.Refreshes, counts.FailedRefreshes}, [2]int{1, 0})
		f.Kill()
		f.Restart()
		testkit.Contains(t, f.callTool(bob, "mail__read"), "mailbox of bob-mail")
	})

	t.Run("a grant that has ended leads to a new link", func(t *testing.T) {
		dora := f.hireConnected(t, mail, "dora")
		mail.Provider.RevokeGrants("dora-mail")
		mail.Connect(t, f.company, f.linkFor(t, dora), "dora")
		testkit.Contains(t, f.callTool(dora, "mail__read"), "mailbox of dora-mail")
	})

	t.Run("a person or an operator disconnects, and nobody else", func(t *testing.T) {
		id := f.connectionsOf(bob)[0].ConnectionID
		testkit.Equal(t, "another's", f.Status(ann.Secret, "DELETE /v1/connections/"+id, ""), http.StatusNotFound)
		testkit.Contains(t, f.CLI("connections", "--user", "bob@example.com"), id, "mail")
		testkit.Equal(t, "confirmed upstream", testbed.Must(f.As(bob).Disconnect(ctx, id)).RevokedUpstream, true)
		testkit.Equal(t, "revoked", mail.IsRevoked("bob-mail"), true)
		mail.Connect(t, f.company, f.linkFor(t, bob), "bob")
		testkit.Contains(t, f.CLI("connections", "disconnect", f.connectionsOf(bob)[0].ConnectionID), "Disconnected bob@example.com from mail")
	})

	t.Run("an erasure ends a connection", func(t *testing.T) {
		emma, finn := f.hireConnected(t, mail, "emma"), f.hireConnected(t, mail, "finn")
		f.CLI("payloads", "erase", "--tenant", "acme", "--user", "Emma@example.com")
		testkit.Equal(t, "revoked", mail.IsRevoked("emma-mail"), true)
		f.linkFor(t, emma)
		testkit.Contains(t, f.callTool(finn, "mail__read"), "mailbox of finn-mail")
		f.CLI("payloads", "erase", "--user", "finn@example.com")
		f.linkFor(t, finn)
	})

	t.Run("revoking a user ends their connections", func(t *testing.T) {
		f.hireConnected(t, mail, "gus")
		testkit.Contains(t, f.CLI("access", "--user", "Gus@example.com"), "mail, in acme")
		f.CLI("key", "revoke", "--user", "gus@example.com")
		testkit.Contains(t, f.CLI("connections", "--user", "gus@example.com"), "There are no connections.")
		testbed.Eventually(t, "the tokens are revoked", func() bool { return mail.IsRevoked("gus-mail") })
	})

	t.Run("only the root key moves a server, and its tokens do not follow", func(t *testing.T) {
		elsewhere := strings.Replace(f.policy, mail.URL, "https://elsewhere.example/mcp", 1)
		_, err := f.As(operator).ApplyPolicy(ctx, []byte(elsewhere), client.ApplyOptions{DryRun: true})
		testkit.Contains(t, fmt.Sprint(err), "users of mail tokens_sent_to https://elsewhere.example")

		testkit.Contains(t, f.callTool(ann, "mail__read"), "mailbox of ann-mail")
		f.Apply(strings.Replace(f.policy, mail.URL, mail.URL+"/v2", 1))
		f.Apply(f.policy)
		f.linkFor(t, ann)
		testbed.Eventually(t, "the tokens are revoked", func() bool { return mail.IsRevoked("ann-mail") })
	})
}
