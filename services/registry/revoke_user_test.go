package registry

import (
	"fmt"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func TestOnlyANewerTokenFollowsARevocation(t *testing.T) {
	l := newTimeline(t)
	old := l.token("ann", "ann@example.com", "staff")
	revokedID, _ := l.exchange(old)
	l.revokeByID(revokedID)
	l.wait(time.Hour)
	if l.Key(revokedID) != nil {
		t.Fatal("the key must be forgotten by now")
	}
	l.wantRefusal(commands.KeyIssue{Subject: old}, "401", "iat is not later")

	old["groups"] = []any{"voters"}
	l.wantRefusal(commands.KeyIssue{Subject: old}, "401", "iat is not later")

	refreshed := l.token("ann", "ann@example.com", "staff")
	refreshed["auth_time"] = old["iat"]
	l.wantRefusal(commands.KeyIssue{Subject: refreshed}, "401", "auth_time is not later")

	undated := l.token("ann", "ann@example.com", "staff")
	delete(undated, "iat")
	for _, lifetime := range []time.Duration{time.Hour, 365 * 24 * time.Hour} {
		undated["exp"] = float64(l.now.Add(lifetime).Unix())
		l.wantRefusal(commands.KeyIssue{Subject: undated}, "401", "no iat")
	}

	newID, _ := l.exchange(l.token("ann", "ann@example.com", "staff"))
	l.wait(24 * time.Hour)
	undated["exp"] = float64(l.now.Add(time.Hour).Unix())
	if againID, _ := l.exchange(undated); newID == revokedID || againID != newID {
		t.Errorf("the keys are %s, %s and %s", revokedID, newID, againID)
	}
}

func TestARevokedTokenDoesNotWorkTogetherWithAnother(t *testing.T) {
	for revoked := range 2 {
		l := newTimeline(t)
		tokens := func() []identity.Claims { return []identity.Claims{l.ann("staff"), l.token("pod", "")} }
		old := tokens()
		keyID, _ := l.exchange(old[revoked])
		l.revokeByID(keyID)
		l.wait(time.Minute)
		mixed := tokens()
		mixed[revoked] = old[revoked]
		l.wantRefusal(commands.KeyIssue{Subject: mixed[0], Actor: mixed[1]}, "401", "iat is not later")

		old[revoked] = tokens()[revoked]
		if _, _, err := l.tryIssue(commands.KeyIssue{Subject: old[0], Actor: old[1]}); err != nil {
			t.Errorf("with a new token in place of the revoked one: %v", err)
		}
	}
}

func TestANewKeyGetsNoIdentityOutOfAFreeze(t *testing.T) {
	l := newTimeline(t)
	keyID, _ := l.exchange(l.token("pod", ""))
	set := testbed.Must(l.freeze("root", api.FreezeRequest{FreezeTarget: api.FreezeTarget{KeyID: keyID}, Reason: "r"}, l.now))
	set.FreezeID = "frz"
	l.record(set)
	l.exchange(l.token("pod", ""))
	l.revokeByID(keyID)
	l.wait(time.Hour)
	l.wantRefusal(commands.KeyIssue{Subject: l.token("pod", "")}, "403", "until the freeze frz is lifted")
	l.exchange(l.token("pod-2", ""))
	l.record(&events.FreezeLifted{Revision: l.revision(events.Actor{}), FreezeID: "frz"})
	l.exchange(l.token("pod", ""))
}

func TestRevokingAUserEndsAllOfTheirKeys(t *testing.T) {
	l := newTimeline(t)
	create := func(by, id string, grant api.Grant) {
		l.record(testbed.Must(l.createKey(by, api.KeyRequest{Grant: grant}, credentials{id, id}, l.now)))
	}
	token := l.token("ann", "ann@example.com", "staff")
	ann, secret := l.exchange(token)
	create(ann, "made", api.Grant{Role: "exempt"})
	create("root", "elsewhere", api.Grant{Tenant: "globex", Role: "bot", User: "ann@example.com"})
	for i := range maxRevokedAtOnce {
		create("root", fmt.Sprint(i), api.Grant{Tenant: "acme", Role: "bot", User: "Ann@Example.com"})
	}

	asked := catalog.Revocation{User: "ann@example.com", DryRun: true, KeepChildren: true}
	if planned := l.revokeAllOf("root", asked); planned.Keys.Total != maxRevokedAtOnce+2 || !l.works(secret) {
		t.Fatalf("the dry run lists %d keys", planned.Keys.Total)
	}
	if _, _, err := l.revokeUser("admin", catalog.Revocation{User: "ann@example.com", Tenant: "globex"}, l.now); outcome(err)[:3] != "404" {
		t.Errorf("revoking in another tenant: %s", outcome(err))
	}
	version := l.Version
	ended := l.revokeAllOf("admin", catalog.Revocation{User: "ann@example.com"}).Keys.Total
	if ended != maxRevokedAtOnce+2 || l.Version != version+uint64(ended)+1 {
		t.Errorf("%d keys ended, in %d versions", ended, l.Version-version)
	}
	if l.works(secret) || l.works("made") || l.works("0") || l.works("499") || !l.works("elsewhere") {
		t.Error("all of the user's keys in the operator's tenant must end, and no other")
	}
	if !l.UserRevokedSince("acme", "ANN@example.com", l.now) || l.UserRevokedSince("globex", "ann@example.com", l.now) {
		t.Error("the catalog must know of the revocation in that tenant only")
	}
	if l.revokeAllOf("root", catalog.Revocation{User: "admin"}).Keys.Total != 0 {
		t.Error("the root key's user is only a label")
	}
}

func TestAUserWithoutAKeyInMemoryIsRevoked(t *testing.T) {
	l := newTimeline(t)
	token := l.token("ann", "ann@example.com", "staff")
	before, _ := l.exchange(token)
	l.wait(time.Hour)
	l.revokeAllOf("root", catalog.Revocation{User: "ann@example.com"})
	l.wantRefusal(commands.KeyIssue{Subject: token}, "401", "revoked")
	l.wantRefusal(commands.KeyIssue{Subject: token, Actor: l.token("pod", "")}, "401", "revoked")
	l.wait(time.Second)
	if after, _ := l.exchange(l.token("ann", "ann@example.com", "staff")); after == before {
		t.Error("the new key must not inherit the old one's id")
	}
}

func TestANameBelongsToItsFirstSubject(t *testing.T) {
	l := newTimeline(t)
	l.exchange(l.token("first", "ann@example.com", "staff"))
	l.wait(48 * time.Hour)
	l.wantRefusal(commands.KeyIssue{Subject: l.token("second", "Ann@example.com", "voters")}, "403", "remit key revoke --user")
	l.wantRefusal(commands.KeyIssue{Subject: l.token("second", "ann@example.com", "auditors")}, "403", "belongs to another account")
	l.exchange(l.token("third", "ann@example.com", "globex"))

	l.revokeAllOf("root", catalog.Revocation{User: "ann@example.com", Tenant: "acme"})
	l.wait(time.Second)
	l.exchange(l.token("second", "ann@example.com", "staff"))
	l.wantRefusal(commands.KeyIssue{Subject: l.token("first", "ann@example.com", "staff")}, "403", "another account")
	l.wantRefusal(commands.KeyIssue{Subject: l.token("second", "ann@example.com", "globex")}, "403", "another account")
}

func TestAfterALossAnIdentityNeedsOnlyANewToken(t *testing.T) {
	l := newTimeline(t)
	old := l.token("pod", "")
	pod, secret := l.exchange(old)
	if err := l.child(pod, "child", "2h"); err != nil {
		t.Fatal(err)
	}
	l.record(&events.LogRecovered{Revision: l.revision(events.Actor{})})
	l.record(&events.FreezeSet{Revision: l.revision(events.Actor{}), FreezeID: "f", FreezeTarget: api.FreezeTarget{All: true}})
	l.wait(time.Second)
	l.wantRefusal(commands.KeyIssue{Subject: old}, "401", "recovered")
	if again, renewed := l.exchange(l.token("pod", "")); again != pod || !l.works(renewed) || l.works(secret) || l.works("child") {
		t.Error("only the new secret must work")
	}
	l.wantRefusal(commands.KeyIssue{Subject: l.token("ann", "ann@example.com", "staff")}, "403", "recovery's freeze")
	l.record(&events.FreezeLifted{Revision: l.revision(events.Actor{}), FreezeID: "f"})
	l.exchange(l.token("ann", "ann@example.com", "staff"))
}
