package policyfile

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
)

const withRoles = `version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bot, scopes: [model:chat]}, {name: operator, scopes: [admin:freeze]}]
`

// expectSaid checks the errors, or else the warnings, about a list of providers. It wants none if want is "".
func expectSaid(t *testing.T, providers, want string) {
	t.Helper()
	file, err := Read([]byte(withRoles + "identity_providers: [" + providers + "]"))
	said := fmt.Sprint(err)
	if err == nil {
		said = ""
		for _, warning := range file.Warnings(Environment{Current: file.Policy, IsSet: func(string) bool { return false }}) {
			said += "warning: " + warning.String() + "\n"
		}
	}
	if !strings.Contains(said, want) || (want == "" && said != "") || strings.Contains(said, "canary") || strings.Count(said, "line 4:") > 1 {
		t.Errorf("%.200s:\ngot %s\nwant %s", providers, said, want)
	}
}

func testCertificate(t *testing.T) string {
	public, private, _ := ed25519.GenerateKey(nil)
	encoded, err := x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), public, private)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: encoded}))
}

func TestWhatIsSaidAboutAnIdentityProvider(t *testing.T) {
	const issuer = `issuer: "https://a.example", `
	certificate := testCertificate(t)
	privateKey := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("k")}))
	for fields, want := range map[string]string{
		issuer + "key_ttl: 1h":         "",
		`issuer: "http://127.0.0.1:9"`: "",
		`issuer: "http://[::1]:9"`:     "",
		`issuer: kubernetes/serviceaccount, jwks_url: "https://a.example/k?appid=1"`: "",
		`issuer: "spiffe://example.org", jwks_url: "https://a.example"`:              "",
		issuer + "ca_cert: " + strconv.Quote(certificate+certificate):                "",

		`issuer: ""`:                                                      "line 4: identity_providers[0].issuer: must be the iss claim",
		`issuer: a.example`:                                               "starts with https://",
		`issuer: "http://a.example"`:                                      "starts with https://",
		`issuer: "http://localhost.example"`:                              "starts with https://",
		`issuer: "https://u:canary@a.example"`:                            "must not hold a user or password",
		`issuer: "https://a.example?canary"`:                              "must not have a query",
		`issuer: "spiffe://example.org"`:                                  "jwks_url: is required for a SPIFFE trust domain",
		`issuer: "spiffe://example.org/a", jwks_url: "https://a.example"`: "without a path",
		issuer + `jwks_url: "http://a.example"`:                           "jwks_url: must be a URL",
		issuer + `jwks_url: "https://a.example?token=canary"`:             "must not have a secret",
		issuer + "jwks_uri: x":                                            "did you mean jwks_url?",
		issuer + "ca_cert: ca.crt":                                        "one or more certificates",
		issuer + "ca_cert: " + strconv.Quote(certificate+privateKey):      "one or more certificates",
		issuer + "credential: canary.0123456789":                          "never the secret itself",
		issuer + "credential: cluster":                                    "warning: line 4: identity_providers[0].credential: REMIT_SECRET_CLUSTER is not set",
		issuer + "key_ttl: 25h":                                           "must be from 1s to",
		issuer + "rules: []}, {name: p, issuer: 'https://b.example'":      `"p" is listed twice`,
		issuer + "rules: []}, {name: q, issuer: 'https://a.example'":      "[1].issuer: is listed twice",
	} {
		expectSaid(t, "{name: p, "+fields+", rules: []}", want)
	}
}

func TestWhatIsSaidAboutAnIdentityRule(t *testing.T) {
	for rule, want := range map[string]string{
		"group: g, tenant: acme, role: bot":                                       "",
		"group: g, role: operator":                                                "",
		"group: g, scopes: [admin:policy], service_account: ci":                   "",
		"tenant: acme, role: bot":                                                 "rules[0]: needs when or group",
		"when: 'claims.sub ==', tenant: acme, role: bot":                          "when: is not a valid condition on claims",
		"when: 'user == \"a\"', tenant: acme, role: bot":                          "undeclared reference to 'user'",
		"when: 'claims.sub.size()', tenant: acme, role: bot":                      "must give true or false",
		"group: g, tenant: acne, role: bot":                                       "did you mean acme?",
		"group: g, tenant: acme, role: bat":                                       "did you mean bot?",
		"group: g, tenant: acme":                                                  "needs a role or scopes",
		"group: g, role: bot":                                                     "tenant: is required for keys that make calls",
		"group: g, tenant: '', role: operator":                                    "tenant: is empty",
		"group: g, tenant: null, role: operator":                                  "tenant: is empty",
		"group: g, when: '', role: operator":                                      "when: is empty",
		"group: g, tenant: acme, scopes: [chat]":                                  "is not a scope",
		"group: g, tenant: acme, role: bot, agent: '@1'":                          "must be an id, or id@version",
		"group: g, tenant: acme, role: bot, team: \"a\\nb\"":                      "without control characters",
		"group: g, tenant: acme, role: operator, agent: a":                        "cannot have admin:freeze",
		"group: g, role: operator}, {group: h, tenant: acme, role: bot, agent: a": "warning: line 4: identity_providers[0].rules[0]: gives admin:freeze",
	} {
		expectSaid(t, `{name: p, issuer: "https://a.example", audience: remit, rules: [{`+rule+"}]}", want)
	}
	expectSaid(t, `{name: p, issuer: "https://a.example", rules: [{group: g, tenant: acme, role: bot, agent: a}]}`, "audience: is required")
}

