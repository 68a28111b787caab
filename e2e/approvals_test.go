package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/testbed"
)

const approvalPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles: [{name: bot, scopes: ["tool:*", tool:note_requires_approval]}]
tools:
  - &search {tool_id: search, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0.01, rollback_owner: t, summary: s}
  - {<<: *search, tool_id: note}
  - {<<: *search, tool_id: ticket, approval_policy: counted}
  - {<<: *search, tool_id: confirm, approval_policy: own}
  - {<<: *search, tool_id: brief, approval_policy: brief}
  - <<: *search
    tool_id: email
    risk_tier: external_communication
    summary: "Send a reply to {to} about {subject}"
    visible_arguments: [to, subject]
    editable_arguments: [subject, body, copies]
    conditions: [{require: "!has(arguments.copies) || arguments.copies <= 3", message: Three copies at most.}]
  - {<<: *search, tool_id: refund, risk_tier: financial, approval_policy: large, data_classification: payment_data,
     summary: "Refund {amount}", editable_arguments: [amount]}
approvers: [{user: ann, slack_user_id: U1}, {user: bob, slack_user_id: U2}, {user: cat, slack_user_id: U3}, {user: dan, slack_user_id: U4}]
approval_policies:
  - {name: default, approvers: [ann, bob, cat]}
  - {name: large, quorum: 2, when: arguments.amount > 5000, emergency_bypass: true}
  - {name: counted, after_calls: {count: 2, per: [run]}}
  - {name: own, approvers: [requester]}
  - {name: brief, expires_after: 4s}
