package approval

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

// fakeChannels has a fake server for each channel, by the channel's name.
var fakeChannels = map[string]func(*testing.T) fakeChannel{
	"slack": newFakeSlack,
}

// fakeChannel plays a channel's server and the people who use it. It fails the test if it gets a request that the real
// server would refuse.
type fakeChannel interface {
	// configure points the service at the fake.
	configure(*Settings)
	// accountField returns the YAML field that gives an approver an account, and addressField the one that gives an
	// approval policy an address.
	accountField(user string) string
	addressField() string

	// cards returns every card that has been posted, as it looks now.
	cards() []shownCard
	// openForm returns the inputs of the form that was opened last, by name, or nil if none was.
	openForm() map[string]string
	// privateMessages returns what has been shown to one user alone, including the errors in their forms.
	privateMessages(user string) []string

	// click returns the request that the server sends when a user presses a button on a card.
	click(card shownCard, user string, button actionKind) channelRequest
	// submit returns the request that the server sends when a user fills in the open form. A question form has the
	// single input "question".
	submit(user string, typed map[string]string) channelRequest

	// failNext makes the server fail the next post or update.
	failNext(serverFailure)
}

// shownCard is a card as a person sees it.
type shownCard struct {
	// text is all that the person reads, and markup is the part that the server would search for links, mentions and
	// formatting.
	text, markup string
	buttons      []actionKind
	// native is for the fake's own use.
	native any
}

// channelRequest is a request from a channel's server to Remit. It can be delivered more than once.
type channelRequest interface {
	deliver(*liveService) error
	// forgeries returns variants of the request that Remit must not accept as the server's, by description.
	forgeries() map[string]channelRequest
}

type serverFailure int

const (
	// failureOutage and failureRateLimit pass, so the card is to be retried.
	failureOutage serverFailure = iota
	failureRateLimit
	// failureRefusal is permanent.
	failureRefusal
)

// TestChannelContract runs every channel against its fake, connected to the real service.
func TestChannelContract(t *testing.T) {
	contract := map[string]func(*testing.T, *liveService){
		"shows a pending approval":                       showsAPendingApproval,
		"updates the card when the approval ends":        updatesTheCardWhenTheApprovalEnds,
		"casts the same votes as the API":                castsTheSameVotesAsTheAPI,
		"edits a call, and refuses votes on an old card": editsACall,
		"relays a question and its answer":               relaysAQuestion,
		"keeps text as text":                             keepsTextAsText,
		"says when text is shortened":                    saysWhenTextIsShortened,
		"refuses a request that it cannot authenticate":  refusesForgeries,
		"refuses a person who is not an approver":        refusesNonApprovers,
		"handles a replayed request once":                handlesAReplayOnce,
		"retries after an outage and a rate limit":       retriesTransientFailures,
		"reports a card that is refused":                 reportsAPermanentFailure,
	}
	for _, registered := range channels {
		t.Run(registered.Name, func(t *testing.T) {
			newFake := fakeChannels[registered.Name]
			if newFake == nil {
				t.Fatal("this channel has no entry in fakeChannels")
			}
			for name, check := range contract {
				t.Run(name, func(t *testing.T) { check(t, startService(t, newFake(t))) })
			}
		})
	}
}

const emailArguments = `{"subject":"Quarterly figures","copies":2,"body":"the hidden body"}`

func showsAPendingApproval(t *testing.T, live *liveService) {
	live.open("apr_1", emailArguments)
	card := live.awaitCard("apr_1", "Send Quarterly figures")
	for _, want := range []string{"email", "acme", "subject", "copies"} {
		if !strings.Contains(card.text, want) {
			t.Errorf("the card does not show %q:\n%s", want, card.text)
		}
	}
	if strings.Contains(card.text, "the hidden body") {
		t.Errorf("the card shows an argument that is not visible:\n%s", card.text)
	}
	if want := []actionKind{actionApprove, actionDeny, actionEdit, actionAsk}; !slices.Equal(card.buttons, want) {
		t.Errorf("the card's buttons are %v, want %v", card.buttons, want)
	}
}

