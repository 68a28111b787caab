package approval

import (
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

const corp, partner = "https://corp.example", "https://partner.example"

// groupPolicy needs two to approve, from a and the members of corp's group finance.
var groupPolicy = strings.Replace(testPolicy, "[a, b, c]", `[a, "group:finance@corp"]`, 1) + `
identity_providers:
  - {name: corp, issuer: "` + corp + `", rules: [{group: staff, tenant: acme, scopes: [approval:decide]}]}
  - {name: partner, issuer: "` + partner + `", rules: [{group: finance, tenant: acme, scopes: [admin:audit]}]}
`

func newGroupHarness(t *testing.T) *harness {
	h := newHarness(t)
	h.Log.Apply(groupPolicy)
	h.open("1")
	h.catchUp()
	return h
}

func member(issuer, subject string, groups ...string) api.Identity {
	return api.Identity{Person: api.Subject{Issuer: issuer, ID: subject}, Groups: groups}
}

// signIn gives a user a key for 5 minutes, whose id is their name.
func (h *harness) signIn(user string, identity api.Identity) events.Person {
	grant := api.Grant{Tenant: "acme", User: user, Scopes: []string{"approval:decide"}}
	h.Append(events.Registry, &events.KeyCreated{
		Revision: h.Revision(), KeyID: "key_" + user, Grant: grant, Identity: identity, ExpiresAt: h.Now.Add(5 * time.Minute),
	})
	h.catchUp()
	return personWithKey("key_" + user)
}

func (h *harness) wantRefusal(by events.Person, id, text string) {
	h.t.Helper()
	if err := h.actAs(id, by, actionApprove, nil); err == nil || !strings.Contains(err.Error(), text) {
		h.t.Errorf("the vote of %+v gives %v, want a refusal with %q", by, err, text)
	}
}

func (h *harness) wantStatus(want api.ApprovalStatus) {
	h.t.Helper()
	if got := h.byID["1"].statusAt(h.Now); got != want {
		h.t.Errorf("the approval is %s, want %s", got, want)
	}
}

func TestOnlyAPersonsOwnKeyCountsForAGroup(t *testing.T) {
	h := newGroupHarness(t)
	throughWorkload := member(corp, "3", "finance")
	throughWorkload.Workload = api.Subject{Issuer: corp, ID: "bot"}
	for user, identity := range map[string]api.Identity{
		"in another group":   member(corp, "1", "staff"),
		"another provider's": member(partner, "2", "finance"),
		"through a workload": throughWorkload,
		"group:finance@corp": {},
	} {
		by := h.signIn(user, identity)
		if h.actAs("1", by, actionApprove, nil) == nil {
			t.Errorf("%s could vote", user)
		}
		if _, err := h.get(by.KeyID, "1", h.Now); err == nil {
			t.Errorf("%s sees the approval", user)
		}
	}
	h.wantRefusal(events.Person{SlackUserID: "Ub"}, "1", "sign in to Remit's console")
	if _, err := h.get(h.signIn("ann", member(corp, "4", "finance")).KeyID, "1", h.Now); err != nil {
		t.Errorf("a member does not see the approval: %v", err)
	}
}

func TestAQuorumCountsEachMemberOnceAndOutlastsTheirKeys(t *testing.T) {
	h := newGroupHarness(t)
	testbed.Check(t, h.actAs("1", h.signIn("ann", member(corp, "1", "finance")), actionApprove, nil))
	h.wantRefusal(h.signIn("renamed", member(corp, "1", "finance")), "1", "already voted on this call, as ann")
	h.wantStatus(api.ApprovalPending)

	h.Now = h.Now.Add(6 * time.Minute)
	testbed.Check(t, h.actAs("1", h.signIn("bob", member(corp, "2", "finance")), actionApprove, nil))
	h.wantStatus(api.ApprovalGranted)
	h.checkReplay("groups")
}

func TestAMembersVoteEndsWhenThePolicyDropsTheirGroup(t *testing.T) {
	h := newGroupHarness(t)
	testbed.Check(t, h.actAs("1", h.signIn("ann", member(corp, "1", "finance")), actionApprove, nil))
	h.Log.Apply(strings.Replace(groupPolicy, "finance@corp", "finance@partner", 1))
	h.catchUp()
	testbed.Check(t, h.act("1", "a", actionApprove, nil))
	h.wantStatus(api.ApprovalPending)
}

func TestAMemberCannotApproveTheirOwnCallUnderAnotherName(t *testing.T) {
	h := newGroupHarness(t)
	call := &h.byID["1"].request.Call
	call.User, call.Identity.Person = "Ann@example.com", api.Subject{Issuer: corp, ID: "1"}
	h.wantRefusal(h.signIn("renamed@example.com", member(corp, "1", "finance")), "1", "someone else must decide")
	h.wantRefusal(h.signIn("ann@example.com", member(corp, "2", "finance")), "1", "someone else must decide")

	withSignInKey := h.signIn("a", api.Identity{})
	h.Append(events.Registry, &events.KeyClaimed{KeyID: withSignInKey.KeyID, Tenant: "acme", User: "a", Person: call.Identity.Person})
	h.catchUp()
	h.wantRefusal(withSignInKey, "1", "someone else must decide")
}

func TestTheDoctorKnowsWhetherAGroupsMembersCanVote(t *testing.T) {
	for group, want := range map[string]int{"finance@corp": 3, "finance@partner": 1} {
		h := newHarness(t)
		h.Log.Apply(strings.Replace(groupPolicy, "finance@corp", group, 1))
		h.catchUp()
		if able, unable := h.voters(h.Now).under(h.Policy.Approvals["default"]); able != want {
			t.Errorf("with %s, %d can vote and %v cannot", group, able, unable)
		}
	}
}
