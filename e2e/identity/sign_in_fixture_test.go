package identity_test

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

const (
	signInRules = `
identity_providers:
  - name: company
    issuer: ISSUER
    rules: [{group: staff, tenant: acme, role: bot}, {group: readers, tenant: acme, role: reader}]
`
	// verifier is the PKCE secret of every client here.
	verifier = "the-verifier-of-these-tests-which-is-long-enough"
)

// signInFixture is Remit behind a proxy whose address survives restarts, with an MCP server and a real provider.
type signInFixture struct {
	*testkit.MCPFixture
	provider *testkit.Provider
	public   string
}

func startSignIn(t *testing.T) *signInFixture {
	testbed.OnlyWithAll(t, "runs a real identity provider")
	f := &signInFixture{MCPFixture: testkit.StartMCP(t, testkit.NoEngine)}
	f.public = f.StableURL()
	f.provider = testkit.StartProvider(t, testkit.ProviderOptions{RedirectURLs: testkit.RedirectURLs(f.public)})
	f.Env = append(f.Env, f.provider.Settings(f.public)...)
	f.Restart()
	return f
}

func (f *signInFixture) trustProvider() {
	f.AppendPolicy(strings.Replace(signInRules, "ISSUER", f.provider.URL, 1))
}

// hire creates an account, whose subject it returns.
func (f *signInFixture) hire(name string, groups ...string) string {
	f.provider.SetAccount(name, testkit.Account{Email: name + "@example.com", Groups: groups})
	return name
}

// oauthClient makes a client's requests by hand, so that a test can get any part of them wrong.
type oauthClient struct {
	f        *signInFixture
	ID       string `json:"client_id"`
	Secret   string `json:"client_secret"`
	redirect string
}

// oauthAnswer is the answer of the token endpoint.
type oauthAnswer struct {
	Status    int    `json:"-"`
	Access    string `json:"access_token"`
	Refresh   string `json:"refresh_token"`
	ExpiresIn int    `json:"expires_in"`
	Error     string `json:"error"`
}

func (f *signInFixture) register(redirect, moreFields string) *oauthClient {
	response, body := f.Send("", "POST /oauth/register", `{"redirect_uris":["`+redirect+`"],`+moreFields+`}`)
	if response.StatusCode != http.StatusCreated {
		panic(body)
	}
	registered := testkit.Decode[oauthClient](body)
	registered.f, registered.redirect = f, redirect
	return &registered
}

func (f *signInFixture) publicClient() *oauthClient {
	return f.register("http://localhost:1/back", `"client_name":"Editor","token_endpoint_auth_method":"none"`)
}

// with returns the parameters with replacements, given as name and value pairs.
func with(parameters url.Values, pairs ...string) url.Values {
	changed := maps.Clone(parameters)
	for i := 0; i < len(pairs); i += 2 {
		changed.Set(pairs[i], pairs[i+1])
	}
	return changed
}

func (c *oauthClient) authorizeURL(changes ...string) string {
	return c.f.public + "/oauth/authorize?" + with(url.Values{
		"client_id": {c.ID}, "redirect_uri": {c.redirect}, "response_type": {"code"}, "state": {"a b&c"}, "resource": {c.f.public + "/mcp"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"},
	}, changes...).Encode()
}

func (c *oauthClient) code(subject string, changes ...string) string {
	return c.f.provider.Consent(testkit.NewBrowser("").HTTP, c.authorizeURL(changes...), subject).Query().Get("code")
}

func (c *oauthClient) post(path string, pairs ...string) oauthAnswer {
	response, err := http.PostForm(c.f.public+path, with(url.Values{"client_id": {c.ID}, "client_secret": {c.Secret}}, pairs...))
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	answer := testkit.Decode[oauthAnswer](string(testbed.Must(io.ReadAll(response.Body))))
	answer.Status = response.StatusCode
	return answer
}

func (c *oauthClient) redeem(code string, changes ...string) oauthAnswer {
	pairs := []string{"grant_type", "authorization_code", "code", code, "redirect_uri", c.redirect, "code_verifier", verifier}
	return c.post("/oauth/token", append(pairs, changes...)...)
}

func (c *oauthClient) signIn(subject string) oauthAnswer {
	answer := c.redeem(c.code(subject))
	if answer.Access == "" {
		panic("the code was refused: " + cmp.Or(answer.Error, "no reason"))
	}
	return answer
}

func (c *oauthClient) refresh(held oauthAnswer) oauthAnswer {
	return c.post("/oauth/token", "grant_type", "refresh_token", "refresh_token", held.Refresh)
}

// works reports whether /mcp accepts the access token.
func (f *signInFixture) works(held oauthAnswer) bool {
	return f.Status(held.Access, "POST /mcp", `{"jsonrpc":"2.0","id":1,"method":"ping"}`, testkit.MCPHeaders()...) == http.StatusOK
}
