package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/internal/testbed"
)

// channel is an office whose approvals are posted in a fake Slack.
type channel struct {
	*office
	*fakes.Slack
}

func startChannel(t *testing.T, env ...string) *channel {
	slack := fakes.NewSlack()
	t.Cleanup(func() {
		slack.Close()
		equal(t, "faults in what Slack was sent", strings.Join(slack.Faults(), "\n"), "")
	})
	c := &channel{startOffice(t, append(slack.Env(), env...)...), slack}
	c.change("[ann, bob, cat]", "[ann, bob, cat], slack_channel: "+fakes.SlackChannel)
	return c
}

// card waits for an approval's card to show some text.
func (c *channel) card(asked *api.Approval, text string) (found fakes.Message) {
	c.t.Helper()
	testbed.Eventually(c.t, "the card shows "+text, func() bool {
		for _, found = range c.Cards() {
			if strings.Contains(found.Shown(), asked.ApprovalID) && strings.Contains(found.Shown(), text) {
				return true
			}
		}
		return false
	})
	return found
}

func (c *channel) post(interaction fakes.Interaction) (ack string) {
	status, ack, err := interaction.Post(c.office.URL, fakes.SlackSigningSecret, time.Now())
	if status != 200 {
		c.t.Errorf("the interaction got %d: %s (%v)", status, ack, err)
	}
	return ack
}

func (c *channel) told(user, text string) {
	c.t.Helper()
	testbed.Eventually(c.t, user+" is told "+text, func() bool { return strings.Contains(strings.Join(c.Told(user), "\n"), text) })
}

// form clicks a button, and returns the form that opens.
func (c *channel) form(card fakes.Message, button, user string) fakes.Form {
	before := len(c.Forms())
	c.post(c.Click(card, button, user))
	testbed.Eventually(c.t, "a form opens", func() bool { return len(c.Forms()) > before })
	return c.Forms()[before]
}

func TestForgedStaleReplayedAndUnlistedClicksChangeNothing(t *testing.T) {
	t.Parallel()
	c := startChannel(t)
	asked := c.pending(1, "email", email)
	card := c.card(asked, "Approval needed: email")
	contains(t, card.Shown(), "Send a reply to c@example.com about Printer", "to: c@example.com", "Not shown: body", "Risk: external_communication",
		"Cost: up to $0.01", "For: user-1 (unverified)", "Run: run", "Expires: ")
	equal(t, "the buttons", fmt.Sprint(card.Buttons()), "[approve deny edit ask]")
	equal(t, "a hidden argument", strings.Contains(fmt.Sprint(card), "canary"), false)

	for what, signing := range map[string]struct {
		secret string
		age    time.Duration
	}{"forged": {"another", 0}, "unsigned": {"", 0}, "stale": {fakes.SlackSigningSecret, 6 * time.Minute}, "early": {fakes.SlackSigningSecret, -6 * time.Minute}} {
		status, _, _ := c.Click(card, "approve", "U1").Post(c.office.URL, signing.secret, time.Now().Add(-signing.age))
		equal(t, what, status, 401)
	}
	unlisted := c.Click(card, "approve", "U4")
	c.post(unlisted)
	c.told("U4", "dan is not among the approvers")
	c.post(c.Click(card, "edit", "U9"))
	c.told("U9", "U9, is not listed")

	c.change("[ann, bob, cat]", "[ann, dan], slack_channel: "+fakes.SlackChannel)
	c.restart()
	c.post(unlisted)
	equal(t, "the record", c.sql("SELECT status, refused_attempts FROM approvals")+fmt.Sprint(len(c.Forms())), "pending,20")

	c.post(c.Click(card, "approve", "U4"))
	equal(t, "a click on a card from before the restart", c.wait(1).Decision, api.Allow)
	ended := c.card(asked, "Approved by dan")
	equal(t, "cards, and what is left on it", fmt.Sprint(len(c.Cards()), ended.Buttons(), strings.Contains(ended.Shown(), "to: ")), "1 [] false")
}