`

const email = `{"to":"c@example.com","subject":"Printer","body":"canary"}`

// office is a Remit with approvalPolicy, an agent, and keys for people.
type office struct {
	*world
	agent  *api.NewKey
	people map[string]*api.NewKey
}

func startOffice(t *testing.T, env ...string) *office {
	o := &office{world: start(t, "", env...), people: map[string]*api.NewKey{}}
	o.apply(approvalPolicy)
	o.agent = o.bot()
	for _, user := range []string{"ann", "bob", "cat", "dan"} {
		o.people[user] = o.key(api.Grant{Tenant: "acme", User: user, Scopes: []string{"approval:decide"}})
	}
	return o
}

func (o *office) change(old, replacement string) {
	o.apply(strings.Replace(approvalPolicy, old, replacement, 1))
}

func (o *office) ask(id any, tool, arguments string) *api.Decision {
	asked := intent(id, "run", tool)
	asked.Arguments, asked.User = []byte(arguments), "user-1"
	return must(o.as(o.agent).Ask(o.t.Context(), asked))
}

// pending asks for a call that must wait for a person.
func (o *office) pending(id any, tool, arguments string) *api.Approval {
	o.t.Helper()
	decision := o.ask(id, tool, arguments)
	if decision.Decision != api.Pending || decision.Reason != api.ReasonApprovalRequired || decision.Permit != "" {
		o.t.Fatalf("%s is not pending: %+v", tool, decision)
	}
	return o.approval(decision.ApprovalID)
}

func (o *office) approval(id string) *api.Approval { return must(o.root().Approval(o.t.Context(), id)) }

// say returns the approval's status, or the code and detail of the refusal.
func (o *office) say(user string, seen *api.Approval, decision api.ApprovalDecision) string {
	decision.ArgumentsSHA256 = seen.ArgumentsSHA256
	after, err := o.as(o.people[user]).DecideApproval(o.t.Context(), seen.ApprovalID, decision)
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return string(problem.Code) + ": " + problem.Detail
	}
	return string(must(after, err).Status)
}

var approve, deny = api.ApprovalDecision{Verdict: api.VoteApprove}, api.ApprovalDecision{Verdict: api.VoteDeny}

func editing(changes string) api.ApprovalDecision {
	return api.ApprovalDecision{Verdict: api.VoteApprove, Arguments: []byte(changes)}
}

func (o *office) wait(id any) *api.Decision {
	ctx, cancel := context.WithTimeout(o.t.Context(), patience)
	defer cancel()
	return must(o.as(o.agent).Wait(ctx, fmt.Sprint(id)))
}

func TestWhoIsAskedAndWhy(t *testing.T) {
	t.Parallel()
	o := startOffice(t, noEngine)
	o.apply(approvalPolicy + "limits: [{name: none, tools: [confirm], per: [run], max_calls: 0}]")
	for i, test := range []struct{ tool, arguments, want string }{
		{"search", `{}`, "allow"}, {"email", email, "tool"}, {"note", `{}`, "scope"},
		{"refund", `{"amount":5000}`, "allow"}, {"refund", `{"amount":5001}`, "condition"},
		{"ticket", `{}`, "allow"}, {"ticket", `{}`, "allow"}, {"ticket", `{}`, "after_calls"},
		{"email", `{"copies":4}`, "condition_failed"}, {"email", `{"To":"hidden@example.com"}`, "invalid_arguments"}, {"confirm", `{}`, "limit_reached"},
	} {
		decision := o.ask(i, test.tool, test.arguments)
		got := strings.TrimPrefix(string(decision.Decision)+string(decision.Reason), "deny")
		if decision.Decision == api.Pending {
			got = string(o.approval(decision.ApprovalID).Cause)
		}
		equal(t, test.tool+" "+test.arguments, got, test.want)
	}
	first := must(o.root().Approvals(t.Context(), api.ApprovalPending, client.Page{Limit: 3}))
	rest := must(o.root().Approvals(t.Context(), api.ApprovalPending, client.Page{Cursor: *first.NextCursor}))
	equal(t, "approvals", len(first.Items)+len(rest.Items), 4)
	equal(t, "the call past its count", o.say("ann", &rest.Items[0], approve)+string(o.wait(7).Decision), "grantedallow")
	equal(t, "the next", o.ask("next", "ticket", `{}`).Decision, api.Pending)
}

func TestAGrantIsForOnePermitAndStaysWithTheRecord(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	asked := o.pending(1, "email", email)
	equal(t, "a retry", o.ask(1, "email", email).ApprovalID, asked.ApprovalID)
	equal(t, "the summary", asked.Summary, "Send a reply to c@example.com about Printer")
	contains(t, fmt.Sprintf("%s", asked.RedactedArguments), `body:"digest:`, `to:"c@example.com"`)
	equal(t, "the hash", asked.ArgumentsSHA256, must(api.ArgumentsSHA256([]byte(email))))
	equal(t, "in full", string(must(o.as(o.people["bob"]).ApprovalArguments(t.Context(), asked.ApprovalID)).Arguments), email)

	o.Kill()
	o.restart()
	equal(t, "the vote", o.say("ann", asked, api.ApprovalDecision{Verdict: api.VoteApprove, Comment: "canary"}), "granted")
	equal(t, "its retry", o.say("ann", asked, approve), "granted")
	contains(t, o.say("bob", asked, deny), "conflict", "granted")
	equal(t, "before its caller asks", o.sql("SELECT decision, held_usd FROM tool_calls"), "pending,0")

	permits, verifier := make([]string, 8), client.NewVerifier(o.URL)
	var callers sync.WaitGroup
	for i := range permits {
		callers.Go(func() { permits[i] = o.wait(1).Permit })
	}
	callers.Wait()
	equal(t, "every caller's permit", strings.Count(strings.Join(permits, " "), permits[0]), 8)
	equal(t, "its approval", must(verifier.Verify(t.Context(), permits[0], "email", []byte(email))).ApprovalID, asked.ApprovalID)
	if again := o.pending(2, "email", email); again.ApprovalID == asked.ApprovalID {
		t.Error("the same arguments pass on the same grant")
	}
	must(o.as(o.agent).Complete(t.Context(), "1", api.Completion{Outcome: api.OutcomeSuccess}))

	closed := o.approval(asked.ApprovalID)
	equal(t, "once closed", fmt.Sprint(closed.Summary, len(closed.RedactedArguments), closed.Votes[0].Comment), asked.Summary+"0canary")
	equal(t, "the record", o.sql("SELECT approval_id, approved_by, approved_at >= time, approved_digest = arguments_digest, cost_usd FROM tool_calls WHERE intent_id = '1'"),
		asked.ApprovalID+",['ann'],1,1,0.01")
	equal(t, "the view", o.sql("SELECT status, tool, requested_by_user, approved_by, waited_ms > 0 FROM approvals ORDER BY requested_at"),
		`granted,email,user-1,['ann'],1 pending,email,user-1,[],\N`)
	equal(t, "the read", o.sql("SELECT by_user FROM admin_actions WHERE action = 'approval.read'"), "bob")
	contains(t, o.cli("runs", "show", "run"), "approved_by=ann")
	equal(t, "arguments or comments on disk", o.onDisk("canary") || o.onDisk("Printer"), false)
}

