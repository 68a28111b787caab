package registry

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/testbed"
)

func (s *state) makeKey(t *testing.T, by, id string) {
	s.record(t, testbed.Must(s.createKey(by, api.KeyRequest{Grant: api.Grant{Scopes: scopes("admin:keys")}}, credentials{id, id}, now)))
}

// revoke runs every step of a revocation, and calls between after each step but the last.
func (s *state) revoke(t *testing.T, by string, asked catalog.Revocation, between func()) api.Revocation {
	caused, r, err := s.revokeKey(by, asked, now)
	if err != nil {
		t.Fatal(err)
	}
	for {
		for i, data := range caused {
			if event, _ := data.(*events.KeyRevoked); event.Version != s.Version+uint64(i)+1 || !event.VoidsTokensAndVotes {
				t.Fatalf("at version %d, event %d is %+v", s.Version, i, event)
			}
		}
		s.record(t, caused...)
		if len(r.remaining) == 0 {
			return r.answer
		}
		between()
		caused = s.revokeMore(r, now)
	}
}

func (s *state) revokedKeys() string {
	var ids []string
	for _, key := range s.KeysAfter("") {
		if key.Status(now) == catalog.Revoked {
			ids = append(ids, key.KeyID)
		}
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func TestARevocationEndsTheKeysDescendants(t *testing.T) {
	s := testState(t)
	for _, pair := range [][2]string{
		{"admin", "child"}, {"child", "grandchild"}, {"grandchild", "great"}, {"root", "unrelated"}, {"admin", "sibling"},
	} {
		s.makeKey(t, pair[0], pair[1])
	}
	for _, step := range []struct {
		asked       catalog.Revocation
		descendants int
		revoked     string
	}{
		{catalog.Revocation{KeyID: "admin", DryRun: true}, 4, ""},
		{catalog.Revocation{KeyID: "child", KeepChildren: true}, 0, "child"},
		{catalog.Revocation{KeyID: "admin", KeepChildren: true}, 0, "admin child"},
		{catalog.Revocation{KeyID: "admin"}, 3, "admin child grandchild great sibling"},
		{catalog.Revocation{KeyID: "admin"}, 0, "admin child grandchild great sibling"},
	} {
		answer := s.revoke(t, "root", step.asked, nil)
		if answer.Descendants.Total != step.descendants || s.revokedKeys() != step.revoked {
			t.Errorf("%+v ends %d descendants, and leaves revoked: %s", step.asked, answer.Descendants.Total, s.revokedKeys())
		}
	}
}

func TestAKeyThatIsMadeDuringALongRevocationEndsToo(t *testing.T) {
	const children = 2*maxRevokedAtOnce + 10
	s, last, made := testState(t), "", 0
	for i := range children {
		last = fmt.Sprint("child-", i)
		s.makeKey(t, "admin", last)
	}
	answer := s.revoke(t, "admin", catalog.Revocation{KeyID: "admin"}, func() {
		made++
		s.makeKey(t, last, fmt.Sprint("late-", made))
	})
	remaining := s.KeysToRevoke(s.Key("admin"), false)
	if made != 2 || len(remaining) != 0 || answer.Descendants.Total != children+made ||
		len(answer.Descendants.Items) != api.MaxRevocationItems {
		t.Errorf("%d keys were made meanwhile, %d are left, and %d have ended", made, len(remaining), answer.Descendants.Total)
	}
}

func TestAReplacedRootKeyKeepsItsChildrenUntilTheNewOneEndsThem(t *testing.T) {
	s := testState(t)
	s.makeKey(t, "root", "operator")
	s.record(t, testbed.Must(s.adoptRoot(credentials{"root2", "root2"}, now))...)
	if s.revokedKeys() != "root" {
		t.Errorf("replacing it revokes %s", s.revokedKeys())
	}
	for _, pair := range [][2]string{{"operator", "root"}, {"root2", "root2"}} {
		_, _, err := s.revokeKey(pair[0], catalog.Revocation{KeyID: pair[1]}, now)
		expect(t, pair, err, "403", "root key")
	}
	s.revoke(t, "root2", catalog.Revocation{KeyID: "root"}, nil)
	if s.revokedKeys() != "admin bot capped editor operator root" {
		t.Errorf("revoking it revokes %s", s.revokedKeys())
	}
}

func TestARevocationOfAnEarlierReleaseVoidsNothingElse(t *testing.T) {
	s := testState(t)
	s.makeKey(t, "admin", "child")
	s.record(t, &events.KeyRevoked{Revision: s.revision(events.Actor{}), KeyID: "admin"})
	if s.IsVoided("admin") || s.revokedKeys() != "admin" {
		t.Errorf("its tokens and votes are void: %t; revoked: %s", s.IsVoided("admin"), s.revokedKeys())
	}
}