func TestTwoApprovalsAndADenialAtOnceGiveOneOutcome(t *testing.T) {
	t.Parallel()
	c := startChannel(t)
	const rounds = 10
	for round := range rounds {
		asked := c.pending(round, "refund", `{"amount":9000}`)
		card := c.card(asked, "0 of 2 approvals")
		var people sync.WaitGroup
		for user, button := range map[string]string{"U1": "approve", "U2": "approve", "U3": "deny"} {
			people.Go(func() { c.post(c.Click(card, button, user)) })
		}
		people.Wait()
		got := string(c.wait(round).Decision) + " " + string(c.approval(asked.ApprovalID).Status)
		headline := map[string]string{"allow granted": "Approved: refund", "deny denied": "Denied: refund"}[got]
		if ended := c.card(asked, headline); headline == "" || ended.Buttons() != nil || strings.Contains(ended.Text+ended.Shown(), "Refund 9000") {
			t.Errorf("it ends as %s, and its card shows %s", got, ended.Shown())
		}
	}
	equal(t, "ends", c.sql("SELECT count() FROM events WHERE type = 'remit.approval.ended.v1'"), fmt.Sprint(rounds))
}

func TestAClickIsAcknowledgedWhileSlackItselfHangs(t *testing.T) {
	t.Parallel()
	c := startChannel(t, noEngine)
	card := c.card(c.pending(1, "email", email), "Approval needed")
	resume := c.Hang()
	defer resume()
	for _, click := range [][2]string{{"edit", "U1"}, {"approve", "U4"}, {"approve", "U1"}} {
		c.post(c.Click(card, click[0], click[1]))
	}
	equal(t, "the decision", c.wait(1).Decision, api.Allow)
	equal(t, "what Slack has answered", len(c.Forms())+len(c.Told("U4")), 0)
}

func TestACardLosesItsButtonsHoweverItsApprovalEnds(t *testing.T) {
	t.Parallel()
	c := startChannel(t, noEngine)
	c.apply(strings.NewReplacer("[ann, bob, cat]", "[ann], slack_channel: "+fakes.SlackChannel, "quorum: 2, ", "", "expires_after: 4s", "expires_after: 8s").Replace(approvalPolicy))
	ends := []struct {
		tool, headline string
		end            func(*api.Approval)
	}{
		{"brief", "Expired", func(*api.Approval) {}},
		{"email", "Denied", func(asked *api.Approval) { c.say("ann", asked, deny) }},
		{"refund", "Emergency bypass", func(asked *api.Approval) { c.cli("approvals", "bypass", asked.ApprovalID, "--reason", "Fire") }},
		{"note", "No longer needed", func(*api.Approval) {
			must(c.root().Freeze(t.Context(), api.FreezeRequest{FreezeTarget: api.FreezeTarget{Tool: "note"}, Reason: "r"}))
			equal(t, "frozen", c.wait("note").Reason, api.ReasonFrozen)
		}},
	}
	for _, test := range ends {
		asked := c.pending(test.tool, test.tool, `{"amount":9000}`)
		card := c.card(asked, "Approval needed")
		test.end(asked)
		equal(t, "buttons once "+test.headline, len(c.card(asked, test.headline+": "+test.tool).Buttons()), 0)
		status := c.approval(asked.ApprovalID).Status
		c.post(c.Click(card, "approve", "U1"))
		c.told("U1", "it is "+string(status))
	}
}