func TestAQuorumCountsDistinctPeopleAndAnEditCancelsVotes(t *testing.T) {
	t.Parallel()
	o := startOffice(t, noEngine)
	asked := o.pending(1, "refund", `{"amount":9000,"order":9007199254740993}`)
	o.people["ann again"] = o.key(api.Grant{User: "ann", Scopes: []string{"approval:decide"}})
	equal(t, "one person, twice", o.say("ann", asked, approve)+o.say("ann again", asked, approve), "pendingpending")
	contains(t, o.say("bob", asked, editing(`{"order":1}`)), "invalid", "not editable")
	contains(t, o.say("bob", asked, editing(`{"amount":"lots"}`)), "invalid", "would deny")
	equal(t, "votes after refused edits", len(o.approval(asked.ApprovalID).Votes), 1)

	equal(t, "an edit", o.say("bob", asked, editing(`{"amount":4000}`)), "pending")
	contains(t, o.say("cat", asked, approve), "conflict", "not those that you saw")
	o.change("name: brief,", "name: brief, quorum: 1,")
	equal(t, "an edit that needs no approval by itself", o.ask(1, "refund", `{"amount":9000,"order":9007199254740993}`).ApprovalID, asked.ApprovalID)
	edited := o.approval(asked.ApprovalID)
	equal(t, "after it", fmt.Sprint(edited.Summary, edited.EditedBy, len(edited.Votes)), "Refund 4000bob1")
	equal(t, "the second vote", o.say("ann", edited, approve), "granted")

	o.restart()
	const want = `{"amount":4000,"order":9007199254740993}`
	verifier := client.NewVerifier(o.URL)
	decision := o.wait(1)
	equal(t, "what runs", string(decision.Arguments), want)
	equal(t, "the permit", must(verifier.Verify(t.Context(), decision.Permit, "refund", []byte(want))).ArgumentsSHA256, edited.ArgumentsSHA256)
	equal(t, "a retry", string(o.ask(1, "refund", `{"amount":9000,"order":9007199254740993}`).Arguments), want)

	second := o.pending(2, "refund", `{"amount":9000}`)
	equal(t, "one denial", o.say("ann", second, approve)+o.say("bob", second, deny)+string(o.wait(2).Reason), "pendingdeniedapproval_denied")
}

func TestOnlyThoseWithASayCanVote(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	asked := o.pending(1, "email", email)
	o.people["stranger"] = o.key(api.Grant{Tenant: "globex", User: "ann", Scopes: []string{"approval:decide"}})
	o.people["nameless"] = o.key(api.Grant{Tenant: "acme", Scopes: []string{"approval:decide"}})
	o.people["agent"] = o.agent
	for user, want := range map[string]string{"dan": "not among the approvers", "stranger": "not_found", "nameless": "names no user", "agent": "approval:decide"} {
		contains(t, o.say(user, asked, approve), want)
		contains(t, o.say(user, asked, deny), want)
		_, text := o.send(o.people[user].Secret, "GET /v1/approvals/"+asked.ApprovalID+"/arguments", "")
		contains(t, text, want)
		_, text = o.send(o.people[user].Secret, "GET /v1/approvals", "")
		equal(t, "in the list of "+user, strings.Contains(text, asked.ApprovalID), false)
	}
	equal(t, "attempts on the record", o.sql("SELECT status, refused_attempts FROM approvals"), "pending,6")
	for _, body := range []string{`{"verdict":"approve"}`, `{"verdict":"maybe"}`, `{"verdict":"ask"}`, `{"verdict":"deny","arguments":{"a":1}}`} {
		equal(t, body, o.status(o.people["ann"].Secret, "POST /v1/approvals/"+asked.ApprovalID+"/decision", body), 422)
	}

	claimed := api.Intent{IntentID: "2", RunID: "run", Tool: "note", User: "ann"}
	asked = o.approval(must(o.as(o.agent).Ask(t.Context(), claimed)).ApprovalID)
	contains(t, o.say("ann", asked, approve), "someone else must decide")
	equal(t, "whom an agent names can still stop it", o.say("ann", asked, deny), "denied")

	o.agent = o.key(api.Grant{Tenant: "acme", Role: "bot", User: "ann"})
	asked = o.pending(3, "note", `{}`)
	contains(t, o.say("ann", asked, approve)+o.say("ann", asked, deny), "someone else must decide on it.forbidden")
	asked = o.pending(4, "confirm", `{}`)
	contains(t, o.say("bob", asked, approve), "not among the approvers")
	equal(t, "the requester confirms", o.say("ann", asked, approve)+string(o.wait(4).Decision), "grantedallow")
}

