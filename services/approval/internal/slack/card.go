package slack

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/services/approval/internal/channel"
)

// These limit the items on one card.
const (
	maxCardArguments = 8 // the first visible arguments
	maxCardQuestions = 3 // the latest questions
	maxCardVotes     = 5 // the latest votes
)

// The action ids of a card's buttons. A form's callback id is that of the button which opens it. Cards that are already
// posted hold these values, so they must not change.
const (
	buttonApprove  = "approve"
	buttonDeny     = "deny"
	buttonEdit     = "edit"
	buttonAsk      = "ask"
	buttonStanding = "standing"
	buttonWithdraw = "withdraw"
)

var statusTitles = map[api.ApprovalStatus]string{
	api.ApprovalPending:   "Approval needed",
	api.ApprovalGranted:   "Approved",
	api.ApprovalDenied:    "Denied",
	api.ApprovalExpired:   "Expired",
	api.ApprovalBypassed:  "Emergency bypass",
	api.ApprovalWithdrawn: "No longer needed",
}

var verdictTitles = map[api.VoteVerdict]string{api.VoteApprove: "Approved", api.VoteDeny: "Denied", api.VoteBypass: "Bypassed"}

func headline(card *channel.Card) string { return statusTitles[card.Status] + ": " + card.Subject }

// notification returns the escaped line that Slack shows in a notification of the card.
func notification(card *channel.Card) string {
	escaped, _ := escape(strings.TrimSuffix(headline(card)+". "+card.Summary, ". "), maxFieldLength)
	return escaped
}

// cardBlocks renders a card. If anything had to be cut, a pending card says so and says how to read the rest.
func cardBlocks(card *channel.Card) []slack.Block {
	b := &blockBuilder{shortened: card.Shortened}
	header, _ := escape(headline(card), maxHeaderLength)
	b.add(slack.NewHeaderBlock(plainText(header)))
	if card.Summary != "" {
		b.addSection(card.Summary, maxSectionLength)
	}
	b.addMemo(card)
	b.addFlows(card)
	b.addArguments(card)
	b.addFacts(card)
	b.addHistory(card)
	if !card.Pending() {
		b.addStanding(card)
		b.addNote(card.ApprovalID)
		return b.blocks
	}
	if b.shortened {
		b.addNote("Some text is shortened. To read all of it: remit approvals show " + card.ApprovalID + " --arguments")
	}
	b.addButtons(card)
	approvers := strings.Join(card.Approvers, ", ")
	b.addNote(fmt.Sprintf("%d of %d approvals, from %s · %s", card.Supporters, card.Quorum, approvers, card.ApprovalID))
	return b.blocks
}

// addLabelled adds an agent's text. Continuation lines get a bar, so that they cannot pass for another part of the card.
func (b *blockBuilder) addLabelled(label, text string, maxLength int) {
	b.addSection(label+": "+strings.ReplaceAll(text, "\n", "\n│ "), maxLength)
}

// addMemo adds what the agent says about a purchase.
func (b *blockBuilder) addMemo(card *channel.Card) {
	if card.Memo != "" {
		b.addLabelled("The agent's memo", card.Memo, maxSectionLength)
	}
	if card.OrderReference != "" {
		b.addLabelled("Order reference", card.OrderReference, maxArgumentLength)
	}
}

func (b *blockBuilder) addArguments(card *channel.Card) {
	for i, argument := range card.Arguments {
		if i == maxCardArguments {
			b.shortened = true
			break
		}
		b.addLabelled(argument.Name, argument.Text, maxArgumentLength)
	}
	if len(card.HiddenArguments) > 0 {
		b.addNote("Not shown: " + strings.Join(card.HiddenArguments, ", "))
	}
}