func TestWhatAnAgentWritesStaysText(t *testing.T) {
	t.Parallel()
	c := startChannel(t, noEngine)
	const hostile = "<!channel> @here <https://evil.example|bank> `code` *bold* &amp; :smile:"
	asked := c.approval(must(c.as(c.agent).Ask(t.Context(), api.Intent{
		IntentID: "1", RunID: "<@U1>", User: "<!here>", Tool: "email",
		Arguments: fmt.Appendf(nil, `{"to":%q,"subject":"Hi\nto: boss@example.com\u202e","<!everyone>":1}`, hostile),
	})).ApprovalID)
	card := c.card(asked, "Approval needed")
	contains(t, card.Shown(), "to: "+hostile, "Run: <@U1>", "For: <!here>", "Not shown: <!everyone>", `about Hi\nto: boss`, "Hi\n│ to: boss@example.com\\u202e")
	equal(t, "sections that Slack may fold", card.Foldable(), 0)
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
		card = c.card(c.pending(i+2, "email", arguments), "Some text is shortened")
		contains(t, card.Shown(), "Send a reply to c@example.com")
		if form := c.form(card, "edit", "U1"); i == 0 {
			contains(t, fakes.Message{Blocks: form.Blocks}.Shown(), "subject is too long to edit here", "body is too long")
		}
		c.post(c.Click(card, "approve", "U1"))
		decision := c.wait(i + 2)
		equal(t, "a large call", string(decision.Decision)+string(decision.Arguments), "allow")
	}
}

func TestEditingAndAskingInSlack(t *testing.T) {
	t.Parallel()
	c := startChannel(t, noEngine)
	asked := c.pending(1, "email", `{"to":"c@example.com","subject":"Printer","body":"Dear\nyou","copies":1}`)
	card := c.card(asked, "Approval needed")
	question := c.Submit(c.form(card, "ask", "U1"), "U1", map[string]string{"question": "Which printer?"})
	tooSoon := c.Submit(c.form(card, "ask", "U2"), "U2", map[string]string{"question": "Why?"})
	c.post(question)
	equal(t, "the question", c.wait(1).Question, "Which printer?")
	contains(t, c.post(tooSoon), "has not answered")
	must(c.as(c.agent).Answer(t.Context(), "1", "The one on <!channel> floor 3"))
	c.restart()
	c.post(question)
	c.post(tooSoon)
	card = c.card(asked, "The agent answered: The one on <!channel> floor 3")
	equal(t, "questions after a replay", len(c.approval(asked.ApprovalID).Questions), 1)

	form := c.form(card, "edit", "U2")
	contains(t, fmt.Sprint(form.Blocks), "Dear\nyou")
	contains(t, c.post(c.Submit(form, "U2", map[string]string{"copies": "9"})), `"response_action":"errors"`, "Three copies at most.")
	contains(t, c.post(c.Submit(form, "U2", map[string]string{"copies": "two"})), "must be JSON")
	contains(t, c.post(c.Submit(form, "U4", nil)), "not among the approvers")
	equal(t, "the edit", c.post(c.Submit(form, "U2", map[string]string{"copies": "2", "subject": "7"})), "")
	equal(t, "what runs", string(c.wait(1).Arguments), `{"body":"Dear\nyou","copies":2,"subject":"7","to":"c@example.com"}`)
	contains(t, c.card(asked, "Approved: email").Shown(), "about 7", "Edited by bob")

	asked = c.pending(2, "refund", `{"amount":9000}`)
	card = c.card(asked, "Refund 9000")
	c.post(c.Submit(c.form(card, "edit", "U1"), "U1", map[string]string{"amount": "90000"}))
	edited := c.card(asked, "Refund 90000")
	c.post(c.Click(card, "approve", "U2"))
	c.told("U2", "not those that you saw")
	c.post(c.Click(edited, "approve", "U2"))
	equal(t, "on the card as edited", string(c.wait(2).Arguments), `{"amount":90000}`)
}

