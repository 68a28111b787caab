package registry

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func (l *timeline) ann(groups ...any) identity.Claims {
	return l.token("ann", "ann@example.com", groups...)
}

// consent opens a session for ann, and returns its first secret.
func (l *timeline) consent(id string) (secret string) {
	l.t.Helper()
	secret = l.newSecret()
	caused, _, err := l.openSession(commands.SessionOpening{
		SessionID: id, SignedInAt: l.now, Tenant: "acme", Role: "exempt", CanRefresh: true,
		Issue: commands.KeyIssue{Subject: l.ann("staff"), SecretSHA256: secret, NotAfter: l.now.Add(time.Hour)},
	}, l.now)
	if err != nil {
		l.t.Fatal(err)
	}
	l.record(caused...)
	return secret
}

// settle records what a rule about a session has caused, and describes its outcome.
func (l *timeline) settle(caused []events.Data, result sessionOutcome, err error) string {
	l.record(caused...)
	if err == nil {
		err = result.refusal
	}
	return fmt.Sprint(err)
}

func (l *timeline) signIn(id string) (secret string) {
	secret = l.consent(id)
	l.wantOutcome("the code", l.settle(l.claimSession(id, l.now)), "<nil>")
	return secret
}

func (l *timeline) refresh(id string, generation int, groups ...any) (secret, result string) {
	secret = l.newSecret()
	token := commands.SessionToken{SessionID: id, Generation: generation}
	return secret, l.settle(l.refreshSession(commands.RefreshResult{Token: token, Claims: l.ann(groups...), SecretSHA256: secret}, l.now))
}

func (l *timeline) wantOutcome(what, got, part string) {
	l.t.Helper()
	if !strings.Contains(got, part) {
		l.t.Errorf("%s: got %s, want %q", what, got, part)
	}
}

func TestAUsedRefreshTokenEndsItsSessionAfterTheGrace(t *testing.T) {
	l := newTimeline(t)
	first, other := l.signIn("s"), l.signIn("other")
	second, _ := l.refresh("s", 1, "staff")
	l.wait(refreshGrace - time.Second)
	repeated, result := l.refresh("s", 1, "staff")
	l.wantOutcome("within the grace", fmt.Sprint(result, l.works(first), l.works(second), l.works(repeated)), "<nil>true true false")
	l.wait(time.Second)
	_, result = l.refresh("s", 1, "staff")
	l.wantOutcome("after it", result, "used before")
	l.wantOutcome("the secrets", fmt.Sprint(l.works(first), l.works(second), l.works(other)), "false false true")
}

func TestASessionOutlastsItsKeyButNotItsLifetime(t *testing.T) {
	l := newTimeline(t)
	first := l.signIn("s")
	l.wait(commands.SessionLifetime - time.Minute)
	last, result := l.refresh("s", 1, "staff")
	l.wantOutcome("after weeks without a call", fmt.Sprint(result, l.works(first), l.works(last)), "<nil>false true")
	l.wait(time.Minute)
	_, result = l.refresh("s", 2, "staff")
	l.wantOutcome("at the end", fmt.Sprint(result, l.works(last)), "sign in againfalse")
}

func TestASessionDoesNotFollowItsPersonToAnotherTenant(t *testing.T) {
	l := newTimeline(t)
	first := l.signIn("s")
	moved, result := l.refresh("s", 1, "globex")
	l.wantOutcome("the refresh", fmt.Sprint(result, l.works(first), l.works(moved)), "consented tofalse false")
}

func TestACodeExpires(t *testing.T) {
	l := newTimeline(t)
	l.consent("s")
	l.wait(commands.CodeLifetime)
	l.wantOutcome("the code", l.settle(l.claimSession("s", l.now)), "has ended")
}

func TestSessionsAndTheirRefreshesAreLimited(t *testing.T) {
	l := newTimeline(t)
	var secrets []string
	for i := range maxSessionsPerPerson + 1 {
		secrets = append(secrets, l.signIn(fmt.Sprint(i)))
		l.wait(time.Second)
	}
	l.wantOutcome("the oldest and the next", fmt.Sprint(l.works(secrets[0]), l.works(secrets[1])), "false true")
	for generation := 1; generation < maxSessionSecrets; generation++ {
		_, result := l.refresh("1", generation, "staff")
		l.wantOutcome("a refresh", result, "<nil>")
	}
	_, result := l.refresh("1", maxSessionSecrets, "staff")
	l.wantOutcome("one too many", result, "too often")
}
