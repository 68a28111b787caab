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

// testPolicy needs two of a, b and c to approve. The user d has an account, but is not an approver.
const testPolicy = `
version: 1
tenants: [{tenant_id: acme}]
tools: [{tool_id: pay, owner_team: t, execution_type: local_sdk, risk_tier: financial, cost_per_call_usd: 0, rollback_owner: t, summary: s}]
approvers: [{user: a, slack_user_id: Ua}, {user: b, slack_user_id: Ub}, {user: c, slack_user_id: Uc}, {user: d, slack_user_id: Ud}]
approval_policies: [{name: default, approvers: [a, b, c], quorum: 2, slack_channel: C1, expires_after: 10m}]
`

// agentKeyID is the key that makes every call in these tests.
const agentKeyID = "k"

// harness drives the rules as the runner does, over a log in memory. The state sees other services' commits only at
// catchUp, so a test can have it decide while it is behind the log.
type harness struct {
	t *testing.T
	*testbed.Log
	*state
	// observed is the number of commits that the state has observed.
	observed int
}

func newHarness(t *testing.T) *harness {
	h := &harness{t: t, Log: testbed.NewLog(), state: newState()}
	h.Log.Apply(testPolicy)
	h.CreateKey(agentKeyID, api.Grant{Tenant: "acme"})
	h.catchUp()
	return h
}

// record applies and appends the service's own events, and then all that have become due.
func (h *harness) record(caused ...events.Data) {
	for _, data := range caused {
		testbed.Check(h.t, h.state.Apply(events.Event{Time: h.Now, Data: data}))
		h.Append(events.Approval, data)
	}
	if due := h.Due(h.Now); due != nil {
		h.record(due)
	}
}

func (h *harness) catchUp() {
	for ; h.observed < len(h.Commits); h.observed++ {
		testbed.Check(h.t, h.Observe(h.Commits[h.observed]))
		h.record()
	}
}

// replay builds a new state from the log.
func (h *harness) replay() *state {
	replayed := newState()
	for _, commit := range h.Commits {
		if commit.Subject == events.Approval.Subject() {
			testbed.Check(h.t, commit.Each(replayed.Apply))
		}
		testbed.Check(h.t, replayed.Observe(commit))
	}
	return replayed
}

// checkReplay fails the test unless a replay of the log arrives at the live state, with nothing left to record.
func (h *harness) checkReplay(label string) {
	h.t.Helper()
	replayed := h.replay()
	if !slices.Equal(h.dump(h.state), h.dump(replayed)) || replayed.Due(h.Now) != nil {
		h.t.Fatalf("%s: live\n%v\nreplayed\n%v", label, h.dump(h.state), h.dump(replayed))
	}
}

func (h *harness) dump(s *state) []string {
	var approvals []string
	for _, a := range s.listed {
		approvals = append(approvals, fmt.Sprintf("%s %+v", testbed.Must(json.Marshal(s.view(a, h.Now).describe())), a.card))
	}
	return approvals
}

func callRef(id string) events.CallRef {
	return events.CallRef{CallID: id, IntentKey: events.IntentKey{KeyID: agentKeyID, IntentID: id}, Tenant: "acme", RunID: id}
}

// open appends the events that open an approval. The approval and its call get the same id.
func (h *harness) open(id string) {
	call := events.Call{CallRef: callRef(id), Tool: "pay", ArgumentsDigest: "asked"}
	h.Append(events.Ledger, &events.BudgetDeferred{
		CallRef: call.CallRef, ApprovalID: id, ExpiresAt: h.Now.Add(10 * time.Minute), Opens: &events.ApprovalRequest{Call: call, Policy: "default"},
	})
	h.Append(events.Authorization, &events.IntentKept{CallRef: call.CallRef, ApprovalID: id})
}

// act has a user act through their account in a channel, and returns the refusal.
func (h *harness) act(id, user string, kind actionKind, edit *events.Edit) error {
	return h.actAs(id, events.Person{SlackUserID: "U" + user}, kind, edit)
}

func (h *harness) actAs(id string, by events.Person, kind actionKind, edit *events.Edit) error {
	result := h.decide(&action{approvalID: id, by: by, kind: kind, edit: edit, sawCurrent: func(*approval) bool { return true }}, h.Now)
	h.record(result.events...)
	return result.refusal
}

// runRandomSteps interleaves openings, actions, refusals by the ledger, deliveries and the passing of time. It returns
// the number of approvals that it opened, whose ids count from 1.
func (h *harness) runRandomSteps(random *rand.Rand, steps int) (opened int) {
	for step := range steps {
		id := fmt.Sprint(opened - random.IntN(3))
		user := string(rune('a' + random.IntN(4)))
		switch roll := random.IntN(20); {
		case roll < 2:
			opened++
			h.open(fmt.Sprint(opened))
		case roll < 8:
			_ = h.act(id, user, actionApprove, nil)
		case roll < 10:
			_ = h.act(id, user, actionApprove, &events.Edit{User: user, ArgumentsDigest: fmt.Sprint(step)})
		case roll < 11:
			_ = h.act(id, user, actionDeny, nil)
		case roll < 12:
			_ = h.act(id, user, actionAsk, nil)
		case roll < 13:
			h.Append(events.Ledger, &events.BudgetRefused{CallRef: callRef(id)})
		case roll < 14:
			h.Now = h.Now.Add(4 * time.Minute)
			h.record()
		case roll < 16 && h.byID[id] != nil:
			h.record(&events.ApprovalShown{ApprovalRef: h.byID[id].ApprovalRef, TS: id, Revision: h.byID[id].card.revision})
		default:
			h.catchUp()
		}
	}
	return opened
}

