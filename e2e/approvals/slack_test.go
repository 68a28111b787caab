package approvals_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// slackFixture is an ApprovalFixture whose approvals are posted to a fake Slack.
type slackFixture struct {
	*testkit.ApprovalFixture
	*fakes.Slack
}

func startSlack(t *testing.T, env ...string) *slackFixture {
	slack := fakes.NewSlack()
	t.Cleanup(func() {
		slack.Close()
		testkit.Equal(t, "faults in what Slack was sent", strings.Join(slack.Violations(), "\n"), "")
	})
	f := &slackFixture{testkit.StartApprovals(t, append(slack.Env(), env...)...), slack}
	editPolicy(f.ApprovalFixture, "[ann, bob, cat]", "[ann, bob, cat], slack_channel: "+fakes.SlackChannel)
	return f
}

// awaitCard waits until an approval's card shows the text, and returns the card.
func (f *slackFixture) awaitCard(asked *api.Approval, text string) (found fakes.Message) {
	f.T.Helper()
	testbed.Eventually(f.T, "the card shows "+text, func() bool {
		for _, found = range f.Cards() {
			if strings.Contains(found.Shown(), asked.ApprovalID) && strings.Contains(found.Shown(), text) {
				return true
			}
		}
		return false
	})
	return found
}

func (f *slackFixture) post(interaction fakes.Interaction) (ack string) {
	status, ack, err := interaction.Post(f.ApprovalFixture.URL, fakes.SlackSigningSecret, time.Now())
	if status != 200 {
		f.T.Errorf("the interaction got %d: %s (%v)", status, ack, err)
	}
	return ack
}

func (f *slackFixture) awaitNotice(user, text string) {
	f.T.Helper()
	testbed.Eventually(f.T, user+" is told "+text, func() bool { return strings.Contains(strings.Join(f.Ephemeral(user), "\n"), text) })
}

// openForm clicks a button, and returns the form that opens.
func (f *slackFixture) openForm(card fakes.Message, button, user string) fakes.Form {
	before := len(f.Forms())
	f.post(f.Click(card, button, user))
	testbed.Eventually(f.T, "a form opens", func() bool { return len(f.Forms()) > before })
	return f.Forms()[before]
}

func TestForgedStaleReplayedAndUnlistedClicksChangeNothing(t *testing.T) {
	t.Parallel()
	f := startSlack(t)
	asked := f.AskPending(1, "email", testkit.EmailArguments)
	card := f.awaitCard(asked, "Approval needed: email")
	testkit.Contains(t, card.Shown(), "Send a reply to c@example.com about Printer",
		"to: c@example.com", "Not shown: body", "Risk: external_communication",
		"Cost: up to $0.01", "For: user-1 (asserted by the agent)", "Run: run", "Expires: ")
	testkit.Equal(t, "the buttons", fmt.Sprint(card.Buttons()), "[approve deny edit ask]")
	testkit.Equal(t, "a hidden argument", strings.Contains(fmt.Sprint(card), "canary"), false)

	for what, signing := range map[string]struct {
		secret string
		age    time.Duration
	}{
		"forged": {"another", 0}, "unsigned": {"", 0}, "stale": {fakes.SlackSigningSecret, 6 * time.Minute},
		"early": {fakes.SlackSigningSecret, -6 * time.Minute},
	} {
		status, _, _ := f.Click(card, "approve", "U1").Post(f.ApprovalFixture.URL, signing.secret, time.Now().Add(-signing.age))
		testkit.Equal(t, what, status, 401)
	}
	unlisted := f.Click(card, "approve", "U4")
	f.post(unlisted)
	f.awaitNotice("U4", "dan is not among the approvers")
	f.post(f.Click(card, "edit", "U9"))
	f.awaitNotice("U9", "U9, is not listed")

	editPolicy(f.ApprovalFixture, "[ann, bob, cat]", "[ann, dan], slack_channel: "+fakes.SlackChannel)
	f.Restart()
	f.post(unlisted)
	testkit.Equal(t, "the record", f.SQL("SELECT status, refused_attempts FROM approvals")+fmt.Sprint(len(f.Forms())), "pending,20")

	f.post(f.Click(card, "approve", "U4"))
	testkit.Equal(t, "a click on a card from before the restart", f.AwaitDecision(1).Decision, api.Allow)
	ended := f.awaitCard(asked, "Approved by dan")
	testkit.Equal(t, "cards, and what is left on it",
		fmt.Sprint(len(f.Cards()), ended.Buttons(), strings.Contains(ended.Shown(), "to: ")), "1 [] false")
}