func TestSocketModeNeedsNoPublicAddress(t *testing.T) {
	t.Parallel()
	c := startChannel(t, noEngine, "REMIT_SLACK_SIGNING_SECRET=", "REMIT_SLACK_APP_TOKEN="+fakes.SlackAppToken)
	card := c.card(c.pending(1, "email", email), "Approval needed")
	status, _, _ := c.Click(card, "approve", "U1").Post(c.office.URL, "", time.Now())
	equal(t, "a webhook, with no signing secret", status, 401)

	testbed.Eventually(t, "it connects", c.Connected)
	must(c.OverSocket(c.Click(card, "edit", "U1")))
	testbed.Eventually(t, "a form opens", func() bool { return len(c.Forms()) == 1 })
	equal(t, "the disconnect", c.Disconnect(), nil)
	testbed.Eventually(t, "it connects again", c.Connected)
	contains(t, must(c.OverSocket(c.Submit(c.Forms()[0], "U4", nil))), "not among the approvers")
	must(c.OverSocket(c.Submit(c.Forms()[0], "U1", map[string]string{"body": "Edited"})))
	contains(t, string(c.wait(1).Arguments), `"body":"Edited"`)
}

func TestSlacksFailuresAreRetriedOrShownToTheOperator(t *testing.T) {
	t.Parallel()
	c := startChannel(t)
	c.Fail("chat.postMessage", "429", "503", "internal_error")
	c.Fail("chat.update", "429", "503")
	asked := c.pending(1, "email", email)
	c.card(asked, "Approval needed")
	c.say("ann", asked, approve)
	equal(t, "buttons", len(c.card(asked, "Approved: email").Buttons()), 0)

	c.Fail("chat.postMessage", strings.Fields(strings.Repeat("503 ", 4))...)
	asked = c.pending(2, "email", email)
	c.Kill()
	c.restart()
	c.card(asked, "Approval needed")

	c.change("[ann, bob, cat]", "[ann, bob, cat], slack_channel: C404")
	asked = c.pending(3, "email", email)
	testbed.Eventually(t, "it gives up", func() bool { return c.approval(asked.ApprovalID).SlackError != "" })
	equal(t, "the view", c.sql("SELECT destination, cause FROM failed_deliveries"), "slack:C404,it was refused by Slack: channel_not_found")
	contains(t, c.cli("approvals", "show", asked.ApprovalID)+c.Output(), "channel_not_found", "gave up on a card")
	equal(t, "without Slack", c.say("ann", asked, approve)+fmt.Sprint(len(c.Cards())), "granted2")
	equal(t, "Slack's secrets", c.onDisk(fakes.SlackBotToken) || strings.Contains(c.Output(), fakes.SlackBotToken), false)
}

func TestAPaymentIsApprovedInSlack(t *testing.T) {
	t.Parallel()
	c := startChannel(t)
	c.apply(strings.Replace(approvalPolicy, "[ann, bob, cat]", "[ann, bob], slack_channel: "+fakes.SlackChannel, 1) + `
merchants: [{merchant_id: shop, category: office}]
spending: {issuer: acme, currencies: [{currency: JPY, approval_above_minor: 0}]}`)
	buyer := c.key(api.Grant{Tenant: "acme", Scopes: []string{"spend:request"}})
	c.cli("tasks", "open", "<!channel>", "--tenant", "acme", "--spender", buyer.KeyID, "--currency", "JPY", "--budget-minor", "500")
	request := api.SpendRequest{IntentID: "buy", RunID: "run", TaskID: "<!channel>", MerchantID: "shop", AmountCeilingMinor: 100, Currency: "JPY"}
	asked := c.approval(must(c.as(buyer).RequestToken(t.Context(), request)).ApprovalID)
	card := c.card(asked, "Pay shop up to 100 JPY. That takes the task <!channel> to 100 JPY.")
	equal(t, "a mention that Slack would act on", strings.Contains(card.Parsed(), "<!channel>"), false)
	c.post(c.Click(card, "approve", "U1"))
	equal(t, "the token's approval", must(c.as(buyer).Spend(t.Context(), request)).ApprovalID, asked.ApprovalID)
	c.card(asked, "Approved: a payment")
}
