package approval

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

const testPolicy = `
version: 1
tenants: [{tenant_id: acme}]
tools: [{tool_id: pay, owner_team: t, execution_type: local_sdk, risk_tier: financial, cost_per_call_usd: 0, rollback_owner: t, summary: s}]
approvers: [{user: a, slack_user_id: Ua}, {user: b, slack_user_id: Ub}, {user: c, slack_user_id: Uc}, {user: d, slack_user_id: Ud}]
approval_policies: [{name: default, approvers: [a, b, c], quorum: 2, slack_channel: C1, expires_after: 10m}]
`

// rig drives the rules as the runner does. Other writers' commits can be in the log before the state has read them.
type rig struct {
	t *testing.T
	*testbed.Log
	*state
	readTo int
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, Log: testbed.NewLog(), state: newState()}
	r.Log.Apply(testPolicy)
	r.CreateKey("k", api.Grant{Tenant: "acme"})
	r.catchUp()
	return r
}

func (r *rig) check(err error) {
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) record(caused ...events.Data) {
	for _, data := range caused {
		r.check(r.state.Apply(events.Event{Time: r.Now, Data: data}))
		r.Append(events.Approval, data)
	}
	if due := r.Due(r.Now); due != nil {
		r.record(due)
	}
}

func (r *rig) catchUp() {
	for ; r.readTo < len(r.Commits); r.readTo++ {
		r.check(r.Observe(r.Commits[r.readTo]))
		r.record()
	}
}

func callRef(id string) events.CallRef {
	return events.CallRef{CallID: id, IntentKey: events.IntentKey{KeyID: "k", IntentID: id}, Tenant: "acme", RunID: id}
}

func (r *rig) open(id string) {
	call := events.Call{CallRef: callRef(id), Tool: "pay", ArgumentsDigest: "asked"}
	r.Append(events.Ledger, &events.BudgetDeferred{
		CallRef: call.CallRef, ApprovalID: id, ExpiresAt: r.Now.Add(10 * time.Minute), Opens: &events.ApprovalRequest{Call: call, Policy: "default"},
	})
	r.Append(events.Authorization, &events.IntentKept{CallRef: call.CallRef, ApprovalID: id})
}

func (r *rig) play(id, user, attempt string, edit *events.Edit) error {
	result := r.act(&move{approvalID: id, by: events.Person{SlackUserID: "U" + user}, attempt: attempt, edit: edit, saw: func(*approval) bool { return true }}, r.Now)
	r.record(result.caused...)
	return result.refusal
}

func (r *rig) dump(s *state) (all []string) {
	for _, a := range s.listed {
		all = append(all, fmt.Sprintf("%s %+v", testbed.Must(json.Marshal(s.snapshot(a, r.Now).describe())), a.card))
	}
	return all
}

func TestWhateverRacesEachApprovalEndsOnceAndAReplayAgrees(t *testing.T) {
	for seed := range uint64(60) {
		r, random, opened := newRig(t), rand.New(rand.NewPCG(seed, 1)), 0
		for step := range 150 {
			id, user := fmt.Sprint(opened-random.IntN(3)), string(rune('a'+random.IntN(4)))
			switch roll := random.IntN(20); {
			case roll < 2:
				opened++
				r.open(fmt.Sprint(opened))
			case roll < 8:
				_ = r.play(id, user, attemptApprove, nil)
			case roll < 10:
				_ = r.play(id, user, attemptApprove, &events.Edit{User: user, ArgumentsDigest: fmt.Sprint(step)})
			case roll < 12:
				_ = r.play(id, user, []string{attemptDeny, attemptAsk}[roll%2], nil)
			case roll < 13:
				r.Append(events.Ledger, &events.BudgetRefused{CallRef: callRef(id)})
			case roll < 14:
				r.Now = r.Now.Add(4 * time.Minute)
				r.record()
			case roll < 16 && r.byID[id] != nil:
				r.record(&events.ApprovalShown{ApprovalRef: r.byID[id].ApprovalRef, TS: id, Revision: r.byID[id].card.revision})
			default:
				r.catchUp()
			}
		}
		r.Now = r.Now.Add(time.Hour)
		r.catchUp()
		r.record()

		replayed, ends, votes := newState(), map[string]int{}, map[string][]*events.ApprovalVoted{}
		for _, commit := range r.Commits {
			if commit.Subject == events.Approval.Subject() {
				r.check(commit.Each(replayed.Apply))
			}
			r.check(replayed.Observe(commit))
			switch data := testbed.Must(commit.Events())[0].Data.(type) {
			case *events.ApprovalVoted:
				votes[data.ApprovalID] = append(votes[data.ApprovalID], data)
			case *events.ApprovalEnded:
				ends[data.ApprovalID]++
				if denied := slices.ContainsFunc(votes[data.ApprovalID], func(v *events.ApprovalVoted) bool { return v.Verdict == api.VoteDeny }); denied != (data.Status == api.ApprovalDenied) {
					t.Fatalf("seed %d: %s is %s, and had a denial: %t", seed, data.ApprovalID, data.Status, denied)
				}
				agreed := map[string]bool{}
				for _, v := range votes[data.ApprovalID] {
					if data.Grant != nil && v.ArgumentsDigest == data.Grant.ArgumentsDigest {
						agreed[v.By.User] = true
					}
				}
				if data.Grant != nil && (len(agreed) != 2 || agreed["d"]) {
					t.Fatalf("seed %d: %s is granted by %v", seed, data.ApprovalID, agreed)
				}
			}
		}
		for id := 1; id <= opened; id++ {
			if ends[fmt.Sprint(id)] != 1 {
				t.Fatalf("seed %d: approval %d ends %d times", seed, id, ends[fmt.Sprint(id)])
			}
		}
		if live, again := r.dump(r.state), r.dump(replayed); !slices.Equal(live, again) || replayed.Due(r.Now) != nil {
			t.Fatalf("seed %d: live\n%v\nreplayed\n%v", seed, live, again)
		}
	}
}

