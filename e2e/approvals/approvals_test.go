package approvals_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// editPolicy applies ApprovalPolicy with one replacement.
func editPolicy(f *testkit.ApprovalFixture, old, replacement string) {
	f.Apply(strings.Replace(testkit.ApprovalPolicy, old, replacement, 1))
}

func TestWhoIsAskedAndWhy(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t, testkit.NoEngine)
	f.Apply(testkit.ApprovalPolicy + "limits: [{name: none, tools: [confirm], per: [run], max_calls: 0}]")
	for i, test := range []struct{ tool, arguments, want string }{
		{"search", `{}`, "allow"}, {"email", testkit.EmailArguments, "tool"}, {"note", `{}`, "scope"},
		{"refund", `{"amount":5000}`, "allow"}, {"refund", `{"amount":5001}`, "condition"},
		{"ticket", `{}`, "allow"}, {"ticket", `{}`, "allow"}, {"ticket", `{}`, "after_calls"},
		{"email", `{"copies":4}`, "condition_failed"},
		{"email", `{"To":"hidden@example.com"}`, "invalid_arguments"}, {"confirm", `{}`, "limit_reached"},
	} {
		decision := f.Ask(i, test.tool, test.arguments)
		got := strings.TrimPrefix(string(decision.Decision)+string(decision.Reason), "deny")
		if decision.Decision == api.Pending {
			got = string(f.Approval(decision.ApprovalID).Cause)
		}
		testkit.Equal(t, test.tool+" "+test.arguments, got, test.want)
	}
	first := testbed.Must(f.Root().Approvals(t.Context(), api.ApprovalPending, client.Page{Limit: 3}))
	rest := testbed.Must(f.Root().Approvals(t.Context(), api.ApprovalPending, client.Page{Cursor: *first.NextCursor}))
	testkit.Equal(t, "approvals", len(first.Items)+len(rest.Items), 4)
	testkit.Equal(t, "the call past its count",
		f.Vote("ann", &rest.Items[0], testkit.Approve)+string(f.AwaitDecision(7).Decision), "grantedallow")
	testkit.Equal(t, "the next", f.Ask("next", "ticket", `{}`).Decision, api.Pending)
}

func TestAGrantIsForOnePermitAndStaysWithTheRecord(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t)
	asked := f.AskPending(1, "email", testkit.EmailArguments)
	testkit.Equal(t, "a retry", f.Ask(1, "email", testkit.EmailArguments).ApprovalID, asked.ApprovalID)
	testkit.Equal(t, "the summary", asked.Summary, "Send a reply to c@example.com about Printer")
	testkit.Contains(t, fmt.Sprintf("%s", asked.RedactedArguments), `body:"digest:`, `to:"c@example.com"`)
	testkit.Equal(t, "the hash", asked.ArgumentsSHA256, testbed.Must(api.ArgumentsSHA256([]byte(testkit.EmailArguments))))
	testkit.Equal(t, "in full",
		string(testbed.Must(f.As(f.Approvers["bob"]).ApprovalArguments(t.Context(), asked.ApprovalID)).Arguments), testkit.EmailArguments)

	f.Kill()
	f.Restart()
	testkit.Equal(t, "the vote", f.Vote("ann", asked, api.ApprovalDecision{Verdict: api.VoteApprove, Comment: "canary"}), "granted")
	testkit.Equal(t, "its retry", f.Vote("ann", asked, testkit.Approve), "granted")
	testkit.Contains(t, f.Vote("bob", asked, testkit.Deny), "conflict", "granted")
	testkit.Equal(t, "before its caller asks", f.SQL("SELECT decision, held_usd FROM tool_calls"), "pending,0")

	permits := make([]string, 8)
	verifier := client.NewVerifier(f.URL)
	var callers sync.WaitGroup
	for i := range permits {
		callers.Go(func() { permits[i] = f.AwaitDecision(1).Permit })
	}
	callers.Wait()
	testkit.Equal(t, "every caller's permit", strings.Count(strings.Join(permits, " "), permits[0]), 8)
	testkit.Equal(t, "its approval",
		testbed.Must(verifier.Verify(t.Context(), permits[0], "email", []byte(testkit.EmailArguments))).ApprovalID, asked.ApprovalID)
	if again := f.AskPending(2, "email", testkit.EmailArguments); again.ApprovalID == asked.ApprovalID {
		t.Error("the same arguments pass on the same grant")
	}
	testbed.Must(f.As(f.Agent).Complete(t.Context(), "1", api.Completion{Outcome: api.OutcomeSuccess}))

	closed := f.Approval(asked.ApprovalID)
	testkit.Equal(t, "once closed",
		fmt.Sprint(closed.Summary, len(closed.RedactedArguments), closed.Votes[0].Comment), asked.Summary+"0canary")
	testkit.Equal(t, "the record",
		f.SQL("SELECT approval_id, approved_by, approved_at >= time, approved_digest = arguments_digest, cost_usd FROM tool_calls WHERE intent_id = '1'"),
		asked.ApprovalID+",['ann'],1,1,0.01")
	testkit.Equal(t, "the view",
		f.SQL("SELECT status, tool, requested_by_user, approved_by, waited_ms > 0 FROM approvals ORDER BY requested_at"),
		`granted,email,user-1,['ann'],1 pending,email,user-1,[],\N`)
	testkit.Equal(t, "the read", f.SQL("SELECT by_user FROM admin_actions WHERE action = 'approval.read'"), "bob")
	testkit.Contains(t, f.CLI("runs", "show", "run"), "approved_by=ann")
	testkit.Equal(t, "arguments or comments on disk", f.OnDisk("canary") || f.OnDisk("Printer"), false)
}

