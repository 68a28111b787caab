package identity_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestSigningInFromAnMCPClient(t *testing.T) {
	f := startSignIn(t)
	refused, _ := f.Send("", "POST /mcp", "{}")
	testkit.Equal(t, "the challenge without rules for the provider", refused.Header.Get("WWW-Authenticate"), "Bearer")
	testkit.Equal(t, "the metadata without them", f.Status("", "GET /.well-known/oauth-authorization-server", ""), 404)
	f.trustProvider()

	t.Run("discovery", f.testDiscovery)
	t.Run("bad requests", f.testBadRequests)
	t.Run("consent", f.testConsent)
	t.Run("codes", f.testCodes)
	t.Run("audience", f.testAudience)
	t.Run("rotation", f.testRefreshRotation)
	t.Run("changes at the provider", f.testChangesAtTheProvider)
	t.Run("revocation", f.testRevocation)
	t.Run("streams", f.testStreams)
	t.Run("the Go SDK", f.testGoSDK)
	t.Run("the TypeScript SDKs", f.testTypeScriptSDKs)
	t.Run("the conformance suite", f.testConformance)
	t.Run("a real browser", f.testRealBrowser)
	t.Run("restart", f.testRestart)
	if strings.Contains(f.Output(), "request error") || strings.Contains(f.Output(), "registered route") {
		t.Error("the OAuth library's messages are in the process's log")
	}
}

func (f *signInFixture) testDiscovery(t *testing.T) {
	refused, _ := f.Send("remit_sk_unknown", "POST /mcp", "{}")
	testkit.Equal(t, "the challenge", refused.Header.Get("WWW-Authenticate"),
		`Bearer resource_metadata="`+f.public+`/.well-known/oauth-protected-resource/mcp", error="invalid_token"`)
	for _, path := range []string{"", "/mcp"} {
		_, described := f.Send("", "GET /.well-known/oauth-protected-resource"+path, "")
		testkit.Contains(t, described, `"resource":"`+f.public+path+`"`, `"authorization_servers":["`+f.public+`"]`)
	}
	testkit.Equal(t, "a static key works", f.works(oauthAnswer{Access: f.Agent.Secret}), true)
}

func (f *signInFixture) testBadRequests(t *testing.T) {
	editor := f.publicClient()
	for _, c := range []struct{ name, value, want string }{
		{"client_id", "remit_client_forged", "not registered"},
		{"redirect_uri", "http://localhost:1/elsewhere", "redirect_uri is missing in the client"},
		{"redirect_uri", "http://me@localhost:1/back", "no user name"},
		{"code_challenge", "", "PKCE"},
		{"code_challenge_method", "plain", "S256"},
		{"response_type", "token", "must be code"},
		{"prompt", "none", "consent each time"},
		{"resource", f.provider.URL + "/mcp", "must be " + f.public + "/mcp"},
	} {
		page, body := f.provider.Login(testkit.NewBrowser("").HTTP, editor.authorizeURL(c.name, c.value), "nobody")
		testkit.Equal(t, c.name+" is refused without a redirect", page.Request.URL.Path+" "+page.Status, "/oauth/authorize 400 Bad Request")
		testkit.Contains(t, body, "<h1>", c.want)
	}
	testkit.Equal(t, "a callback that nobody began", f.Status("", "GET /oauth/callback?code=c&state=s", ""), 403)
	_, body := f.Send("", "POST /oauth/register", `{"redirect_uris":["javascript:alert(1)"]}`)
	testkit.Contains(t, body, "invalid_redirect_uri")
}

func (f *signInFixture) testConsent(t *testing.T) {
	cursor := f.register("cursor://anysphere.cursor-mcp/oauth/callback", `"client_name":"<b>Cursor</b>"`)
	browser := testkit.NewBrowser("").HTTP
	page, body := f.provider.Login(browser, cursor.authorizeURL(), f.hire("cy", "staff"))
	testkit.Contains(t, body, "&lt;b&gt;Cursor&lt;/b&gt;", "cursor://anysphere.cursor-mcp/oauth/callback", "cy@example.com", ">acme<", ">bot<")
	testkit.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")

	answer, _ := testkit.AnswerConsent(testkit.NewBrowser("").HTTP, page.Request.URL, body, "allow")
	testkit.Equal(t, "the form from another browser", answer.StatusCode, 403)
	answer, _ = testkit.AnswerConsent(browser, page.Request.URL, body, "allow", "Sec-Fetch-Site", "same-site")
	testkit.Equal(t, "the form from another origin", answer.StatusCode, 403)
	answer, _ = testkit.AnswerConsent(browser, page.Request.URL, body, "deny")
	denied := testbed.Must(answer.Location()).Query()
	testkit.Equal(t, "a denial", denied.Get("error")+denied.Get("code")+" "+denied.Get("iss"), "access_denied "+f.public)

	// The page comes again, although the provider now knows the browser.
	back := f.provider.Consent(browser, cursor.authorizeURL(), "cy")
	testkit.Equal(t, "the answer", back.Scheme+" "+back.Query().Get("state")+" "+back.Query().Get("iss"), "cursor a b&c "+f.public)
	testkit.Equal(t, "without the client's secret", cursor.redeem(back.Query().Get("code"), "client_secret", "").Error, "invalid_client")
	testkit.Equal(t, "with it", f.works(cursor.redeem(back.Query().Get("code"))), true)

	browser = testkit.NewBrowser("").HTTP
	page, body = f.provider.Login(browser, cursor.authorizeURL(), f.hire("guest"))
	testkit.Contains(t, page.Status+body, "403", "No rule of the identity provider company matches")
	answer, _ = testkit.AnswerConsent(browser, page.Request.URL, body, "allow")
	testkit.Equal(t, "what someone without a rule can send back", testbed.Must(answer.Location()).Query().Get("error"), "access_denied")
	testkit.Contains(t, testbed.Must(answer.Location()).Query().Get("error_description"), "no rule")
}