func TestTwoApprovalsAndADenialAtOnceGiveOneOutcome(t *testing.T) {
	t.Parallel()
	f := startSlack(t)
	const rounds = 10
	for round := range rounds {
		asked := f.AskPending(round, "refund", `{"amount":9000}`)
		card := f.awaitCard(asked, "0 of 2 approvals")
		var people sync.WaitGroup
		for user, button := range map[string]string{"U1": "approve", "U2": "approve", "U3": "deny"} {
			people.Go(func() { f.post(f.Click(card, button, user)) })
		}
		people.Wait()
		got := string(f.AwaitDecision(round).Decision) + " " + string(f.Approval(asked.ApprovalID).Status)
		headline := map[string]string{"allow granted": "Approved: refund", "deny denied": "Denied: refund"}[got]
		if ended := f.awaitCard(asked, headline); headline == "" || ended.Buttons() != nil ||
			strings.Contains(ended.Text+ended.Shown(), "Refund 9000") {
			t.Errorf("it ends as %s, and its card shows %s", got, ended.Shown())
		}
	}
	testkit.Equal(t, "ends", f.SQL("SELECT count() FROM events WHERE type = 'remit.approval.ended.v1'"), fmt.Sprint(rounds))
}

func TestAClickIsAcknowledgedWhileSlackItselfHangs(t *testing.T) {
	t.Parallel()
	f := startSlack(t, testkit.NoEngine)
	card := f.awaitCard(f.AskPending(1, "email", testkit.EmailArguments), "Approval needed")
	resume := f.Hang()
	defer resume()
	for _, click := range [][2]string{{"edit", "U1"}, {"approve", "U4"}, {"approve", "U1"}} {
		f.post(f.Click(card, click[0], click[1]))
	}
	testkit.Equal(t, "the decision", f.AwaitDecision(1).Decision, api.Allow)
	testkit.Equal(t, "what Slack has answered", len(f.Forms())+len(f.Ephemeral("U4")), 0)
}

func TestACardLosesItsButtonsHoweverItsApprovalEnds(t *testing.T) {
	t.Parallel()
	f := startSlack(t, testkit.NoEngine)
	f.Apply(strings.NewReplacer("[ann, bob, cat]", "[ann], slack_channel: "+fakes.SlackChannel,
		"quorum: 2, ", "", "expires_after: 4s", "expires_after: 8s").Replace(testkit.ApprovalPolicy))
	ends := []struct {
		tool, headline string
		end            func(*api.Approval)
	}{
		{"brief", "Expired", func(*api.Approval) {}},
		{"email", "Denied", func(asked *api.Approval) { f.Vote("ann", asked, testkit.Deny) }},
		{"refund", "Emergency bypass", func(asked *api.Approval) { f.CLI("approvals", "bypass", asked.ApprovalID, "--reason", "Fire") }},
		{"note", "No longer needed", func(*api.Approval) {
			testbed.Must(f.Root().Freeze(t.Context(), api.FreezeRequest{FreezeTarget: api.FreezeTarget{Tool: "note"}, Reason: "r"}))
			testkit.Equal(t, "frozen", f.AwaitDecision("note").Reason, api.ReasonFrozen)
		}},
	}
	for _, test := range ends {
		asked := f.AskPending(test.tool, test.tool, `{"amount":9000}`)
		card := f.awaitCard(asked, "Approval needed")
		test.end(asked)
		testkit.Equal(t, "buttons once "+test.headline, len(f.awaitCard(asked, test.headline+": "+test.tool).Buttons()), 0)
		status := f.Approval(asked.ApprovalID).Status
		f.post(f.Click(card, "approve", "U1"))
		f.awaitNotice("U1", "it is "+string(status))
	}
}