// checkEnd returns an error unless an approval's end follows from the votes before it.
func checkEnd(ended *events.ApprovalEnded, votes []*events.ApprovalVoted) error {
	hasDenial := slices.ContainsFunc(votes, func(v *events.ApprovalVoted) bool { return v.Verdict == api.VoteDeny })
	if hasDenial != (ended.Status == api.ApprovalDenied) {
		return fmt.Errorf("%s is %s, and had a denial: %t", ended.ApprovalID, ended.Status, hasDenial)
	}
	if ended.Grant == nil {
		return nil
	}
	agreed := map[string]bool{}
	for _, v := range votes {
		if v.ArgumentsDigest == ended.Grant.ArgumentsDigest {
			agreed[v.By.User] = true
		}
	}
	if len(agreed) != 2 || agreed["d"] {
		return fmt.Errorf("%s is granted by %v", ended.ApprovalID, agreed)
	}
	return nil
}

func TestEachApprovalEndsOnceInAnyOrderOfEventsAndAReplayAgrees(t *testing.T) {
	for seed := range uint64(60) {
		h := newHarness(t)
		opened := h.runRandomSteps(rand.New(rand.NewPCG(seed, 1)), 150)
		h.Now = h.Now.Add(time.Hour)
		h.catchUp()
		h.record()

		ends := map[string]int{}
		votes := map[string][]*events.ApprovalVoted{}
		for _, commit := range h.Commits {
			switch data := testbed.Must(commit.Events())[0].Data.(type) {
			case *events.ApprovalVoted:
				votes[data.ApprovalID] = append(votes[data.ApprovalID], data)
			case *events.ApprovalEnded:
				ends[data.ApprovalID]++
				if err := checkEnd(data, votes[data.ApprovalID]); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
			}
		}
		for id := 1; id <= opened; id++ {
			if count := ends[fmt.Sprint(id)]; count != 1 {
				t.Fatalf("seed %d: approval %d ends %d times", seed, id, count)
			}
		}
		h.checkReplay(fmt.Sprint("seed ", seed))
	}
}

func TestADenialOutlastsTheExpiryAndAVoteAtTheExpiryIsLate(t *testing.T) {
	h := newHarness(t)
	h.open("denied")
	h.open("late")
	h.catchUp()
	testbed.Check(t, h.act("denied", "a", actionDeny, nil))
	testbed.Check(t, h.act("late", "a", actionApprove, nil))

	h.Now = h.Now.Add(10 * time.Minute)
	err := h.act("late", "b", actionApprove, nil)
	if err == nil || h.byID["late"].status != api.ApprovalExpired || h.byID["denied"].status != api.ApprovalDenied {
		t.Errorf("they are %s and %s (%v)", h.byID["denied"].status, h.byID["late"].status, err)
	}
}

func TestAnApprovalIsBoundedAndIsForgottenAfterADay(t *testing.T) {
	h := newHarness(t)
	h.open("1")
	h.catchUp()
	commitsBefore := len(h.Commits)
	refused := 0
	for i := range 2 * maxRefusals {
		if h.act("1", "d", actionApprove, nil) != nil {
			refused++
		}
		_ = h.act("1", "a", actionApprove, &events.Edit{ArgumentsDigest: fmt.Sprint(i)})
	}
	// Each edit records two events: the edit, and its author's vote.
	if recorded := len(h.Commits) - commitsBefore; refused != 2*maxRefusals || recorded != maxRefusals+2*maxEdits {
		t.Errorf("%d actions were refused, and %d events recorded", refused, recorded)
	}

	testbed.Check(t, h.act("1", "a", actionAsk, nil))
	testbed.Check(t, h.act("1", "a", actionDeny, nil))
	h.Now = h.Now.Add(endedRetention + time.Second)
	h.CreateKey("later", api.Grant{}) // any commit tells the state the time
	h.catchUp()
	if len(h.byID)+len(h.byCall)+len(h.lastAsked)+len(h.listed)+len(h.ended)+len(h.cards.Ready())+h.endTimers.Len() != 0 {
		t.Errorf("the state keeps %+v", h.state)
	}
}

func TestARevokedKeysVoteIsVoidedWhicheverComesFirstInTheLog(t *testing.T) {
	for _, revokedFirst := range []bool{false, true} {
		h := newHarness(t)
		h.CreateKey("ka", api.Grant{User: "a", Scopes: []string{"approval:decide"}})
		h.open("1")
		h.catchUp()
		revoke := func() {
			h.Append(events.Registry, &events.KeyRevoked{Revision: h.Revision(), KeyID: "ka", VoidsTokensAndVotes: true})
		}
		if revokedFirst {
			revoke() // the state has not read this when the vote is cast
		}
		testbed.Check(t, h.actAs("1", personWithKey("ka"), actionApprove, nil))
		if !revokedFirst {
			revoke()
		}
		if len(h.byID["1"].votes) != 1 {
			t.Fatal("the vote was not cast")
		}

		h.catchUp()
		testbed.Check(t, h.act("1", "b", actionApprove, nil))
		label := fmt.Sprint("revoked first: ", revokedFirst)
		if a := h.byID["1"]; a.status != "" || len(a.votes) != 1 {
			t.Errorf("%s: the status is %q, with %d votes", label, a.status, len(a.votes))
		}
		h.checkReplay(label)
	}
}