func (f *signInFixture) testCodes(t *testing.T) {
	editor := f.publicClient()
	editor.redirect = "http://localhost:2/back" // another port than it registered
	code := editor.code(f.hire("di", "staff"))
	for _, wrong := range [][]string{
		{"code_verifier", verifier + "x"}, {"code_verifier", ""}, {"redirect_uri", "http://localhost:1/back"}, {"client_id", f.publicClient().ID},
	} {
		testkit.Equal(t, "a wrong "+wrong[0], editor.redeem(code, wrong...).Error, "invalid_grant")
	}
	testkit.Equal(t, "a wrong resource", editor.redeem(code, "resource", f.provider.URL).Error, "invalid_target")
	testkit.Equal(t, "a code as a refresh token", editor.refresh(oauthAnswer{Refresh: "remit_rt_" + code}).Error, "invalid_grant")

	held := editor.redeem(code)
	testkit.Equal(t, "the code works after all that", f.works(held) && held.ExpiresIn <= 900, true)
	testkit.Equal(t, "the code again", editor.redeem(code).Error, "invalid_grant")
	testbed.Eventually(t, "that ends what the code gave", func() bool { return !f.works(held) })
	testkit.Equal(t, "its refresh token", editor.refresh(held).Error, "invalid_grant")
}

func (f *signInFixture) testAudience(t *testing.T) {
	editor := f.publicClient()
	held := editor.redeem(editor.code(f.hire("ed", "staff"), "resource", f.public))
	testkit.Contains(t, f.CallMCP(&api.NewKey{Secret: held.Access}, "tools/call", "files__read", `"name":"files__read"`), `"content"`)
	_, hookAnswer := f.Send(held.Access, "POST /hooks/claude", "{}")
	testkit.Contains(t, hookAnswer, `"permissionDecision":"deny"`, "works only on /mcp")
	for _, route := range []string{"POST /v1/intents", "POST /v1/delegations", "POST /anthropic/v1/messages"} {
		response, body := f.Send(held.Access, route, "{}")
		testkit.Equal(t, route, response.StatusCode, 401)
		testkit.Contains(t, body, "works only on /mcp")
	}
	if conn, err := f.DialNATS(held.Access); err == nil {
		conn.Close()
		t.Error("NATS accepted an MCP client's token")
	}
	console := testkit.NewBrowser(f.URL).Visit("sign-in", map[string][]string{"key": {held.Access}})
	testkit.Equal(t, "the console accepts it", strings.Contains(console, "Sign out"), false)

	cli := &oauthClient{f: f, ID: "remit-cli", redirect: "http://127.0.0.1:3/callback"}
	whole := cli.redeem(cli.code("ed", "resource", f.public))
	testkit.Equal(t, "the CLI's token on the API", f.Status(whole.Access, "GET /v1/delegations", ""), 200)
	testkit.Equal(t, "widening a code for /mcp", cli.redeem(cli.code("ed"), "resource", f.public).Error, "invalid_target")
}

func (f *signInFixture) testRefreshRotation(t *testing.T) {
	editor := f.publicClient()
	first := editor.signIn(f.hire("flo", "staff"))
	testkit.Equal(t, "another client's refresh", f.publicClient().refresh(first).Error, "invalid_grant")

	before := f.provider.Counts()
	answers := make([]oauthAnswer, 8)
	testkit.Concurrently(len(answers), func(i int) { answers[i] = editor.refresh(first) })
	retried := editor.refresh(first)
	for _, answer := range answers {
		testkit.Equal(t, "a racing refresh's token", answer.Access, retried.Access)
	}
	testkit.Equal(t, "refreshes at the provider", f.provider.Counts().Refreshes-before.Refreshes, 1)
	testkit.Equal(t, "the token is new, and both work", retried.Access != first.Access && f.works(retried) && f.works(first), true)

	third := editor.refresh(retried)
	testkit.Equal(t, "the repeated answer has the provider's new token", f.works(third), true)
	testkit.Equal(t, "an old refresh token", editor.refresh(first).Error, "invalid_grant")
	testkit.Equal(t, "the newest one after that", editor.refresh(third).Error, "invalid_grant")
	testbed.Eventually(t, "the session's secrets end", func() bool { return !f.works(third) && !f.works(first) })
}