func TestWhatAnAgentWritesStaysText(t *testing.T) {
	t.Parallel()
	f := startSlack(t, testkit.NoEngine)
	const hostile = "<!channel> @here <https://evil.example|bank> `code` *bold* &amp; :smile:"
	asked := f.Approval(testbed.Must(f.As(f.Agent).Ask(t.Context(), api.Intent{
		IntentID: "1", RunID: "<@U1>", User: "<!here>", Tool: "email",
		Arguments: fmt.Appendf(nil, `{"to":%q,"subject":"Hi\nto: boss@example.com\u202e","<!everyone>":1}`, hostile),
	})).ApprovalID)
	card := f.awaitCard(asked, "Approval needed")
	testkit.Contains(t, card.Shown(), "to: "+hostile, "Run: <@U1>", "For: <!here>",
		"Not shown: <!everyone>", `about Hi\nto: boss`, "Hi\n│ to: boss@example.com\\u202e")
	testkit.Equal(t, "sections that Slack may fold", card.Foldable(), 0)
	if parsed := card.Parsed(); strings.Count(parsed, "<") != 1 || !strings.HasPrefix(parsed, "Expires: <!date^") {
		t.Errorf("Slack would parse %q", parsed)
	}

	var keys []string
	for i := range 5000 {
		keys = append(keys, fmt.Sprintf(`"k%d&&&&&&&&&&":0`, i))
	}
	for i, arguments := range []string{
		`{"to":"c@example.com","subject":"` + strings.Repeat("<😀&", 20_000) + `","body":"` + strings.Repeat("x", 4000) + `"}`,
		`{"to":"c@example.com",` + strings.Join(keys, ",") + `}`,
	} {
		card = f.awaitCard(f.AskPending(i+2, "email", arguments), "Some text is shortened")
		testkit.Contains(t, card.Shown(), "Send a reply to c@example.com")
		if form := f.openForm(card, "edit", "U1"); i == 0 {
			testkit.Contains(t, fakes.Message{Blocks: form.Blocks}.Shown(), "subject is too long to edit here", "body is too long")
		}
		f.post(f.Click(card, "approve", "U1"))
		decision := f.AwaitDecision(i + 2)
		testkit.Equal(t, "a large call", string(decision.Decision)+string(decision.Arguments), "allow")
	}
}

func TestEditingAndAskingInSlack(t *testing.T) {
	t.Parallel()
	f := startSlack(t, testkit.NoEngine)
	asked := f.AskPending(1, "email", `{"to":"c@example.com","subject":"Printer","body":"Dear\nyou","copies":1}`)
	card := f.awaitCard(asked, "Approval needed")
	question := f.Submit(f.openForm(card, "ask", "U1"), "U1", map[string]string{"question": "Which printer?"})
	tooSoon := f.Submit(f.openForm(card, "ask", "U2"), "U2", map[string]string{"question": "Why?"})
	f.post(question)
	testkit.Equal(t, "the question", f.AwaitDecision(1).Question, "Which printer?")
	testkit.Contains(t, f.post(tooSoon), "has not answered")
	testbed.Must(f.As(f.Agent).Answer(t.Context(), "1", "The one on <!channel> floor 3"))
	f.Restart()
	f.post(question)
	f.post(tooSoon)
	card = f.awaitCard(asked, "The agent answered: The one on <!channel> floor 3")
	testkit.Equal(t, "questions after a replay", len(f.Approval(asked.ApprovalID).Questions), 1)

	form := f.openForm(card, "edit", "U2")
	testkit.Contains(t, fmt.Sprint(form.Blocks), "Dear\nyou")
	testkit.Contains(t, f.post(f.Submit(form, "U2", map[string]string{"copies": "9"})),
		`"response_action":"errors"`, "Three copies at most.")
	testkit.Contains(t, f.post(f.Submit(form, "U2", map[string]string{"copies": "two"})), "must be JSON")
	testkit.Contains(t, f.post(f.Submit(form, "U4", nil)), "not among the approvers")
	testkit.Equal(t, "the edit", f.post(f.Submit(form, "U2", map[string]string{"copies": "2", "subject": "7"})), "")
	testkit.Equal(t, "what runs", string(f.AwaitDecision(1).Arguments),
		`{"body":"Dear\nyou","copies":2,"subject":"7","to":"c@example.com"}`)
	testkit.Contains(t, f.awaitCard(asked, "Approved: email").Shown(), "about 7", "Edited by bob")

	asked = f.AskPending(2, "refund", `{"amount":9000}`)
	card = f.awaitCard(asked, "Refund 9000")
	f.post(f.Submit(f.openForm(card, "edit", "U1"), "U1", map[string]string{"amount": "90000"}))
	edited := f.awaitCard(asked, "Refund 90000")
	f.post(f.Click(card, "approve", "U2"))
	f.awaitNotice("U2", "not those that you saw")
	f.post(f.Click(edited, "approve", "U2"))
	testkit.Equal(t, "on the card as edited", string(f.AwaitDecision(2).Arguments), `{"amount":90000}`)
}

