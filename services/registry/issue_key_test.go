package registry

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const identityPolicy = testPolicy + `
identity_providers:
  - name: company
    issuer: https://id.example
    audience: remit
    rules:
      - {when: 'claims.sub.startsWith("pod")', tenant: acme, role: bot, agent: bot, scopes: [delegate]}
      - {group: staff, tenant: acme, role: exempt, scopes: [admin:keys]}
      - {group: voters, tenant: acme, role: voter}
      - {group: globex, tenant: globex, role: exempt}
      - {group: auditors, scopes: [admin:audit]}
`

// timeline is a registry with a clock. Moving the clock records whatever falls due.
type timeline struct {
	*state
	t       *testing.T
	now     time.Time
	secrets int
	// log has every event since the timeline began.
	log []events.Event
}

func newTimeline(t *testing.T) *timeline {
	s := testState(t)
	testbed.Must(s.tryApply(t, "root", file(identityPolicy)))
	return &timeline{state: s, t: t, now: now}
}

func (l *timeline) record(all ...events.Data) {
	for _, data := range all {
		event := events.Event{Time: l.now, Data: data}
		if err := l.Apply(event); err != nil {
			l.t.Fatal(err)
		}
		l.log = append(l.log, event)
	}
}

func (l *timeline) wait(d time.Duration) {
	l.now = l.now.Add(d)
	for due := l.Due(l.now); due != nil; due = l.Due(l.now) {
		l.record(due)
	}
}

func (l *timeline) applyPolicy(text string) api.Applied {
	caused, applied, err := l.apply("root", testbed.Must(parseProposal(file(text), func(string) bool { return true })), l.now)
	if err != nil {
		l.t.Fatal(err)
	}
	l.record(caused...)
	return applied
}

// token returns the claims of a token that is issued now.
func (l *timeline) token(subject, email string, groups ...any) identity.Claims {
	return identity.Claims{
		"iss": "https://id.example", "sub": subject, "iat": float64(l.now.Unix()), "email": email, "email_verified": true, "groups": groups,
	}
}

func (l *timeline) newSecret() string {
	l.secrets++
	return fmt.Sprint("secret-", l.secrets)
}

func (l *timeline) tryIssue(asked commands.KeyIssue) (key api.Key, secret string, err error) {
	asked.SecretSHA256 = l.newSecret()
	caused, key, err := l.issueKey(asked, l.now)
	l.record(caused...)
	return key, asked.SecretSHA256, err
}

func (l *timeline) exchange(token identity.Claims) (keyID, secret string) {
	l.t.Helper()
	key, secret, err := l.tryIssue(commands.KeyIssue{Subject: token})
	if err != nil {
		l.t.Fatal(err)
	}
	return key.KeyID, secret
}

func (l *timeline) wantRefusal(asked commands.KeyIssue, status, part string) {
	l.t.Helper()
	_, _, err := l.tryIssue(asked)
	if got := outcome(err); !strings.HasPrefix(got, status) || !strings.Contains(got, part) {
		l.t.Errorf("got %s, want %s with %q", got, status, part)
	}
}

func (l *timeline) works(secret string) bool {
	_, _, err := l.ActiveKeyWithSecret(secret, l.now)
	return err == nil
}

// child delegates a key whose id and secret are both name.
func (l *timeline) child(parent, name, ttl string) error {
	request := api.DelegationRequest{Agent: "a", Scopes: scopes("delegate"), TTL: ttl, RequestID: name}
	caused, _, err := l.delegate(parent, request, credentials{name, name}, l.now)
	l.record(caused...)
	return err
}

func (l *timeline) revokeByID(keyID string) {
	caused, _, err := l.revokeKey("root", catalog.Revocation{KeyID: keyID}, l.now)
	if err != nil {
		l.t.Fatal(err)
	}
	l.record(caused...)
}

func (l *timeline) revokeAllOf(by string, asked catalog.Revocation) api.UserRevocation {
	caused, r, err := l.revokeUser(by, asked, l.now)
	if err != nil {
		l.t.Fatal(err)
	}
	l.record(caused...)
	for !r.isDone {
		l.record(l.revokeKeysOfUser(r, l.Version, l.now)...)
	}
	return r.answer
}

func TestAnIdentityKeepsItsKeyAndEachSecretItsExpiry(t *testing.T) {
	l := newTimeline(t)
	firstID, first := l.exchange(l.token("pod", ""))
	l.wait(10 * time.Minute)
	secondID, second := l.exchange(l.token("pod", ""))
	if firstID != secondID || !l.works(first) || !l.works(second) {
		t.Fatalf("the keys are %s and %s, and both secrets must work", firstID, secondID)
	}
	if expiry := l.SecretExpiry(l.Key(firstID), first); !expiry.Equal(now.Add(15 * time.Minute)) {
		t.Errorf("the first secret expires at %s", expiry)
	}
	l.wait(5 * time.Minute)
	if l.works(first) || !l.works(second) {
		t.Error("after 15 minutes, only the second secret must work")
	}
}