func TestAQuorumCountsDistinctPeopleAndAnEditCancelsVotes(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t, testkit.NoEngine)
	asked := f.AskPending(1, "refund", `{"amount":9000,"order":9007199254740993}`)
	f.Approvers["ann again"] = f.CreateKey(api.Grant{User: "ann", Scopes: []string{"approval:decide"}})
	testkit.Equal(t, "one person, twice",
		f.Vote("ann", asked, testkit.Approve)+f.Vote("ann again", asked, testkit.Approve), "pendingpending")
	testkit.Contains(t, f.Vote("bob", asked, testkit.ApproveWith(`{"order":1}`)), "invalid", "not editable")
	testkit.Contains(t, f.Vote("bob", asked, testkit.ApproveWith(`{"amount":"lots"}`)), "invalid", "would deny")
	testkit.Equal(t, "votes after refused edits", len(f.Approval(asked.ApprovalID).Votes), 1)

	testkit.Equal(t, "an edit", f.Vote("bob", asked, testkit.ApproveWith(`{"amount":4000}`)), "pending")
	testkit.Contains(t, f.Vote("cat", asked, testkit.Approve), "conflict", "not those that you saw")
	editPolicy(f, "name: brief,", "name: brief, quorum: 1,")
	testkit.Equal(t, "an edit that needs no approval by itself",
		f.Ask(1, "refund", `{"amount":9000,"order":9007199254740993}`).ApprovalID, asked.ApprovalID)
	edited := f.Approval(asked.ApprovalID)
	testkit.Equal(t, "after it", fmt.Sprint(edited.Summary, edited.EditedBy, len(edited.Votes)), "Refund 4000bob1")
	testkit.Equal(t, "the second vote", f.Vote("ann", edited, testkit.Approve), "granted")

	f.Restart()
	const want = `{"amount":4000,"order":9007199254740993}`
	verifier := client.NewVerifier(f.URL)
	decision := f.AwaitDecision(1)
	testkit.Equal(t, "what runs", string(decision.Arguments), want)
	testkit.Equal(t, "the permit",
		testbed.Must(verifier.Verify(t.Context(), decision.Permit, "refund", []byte(want))).ArgumentsSHA256, edited.ArgumentsSHA256)
	testkit.Equal(t, "a retry", string(f.Ask(1, "refund", `{"amount":9000,"order":9007199254740993}`).Arguments), want)

	second := f.AskPending(2, "refund", `{"amount":9000}`)
	testkit.Equal(t, "one denial", f.Vote("ann", second, testkit.Approve)+f.Vote("bob", second, testkit.Deny)+
		string(f.AwaitDecision(2).Reason), "pendingdeniedapproval_denied")
}

