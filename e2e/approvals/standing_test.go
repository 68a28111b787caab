package approvals_test

import (
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// standingPolicy returns the fixture's policy with Slack, and with these standing terms on the default approval policy.
func standingPolicy(terms string) string {
	return strings.Replace(testkit.ApprovalPolicy, "[ann, bob, cat]", "[ann, bob, cat], slack_channel: "+fakes.SlackChannel+terms, 1)
}

func TestStandingApprovals(t *testing.T) {
	t.Parallel()
	f := startSlack(t)
	f.AskPending("before", "email", testkit.EmailArguments)
	policy := standingPolicy(", standing: {max_calls: 5, max_for: 1h}")
	testkit.Equal(t, "a replay that adds standing", f.Replay(policy, client.Span{}), "1, 0 changed, 0 unknown")
	f.Apply(policy)

	id := f.grantInSlack()
	f.countUnderConcurrencyAndARestart(id)
	f.checkTheRecord(id)
	f.withdrawEachWay()
	f.CheckEventSchemas()
}

// grantInSlack grants four more calls with the same recipient, of which a call that is already waiting takes the first.
func (f *slackFixture) grantInSlack() (id string) {
	t := f.T
	asked := f.AskPending("asked", "email", testkit.EmailArguments)
	waiting := f.AskPending("waiting", "email", `{"to":"c@example.com","subject":"Other"}`)
	f.awaitCard(waiting, "Approval needed")
	form := f.openForm(f.awaitCard(asked, "Approval needed"), "standing", "U1")
	testkit.Contains(t, fmt.Sprint(form.Blocks), "Up to 5 more calls of email in the run run, within 1h", "to: c@example.com")
	testkit.Contains(t, f.post(f.Submit(form, "U1", map[string]string{"calls": "many"})), "must be from 1 to 5")
	f.post(f.Submit(form, "U1", map[string]string{"calls": "4", "duration": "30m", "fixed": "to"}))

	testkit.Equal(t, "the approved call is covered", f.AwaitDecision("asked").Standing, false)
	released := f.AwaitDecision("waiting")
	testkit.Equal(t, "the waiting call", fmt.Sprint(released.Standing, " ", released.ApprovalID), "true "+asked.ApprovalID)
	permit := testbed.Must(client.NewVerifier(f.ApprovalFixture.URL).Verify(t.Context(), released.Permit, "email", []byte(`{"to":"c@example.com","subject":"Other"}`)))
	testkit.Equal(t, "its permit", fmt.Sprint(permit.Standing, " ", permit.ApprovalID), "true "+asked.ApprovalID)
	f.awaitCard(waiting, "The standing approval "+asked.ApprovalID+" covers this call.")
	f.awaitCard(asked, "Up to 4 more calls of email in the run run, within 30m")

	testkit.Contains(t, f.CLI("approvals", "standing"), asked.ApprovalID, "3 of 4", "ann")
	explain := []string{"explain", "email", "--key", f.Agent.KeyID, "--run", "run", "--user", "user-1", "--arguments"}
	testkit.Contains(t, f.CLI(append(explain, testkit.EmailArguments)...), asked.ApprovalID+" covers this call", "3 of 4 calls left")
	shown, _, _ := f.TryCLI("", append(explain, `{"to":"else"}`)...)
	testkit.Contains(t, shown, "the argument to is not that of the approved call")
	return asked.ApprovalID
}

func (f *slackFixture) countUnderConcurrencyAndARestart(id string) {
	testkit.Equal(f.T, "the view", f.SQL("SELECT status, fixed_arguments[1], uses, calls_left FROM standing_approvals"), "active,to,1,3")
	f.Restart()
	var covered atomic.Int32
	testkit.Concurrently(12, func(i int) {
		f.Ask(i, "email", testkit.EmailArguments)
		if retried := f.Ask(i, "email", testkit.EmailArguments); retried.Permit != "" && retried.ApprovalID == id {
			covered.Add(1)
		}
	})
	testkit.Equal(f.T, "calls covered", covered.Load(), 3)
	f.awaitCard(f.Approval(id), "has ended (used up). It covered 4 of 4 calls.")
}

func (f *slackFixture) checkTheRecord(id string) {
	t := f.T
	testkit.Equal(t, "the covered calls",
		f.SQL("SELECT count(), max(standing_use), any(approved_by[1]), any(approval_id) FROM tool_calls WHERE standing_use > 0"), "4,4,ann,"+id)
	testkit.Contains(t, f.CLI("runs", "show", "run"), "standing="+id)
	testkit.Contains(t, f.CLI("verify", testkit.TempFile(t, f.CLI("runs", "export", "run"))),
		"standing="+id, "approved_by=ann", "max_calls=4", "fixed=to", "status=used_up")
	testkit.Contains(t, f.Replay(standingPolicy(", standing: {max_calls: 5, max_for: 2h}"), client.Span{}), " 0 changed, 0 unknown")
	testkit.Contains(t, f.Replay(standingPolicy(", standing: {max_calls: 2, max_for: 1h}"), client.Span{}), "2 email allow>pending")
}

// withdrawEachWay grants standing approvals with the CLI, and ends them in Slack, with the CLI, and by revoking a key.
func (f *slackFixture) withdrawEachWay() {
	t := f.T
	for way, end := range map[string]func(*api.Approval, *api.NewKey){
		"slack": func(asked *api.Approval, _ *api.NewKey) {
			card := f.awaitCard(asked, "Standing approval: ")
			f.post(f.Click(card, "withdraw", "U4"))
			f.awaitNotice("U4", "Only an approver")
			f.post(f.Click(card, "withdraw", "U3"))
			testkit.Equal(t, "buttons", len(f.awaitCard(asked, "withdrawn by cat").Buttons()), 0)
		},
		"cli": func(asked *api.Approval, _ *api.NewKey) {
			testkit.Contains(t, f.CLI("approvals", "withdraw", asked.ApprovalID), "withdrawn")
		},
		"revoke": func(asked *api.Approval, voter *api.NewKey) {
			testkit.Contains(t, f.CLI("key", "revoke", voter.KeyID), asked.ApprovalID)
		},
	} {
		ask := func(id string) *api.Decision {
			return testbed.Must(f.As(f.Agent).Ask(t.Context(), testkit.Intent(way+id, way, "email")))
		}
		asked := f.Approval(ask("1").ApprovalID)
		f.awaitCard(asked, "Approval needed")
		voter := f.CreateKey(api.Grant{Tenant: "acme", User: "bob", Scopes: []string{"approval:decide"}})
		testkit.Contains(t, f.CLIError("approvals", "approve", asked.ApprovalID, "--max-calls", "2"), "need --standing")
		testkit.Contains(t, f.cliAs(voter, "approvals", "approve", asked.ApprovalID, "--standing", "--max-calls", "2"), "with 2 of 2 calls left")
		testkit.Equal(t, way+": before", ask("2").Standing, true)
		end(asked, voter)
		testkit.Equal(t, way+": after", ask("3").Decision, api.Pending)
	}
	testkit.Equal(t, "the view", f.SQL("SELECT run_id, status, withdrawn_by FROM standing_approvals ORDER BY run_id"),
		"cli,withdrawn,admin revoke,key_revoked, run,used_up, slack,withdrawn,cat")
}

// cliAs runs a command with another key than the root key.
func (f *slackFixture) cliAs(key *api.NewKey, args ...string) string {
	command := exec.CommandContext(f.T.Context(), f.Program, args...)
	command.Env = harness.Environment("REMIT_URL="+f.ApprovalFixture.URL, "REMIT_KEY="+key.Secret)
	return string(testbed.Must(command.Output()))
}