func (f *signInFixture) testChangesAtTheProvider(t *testing.T) {
	editor := f.publicClient()
	held := editor.signIn(f.hire("gus", "staff"))
	f.provider.Stop()
	down := editor.refresh(held)
	f.provider.Start()
	testkit.Equal(t, "while the provider is down", down, oauthAnswer{Status: 503, Error: "temporarily_unavailable"})
	testkit.Equal(t, "the token meanwhile works", f.works(held), true)

	f.hire("gus", "readers")
	held = editor.refresh(held)
	testkit.Equal(t, "the role after a change of groups", f.LastKey().Role, "reader")
	testkit.Contains(t, f.CallMCP(&api.NewKey{Secret: held.Access}, "tools/list", "", ""), "files__read")
	f.hire("gus")
	testkit.Equal(t, "in no group", editor.refresh(held).Error, "invalid_grant")

	held = editor.signIn(f.hire("gus", "staff"))
	f.provider.RemoveAccount("gus")
	testkit.Equal(t, "once removed", editor.refresh(held).Error, "invalid_grant")
	testkit.Equal(t, "their token still works", f.works(held), false)
}

func (f *signInFixture) testRevocation(t *testing.T) {
	editor := f.publicClient()
	byRefresh, byAccess, other := editor.signIn(f.hire("hal", "staff")), editor.signIn("hal"), editor.signIn("hal")
	testkit.Equal(t, "another client's revocation", f.publicClient().post("/oauth/revoke", "token", other.Refresh).Status, 400)
	for _, token := range []string{byRefresh.Refresh, byAccess.Access, "unknown", f.Agent.Secret} {
		testkit.Equal(t, "a revocation", editor.post("/oauth/revoke", "token", token).Status, 200)
	}
	for _, ended := range []oauthAnswer{byRefresh, byAccess} {
		testkit.Equal(t, "a revoked session works", f.works(ended) || editor.refresh(ended).Error != "invalid_grant", false)
	}
	testkit.Equal(t, "the other session and the static key work", f.works(other) && f.works(oauthAnswer{Access: f.Agent.Secret}), true)

	testkit.Equal(t, "revoking the user", f.Status(f.RootKey, "DELETE /v1/keys?user=hal@example.com", ""), 200)
	testkit.Equal(t, "their refresh", editor.refresh(other).Error, "invalid_grant")
	testbed.Eventually(t, "their token ends", func() bool { return !f.works(other) })
}

func (f *signInFixture) testStreams(t *testing.T) {
	editor := f.publicClient()
	held := editor.signIn(f.hire("ida", "staff"))
	keyID := f.LastKey().KeyID
	started, _ := f.Send(held.Access, "POST /mcp", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"`+
		testkit.LegacyMCP+`","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`, testkit.MCPHeaders()...)
	inSession := testkit.MCPHeaders("Mcp-Session-Id", started.Header.Get("Mcp-Session-Id"))
	listener := &http.Client{Transport: testkit.HeaderTransport(append(inSession, "Authorization", "Bearer "+held.Access))}
	stream, err := listener.Get(f.URL + "/mcp")
	testbed.Check(t, err)
	defer stream.Body.Close()
	testkit.Equal(t, "the stream", stream.StatusCode, 200)

	held = editor.refresh(held)
	testkit.Equal(t, "the session after a renewal", f.Status(held.Access, "POST /mcp", `{"jsonrpc":"2.0","id":2,"method":"ping"}`, inSession...), 200)
	testbed.Must(f.Root().RevokeKey(t.Context(), keyID))
	_, err = io.ReadAll(stream.Body) // it returns only once the stream ends
	testbed.Check(t, err)
	testkit.Equal(t, "a refresh after the key's revocation", editor.refresh(held).Error, "invalid_grant")
}

func (f *signInFixture) testRestart(t *testing.T) {
	editor := f.publicClient()
	first, ended := editor.signIn(f.hire("jo", "staff")), editor.signIn("jo")
	second := editor.refresh(first)
	editor.post("/oauth/revoke", "token", ended.Refresh)
	code := editor.code("jo")
	f.Restart()
	testkit.Equal(t, "a session goes on", f.works(second) && f.works(editor.refresh(second)), true)
	testkit.Equal(t, "a code is redeemed", f.works(editor.redeem(code)), true)
	testkit.Equal(t, "an ended session works", f.works(ended), false)
	testkit.Equal(t, "a token is on disk", f.OnDisk(second.Access) || f.OnDisk(second.Refresh) || f.OnDisk(code), false)
}