func TestOnlyListedApproversCanVote(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t)
	asked := f.AskPending(1, "email", testkit.EmailArguments)
	f.Approvers["outsider"] = f.CreateKey(api.Grant{Tenant: "globex", User: "ann", Scopes: []string{"approval:decide"}})
	f.Approvers["nameless"] = f.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"approval:decide"}})
	f.Approvers["agent"] = f.Agent
	for user, want := range map[string]string{
		"dan": "not among the approvers", "outsider": "not_found", "nameless": "names no user", "agent": "approval:decide",
	} {
		testkit.Contains(t, f.Vote(user, asked, testkit.Approve), want)
		testkit.Contains(t, f.Vote(user, asked, testkit.Deny), want)
		_, text := f.Send(f.Approvers[user].Secret, "GET /v1/approvals/"+asked.ApprovalID+"/arguments", "")
		testkit.Contains(t, text, want)
		_, text = f.Send(f.Approvers[user].Secret, "GET /v1/approvals", "")
		testkit.Equal(t, "in the list of "+user, strings.Contains(text, asked.ApprovalID), false)
	}
	testkit.Equal(t, "attempts on the record", f.SQL("SELECT status, refused_attempts FROM approvals"), "pending,6")
	for _, body := range []string{
		`{"verdict":"approve"}`, `{"verdict":"maybe"}`, `{"verdict":"ask"}`, `{"verdict":"deny","arguments":{"a":1}}`,
	} {
		testkit.Equal(t, body, f.Status(f.Approvers["ann"].Secret, "POST /v1/approvals/"+asked.ApprovalID+"/decision", body), 422)
	}

	claimed := api.Intent{IntentID: "2", RunID: "run", Tool: "note", User: "ann"}
	asked = f.Approval(testbed.Must(f.As(f.Agent).Ask(t.Context(), claimed)).ApprovalID)
	testkit.Contains(t, f.Vote("ann", asked, testkit.Approve), "someone else must decide")
	testkit.Equal(t, "whom an agent names can still stop it", f.Vote("ann", asked, testkit.Deny), "denied")

	f.Agent = f.CreateKey(api.Grant{Tenant: "acme", Role: "bot", User: "ann"})
	asked = f.AskPending(3, "note", `{}`)
	testkit.Contains(t, f.Vote("ann", asked, testkit.Approve)+f.Vote("ann", asked, testkit.Deny),
		"someone else must decide on it.forbidden")
	asked = f.AskPending(4, "confirm", `{}`)
	testkit.Contains(t, f.Vote("bob", asked, testkit.Approve), "not among the approvers")
	testkit.Equal(t, "the requester confirms", f.Vote("ann", asked, testkit.Approve)+string(f.AwaitDecision(4).Decision), "grantedallow")
}

func TestAGrantIsCheckedAgainWhenItIsUsed(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t, testkit.NoEngine)
	granted := func(id int) *api.Approval {
		f.Apply(testkit.ApprovalPolicy)
		asked := f.AskPending(id, "email", testkit.EmailArguments)
		testkit.Equal(t, "the vote", f.Vote("ann", asked, testkit.Approve), "granted")
		return asked
	}
	for id, change := range [][2]string{{"Send a reply", "Send mail"}, {"[ann, bob, cat]", "[bob, cat]"}} {
		asked := granted(id)
		editPolicy(f, change[0], change[1])
		if again := f.AskPending(id, "email", testkit.EmailArguments); again.ApprovalID == asked.ApprovalID {
			t.Errorf("the grant covers %q", change[1])
		} else {
			testkit.Equal(t, "asked again", f.Vote("bob", again, testkit.Approve)+string(f.AwaitDecision(id).Decision), "grantedallow")
		}
	}
	granted(2)
	editPolicy(f, "Refund {amount}", "Pay back {amount}")
	testkit.Equal(t, "after a change of another tool", f.AwaitDecision(2).Decision, api.Allow)
	granted(3)
	editPolicy(f, "tool:note_requires_approval", "tool:email_blocked")
	testkit.Equal(t, "after a block", f.AwaitDecision(3).Reason, api.ReasonToolBlocked)
	granted(4)
	f.Apply(testkit.ApprovalPolicy + "limits: [{name: none, per: [run], max_calls: 0}]")
	testkit.Equal(t, "without a budget", f.AwaitDecision(4).Reason, api.ReasonLimitReached)

	granted(5)
	waiting := f.AskPending(6, "email", testkit.EmailArguments)
	editPolicy(f, "[ann, bob, cat]", "[bob, cat]")
	testkit.Contains(t, f.Vote("ann", waiting, testkit.Approve), "not among the approvers")
	testbed.Must(f.Root().RevokeKey(t.Context(), f.Agent.KeyID))
	testkit.Equal(t, "with a revoked key", f.Status(f.Agent.Secret, "GET /v1/intents/5", ""), 401)
	testkit.Equal(t, "its other approval", f.Approval(waiting.ApprovalID).Status, api.ApprovalWithdrawn)
}