func TestAConditionThatLetsStrangersInGetsAWarning(t *testing.T) {
	const own, github, google = "https://a.example", "https://token.actions.githubusercontent.com", "https://accounts.google.com"
	const noOwner = "does not say whose tokens it is for"
	for _, test := range []struct{ issuer, when, want string }{
		{own, `claims.sub == "a"`, ""},
		{own, `claims.sub.startsWith("system:serviceaccount:support:")`, ""},
		{own, `claims.sub.matches("^bot-[0-9]+$") || claims.email.endsWith("@acme.com")`, ""},
		{own, `true`, "is true of any token"},
		{own, `claims.sub != "mallory"`, "is true of any token"},
		{own, `claims.sub.startsWith("team-a")`, `also matches "team-a-other"`},
		{own, `claims.email.endsWith("acme.com")`, `also matches "other-acme.com"`},
		{own, `claims.email.contains("@acme.com")`, "somewhere in it"},
		{own, `claims.sub.matches("bot-[0-9]+")`, "start it with ^"},
		{github, `claims.ref == "refs/heads/main" && "65" == claims["repository_owner_id"]`, ""},
		{github, `claims.repository in ["acme/a", "acme/b"] || claims.sub.startsWith("repo:acme/")`, ""},
		{github, `claims.ref == "refs/heads/main"`, noOwner},
		{github, `claims.repository_owner == "acme" || claims.environment == "production"`, noOwner},
		{github, `!(claims.repository_owner == "acme")`, noOwner},
		{github, `claims.repository_owner == claims.actor`, noOwner},
		{github, `claims.sub.startsWith("repo:")`, noOwner},
		{github, `claims.repository.endsWith("/app")`, noOwner},
		{google, `claims.hd == "acme.com"`, ""},
		{google, `claims.email_verified`, "such as claims.hd"},
	} {
		const provider = `{name: p, issuer: "%s", audience: remit, rules: [{when: '%s', tenant: acme, role: bot}]}`
		expectSaid(t, fmt.Sprintf(provider, test.issuer, test.when), test.want)
	}
}

func TestProvidersFromSeveralFilesAreJoinedAndFormatted(t *testing.T) {
	provider := func(name string) []byte {
		return fmt.Appendf(nil, `identity_providers: [{name: %s, issuer: "https://%[1]s.example", ca_cert: %q, key_ttl: 5m,
  rules: [{when: 'claims.sub == "a: b"', tenant: acme, role: bot}]}]`, name, testCertificate(t))
	}
	file, err := ReadFiles([]api.PolicyFile{
		{Name: "roles.yaml", Content: []byte(withRoles)}, {Name: "a.yaml", Content: provider("a")}, {Name: "b.yaml", Content: provider("b")},
	})
	if err != nil {
		t.Fatal(err)
	}
	if at, _ := file.LocateEntry("identity_providers", "b"); at.String() != "b.yaml:1" {
		t.Errorf("b is at %s", at)
	}
	text, _ := Format(file.Document)
	if again, err := Read(text); err != nil || !reflect.DeepEqual(again.Document.IdentityProviders, file.Document.IdentityProviders) {
		t.Errorf("%v, from:\n%s", err, text)
	}
}

func TestCapitalsInAListedEmailAddressGetAWarning(t *testing.T) {
	const people = `{name: p, issuer: "https://a.example", %srules: [{group: g, tenant: acme, role: bot}]}]
approvers: [{user: Ann@x.example}`
	expectSaid(t, fmt.Sprintf(people, ""), "write it in lower case: ann@x.example")
	expectSaid(t, fmt.Sprintf(people, "user_claim: upn, "), "")
}
