package tokenexchange

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/services/gateway/internal/jwks"
)

const testPolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bot, scopes: [model:chat]}]
identity_providers:
  - name: cluster
    issuer: https://kubernetes.default.svc.cluster.local
    audience: remit
    rules: [{when: 'claims["kubernetes.io"].namespace == "support"', tenant: acme, role: bot, agent: pod}]
  - name: github
    issuer: https://token.actions.githubusercontent.com
    audience: remit
    rules: [{when: 'claims.repository_owner_id == "65" && claims.ref == "refs/heads/main"', tenant: acme, role: bot, agent: job}]
  - name: mesh
    issuer: spiffe://example.org
    jwks_url: https://spire.example.org:8443
    audience: remit
    rules: [{when: 'claims.sub.startsWith("spiffe://example.org/ns/support/")', tenant: acme, role: bot, agent: svid}]
  - {name: company, issuer: "https://company.example", audience: remit, rules: [{group: staff, tenant: acme, role: bot}]}
  - {name: browser, issuer: "https://browser.example", rules: [{group: staff, tenant: acme, role: bot}]}
  - {name: down, issuer: "https://down.example", audience: remit, rules: []}
`

// The claims of each kind of token, in the shapes that their issuers document. It is now 1000 seconds past the epoch.
const (
	podClaims = `{"aud":["remit"],"exp":4600,"iat":1000,"nbf":1000,"iss":"https://kubernetes.default.svc.cluster.local","jti":"7",` +
		`"kubernetes.io":{"namespace":"support","pod":{"name":"bot-1","uid":"1"},"serviceaccount":{"name":"bot","uid":"2"}},` +
		`"sub":"system:serviceaccount:support:bot"}`
	jobClaims = `{"sub":"repo:acme/app:ref:refs/heads/main","aud":"remit","ref":"refs/heads/main","repository":"acme/app",` +
		`"repository_owner":"acme","repository_owner_id":"65","iss":"https://token.actions.githubusercontent.com","nbf":400,"exp":1300,"iat":1000}`
	svidClaims   = `{"sub":"spiffe://example.org/ns/support/sa/bot","aud":["other","remit"],"exp":1200.5}`
	personClaims = `{"iss":"https://company.example","sub":"ann","aud":"remit","exp":2000,"groups":["staff"],` +
		`"email":"ann@example.com","email_verified":true}`
)

var issuerKey = testbed.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))

func signWith(algorithm jose.SignatureAlgorithm, key any, claims string) string {
	signer := testbed.Must(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil))
	return testbed.Must(testbed.Must(signer.Sign([]byte(claims))).CompactSerialize())
}

// sign returns a genuine token, after replacing pairs of texts in its claims.
func sign(claims string, replacements ...string) string {
	return signWith(jose.ES256, issuerKey, strings.NewReplacer(replacements...).Replace(claims))
}

func newVerifier() *verifier {
	return &verifier{
		rules: testbed.Must(policyfile.Read([]byte(testPolicy))).Policy,
		now:   func() time.Time { return time.Unix(1000, 0) },
		checkSignature: func(_ context.Context, provider *policy.IdentityProvider, token *jose.JSONWebSignature) error {
			if provider.Name == "down" {
				return jwks.ErrUnavailable
			}
			if _, err := token.Verify(&issuerKey.PublicKey); err != nil {
				return jwks.ErrNotSigned
			}
			return nil
		},
	}
}

// describe returns the reason of a refusal, or else the key's user and agent and the secret's latest expiry.
func (v *verifier) describe(ctx context.Context, asked request) string {
	issue, err := v.verifyAll(ctx, asked)
	if err != nil {
		return string(refusalOf(err).reason)
	}
	entitled, err := identity.Entitle(v.rules, issue.Subject, issue.Actor)
	if err != nil {
		return string(refusalOf(err).reason)
	}
	return fmt.Sprintf("%s/%s until %d", entitled.Grant.User, entitled.Grant.Agent, issue.NotAfter.Unix())
}

func TestWhichTokensAreAccepted(t *testing.T) {
	encode := base64.RawURLEncoding.EncodeToString
	strangersKey := testbed.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	v := newVerifier()
	for _, test := range []struct {
		name, token string
		want        reason
	}{
		{"Kubernetes", sign(podClaims), "/pod until 4600"},
		{"GitHub", sign(jobClaims), "/job until 1300"},
		{"a JWT-SVID", sign(svidClaims), "/svid until 1200"},
		{"a JWT-SVID with an issuer", sign(svidClaims, `{`, `{"iss":"https://oidc.example.org",`), "/svid until 1200"},
		{"an issuer's clock a little ahead", sign(podClaims, ":1000", ":1060"), "/pod until 4600"},

		{"another namespace", sign(podClaims, `"support"`, `"billing"`), notEntitled},
		{"another owner", sign(jobClaims, `"65"`, `"66"`), notEntitled},
		{"one issuer with another's claims", sign(jobClaims, "token.actions.githubusercontent.com", "kubernetes.default.svc.cluster.local"), notEntitled},
		{"an unknown issuer", sign(podClaims, "cluster.local", "cluster.local.example"), unknownIssuer},
		{"an issuer with a slash more", sign(podClaims, "cluster.local", "cluster.local/"), unknownIssuer},
		{"no issuer", sign(podClaims, `"iss"`, `"ISS"`), unknownIssuer},
		{"an issuer without an audience", sign(personClaims, "company", "browser", `"remit"`, `""`), unknownIssuer},
		{"another trust domain", sign(svidClaims, "example.org", "example.org.example"), unknownIssuer},
		{"a trust domain for another's subject", sign(svidClaims, "example.org", "other.org", `{`, `{"iss":"spiffe://example.org",`), unknownIssuer},
		{"an issuer that is down", sign(personClaims, "company", "down"), issuerDown},

		{"another audience", sign(podClaims, `["remit"]`, `["remit2"]`), wrongAudience},
		{"no audience", sign(podClaims, `"aud":["remit"],`, ""), wrongAudience},
		{"expired just now", sign(podClaims, "4600", "1000"), expired},
		{"no expiry", sign(podClaims, `"exp":4600,`, ""), malformed},
		{"an expiry as text", sign(podClaims, "4600", `"4600"`), malformed},
		{"not yet valid", sign(podClaims, `"nbf":1000`, `"nbf":1061`), notYetValid},
		{"issued in the future", sign(podClaims, `"iat":1000`, `"iat":1061`), notYetValid},
		{"no subject", sign(podClaims, `"sub"`, `"Sub"`), malformed},
		{"a long subject", sign(podClaims, "system:", strings.Repeat("s", maxSubjectBytes)), malformed},
		{"a subject of two lines", sign(podClaims, "system:", `\n`), malformed},
		{"two subjects", sign(podClaims, `"jti"`, `"sub"`), malformed},
		{"a logout token", sign(podClaims, `"jti"`, `"events"`), malformed},
		{"a token bound to a key", sign(podClaims, `"jti"`, `"cnf"`), malformed},
		{"claims that are a list", sign("[]"), malformed},
		{"claims that are null", sign("null"), unknownIssuer},

		{"another signer", signWith(jose.ES256, strangersKey, podClaims), badSignature},
		{"no signature", encode([]byte(`{"alg":"none"}`)) + "." + encode([]byte(podClaims)) + ".", badAlgorithm},
		{"HMAC with the public key", signWith(jose.HS256, testbed.Must(x509.MarshalPKIXPublicKey(&issuerKey.PublicKey)), podClaims), badAlgorithm},
		{"an opaque token", "opaque", malformed},
		{"an encrypted token", "a.b.c.d.e", malformed},
	} {
		if got := v.describe(t.Context(), request{subject: test.token}); got != string(test.want) {
			t.Errorf("%s: got %s; want %s", test.name, got, test.want)
		}
	}
}

func TestAnActorsTokenIsVerifiedAsTheSubjectsIs(t *testing.T) {
	onlyFor := func(party string) string { return sign(personClaims, `{`, `{"may_act":`+party+`,`) }
	const pod = `{"sub":"system:serviceaccount:support:bot"}`
	v := newVerifier()
	for _, test := range []struct {
		name, subject, actor string
		want                 reason
	}{
		{"the person's ends first", sign(personClaims), sign(podClaims), "ann@example.com/pod until 2000"},
		{"the workload's ends first", sign(personClaims), sign(jobClaims), "ann@example.com/job until 1300"},
		{"an expired actor", sign(personClaims), sign(podClaims, "4600", "999"), expired},
		{"an actor for another audience", sign(personClaims), sign(podClaims, "remit", "other"), wrongAudience},
		{"the two swapped", sign(podClaims), sign(personClaims), notEntitled},
		{"the actor in may_act", onlyFor(pod), sign(podClaims), "ann@example.com/pod until 2000"},
		{"another actor", onlyFor(pod), sign(jobClaims), notEntitled},
		{"no actor", onlyFor(pod), "", notEntitled},
		{"the actor's name at another issuer", onlyFor(strings.Replace(pod, "{", `{"iss":"https://other.example",`, 1)), sign(podClaims), notEntitled},
		{"a may_act that names nobody", onlyFor("true"), sign(podClaims), notEntitled},
	} {
		if got := v.describe(t.Context(), request{test.subject, test.actor}); got != string(test.want) {
			t.Errorf("%s: got %s; want %s", test.name, got, test.want)
		}
	}
}

func TestTokensCountOnlyUnderTheSettingsThatVerifiedThem(t *testing.T) {
	issue := testbed.Must(newVerifier().verifyAll(t.Context(), request{sign(personClaims), sign(svidClaims)}))
	for _, test := range []struct {
		old, replacement string
		stillCounts      bool
	}{
		{"agent: svid", "agent: renamed", true},
		{"spire.example.org", "spire2.example.org", false},
		{`company.example", audience: remit`, `company.example", audience: other`, false},
	} {
		changed := testbed.Must(policyfile.Read([]byte(strings.Replace(testPolicy, test.old, test.replacement, 1))))
		if err := identity.CheckTrust(changed.Policy, issue.TrustHashes); (err == nil) != test.stillCounts {
			t.Errorf("with %s: %v", test.replacement, err)
		}
	}
}
