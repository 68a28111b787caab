package offline

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/testbed"
)

const standingPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
tools:
  - &read {tool_id: read, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, summary: s}
  - {<<: *read, tool_id: fetch, labels: [untrusted]}
  - {<<: *read, tool_id: crm, labels: [private]}
  - &mail {<<: *read, tool_id: mail, approval_policy: default, visible_arguments: [to, subject], editable_arguments: [subject],
      conditions: [{require: "!has(arguments.bcc)"}]}
  - {<<: *mail, tool_id: post}
  - {<<: *mail, tool_id: scarce}
  - {<<: *mail, tool_id: browse, labels: [untrusted]}
  - {<<: *mail, tool_id: pay, approval_policy: pair}
  - {<<: *mail, tool_id: shell, approval_policy: plain}
flows: [{name: leaks, after: [private], tools: [mail], action: ask_approval, per: [key], window: 1h}]
limits: [{name: few, tools: [scarce], per: [run], max_calls: 2, on_limit: ask_approval, extend_by: {calls: 1}}]
approvers: [{user: ann}, {user: bob}]
approval_policies:
  - {name: default, approvers: [ann, bob], standing: {max_calls: 3, max_for: 2d}}
  - {name: pair, quorum: 2, standing: {max_calls: 5, max_for: 1h}}
  - {name: plain}