func TestAGrantIsCheckedAgainWhenItIsUsed(t *testing.T) {
	t.Parallel()
	o := startOffice(t, noEngine)
	granted := func(id int) *api.Approval {
		o.apply(approvalPolicy)
		asked := o.pending(id, "email", email)
		equal(t, "the vote", o.say("ann", asked, approve), "granted")
		return asked
	}
	for id, change := range [][2]string{{"Send a reply", "Send mail"}, {"[ann, bob, cat]", "[bob, cat]"}} {
		asked := granted(id)
		o.change(change[0], change[1])
		if again := o.pending(id, "email", email); again.ApprovalID == asked.ApprovalID {
			t.Errorf("the grant covers %q", change[1])
		} else {
			equal(t, "asked again", o.say("bob", again, approve)+string(o.wait(id).Decision), "grantedallow")
		}
	}
	granted(2)
	o.change("Refund {amount}", "Pay back {amount}")
	equal(t, "after a change of another tool", o.wait(2).Decision, api.Allow)
	granted(3)
	o.change("tool:note_requires_approval", "tool:email_blocked")
	equal(t, "after a block", o.wait(3).Reason, api.ReasonToolBlocked)
	granted(4)
	o.apply(approvalPolicy + "limits: [{name: none, per: [run], max_calls: 0}]")
	equal(t, "without a budget", o.wait(4).Reason, api.ReasonLimitReached)

	granted(5)
	waiting := o.pending(6, "email", email)
	o.change("[ann, bob, cat]", "[bob, cat]")
	contains(t, o.say("ann", waiting, approve), "not among the approvers")
	must(o.root().RevokeKey(t.Context(), o.agent.KeyID))
	equal(t, "with a revoked key", o.status(o.agent.Secret, "GET /v1/intents/5", ""), 401)
	equal(t, "its other approval", o.approval(waiting.ApprovalID).Status, api.ApprovalWithdrawn)
}

func TestExpiryDeniesAlsoWhenNobodyWaits(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	asked := o.pending(1, "brief", `{}`)
	testbed.Eventually(t, "the call is denied", func() bool { return o.sql("SELECT reason FROM tool_calls") == "approval_expired" })
	contains(t, o.say("ann", asked, approve), "conflict", "expired")
	decision := o.wait(1)
	equal(t, "the answer", string(decision.Reason)+decision.ApprovalID, "approval_expired"+asked.ApprovalID)
	testbed.Eventually(t, "its arguments are overwritten", func() bool { return o.onDisk(`"kind":"summary"`) && !o.onDisk(`"kind":"arguments"`) })
}

func TestABypassNeedsItsScopeAPolicyAndAReason(t *testing.T) {
	t.Parallel()
	alerts := make(chan string, 10)
	pager := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { alerts <- string(must(io.ReadAll(r.Body))) }))
	defer pager.Close()
	o := startOffice(t, "REMIT_SECRET_PAGER=secret")
	o.apply(approvalPolicy + `webhooks: [{url: "` + pager.URL + `", credential: pager, events: [approval.bypassed]}]`)
	o.people["chief"] = o.key(api.Grant{User: "chief", Scopes: []string{"approval:emergency"}})
	refund, mail := o.pending(1, "refund", `{"amount":9000}`), o.pending(2, "email", email)
	bypass := api.ApprovalDecision{Verdict: api.VoteBypass, Comment: "The bank closes at five"}
	contains(t, o.say("ann", refund, bypass), "approval:emergency")
	contains(t, o.say("chief", mail, bypass), "has no emergency_bypass")
	contains(t, o.say("chief", refund, api.ApprovalDecision{Verdict: api.VoteBypass, Comment: " "}), "reason for the bypass")
	contains(t, o.say("chief", refund, approve), "approval:decide")
	equal(t, "the bypass", o.say("chief", refund, bypass)+string(o.wait(1).Decision), "bypassedallow")
	equal(t, "its reason", o.approval(refund.ApprovalID).Votes[0].Comment, bypass.Comment)
	equal(t, "the alert", o.sql("SELECT by_user FROM admin_actions WHERE action = 'approval.bypassed'"), "chief")
	contains(t, o.Output()+<-alerts, "an approval was bypassed", "remit.approval.bypassed.v1", `"user":"chief"`, `"tool":"refund"`)
}