func TestSocketModeNeedsNoPublicAddress(t *testing.T) {
	t.Parallel()
	f := startSlack(t, testkit.NoEngine, "REMIT_SLACK_SIGNING_SECRET=", "REMIT_SLACK_APP_TOKEN="+fakes.SlackAppToken)
	card := f.awaitCard(f.AskPending(1, "email", testkit.EmailArguments), "Approval needed")
	status, _, _ := f.Click(card, "approve", "U1").Post(f.ApprovalFixture.URL, "", time.Now())
	testkit.Equal(t, "a webhook, with no signing secret", status, 401)

	testbed.Eventually(t, "it connects", f.Connected)
	testbed.Must(f.OverSocket(f.Click(card, "edit", "U1")))
	testbed.Eventually(t, "a form opens", func() bool { return len(f.Forms()) == 1 })
	testkit.Equal(t, "the disconnect", f.Disconnect(), nil)
	testbed.Eventually(t, "it connects again", f.Connected)
	testkit.Contains(t, testbed.Must(f.OverSocket(f.Submit(f.Forms()[0], "U4", nil))), "not among the approvers")
	testbed.Must(f.OverSocket(f.Submit(f.Forms()[0], "U1", map[string]string{"body": "Edited"})))
	testkit.Contains(t, string(f.AwaitDecision(1).Arguments), `"body":"Edited"`)
}

func TestSlacksFailuresAreRetriedOrShownToTheOperator(t *testing.T) {
	t.Parallel()
	f := startSlack(t)
	f.Fail("chat.postMessage", "429", "503", "internal_error")
	f.Fail("chat.update", "429", "503")
	asked := f.AskPending(1, "email", testkit.EmailArguments)
	f.awaitCard(asked, "Approval needed")
	f.Vote("ann", asked, testkit.Approve)
	testkit.Equal(t, "buttons", len(f.awaitCard(asked, "Approved: email").Buttons()), 0)

	f.Fail("chat.postMessage", strings.Fields(strings.Repeat("503 ", 4))...)
	asked = f.AskPending(2, "email", testkit.EmailArguments)
	f.Kill()
	f.Restart()
	f.awaitCard(asked, "Approval needed")

	editPolicy(f.ApprovalFixture, "[ann, bob, cat]", "[ann, bob, cat], slack_channel: C404")
	asked = f.AskPending(3, "email", testkit.EmailArguments)
	testbed.Eventually(t, "it gives up", func() bool { return f.Approval(asked.ApprovalID).SlackError != "" })
	testkit.Equal(t, "the view", f.SQL("SELECT destination, cause FROM failed_deliveries"),
		"slack:C404,it was refused by Slack: channel_not_found")
	testkit.Contains(t, f.CLI("approvals", "show", asked.ApprovalID)+f.Output(), "channel_not_found", "gave up on a card")
	testkit.Equal(t, "without Slack", f.Vote("ann", asked, testkit.Approve)+fmt.Sprint(len(f.Cards())), "granted2")
	testkit.Equal(t, "Slack's secrets", f.OnDisk(fakes.SlackBotToken) || strings.Contains(f.Output(), fakes.SlackBotToken), false)
}

func TestAPaymentIsApprovedInSlack(t *testing.T) {
	t.Parallel()
	f := startSlack(t)
	f.Apply(strings.Replace(testkit.ApprovalPolicy, "[ann, bob, cat]", "[ann, bob], slack_channel: "+fakes.SlackChannel, 1) + `
merchants: [{merchant_id: shop, category: office}]
spending: {issuer: acme, currencies: [{currency: JPY, approval_above_minor: 0}]}`)
	buyer := f.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"spend:request"}})
	f.CLI("tasks", "open", "<!channel>", "--tenant", "acme", "--spender", buyer.KeyID, "--currency", "JPY", "--budget-minor", "500")
	request := api.SpendRequest{
		IntentID: "buy", RunID: "run", TaskID: "<!channel>", MerchantID: "shop", AmountCeilingMinor: 100, Currency: "JPY",
	}
	asked := f.Approval(testbed.Must(f.As(buyer).RequestToken(t.Context(), request)).ApprovalID)
	card := f.awaitCard(asked, "Pay shop up to 100 JPY. That takes the task <!channel> to 100 JPY.")
	testkit.Equal(t, "a mention that Slack would act on", strings.Contains(card.Parsed(), "<!channel>"), false)
	f.post(f.Click(card, "approve", "U1"))
	testkit.Equal(t, "the token's approval", testbed.Must(f.As(buyer).Spend(t.Context(), request)).ApprovalID, asked.ApprovalID)
	f.awaitCard(asked, "Approved: a payment")
}