func TestExpiryDeniesAlsoWhenNobodyWaits(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t)
	asked := f.AskPending(1, "brief", `{}`)
	testbed.Eventually(t, "the call is denied", func() bool { return f.SQL("SELECT reason FROM tool_calls") == "approval_expired" })
	testkit.Contains(t, f.Vote("ann", asked, testkit.Approve), "conflict", "expired")
	decision := f.AwaitDecision(1)
	testkit.Equal(t, "the answer", string(decision.Reason)+decision.ApprovalID, "approval_expired"+asked.ApprovalID)
	testbed.Eventually(t, "its arguments are overwritten", func() bool {
		return f.OnDisk(`"kind":"summary"`) && !f.OnDisk(`"kind":"arguments"`)
	})
}

func TestABypassNeedsItsScopeAPolicyAndAReason(t *testing.T) {
	t.Parallel()
	alerts := make(chan string, 10)
	pager := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		alerts <- string(testbed.Must(io.ReadAll(r.Body)))
	}))
	defer pager.Close()
	f := testkit.StartApprovals(t, "REMIT_SECRET_PAGER=secret")
	f.Apply(testkit.ApprovalPolicy + `webhooks: [{url: "` + pager.URL + `", credential: pager, events: [approval.bypassed]}]`)
	f.Approvers["chief"] = f.CreateKey(api.Grant{User: "chief", Scopes: []string{"approval:emergency"}})
	refund := f.AskPending(1, "refund", `{"amount":9000}`)
	mail := f.AskPending(2, "email", testkit.EmailArguments)
	bypass := api.ApprovalDecision{Verdict: api.VoteBypass, Comment: "The bank closes at five"}
	testkit.Contains(t, f.Vote("ann", refund, bypass), "approval:emergency")
	testkit.Contains(t, f.Vote("chief", mail, bypass), "has no emergency_bypass")
	testkit.Contains(t, f.Vote("chief", refund, api.ApprovalDecision{Verdict: api.VoteBypass, Comment: " "}), "reason for the bypass")
	testkit.Contains(t, f.Vote("chief", refund, testkit.Approve), "approval:decide")
	testkit.Equal(t, "the bypass", f.Vote("chief", refund, bypass)+string(f.AwaitDecision(1).Decision), "bypassedallow")
	testkit.Equal(t, "its reason", f.Approval(refund.ApprovalID).Votes[0].Comment, bypass.Comment)
	testkit.Equal(t, "the alert", f.SQL("SELECT by_user FROM admin_actions WHERE action = 'approval.bypassed'"), "chief")
	testkit.Contains(t, f.Output()+<-alerts, "an approval was bypassed", "remit.approval.bypassed.v1", `"user":"chief"`, `"tool":"refund"`)
}