func TestAnApproverAsksAndTheAgentAnswers(t *testing.T) {
	t.Parallel()
	o := startOffice(t, noEngine)
	bot, ran := o.as(o.agent), make(chan string, 1)
	bot.OnQuestion = func(_ context.Context, _ api.Intent, question string) (string, error) {
		return "About " + question, nil
	}
	go func() {
		asked := api.Intent{RunID: "run", Tool: "email", Arguments: []byte(email)}
		if err := bot.Guard(t.Context(), asked, func(_ context.Context, call *client.Call) error { ran <- string(call.Arguments); return nil }); err != nil {
			ran <- err.Error()
		}
	}()
	var waiting []api.Approval
	testbed.Eventually(t, "it asks", func() bool {
		waiting = must(o.as(o.people["ann"]).Approvals(t.Context(), api.ApprovalPending, client.Page{})).Items
		return len(waiting) == 1
	})
	id := waiting[0].ApprovalID
	o.RootKey = o.people["ann"].Secret // for the commands
	contains(t, o.cli("approvals", "list"), id, "Send a reply to c@example.com")
	o.cli("approvals", "ask", id, "-m", "which printer?")
	testbed.Eventually(t, "it answers", func() bool { return strings.Contains(o.cli("approvals", "show", id), "About which printer?") })
	contains(t, o.cli("approvals", "show", id, "--arguments"), `body = "canary"`)
	contains(t, o.cli("approvals", "edit", id, "--set", "body=a, b", "--arguments", `{"copies":2}`), "is granted")
	equal(t, "what runs", <-ran, `{"body":"a, b","copies":2,"subject":"Printer","to":"c@example.com"}`)
	o.restart()

	agent := o.connect(o.agent)
	news := must(agent.SubscribeSync("remit.decisions." + o.agent.KeyID))
	note := intent("n", "run", "note")
	asked := o.approval(agent.ask(note).ApprovalID)
	question := api.ApprovalDecision{Verdict: api.VoteAsk, Comment: "Why?"}
	equal(t, "a question", o.say("ann", asked, question), "pending")
	contains(t, o.say("bob", asked, question), "has not answered")
	contains(t, string(must(news.NextMsg(patience)).Data), "remit.ready.v1")
	decision := agent.ask(note)
	equal(t, "over NATS", string(decision.Reason)+decision.Question, "clarification_requestedWhy?")
	for _, test := range [][2]string{{"Because", "remit.answered.v1"}, {"Because", "remit.answered.v1"}, {"Other", "remit.problem.v1"}} {
		equal(t, test[0], agent.request("remit.answer.v1", `{"intent_id":"n","text":"`+test[0]+`"}`).Type, test[1])
	}
	equal(t, "once answered", agent.ask(note).Reason, api.ReasonApprovalRequired)
	equal(t, "another key's answer", o.status(o.bot().Secret, "POST /v1/intents/n/answer", `{"text":"x"}`), 404)
}

func TestOneApprovalExtendsOneBudgetForAllWhoWait(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.apply(approvalPolicy + "limits: [{name: cost, per: [run], max_cost_usd: 0.02, on_limit: ask_approval, extend_by: {cost_usd: 0.03}}]")
	// round asks for ten calls at once, and returns how many are allowed, and the approvals that the rest wait for.
	round := func() (allowed int, waiting map[string]int) {
		decisions, waiting := make([]*api.Decision, 10), map[string]int{}
		var callers sync.WaitGroup
		for i := range decisions {
			callers.Go(func() { decisions[i] = o.ask(i, "search", `{}`) })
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
	}{{2, "$0.02 of $0.02", approve}, {5, "$0.05 of $0.05", deny}} {
		allowed, waiting := round()
		equal(t, "allowed, and approvals", fmt.Sprint(allowed, len(waiting)), fmt.Sprint(step.allowed, 1))
		for id := range waiting {
			asked := o.approval(id)
			equal(t, "the summary", asked.Summary, "Raise the limit cost by $0.03 for tenant acme, run run. It has used "+step.summary+".")
			o.say("ann", asked, step.decision)
		}
		o.restart()
	}
	equal(t, "in the end", o.sql("SELECT reason, count(), countIf(approved_by = ['ann']) FROM tool_calls GROUP BY 1 ORDER BY 1"), ",5,3 approval_denied,5,0")
	equal(t, "another run", must(o.as(o.agent).Ask(t.Context(), intent("x", "other", "search"))).Limits[0].RemainingUSD.String(), "0.01")
	equal(t, "the budget", must(o.root().Budgets(t.Context(), "run", client.Page{})).Items[0].MaxUSD.String(), "0.05")
}
