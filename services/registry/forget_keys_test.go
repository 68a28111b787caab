package registry

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func TestEachKindOfKeyIsForgottenInItsTime(t *testing.T) {
	l := newTimeline(t)
	pod, _ := l.exchange(l.token("pod", ""))
	voter, _ := l.exchange(l.token("ann", "ann@example.com", "voters"))
	revokedVoter, _ := l.exchange(l.token("bob", "bob@example.com", "voters"))
	signedOut, _ := l.exchange(l.token("eve", "eve@example.com", "staff"))
	lead := api.KeyRequest{Grant: api.Grant{Tenant: "acme", Scopes: scopes("delegate")}}
	l.record(testbed.Must(l.createKey("root", lead, credentials{"lead", "lead"}, l.now)))
	if l.child(pod, "of pod", "2h") != nil || l.child("lead", "expired", "1h") != nil || l.child("lead", "revoked", "300d") != nil {
		t.Fatal("a delegation failed")
	}
	l.revokeByID(revokedVoter)
	l.revokeByID("revoked")
	l.record(testbed.Must(l.signOut(signedOut, api.SignOut{SessionID: "s"}, l.now))...)

	for _, step := range []struct {
		after time.Duration
		keys  []string
	}{
		{30 * time.Minute, []string{pod, "of pod"}},
		{24 * time.Hour, []string{"revoked", signedOut}},
		{25 * time.Hour, []string{"expired"}},
		{longRetention + 15*time.Minute, []string{voter}},
		{longRetention + 24*time.Hour + forgetInterval, []string{"bot"}}, // The first event after its expiry comes a day in.
	} {
		l.wait(now.Add(step.after).Sub(l.now))
		before := l.Clone()
		l.wait(forgetInterval)
		for _, keyID := range step.keys {
			if before.Key(keyID) == nil || l.Key(keyID) != nil {
				t.Errorf("%s must be forgotten just after %s", keyID, step.after)
			}
		}
	}
	if !l.IsVoided(revokedVoter) || !l.works("lead") {
		t.Error("a revoked voter, and a key that does not expire, must be kept")
	}
}

func TestAClockThatIsFarAheadForgetsNoCreatedKey(t *testing.T) {
	l := newTimeline(t)
	l.wait(365 * 24 * time.Hour)
	l.exchange(l.token("pod", ""))
	l.wait(longRetention - time.Minute)
	if l.Key("bot") == nil {
		t.Error("the key is forgotten")
	}
	l.wait(2 * time.Minute)
	if l.Key("bot") != nil {
		t.Error("the key is kept for good")
	}
}

func TestACursorOutlivesItsKey(t *testing.T) {
	l := newTimeline(t)
	l.exchange(l.token("pod-1", ""))
	filter := commands.KeyFilter{Page: commands.Page{Limit: len(l.KeysAfter(""))}}
	l.wait(20 * time.Minute)
	last, _ := l.exchange(l.token("pod-2", ""))
	filter.Cursor = *testbed.Must(l.listKeys("root", filter, l.now)).NextCursor
	l.wait(11 * time.Minute)
	if rest := testbed.Must(l.listKeys("root", filter, l.now)).Items; len(rest) != 1 || rest[0].KeyID != last {
		t.Errorf("the second page is %v", rest)
	}
}

// modelSecret is what a model that forgets nothing knows of a secret.
type modelSecret struct {
	keyID, top string
	expiry     time.Time
	isEnded    bool
}

