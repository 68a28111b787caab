package testkit

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit-gateway/remit/internal/testbed"
)

// The client that every Provider knows.
const ProviderClientID, ProviderClientSecret = "remit", "provider-secret"

// Provider is a real OpenID Connect provider, oidc-provider from npm, on loopback. It requires PKCE. Its refresh tokens
// always rotate, and using one twice revokes the grant. A test that uses it needs node.
//
// It can also be an MCP server's authorization server: any resource indicator gets JWT access tokens with that
// audience, for the scope mcp.
type Provider struct {
	// URL is the issuer.
	URL string

	t        *testing.T
	mu       sync.Mutex
	commands *json.Encoder
	answers  *json.Decoder
}

// ProviderOptions configure a Provider.
type ProviderOptions struct {
	// RedirectURLs are those of the client ProviderClientID.
	RedirectURLs []string
	// AccessTokenTTL counts in whole seconds. The default is an hour.
	AccessTokenTTL time.Duration
	// Registration lets clients register themselves.
	Registration bool
}

// Account is a person at a Provider. As the standard has it, a sign-in gets these claims from UserInfo, and not in the
// ID token.
type Account struct {
	// Email counts as verified, unless Claims says otherwise.
	Email  string
	Groups []string
	Claims map[string]any
}

// ProviderCounts count the requests that a Provider has had.
type ProviderCounts struct{ Refreshes, FailedRefreshes, Revocations, Registrations int }

// RedirectURLs returns the console's and the gateway's redirect addresses.
func RedirectURLs(publicURL string) []string {
	return []string{publicURL + "/console/oidc/callback", publicURL + "/oauth/callback"}
}

// StartProvider runs a provider with no accounts until the test ends.
func StartProvider(t *testing.T, options ProviderOptions) *Provider {
	t.Helper()
	settings := testbed.Must(json.Marshal(map[string]any{
		"ClientID": ProviderClientID, "ClientSecret": ProviderClientSecret, "RedirectURLs": options.RedirectURLs,
		"AccessTokenSeconds": int(options.AccessTokenTTL.Seconds()), "Registration": options.Registration,
	}))
	var complaints bytes.Buffer
	node := exec.Command("node", testbed.Path("e2e/testkit/testdata/provider.js"), string(settings))
	node.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	node.Stderr = &complaints
	input := testbed.Must(node.StdinPipe())
	p := &Provider{t: t, commands: json.NewEncoder(input), answers: json.NewDecoder(testbed.Must(node.StdoutPipe()))}
	testbed.Check(t, node.Start())
	t.Cleanup(func() {
		_ = input.Close()
		if err := node.Wait(); err != nil || t.Failed() {
			t.Errorf("the identity provider ended with %v, and printed:\n%s", err, &complaints)
		}
	})
	p.call(&p.URL, "issuer")
	return p
}

// call runs one of the commands in provider.js, and decodes its result into answer unless that is nil.
func (p *Provider) call(answer any, command ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if answer == nil {
		answer = new(any)
	}
	err := p.commands.Encode(command)
	if err == nil {
		err = p.answers.Decode(answer)
	}
	if err != nil {
		p.t.Errorf("the identity provider did not carry out %v: %v", command[0], err)
	}
}

// Settings returns the NAME=value settings with which people sign in to Remit at this provider.
func (p *Provider) Settings(publicURL string) []string {
	return []string{
		"REMIT_PUBLIC_URL=" + publicURL, "REMIT_OIDC_ISSUER=" + p.URL,
		"REMIT_OIDC_CLIENT_ID=" + ProviderClientID, "REMIT_OIDC_CLIENT_SECRET=" + ProviderClientSecret,
	}
}

// SetAccount creates or replaces the account with this subject.
func (p *Provider) SetAccount(subject string, account Account) {
	p.call(nil, "setAccount", subject, account)
}

// RemoveAccount deletes an account, after which its refresh tokens are refused.
func (p *Provider) RemoveAccount(subject string) { p.call(nil, "removeAccount", subject) }

// RevokeGrants ends everything that a person has consented to. They can sign in again.
func (p *Provider) RevokeGrants(subject string) { p.call(nil, "revokeGrants", subject) }

// RotateKeys signs with a new key from now on. The old keys stay published only if keepOld is set.
func (p *Provider) RotateKeys(keepOld bool) { p.call(nil, "rotateKeys", keepOld) }

// Stop closes the provider's port.
func (p *Provider) Stop() { p.call(nil, "stop") }

// Start opens the same port again. The provider has forgotten nothing.
func (p *Provider) Start() { p.call(nil, "start") }

// Counts returns the counts so far.
func (p *Provider) Counts() (counts ProviderCounts) {
	p.call(&counts, "counts")
	return counts
}

// WorkloadToken returns a client-credentials JWT. The claims are added to its own, or replace them. With a negative ttl
// it has expired.
func (p *Provider) WorkloadToken(subject, audience string, ttl time.Duration, claims map[string]any) (token string) {
	p.call(&token, "workloadToken", subject, audience, int(ttl.Seconds()), claims)
	return token
}

// PersonToken returns a JWT access token that has all of an account's claims.
func (p *Provider) PersonToken(subject, audience string, ttl time.Duration) (token string) {
	p.call(&token, "personToken", subject, audience, int(ttl.Seconds()))
	return token
}

// Introspect says whose access token this is. It is active if the token endpoint issued it, it has not expired, and its
// account and grant still exist.
func (p *Provider) Introspect(accessToken string) (subject, audience string, active bool) {
	var answer struct {
		Subject, Audience string
		Active            bool
	}
	p.call(&answer, "introspect", accessToken)
	return answer.Subject, answer.Audience, answer.Active
}

// Page is a response whose body has been read and closed.
type Page struct{ *http.Response }

// Login opens an address in a browser that keeps cookies and follows redirects. If that leads to the provider's page,
// it signs in and consents there. It returns the page on which the browser ends.
func (p *Provider) Login(browser *http.Client, address, subject string) (page Page, body string) {
	page, body = readPage(browser.Get(address))
	if at := page.Request.URL.String(); strings.HasPrefix(at, p.URL+"/interaction/") {
		return readPage(browser.PostForm(at, url.Values{"login": {subject}}))
	}
	return page, body
}

func readPage(response *http.Response, err error) (page Page, body string) {
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return Page{response}, string(testbed.Must(io.ReadAll(response.Body)))
}