func TestADenialOutlastsTheExpiryAndAVoteAtTheExpiryIsLate(t *testing.T) {
	r := newRig(t)
	r.open("denied")
	r.open("late")
	r.catchUp()
	r.check(r.play("denied", "a", attemptDeny, nil))
	r.check(r.play("late", "a", attemptApprove, nil))
	r.Now = r.Now.Add(10 * time.Minute)
	if err := r.play("late", "b", attemptApprove, nil); err == nil || r.byID["late"].status != api.ApprovalExpired || r.byID["denied"].status != api.ApprovalDenied {
		t.Errorf("they are %s and %s (%v)", r.byID["denied"].status, r.byID["late"].status, err)
	}
}

func TestWhatOneApprovalHoldsIsBoundedAndIsForgottenAfterADay(t *testing.T) {
	r := newRig(t)
	r.open("1")
	r.catchUp()
	before, refused := len(r.Commits), 0
	for i := range 2 * maxRefusals {
		if r.play("1", "d", attemptApprove, nil) != nil {
			refused++
		}
		_ = r.play("1", "a", attemptApprove, &events.Edit{ArgumentsDigest: fmt.Sprint(i)})
	}
	if recorded := len(r.Commits) - before; refused != 2*maxRefusals || recorded != maxRefusals+2*MaxEdits {
		t.Errorf("%d attempts were refused, and %d events recorded", refused, recorded)
	}
	r.check(r.play("1", "a", attemptAsk, nil))
	r.check(r.play("1", "a", attemptDeny, nil))
	r.Now = r.Now.Add(Memory + time.Second)
	r.CreateKey("later", api.Grant{})
	if r.catchUp(); len(r.byID)+len(r.byCall)+len(r.lastAsked)+len(r.listed)+len(r.ended)+len(r.cards.Heads())+r.ending.Len() != 0 {
		t.Errorf("the state keeps %+v", r.state)
	}
}

func TestARevokedKeysVoteEndsWhicheverIsSeenFirst(t *testing.T) {
	for _, revokedFirst := range []bool{false, true} {
		r := newRig(t)
		r.CreateKey("ka", api.Grant{User: "a", Scopes: []string{"approval:decide"}})
		r.open("1")
		r.catchUp()
		steps := []func(){
			func() {
				r.record(r.act(&move{approvalID: "1", by: byKey("ka"), attempt: attemptApprove, saw: func(*approval) bool { return true }}, r.Now).caused...)
			},
			func() {
				r.Append(events.Registry, &events.KeyRevoked{Revision: r.Revision(), KeyID: "ka", VoidsTokensAndVotes: true})
			},
		}
		if revokedFirst {
			slices.Reverse(steps)
		}
		for _, step := range steps {
			step()
		}
		if len(r.byID["1"].votes) != 1 {
			t.Fatal("the vote was not cast")
		}
		r.catchUp()
		r.check(r.play("1", "b", attemptApprove, nil))

		replayed := newState()
		for _, commit := range r.Commits {
			if commit.Subject == events.Approval.Subject() {
				r.check(commit.Each(replayed.Apply))
			}
			r.check(replayed.Observe(commit))
		}
		if a := r.byID["1"]; a.status != "" || len(a.votes) != 1 || !slices.Equal(r.dump(r.state), r.dump(replayed)) || replayed.Due(r.Now) != nil {
			t.Errorf("revoked first: %t; live\n%v\nreplayed\n%v", revokedFirst, r.dump(r.state), r.dump(replayed))
		}
	}
}