func TestWhatCannotBeRecordedOrUsedIsRefused(t *testing.T) {
	l := newTimeline(t)
	jwt := "eyJhbGciOiJub25lIn0.eyJzdWIiOiJwb2QifQ.x"
	l.exchange(l.token("pod"+strings.Repeat("x", maxSubjectBytes-3), ""))
	for subject, part := range map[string]string{
		"pod" + strings.Repeat("x", maxSubjectBytes): "longer than", "pod\n": "control", "pod" + api.SecretPrefix: "secret", "pod " + jwt: "secret",
	} {
		l.wantRefusal(commands.KeyIssue{Subject: l.token(subject, "")}, "422", part)
	}
	l.wantRefusal(commands.KeyIssue{Subject: l.token("pod", ""), NotAfter: l.now}, "401", "expired")
	l.wantRefusal(commands.KeyIssue{Subject: l.token("pod", ""), Audience: "other"}, "422", "audience")
	for _, group := range scopes("voters auditors") {
		l.wantRefusal(commands.KeyIssue{Subject: l.token("ann", "ann@example.com", group), Audience: api.AudienceMCP}, "403", "MCP client")
	}
}

func TestAnMCPClientIsNoOperator(t *testing.T) {
	l := newTimeline(t)
	ann := l.token("ann", "ann@example.com", "staff")
	fullID, _ := l.exchange(ann)
	mcp, _, err := l.tryIssue(commands.KeyIssue{Subject: ann, Audience: api.AudienceMCP})
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(l.Scopes(l.Key(mcp.KeyID)), " "); got != "tool:crm.read" || !l.Allows(l.Key(fullID), "admin:keys") {
		t.Errorf("the MCP client has %s, and the person's own key must keep admin:keys", got)
	}
}

func TestAKeyThatAnIdentityCreatesDoesNotOutliveIt(t *testing.T) {
	l := newTimeline(t)
	ann, _ := l.exchange(l.token("ann", "ann@example.com", "staff"))
	request := api.KeyRequest{Grant: api.Grant{Role: "exempt"}}
	if created := testbed.Must(l.createKey(ann, request, credentials{"a", "a"}, l.now)); !created.ExpiresAt.Equal(l.Key(ann).ExpiresAt) {
		t.Errorf("the key expires at %s", created.ExpiresAt)
	}
	request.TTL = "1d"
	if _, err := l.createKey(ann, request, credentials{"b", "b"}, l.now); !strings.Contains(outcome(err), "identity provider vouches for only until") {
		t.Errorf("got %s", outcome(err))
	}
}

func TestASubAgentLastsWhileItsParentIsRenewed(t *testing.T) {
	l := newTimeline(t)
	pod, _ := l.exchange(l.token("pod", ""))
	if l.child(pod, "child", "2h") != nil || l.child("child", "grandchild", "1h") != nil {
		t.Fatal("a delegation failed")
	}
	stale := l.Clone()
	for range 4 {
		l.wait(14 * time.Minute)
		l.exchange(l.token("pod", ""))
	}
	if !l.works("child") || !l.works("grandchild") || !stale.Key("child").MayHaveBeenRenewed(l.now) {
		t.Fatal("after 56 minutes of renewals, both must work, and a stale catalog must know to catch up")
	}
	l.wait(5 * time.Minute)
	if !l.works("child") || l.works("grandchild") {
		t.Error("the grandchild must end with its own ttl")
	}
	l.wait(10 * time.Minute)
	if again, _ := l.exchange(l.token("pod", "")); again != pod || l.works("child") {
		t.Error("a child must not come back with a parent that has lapsed")
	}
}

func TestADelegationCanBeRetriedUnderAnotherSecret(t *testing.T) {
	l := newTimeline(t)
	pod, _ := l.exchange(l.token("pod", ""))
	request := api.DelegationRequest{Agent: "a", RequestID: "r"}
	for _, creds := range []credentials{{"child", "first"}, {"other", "unused"}, {"child", "second"}, {"child", "second"}} {
		caused, key, err := l.delegate(pod, request, creds, l.now)
		if err != nil || key.KeyID != "child" {
			t.Fatalf("%v: got %s and %v", creds, key.KeyID, err)
		}
		l.record(caused...)
	}
	if !l.works("first") || !l.works("second") || l.works("unused") || len(l.DelegatedBy(pod)) != 1 {
		t.Error("there must be one child, with the two secrets that were made for it")
	}
}

func TestAChangedRuleEndsItsKeysAtOnce(t *testing.T) {
	l := newTimeline(t)
	pod, secret := l.exchange(l.token("pod", ""))
	_, other := l.exchange(l.token("ann", "ann@example.com", "staff"))
	if err := l.child(pod, "child", "2h"); err != nil {
		t.Fatal(err)
	}
	applied := l.applyPolicy(strings.Replace(identityPolicy, "agent: bot", "agent: robot", 1))
	if warnings := strings.Join(applied.Warnings, "\n"); !strings.Contains(warnings, "the active keys that they gave (1)") {
		t.Errorf("the warnings are %s", warnings)
	}
	if _, err := l.ActiveKey(pod, l.now.Add(-time.Second)); err == nil || l.works(secret) || l.works("child") || !l.works(other) {
		t.Error("only the changed rule's key and its child must end, even on a clock that is behind")
	}
	l.applyPolicy(identityPolicy)
	if again, renewed := l.exchange(l.token("pod", "")); again != pod || !l.works(renewed) || l.works(secret) || l.works("child") {
		t.Error("with the rule back, only a new secret must work")
	}
}

func TestANewSecretReplacesTheOldestOfTooMany(t *testing.T) {
	l := newTimeline(t)
	pod, oldest := l.exchange(l.token("pod", ""))
	_, second := l.exchange(l.token("pod", ""))
	for range catalog.MaxSecrets - 1 {
		l.record(&events.KeyRenewed{KeyID: pod, Tenant: "acme", SecretSHA256: l.newSecret(), ExpiresAt: l.now.Add(time.Minute)})
	}
	if l.KeyWithSecret(oldest) != nil || !l.works(second) {
		t.Error("only the oldest secret must be gone")
	}
}