func updatesTheCardWhenTheApprovalEnds(t *testing.T, live *liveService) {
	endings := map[string]func(id string){
		"apr_granted": func(id string) {
			live.voteWithKey(id, "ann", api.VoteApprove)
			live.voteWithKey(id, "bob", api.VoteApprove)
		},
		"apr_denied":    func(id string) { live.voteWithKey(id, "ann", api.VoteDeny) },
		"apr_withdrawn": func(id string) { live.append(events.Ledger, &events.BudgetExpired{CallRef: callRef(id)}) },
	}
	for id, end := range endings {
		live.open(id, emailArguments)
		live.awaitCard(id, "copies")
		end(id)
		testbed.Eventually(t, "the card of "+id+" loses its buttons", func() bool { return len(live.awaitCard(id, "").buttons) == 0 })
		if text := live.awaitCard(id, "").text; strings.Contains(text, "copies") {
			t.Errorf("the card of %s still shows arguments:\n%s", id, text)
		}
	}
	if posted := len(live.fake.cards()); posted != len(endings) {
		t.Errorf("%d cards were posted for %d approvals", posted, len(endings))
	}
}

func castsTheSameVotesAsTheAPI(t *testing.T, live *liveService) {
	bobsVerdicts := map[api.ApprovalStatus]api.VoteVerdict{api.ApprovalGranted: api.VoteApprove, api.ApprovalDenied: api.VoteDeny}
	for status, bobsVerdict := range bobsVerdicts {
		viaAPI := "apr_api_" + string(status)
		live.open(viaAPI, emailArguments)
		live.voteWithKey(viaAPI, "ann", api.VoteApprove)
		live.voteWithKey(viaAPI, "bob", bobsVerdict)

		viaChannel := "apr_channel_" + string(status)
		live.open(viaChannel, emailArguments)
		card := live.awaitCard(viaChannel, "")
		live.deliver(live.fake.click(card, "ann", actionApprove))
		live.await(viaChannel, "ann's vote is counted", func(a api.Approval) bool { return len(a.Votes) == 1 })
		live.deliver(live.fake.click(card, "bob", actionKind(bobsVerdict)))
		live.await(viaChannel, "it ends", func(a api.Approval) bool { return a.Status == status })

		if got, want := live.history(viaChannel), live.history(viaAPI); len(want) != 3 || !slices.Equal(got, want) {
			t.Errorf("the channel recorded\n%q\nand the API\n%q", got, want)
		}
	}
}

func editsACall(t *testing.T, live *liveService) {
	live.open("apr_1", emailArguments)
	oldCard := live.awaitCard("apr_1", "")
	form := live.clickForForm(oldCard, "ann", actionEdit)
	if want := map[string]string{"subject": "Quarterly figures", "copies": "2"}; !maps.Equal(form, want) {
		t.Fatalf("the form holds %v, want %v", form, want)
	}

	live.deliver(live.fake.submit("ann", map[string]string{"subject": "7", "copies": "3"}))
	edited := live.await("apr_1", "the edit is made", func(a api.Approval) bool { return a.EditedBy == "ann" })
	subject, copies := string(edited.RedactedArguments["subject"]), string(edited.RedactedArguments["copies"])
	if subject != `"7"` || copies != "3" {
		t.Errorf("the subject is %s and the copies are %s; each should have kept its type", subject, copies)
	}

	live.deliver(live.fake.click(oldCard, "bob", actionApprove))
	live.awaitPrivateMessage("bob", "not those that you saw")
	live.deliver(live.fake.click(live.awaitCard("apr_1", "Send 7"), "bob", actionApprove))
	live.await("apr_1", "the edit is granted", func(a api.Approval) bool { return a.Status == api.ApprovalGranted })
}

func relaysAQuestion(_ *testing.T, live *liveService) {
	live.open("apr_1", emailArguments)
	live.clickForForm(live.awaitCard("apr_1", ""), "ann", actionAsk)
	live.deliver(live.fake.submit("ann", map[string]string{"question": "Why today?"}))
	live.awaitCard("apr_1", "Why today?")
	live.answer("apr_1", "The board meets tomorrow.")
	live.awaitCard("apr_1", "The board meets tomorrow.")
}

