package identity_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// exchangePolicy trusts the issuer ISSUER. The workload has search and ticket, and the person search and other.
const exchangePolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles:
  - {name: bot, scopes: [tool:search, tool:ticket, delegate]}
  - {name: staff, scopes: [tool:search, tool:other, delegate, admin:audit], conditions: [{require: "!has(arguments.all)"}]}
identity_providers:
  - name: company
    issuer: ISSUER
    audience: remit
    rules:
      - {when: 'claims.sub == "bot"', tenant: acme, role: bot, agent: support-bot}
      - {group: staff, tenant: acme, role: staff}
limits: [{name: staff-calls, match: {role: staff}, per: [run], max_calls: 2}]
tools:
  - &tool {tool_id: search, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {<<: *tool, tool_id: ticket}
  - {<<: *tool, tool_id: other}
`

// exchangeFixture is a server that trusts a real provider.
type exchangeFixture struct {
	*testkit.Server
	provider *testkit.Provider
	policy   string
}

// send exchanges a subject's token, and an actor's if there are two.
func (f *exchangeFixture) send(tokens ...string) (testkit.Response, string) {
	form := url.Values{"grant_type": {api.GrantTokenExchange}}
	for i, token := range tokens {
		name := []string{"subject_token", "actor_token"}[i]
		form.Set(name, token)
		form.Set(name+"_type", api.TokenTypeJWT)
	}
	return f.Send("", "POST /oauth/token", form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
}

func (f *exchangeFixture) exchange(t *testing.T, tokens ...string) api.AccessToken {
	t.Helper()
	response, body := f.send(tokens...)
	testkit.Equal(t, body, response.StatusCode, http.StatusOK)
	testkit.Equal(t, "caching", response.Header.Get("Cache-Control"), "no-store")
	return testkit.Decode[api.AccessToken](body)
}

func (f *exchangeFixture) expectRefusal(t *testing.T, token string, status int, description string) {
	t.Helper()
	response, body := f.send(token)
	testkit.Equal(t, body, response.StatusCode, status)
	testkit.Contains(t, testkit.Decode[api.OAuthError](body).Description, description)
}

func (f *exchangeFixture) ask(t *testing.T, secret string, intent api.Intent) *api.Decision {
	return testbed.Must(client.New(f.URL, secret).Ask(t.Context(), intent))
}

func (f *exchangeFixture) botToken() string {
	return f.provider.WorkloadToken("bot", "remit", time.Hour, nil)
}

func TestTokenExchangeWithARealProvider(t *testing.T) {
	testbed.OnlyWithAll(t, "needs node")
	t.Parallel()
	provider := testkit.StartProvider(t, testkit.ProviderOptions{})
	server := testkit.Start(t, "", testkit.NoEngine, "REMIT_MONITOR_LISTEN=127.0.0.1:0")
	f := &exchangeFixture{server, provider, strings.Replace(exchangePolicy, "ISSUER", provider.URL, 1)}

	f.expectRefusal(t, f.botToken(), http.StatusBadRequest, "which the policy does not list")
	editor := f.CreateKey(api.Grant{Scopes: []string{"admin:policy", "admin:audit"}})
	response, body := f.Send(editor.Secret, "PUT /v1/policy", f.policy, "Content-Type", "application/yaml")
	testkit.Equal(t, body, response.StatusCode, http.StatusForbidden)
	testkit.Contains(t, body, provider.URL+" trusted_with_keys_at")
	f.Apply(f.policy)

	t.Run("a workload", f.testWorkload)
	t.Run("a workload for a person", f.testActingForAPerson)
	t.Run("refusals", f.testRefusals)
	t.Run("over NATS", f.testNATS)
	t.Run("rotated keys", f.testRotation)
	t.Run("an issuer that is down", f.testIssuerDown)
}

func (f *exchangeFixture) testWorkload(t *testing.T) {
	token := f.botToken()
	first := f.exchange(t, token+"\n")
	testkit.Equal(t, "the types", first.TokenType+" "+first.IssuedTokenType, "Bearer "+api.TokenTypeAccessToken)
	testkit.Equal(t, "key_ttl bounds the secret", first.ExpiresIn <= 900 && first.ExpiresIn > 600, true)
	testkit.Equal(t, "its tool", f.ask(t, first.AccessToken, testkit.Intent("once", "own", "ticket")).Decision, api.Allow)

	second := f.exchange(t, f.provider.WorkloadToken("bot", "remit", 5*time.Minute, nil))
	testkit.Equal(t, "the token bounds the secret", second.ExpiresIn <= 300, true)
	completed := f.Status(second.AccessToken, "POST /v1/intents/once/complete", `{"outcome":"success"}`)
	testkit.Equal(t, "completing the call with the next secret", completed, http.StatusOK)
	testkit.Equal(t, "the token or the secret is stored", f.OnDisk(token) || f.OnDisk(first.AccessToken), false)
}

func (f *exchangeFixture) testNATS(t *testing.T) {
	lasting := testbed.Must(f.DialNATS(f.exchange(t, f.botToken()).AccessToken))
	defer lasting.Close()
	brief := testbed.Must(f.DialNATS(f.exchange(t, f.provider.WorkloadToken("bot", "remit", 5*time.Second, nil)).AccessToken))
	testbed.Eventually(t, "a connection ends with its secret", brief.IsClosed)
	testkit.Equal(t, "that of the key's other secret stays", lasting.IsConnected(), true)
}

func (f *exchangeFixture) testActingForAPerson(t *testing.T) {
	f.provider.SetAccount("ann", testkit.Account{Email: "ann@example.com", Groups: []string{"staff"}})
	secret := f.exchange(t, f.provider.PersonToken("ann", "remit", time.Hour), f.botToken()).AccessToken
	_, me := f.Send(secret, "GET /v1/me", "")
	testkit.Contains(t, me, `"user":"ann@example.com"`, `"agent":"support-bot"`)
	child := testbed.Must(client.New(f.URL, secret).CreateDelegation(t.Context(), api.DelegationRequest{Agent: "helper", RunID: "r"}))

	for _, caller := range []string{secret, child.Secret} {
		testkit.Equal(t, "what both may", f.ask(t, caller, testkit.Intent(1, "r", "search")).Decision, api.Allow)
		testkit.Equal(t, "the workload's alone", f.ask(t, caller, testkit.Intent(2, "r", "ticket")).Reason, api.ReasonMissingScope)
		testkit.Equal(t, "the person's alone", f.ask(t, caller, testkit.Intent(3, "r", "other")).Reason, api.ReasonMissingScope)
		everything := testkit.Intent(4, "r", "search")
		everything.Arguments = []byte(`{"all":true}`)
		testkit.Equal(t, "the person's condition", f.ask(t, caller, everything).Reason, api.ReasonConditionFailed)
	}
	testkit.Equal(t, "the person's limit", f.ask(t, secret, testkit.Intent(5, "r", "search")).Limit, "staff-calls")
	alone := f.exchange(t, f.provider.PersonToken("ann", "remit", time.Hour)).AccessToken
	_, own := f.Send(alone, "GET /v1/me", "")
	testkit.Equal(t, "who has admin:audit", [2]bool{strings.Contains(own, "admin:audit"), strings.Contains(me, "admin:audit")}, [2]bool{true, false})

	explained, _, _ := f.TryCLI("", "explain", "--key", child.ParentKeyID, "--tool", "ticket")
	testkit.Contains(t, explained, "both its workload and the person")
	testkit.Contains(t, f.Replay(f.policy, client.Span{}), " 0 changed, 0 unknown")
	personWithoutSearch := strings.Replace(f.policy, "tool:search, tool:other,", "tool:other,", 1)
	testkit.Contains(t, f.Replay(personWithoutSearch, client.Span{}), "2 search allow>deny")
}

func (f *exchangeFixture) testRefusals(t *testing.T) {
	withAlgorithm := func(name string) string {
		_, rest, _ := strings.Cut(f.botToken(), ".")
		return base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"`+name+`"}`)) + "." + rest
	}
	for description, token := range map[string]string{
		"is for the audience 'billing'":       f.provider.WorkloadToken("bot", "billing", time.Hour, nil),
		"expired at":                          f.provider.WorkloadToken("bot", "remit", -time.Second, nil),
		"in the future":                       f.provider.WorkloadToken("bot", "remit", time.Hour, map[string]any{"nbf": time.Now().Unix() + 1800}),
		"the subject is 'stranger'":           f.provider.WorkloadToken("stranger", "remit", time.Hour, nil),
		"has the algorithm 'none'":            withAlgorithm("none"),
		"has the algorithm 'HS256'":           withAlgorithm("HS256"),
		"subject_token is not a signed JWT":   "opaque",
		"subject_token is larger than 32 KiB": strings.Repeat("a", 40<<10),
	} {
		f.expectRefusal(t, token, http.StatusBadRequest, description)
	}
	response, err := http.Get(f.MonitorURL + "/metrics")
	testbed.Check(t, err)
	defer response.Body.Close()
	testkit.Contains(t, string(testbed.Must(io.ReadAll(response.Body))),
		`remit_token_exchanges_total{result="ok"} 4`, `remit_token_exchanges_total{result="algorithm"} 2`)
}

func (f *exchangeFixture) testRotation(t *testing.T) {
	old := f.botToken()
	f.provider.RotateKeys(false)
	f.exchange(t, f.botToken())
	f.expectRefusal(t, old, http.StatusBadRequest, "is not signed by any of its issuer's current keys")
	diagnosis, _, _ := f.TryCLI("", "doctor")
	testkit.Contains(t, diagnosis, "It publishes 1 signing key.")
}

func (f *exchangeFixture) testIssuerDown(t *testing.T) {
	token := f.botToken()
	f.provider.Stop()
	secret := f.exchange(t, token).AccessToken // with the keys that the gateway has
	f.Restart()
	testkit.Equal(t, "a key that is out", f.ask(t, secret, testkit.Intent("down", "own", "search")).Decision, api.Allow)
	f.expectRefusal(t, token, http.StatusServiceUnavailable, "keys cannot be fetched")
	diagnosis, _, _ := f.TryCLI("", "doctor")
	testkit.Contains(t, diagnosis, "Its tokens cannot be verified")
	f.provider.Start()
	f.exchange(t, token)
}
