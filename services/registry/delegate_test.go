package registry

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/testbed"
)

func stateWithLead(t *testing.T) *state {
	s := testState(t)
	grant := api.Grant{Tenant: "acme", Scopes: scopes("delegate admin:audit tool:crm.* tool:crm.wipe_blocked tool:crm.vip_requires_approval")}
	s.record(t, testbed.Must(s.createKey("root", api.KeyRequest{Grant: grant, TTL: "30m"}, credentials{"lead", "lead"}, now)))
	return s
}

func (s *state) tryDelegate(t *testing.T, parent, child, asked string) error {
	caused, _, err := s.delegate(parent, api.DelegationRequest{Agent: "a", Scopes: scopes(asked)}, credentials{child, child}, now)
	s.record(t, caused...)
	return err
}

func TestAChildGetsOnlyWhatItsParentHas(t *testing.T) {
	s := stateWithLead(t)
	for asked, want := range map[string]string{
		"tool:crm.read": "tool:crm.read tool:crm.wipe_blocked",
		"tool:crm.vip":  "tool:crm.vip_requires_approval tool:crm.wipe_blocked",
		"tool:crm.wipe": "403", "tool:*": "403", "admin:audit": "403", "assert:user": "403", "spend:request": "403", "model:chat": "403",
	} {
		got, _, _ := strings.Cut(outcome(s.tryDelegate(t, "lead", asked, asked)), " ")
		if child := s.Key(asked); child != nil {
			got = strings.Join(s.Scopes(child), " ")
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", asked, got, want)
		}
	}
}

func TestAChainHasFiveLevelsAndEndsWithItsTopKey(t *testing.T) {
	s := stateWithLead(t)
	last := "lead"
	for _, child := range scopes("two three four five") {
		if err := s.tryDelegate(t, last, child, "delegate"); err != nil {
			t.Fatal(err)
		}
		last = child
	}
	if got := outcome(s.tryDelegate(t, last, "six", "delegate")); !strings.Contains(got, "last of 5 levels") {
		t.Errorf("a sixth level: %s", got)
	}
	if status := s.Key(last).Status(now.Add(30 * time.Minute)); status != catalog.Expired {
		t.Errorf("once the top key has expired, the last is %s", status)
	}
	caused, _, err := s.revokeKey("root", catalog.Revocation{KeyID: "lead", KeepChildren: true}, now)
	if err != nil || len(caused) != 5 {
		t.Fatalf("got %d revocations, and %v", len(caused), err)
	}
	s.record(t, caused[0])
	if status := s.Key(last).Status(now); status != catalog.Revoked {
		t.Errorf("before its own revocation is recorded, the last key is %s", status)
	}
}

func TestActiveSubAgentsAreLimited(t *testing.T) {
	s := stateWithLead(t)
	for i := range maxActiveDelegations {
		if err := s.tryDelegate(t, "lead", fmt.Sprint(i), "delegate"); err != nil {
			t.Fatal(err)
		}
	}
	if got := outcome(s.tryDelegate(t, "0", "more", "delegate")); !strings.HasPrefix(got, "429") {
		t.Errorf("one too many: %s", got)
	}
}