func TestAnApproverAsksAndTheAgentAnswers(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t, testkit.NoEngine)
	bot := f.As(f.Agent)
	ran := make(chan string, 1)
	bot.OnQuestion = func(_ context.Context, _ api.Intent, question string) (string, error) {
		return "About " + question, nil
	}
	go func() {
		asked := api.Intent{RunID: "run", Tool: "email", Arguments: []byte(testkit.EmailArguments)}
		if err := bot.Guard(t.Context(), asked, func(_ context.Context, call *client.Call) error {
			ran <- string(call.Arguments)
			return nil
		}); err != nil {
			ran <- err.Error()
		}
	}()
	var waiting []api.Approval
	testbed.Eventually(t, "it asks", func() bool {
		waiting = testbed.Must(f.As(f.Approvers["ann"]).Approvals(t.Context(), api.ApprovalPending, client.Page{})).Items
		return len(waiting) == 1
	})
	id := waiting[0].ApprovalID
	f.RootKey = f.Approvers["ann"].Secret // for the commands
	testkit.Contains(t, f.CLI("approvals", "list"), id, "Send a reply to c@example.com")
	f.CLI("approvals", "ask", id, "-m", "which printer?")
	testbed.Eventually(t, "it answers", func() bool { return strings.Contains(f.CLI("approvals", "show", id), "About which printer?") })
	testkit.Contains(t, f.CLI("approvals", "show", id, "--arguments"), `body = "canary"`)
	testkit.Contains(t, f.CLI("approvals", "edit", id, "--set", "body=a, b", "--arguments", `{"copies":2}`), "is granted")
	testkit.Equal(t, "what runs", <-ran, `{"body":"a, b","copies":2,"subject":"Printer","to":"c@example.com"}`)
	f.Restart()

	agent := f.ConnectNATS(f.Agent)
	news := testbed.Must(agent.SubscribeSync("remit.decisions." + f.Agent.KeyID))
	note := testkit.Intent("n", "run", "note")
	asked := f.Approval(agent.Ask(note).ApprovalID)
	question := api.ApprovalDecision{Verdict: api.VoteAsk, Comment: "Why?"}
	testkit.Equal(t, "a question", f.Vote("ann", asked, question), "pending")
	testkit.Contains(t, f.Vote("bob", asked, question), "has not answered")
	testkit.Contains(t, string(testbed.Must(news.NextMsg(testkit.Timeout)).Data), "remit.ready.v1")
	decision := agent.Ask(note)
	testkit.Equal(t, "over NATS", string(decision.Reason)+decision.Question, "clarification_requestedWhy?")
	for _, test := range [][2]string{{"Because", "remit.answered.v1"}, {"Because", "remit.answered.v1"}, {"Other", "remit.problem.v1"}} {
		testkit.Equal(t, test[0], agent.Send("remit.answer.v1", `{"intent_id":"n","text":"`+test[0]+`"}`).Type, test[1])
	}
	testkit.Equal(t, "once answered", agent.Ask(note).Reason, api.ReasonApprovalRequired)
	testkit.Equal(t, "another key's answer", f.Status(f.NewBot().Secret, "POST /v1/intents/n/answer", `{"text":"x"}`), 404)
}

func TestOneApprovalExtendsOneBudgetForAllWhoWait(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t)
	f.Apply(testkit.ApprovalPolicy +
		"limits: [{name: cost, per: [run], max_cost_usd: 0.02, on_limit: ask_approval, extend_by: {cost_usd: 0.03}}]")
	// round makes ten calls at once. It returns how many were allowed, and how many wait for each approval.
	round := func() (allowed int, waiting map[string]int) {
		decisions := make([]*api.Decision, 10)
		waiting = map[string]int{}
		var callers sync.WaitGroup
		for i := range decisions {
			callers.Go(func() { decisions[i] = f.Ask(i, "search", `{}`) })
		}
		callers.Wait()
		for _, decision := range decisions {
			if decision.Decision == api.Allow {
				allowed++
			} else {
				waiting[decision.ApprovalID]++
			}
		}
		return allowed, waiting
	}
	for _, step := range []struct {
		allowed  int
		summary  string
		decision api.ApprovalDecision
	}{{2, "$0.02 of $0.02", testkit.Approve}, {5, "$0.05 of $0.05", testkit.Deny}} {
		allowed, waiting := round()
		testkit.Equal(t, "allowed, and approvals", fmt.Sprint(allowed, len(waiting)), fmt.Sprint(step.allowed, 1))
		for id := range waiting {
			asked := f.Approval(id)
			testkit.Equal(t, "the summary", asked.Summary,
				"Raise the limit cost by $0.03 for tenant acme, run run. It has used "+step.summary+".")
			f.Vote("ann", asked, step.decision)
		}
		f.Restart()
	}
	testkit.Equal(t, "in the end",
		f.SQL("SELECT reason, count(), countIf(approved_by = ['ann']) FROM tool_calls GROUP BY 1 ORDER BY 1"), ",5,3 approval_denied,5,0")
	testkit.Equal(t, "another run",
		testbed.Must(f.As(f.Agent).Ask(t.Context(), testkit.Intent("x", "other", "search"))).Limits[0].RemainingUSD.String(), "0.01")
	testkit.Equal(t, "the budget", testbed.Must(f.Root().Budgets(t.Context(), "run", client.Page{})).Items[0].MaxUSD.String(), "0.05")
}