// TestForgettingChangesNoAnswer runs random histories. After each step, a secret must work exactly if a model says so, and a
// catalog that only follows the log must equal the registry's. In the end nothing may be left.
func TestForgettingChangesNoAnswer(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		l := newTimeline(t)
		follower, followed, staticKeys := l.Clone(), 0, len(l.KeysAfter(""))
		model, lapses, policy := map[string]*modelSecret{}, map[string]time.Time{}, identityPolicy
		var keyIDs []string
		end := func(ends func(*modelSecret) bool) {
			for _, secret := range model {
				secret.isEnded = secret.isEnded || ends(secret)
			}
		}
		for step := range 300 {
			chosen := ""
			if len(keyIDs) > 0 {
				chosen = keyIDs[len(keyIDs)-1-random.IntN(min(len(keyIDs), 8))]
			}
			switch action := random.IntN(40); {
			case action < 16:
				if key, secret, err := l.tryIssue(commands.KeyIssue{Subject: l.token(fmt.Sprint("pod", random.IntN(4)), "")}); err == nil {
					model[secret] = &modelSecret{keyID: key.KeyID, top: key.KeyID, expiry: l.now.Add(15 * time.Minute)}
					lapses[key.KeyID] = model[secret].expiry
					keyIDs = append(keyIDs, key.KeyID)
				}
			case action < 24:
				if name := l.newSecret(); l.child(chosen, name, "1h") == nil {
					model[name] = &modelSecret{keyID: name, top: chosen, expiry: l.now.Add(time.Hour)}
				}
			case action < 26 && l.Key(chosen) != nil:
				l.revokeByID(chosen)
				end(func(secret *modelSecret) bool { return secret.top == chosen })
			case action == 26:
				policy = strings.Replace(policy, "agent: bot", "agent: botx", 1)
				l.applyPolicy(policy)
				end(func(*modelSecret) bool { return true })
			default:
				l.wait(time.Duration(random.IntN(900)) * time.Second)
				end(func(secret *modelSecret) bool {
					return !l.now.Before(secret.expiry) || !l.now.Before(lapses[secret.top])
				})
			}
			for name, secret := range model {
				if l.works(name) == secret.isEnded {
					t.Fatalf("seed %d, step %d: %s works: %t", seed, step, name, l.works(name))
				}
			}
			for ; followed < len(l.log); followed++ {
				if err := follower.Fold(l.log[followed]); err != nil {
					t.Fatal(err)
				}
			}
			if !reflect.DeepEqual(follower.KeysAfter(""), l.KeysAfter("")) {
				t.Fatalf("seed %d, step %d: a follower has other keys", seed, step)
			}
		}
		l.wait(2 * time.Hour)
		l.checkNothingIsLeft(staticKeys, model)
	}
}

func (l *timeline) checkNothingIsLeft(staticKeys int, model map[string]*modelSecret) {
	for name, secret := range model {
		if l.KeyWithSecret(name) != nil || len(l.DelegatedBy(secret.keyID)) > 0 {
			l.t.Fatalf("%s is still known", name)
		}
	}
	const expiringStaticKeys = 2
	quotas := &l.delegations
	left := []int{
		len(l.KeysAfter("")) - staticKeys, len(l.retentions.byKey) - expiringStaticKeys,
		l.retentions.timers.Len() + l.retentions.expiries.Len() - expiringStaticKeys,
		l.identityKeys.Total(), quotas.all.Total(), len(quotas.active), len(quotas.byTopKey), len(quotas.byRequest),
	}
	if !reflect.DeepEqual(left, make([]int, len(left))) {
		l.t.Fatalf("left in memory: %v", left)
	}
}

func TestManyKeysAreForgottenInSeveralEvents(t *testing.T) {
	l := newTimeline(t)
	before := len(l.KeysAfter(""))
	for i := range maxForgottenAtOnce + 1 {
		l.exchange(l.token(fmt.Sprint("pod", i), ""))
	}
	l.wait(20 * time.Minute)
	kept, secret := l.exchange(l.token("pod", ""))
	recorded := len(l.log)
	l.wait(11 * time.Minute)
	if len(l.log) != recorded+2 || len(l.KeysAfter("")) != before+1 || l.Key(kept).Status(l.now) != catalog.Active || !l.works(secret) {
		t.Errorf("%d events left %d keys", len(l.log)-recorded, len(l.KeysAfter("")))
	}
}