func keepsTextAsText(t *testing.T, live *liveService) {
	const markup = "<!channel> @everyone <https://example.com|a link> [b](https://example.com) *bold* <b>&amp;</b> :tada:"
	live.open("apr_1", `{"subject":"`+markup+`\u202e\ncopies: 99"}`)
	live.decideWithKey("apr_1", "ann", api.ApprovalDecision{Verdict: api.VoteAsk, Comment: "asked " + markup})
	live.answer("apr_1", "answered "+markup)

	card := live.awaitCard("apr_1", "answered "+markup)
	for _, want := range []string{"Send " + markup, "asked " + markup, `\u202e`} {
		if !strings.Contains(card.text, want) {
			t.Errorf("the card does not show %q as it was written:\n%s", want, card.text)
		}
	}
	if strings.Contains(card.text, "\u202e") || strings.Contains(card.text, "\ncopies: 99") {
		t.Errorf("an argument can reorder text, or pass for another argument:\n%q", card.text)
	}
	for _, word := range strings.Fields(markup) {
		if strings.Contains(card.markup, word) {
			t.Errorf("the server would parse %q in %q", word, card.markup)
		}
	}
}

func saysWhenTextIsShortened(_ *testing.T, live *liveService) {
	subject, _ := json.Marshal(strings.Repeat("<😀>", 5000))
	live.open("apr_1", `{"subject":`+string(subject)+`}`)
	live.awaitCard("apr_1", "shortened")
}

func refusesForgeries(t *testing.T, live *liveService) {
	live.open("apr_1", emailArguments)
	genuine := live.fake.click(live.awaitCard("apr_1", ""), "ann", actionDeny)
	if len(genuine.forgeries()) == 0 {
		t.Fatal("the fake offers no forgeries")
	}
	for description, forged := range genuine.forgeries() {
		if err := forged.deliver(live); codeOf(err) != api.CodeUnauthorized {
			t.Errorf("a request %s gives %v, want unauthorized", description, err)
		}
	}
	if history := live.history("apr_1"); len(history) > 0 {
		t.Errorf("forged requests recorded %q", history)
	}
	live.deliver(genuine)
	live.await("apr_1", "the genuine request counts", func(a api.Approval) bool { return a.Status == api.ApprovalDenied })
}

func refusesNonApprovers(t *testing.T, live *liveService) {
	live.open("apr_1", emailArguments)
	card := live.awaitCard("apr_1", "")
	for user, reason := range map[string]string{"eve": "not among the approvers", "nobody": "not listed under approvers"} {
		for _, button := range card.buttons {
			told := len(live.fake.privateMessages(user))
			live.deliver(live.fake.click(card, user, button))
			testbed.Eventually(t, user+" is refused", func() bool { return len(live.fake.privateMessages(user)) > told })
			if message := live.fake.privateMessages(user)[told]; !strings.Contains(message, reason) {
				t.Errorf("%s is told %q after %s", user, message, button)
			}
		}
	}
	if a := live.get("apr_1"); a.Status != api.ApprovalPending || len(a.Votes) > 0 || live.fake.openForm() != nil {
		t.Errorf("the approval is %s with the votes %v, and the open form is %v", a.Status, a.Votes, live.fake.openForm())
	}
}

// handlesAReplayOnce replays a question after it has been answered, when a new question would be accepted.
func handlesAReplayOnce(t *testing.T, live *liveService) {
	live.open("apr_1", emailArguments)
	live.clickForForm(live.awaitCard("apr_1", ""), "ann", actionAsk)
	question := live.fake.submit("ann", map[string]string{"question": "Why today?"})
	live.deliver(question)
	live.awaitCard("apr_1", "Why today?")
	live.answer("apr_1", "Because.")

	live.deliver(question)
	if questions := live.get("apr_1").Questions; len(questions) != 1 {
		t.Errorf("the agent was asked %d questions", len(questions))
	}
}

func retriesTransientFailures(t *testing.T, live *liveService) {
	live.fake.failNext(failureOutage)
	live.fake.failNext(failureRateLimit)
	live.open("apr_1", emailArguments)
	live.awaitCard("apr_1", "")
	if posted := len(live.fake.cards()); posted != 1 {
		t.Errorf("%d cards were posted", posted)
	}
}

func reportsAPermanentFailure(t *testing.T, live *liveService) {
	live.fake.failNext(failureRefusal)
	live.open("apr_1", emailArguments)
	live.await("apr_1", "the failure is reported", func(a api.Approval) bool { return a.SlackError != "" })
	if posted := len(live.fake.cards()); posted != 0 {
		t.Errorf("the card was retried, and %d were posted", posted)
	}
	live.voteWithKey("apr_1", "ann", api.VoteDeny)
	if status := live.get("apr_1").Status; status != api.ApprovalDenied {
		t.Errorf("after a denial through the API, the approval is %s", status)
	}
}