// addFacts adds the grid of short labelled values: the risk, the cost, who asks, and when the approval ends.
func (b *blockBuilder) addFacts(card *channel.Card) {
	var fields []*slack.TextBlockObject
	addField := func(label, value string) {
		if value != "" {
			fields = append(fields, b.text(label+": "+preview.Line(value), maxFieldLength))
		}
	}
	// A name has room for its longest escaped form, so that an agent cannot push how the name is known off the card.
	addName := func(label, value string) {
		if value != "" {
			fields = append(fields, b.text(label+": "+preview.Line(value), maxSectionLength))
		}
	}
	if card.Extension != nil {
		addField("Next call", cmp.Or(card.Tool, card.Model))
	}
	addField("Risk", card.RiskTier)
	if card.TaskID != "" {
		addField("Task", card.TaskID)
	} else {
		addField("Cost", "up to "+card.CostUSD.Dollars())
	}
	addName("For", cmp.Or(card.Requester(), "no user"))
	addName("Agent", card.AgentLabel())
	addName("Service account", card.ServiceAccountLabel())
	addField("Run", card.RunID)
	addField("Tenant", card.Tenant)
	if card.Pending() {
		fields = append(fields, localTime("Expires", card.ExpiresAt))
	} else {
		fields = append(fields, localTime("Ended", cmp.Or(card.EndedAt, card.ExpiresAt)))
	}
	b.add(expandedSection(nil, fields))
}

// localTime returns a time that Slack shows in the reader's time zone. This is the only text on a card that Slack
// parses, so the label must be a constant.
func localTime(label string, at time.Time) *slack.TextBlockObject {
	text := fmt.Sprintf("%s: <!date^%d^{date_short_pretty} {time}|%s>", label, at.Unix(), at.UTC().Format("2 Jan 15:04 UTC"))
	return &slack.TextBlockObject{Type: slack.MarkdownType, Text: text, Verbatim: true}
}

// addHistory adds who edited the call, and the latest questions and votes.
func (b *blockBuilder) addHistory(card *channel.Card) {
	if card.EditedBy != "" {
		b.addNote("Edited by " + card.EditedBy + ". Votes from before the edit do not count.")
	}
	for _, question := range lastN(card.Questions, maxCardQuestions) {
		if question.Text == "" {
			continue // the text has expired or been erased
		}
		b.addSection(preview.Line(question.Asker()+" asked: "+question.Text), maxNoteLength)
		if question.AnsweredAt.IsZero() {
			b.addNote("The agent has not answered.")
		} else {
			b.addSection(preview.Line("The agent answered: "+question.Answer), maxSectionLength)
		}
	}
	for _, vote := range lastN(card.Votes, maxCardVotes) {
		line := verdictTitles[vote.Verdict] + " by " + vote.Voter()
		if vote.Standing != nil {
			line += " (and " + vote.Standing.String() + ")"
		}
		b.addNote(strings.TrimSuffix(line+": "+vote.Comment, ": "))
	}
}

func lastN[T any](items []T, n int) []T { return items[max(len(items)-n, 0):] }

// addButtons adds the card's actions. The block id includes the revision, because Slack wants a new one after each update.
func (b *blockBuilder) addButtons(card *channel.Card) {
	var buttons []slack.BlockElement
	addButton := func(actionID, label string, style slack.Style) {
		buttons = append(buttons, slack.NewButtonBlockElement(actionID, card.Handle, plainText(label)).WithStyle(style))
	}
	addButton(buttonApprove, "Approve", slack.StylePrimary)
	if card.StandingOffer != nil {
		addButton(buttonStanding, "Approve for this run…", slack.StyleDefault)
	}
	addButton(buttonDeny, "Deny", slack.StyleDanger)
	if card.CanEdit {
		addButton(buttonEdit, "Edit", slack.StyleDefault)
	}
	if card.CanAsk {
		addButton(buttonAsk, "Ask", slack.StyleDefault)
	}
	b.add(slack.NewActionBlock("decide-"+strconv.Itoa(card.Revision), buttons...))
}