`

// standingTest runs the rules of all services together, with one agent and the approvers ann and bob.
type standingTest struct {
	*system
	t    *testing.T
	keys map[string]string
	made int
}

// standingCall is a call with its latest answer.
type standingCall struct {
	keyID  string
	intent api.Intent
	api.Decision
}

func newStandingTest(t *testing.T) *standingTest {
	document := testbed.Must(policyfile.Read([]byte(standingPolicy))).Document
	started, _ := testbed.Must(new(Starter).Start(document, time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC))).(*system)
	s := &standingTest{system: started, t: t, keys: map[string]string{}}
	for name, grant := range map[string]api.Grant{
		"agent":    {Tenant: "acme", Scopes: []string{"tool:*"}},
		"other":    {Tenant: "acme", Scopes: []string{"tool:*"}},
		"ann":      {Tenant: "acme", User: "ann", Scopes: []string{"approval:decide"}},
		"bob":      {Tenant: "acme", User: "bob", Scopes: []string{"approval:decide"}},
		"eve":      {Tenant: "acme", User: "eve", Scopes: []string{"approval:decide"}},
		"auditor":  {Tenant: "acme", User: "ann", Scopes: []string{"admin:audit"}},
		"operator": {Tenant: "acme", Scopes: []string{"admin:freeze"}},
		"foreign":  {Tenant: "globex", User: "ann", Scopes: []string{"approval:decide", "admin:freeze"}},
	} {
		s.keys[name] = testbed.Must(s.CreateKey(grant))
	}
	return s
}

// call makes a call, and expects the answer want: covered, allow, or a reason.
func (s *standingTest) call(want, tool, arguments string, changes ...func(*standingCall)) *standingCall {
	s.t.Helper()
	s.made++
	c := &standingCall{keyID: s.keys["agent"]}
	c.intent = api.Intent{IntentID: fmt.Sprint(s.made), RunID: "run", Tool: tool, Arguments: []byte(cmp.Or(arguments, "{}"))}
	for _, change := range changes {
		change(c)
	}
	s.retry(want, c)
	return c
}

func (s *standingTest) retry(want string, c *standingCall) {
	s.t.Helper()
	c.Decision = testbed.Must(s.Decide(c.keyID, c.intent))
	got := cmp.Or(string(c.Reason), string(c.Decision.Decision))
	if c.Standing {
		got = "covered"
	}
	if got != want {
		s.t.Fatalf("call %s of %s is %s, want %s: %s", c.intent.IntentID, c.intent.Tool, got, want, c.Message)
	}
}

func (s *standingTest) vote(user string, c *standingCall, terms api.StandingTerms) {
	s.t.Helper()
	testbed.Check(s.t, s.VoteStanding(s.keys[user], c.ApprovalID, terms))
}

// grant makes a call, which ann gives a standing approval. It returns that approval's id.
func (s *standingTest) grant(tool, arguments string, terms api.StandingTerms) string {
	s.t.Helper()
	c := s.call(asks, tool, arguments)
	s.vote("ann", c, terms)
	s.retry("allow", c)
	return c.ApprovalID
}

func (s *standingTest) expectRefusal(err error, text string) {
	s.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		s.t.Fatalf("got %v, want a refusal with %q", err, text)
	}
}

func (s *standingTest) editPolicy(old, replacement string) {
	edited := testbed.Must(policyfile.Read([]byte(strings.Replace(standingPolicy, old, replacement, 1))))
	testbed.Check(s.t, s.registry.ApplyPolicy(edited.Document))
}

const (
	asks    = string(api.ReasonApprovalRequired)
	covered = "covered"
)

var widest api.StandingTerms

func TestAStandingApprovalCoversItsCountAndOnlyItsCaller(t *testing.T) {
	s := newStandingTest(t)
	id := s.grant("mail", "", widest)
	s.call(asks, "post", "")
	s.call(asks, "mail", "", func(c *standingCall) { c.intent.RunID = "another" })
	s.call(asks, "mail", "", func(c *standingCall) { c.intent.User = "someone" })
	s.call(asks, "mail", "", func(c *standingCall) { c.keyID = s.keys["other"] })
	s.call("condition_failed", "mail", `{"bcc":"x"}`)
	for range 3 {
		c := s.call(covered, "mail", `{"to":"anyone"}`)
		s.retry(covered, c) // a retry is no further use
		if c.ApprovalID != id {
			t.Fatalf("the call names %q, want %s", c.ApprovalID, id)
		}
	}
	s.call(asks, "mail", "")
}

func TestAFixedArgumentMustBeTheSame(t *testing.T) {
	s := newStandingTest(t)
	s.grant("mail", `{"to":"a@x","subject":"one"}`, api.StandingTerms{FixedArguments: []string{"to"}})
	for _, other := range []string{`{"to":"b@x"}`, `{"to":"A@x"}`, `{"to":["a@x"]}`, `{"to":null}`, `{"subject":"a@x"}`} {
		s.call(asks, "mail", other)
	}
	s.call("invalid_arguments", "mail", `{"To":"a@x"}`)
	s.call(covered, "mail", `{"subject":"two", "to":"\u0061@x"}`)
}

func TestTermsMustBeWithinTheOffer(t *testing.T) {
	s := newStandingTest(t)
	c := s.call(asks, "mail", `{"to":"a","body":"b"}`)
	for _, refused := range []struct {
		terms api.StandingTerms
		want  string
	}{
		{api.StandingTerms{MaxCalls: new(int64(4))}, "from 1 to 3"},
		{api.StandingTerms{MaxCalls: new(int64(0))}, "from 1 to 3"},
		{api.StandingTerms{MaxFor: "49h"}, "at most 2d"},
		{api.StandingTerms{MaxFor: "15"}, "with its unit"},
		{api.StandingTerms{FixedArguments: []string{"body"}}, "Those that can: to."},
		{api.StandingTerms{FixedArguments: []string{"subject"}}, "Those that can: to."},
	} {
		s.expectRefusal(s.VoteStanding(s.keys["ann"], c.ApprovalID, refused.terms), refused.want)
	}
	s.retry(asks, c)
	s.expectRefusal(s.VoteStanding(s.keys["ann"], s.call(asks, "shell", "").ApprovalID, widest), "plain allows no standing approvals")
}

func TestAQuorumGrantsTheNarrowestTerms(t *testing.T) {
	s := newStandingTest(t)
	const arguments = `{"to":"a","subject":"s"}`
	c := s.call(asks, "pay", arguments)
	s.vote("ann", c, widest)
	s.call(asks, "pay", "")
	testbed.Check(t, s.Vote(s.keys["bob"], c.ApprovalID, api.VoteApprove, nil))
	s.retry("allow", c)
	s.expectRefusal(s.VoteStanding(s.keys["bob"], c.ApprovalID, widest), "has ended")

	edited := s.call(asks, "pay", arguments)
	s.vote("ann", edited, widest)
	testbed.Check(t, s.Vote(s.keys["bob"], edited.ApprovalID, api.VoteApprove, []byte(`{"subject":"new"}`)))
	s.expectRefusal(s.VoteStanding(s.keys["ann"], edited.ApprovalID, widest), "has been edited")

	c = s.call(asks, "pay", arguments)
	testbed.Check(t, s.Vote(s.keys["ann"], c.ApprovalID, api.VoteApprove, nil))
	s.vote("ann", c, api.StandingTerms{MaxCalls: new(int64(2)), FixedArguments: []string{"to"}})
	s.retry(asks, c)
	s.vote("bob", c, api.StandingTerms{MaxFor: "10m", FixedArguments: []string{"subject"}})
	s.retry(asks, edited)
	s.call(asks, "pay", `{"to":"a","subject":"other"}`)
	s.call(asks, "pay", `{"to":"other","subject":"s"}`)
	s.call(covered, "pay", arguments)
	s.call(covered, "pay", arguments)
	s.call(asks, "pay", arguments)
}

func TestWaitingCallsThatAreCoveredNeedNoAnswer(t *testing.T) {
	s := newStandingTest(t)
	first, denied, different := s.call(asks, "mail", `{"to":"a"}`), s.call(asks, "mail", `{"to":"a"}`), s.call(asks, "mail", `{"to":"b"}`)
	testbed.Check(t, s.Vote(s.keys["bob"], denied.ApprovalID, api.VoteDeny, nil))
	var waiting []*standingCall
	for range 4 {
		testbed.Check(t, s.Wait(time.Second))
		waiting = append(waiting, s.call(asks, "mail", `{"to":"a"}`))
	}
	beyond := waiting[3].ApprovalID
	s.vote("ann", first, api.StandingTerms{FixedArguments: []string{"to"}})
	s.retry("approval_denied", denied)
	s.retry(asks, different)
	s.retry(covered, waiting[0])
	s.retry(asks, waiting[3])
	if waiting[3].ApprovalID != beyond {
		t.Error("a call beyond the count has lost its approval")
	}

	// A released call is judged when its caller returns, and by then the calls may be used up.
	s.call(covered, "mail", `{"to":"a"}`)
	s.call(covered, "mail", `{"to":"a"}`)
	s.retry(asks, waiting[1])
	testbed.Check(t, s.Wait(time.Hour))
	s.retry("approval_expired", waiting[2])
}

func TestWhatEndsAStandingApproval(t *testing.T) {
	for name, end := range map[string]func(s *standingTest, id string){
		"its time":    func(s *standingTest, _ string) { testbed.Check(s.t, s.Wait(10*time.Minute)) },
		"an approver": func(s *standingTest, id string) { testbed.Check(s.t, s.approval.WithdrawStanding(s.keys["bob"], id)) },
		"an operator": func(s *standingTest, id string) {
			testbed.Check(s.t, s.approval.WithdrawStanding(s.keys["operator"], id))
		},
		"a new label": func(s *standingTest, _ string) { s.call("allow", "fetch", "") },
		"a change of the tool that is undone": func(s *standingTest, _ string) {
			s.editPolicy("tool_id: mail,", "tool_id: mail, description: d,")
			s.editPolicy("", "")
		},
		"a change of the approval policy": func(s *standingTest, _ string) { s.editPolicy("[ann, bob],", "[ann, bob], expires_after: 1h,") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStandingTest(t)
			id := s.grant("mail", "", api.StandingTerms{MaxFor: "10m"})
			s.editPolicy("max_calls: 2,", "max_calls: 9,") // an unrelated change
			s.expectRefusal(s.approval.WithdrawStanding(s.keys["foreign"], id), "no standing approval")
			s.expectRefusal(s.approval.WithdrawStanding(s.keys["eve"], id), "no standing approval")
			s.expectRefusal(s.approval.WithdrawStanding(s.keys["auditor"], id), "Only an approver")
			s.call(covered, "mail", "")
			end(s, id)
			s.call(asks, "mail", "")
		})
	}
}

func TestAStandingApprovalEndsWithItsRun(t *testing.T) {
	s := newStandingTest(t)
	s.grant("mail", "", widest)
	testbed.Check(t, s.Wait(25*time.Hour))
	s.call("allow", "read", "")
	s.call(asks, "mail", "")
}

func TestAStandingApprovalNeverAnswersForAFlowOrAnExtension(t *testing.T) {
	s := newStandingTest(t)
	s.grant("mail", "", widest)
	s.call("allow", "crm", "", func(c *standingCall) { c.intent.RunID = "another" })
	held := s.call(asks, "mail", "")
	s.expectRefusal(s.VoteStanding(s.keys["ann"], held.ApprovalID, widest), "A flow holds this call")

	s.grant("scarce", "", widest)
	s.call(covered, "scarce", "")
	extension := s.call(asks, "scarce", "")
	s.expectRefusal(s.VoteStanding(s.keys["ann"], extension.ApprovalID, widest), "Only a call of a tool")
	testbed.Check(t, s.Vote(s.keys["ann"], extension.ApprovalID, api.VoteApprove, nil))
	s.retry(covered, extension)
}

func TestOnlyTheApprovedCallGivesTheRunItsToolsLabel(t *testing.T) {
	s := newStandingTest(t)
	first := s.call(asks, "browse", "")
	s.vote("ann", first, widest)
	second := s.call(asks, "browse", "")
	s.retry("allow", first)
	s.retry(covered, second)
}

func TestALabelTakenWhileTheApproverDecidesPreventsAStandingApproval(t *testing.T) {
	s := newStandingTest(t)
	c := s.call(asks, "post", "")
	s.call("allow", "fetch", "")
	s.vote("ann", c, widest)
	s.retry("allow", c)

	// The next approver is asked about a run that has the label already.
	s.grant("post", "", widest)
	s.call("allow", "fetch", "")
	s.call(covered, "post", "")
}
