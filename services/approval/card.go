package approval

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/slackutilsx"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

// A card is for a phone, so these are well within what Slack takes. They count characters after escaping.
const (
	headerLength, summaryLength, fieldLength, argumentLength, remarkLength = 150, 2000, 300, 700, 700
	argumentsOnCard, questionsOnCard, votesOnCard                          = 8, 3, 5
)

// composer makes Block Kit text. Whatever it is given stays text: Slack parses nothing in plain_text.
type composer struct {
	blocks    []slack.Block
	shortened bool
}

// escape fits text, once it is escaped, into so many UTF-16 units, which is the strictest way to count.
func (c *composer) escape(text string, most int) string {
	var escaped strings.Builder
	room := most - 1
	for _, character := range preview.Lines(text) {
		piece := slackutilsx.EscapeMessage(string(character))
		if room -= utf16Length(piece); room < 0 {
			c.shortened = true
			return escaped.String() + "…"
		}
		escaped.WriteString(piece)
	}
	return cmp.Or(escaped.String(), "-")
}

func utf16Length(text string) (units int) {
	for _, character := range text {
		units += 1 + int(min(character>>16, 1))
	}
	return units
}

func (c *composer) text(text string, most int) *slack.TextBlockObject {
	return &slack.TextBlockObject{Type: slack.PlainTextType, Text: c.escape(text, most), Emoji: new(false)}
}

func (c *composer) section(text string, most int) {
	c.blocks = append(c.blocks, expandedSection(c.text(text, most), nil))
}

// expandedSection is shown in full. By default Slack folds a long section, and an approver could miss its end.
func expandedSection(text *slack.TextBlockObject, fields []*slack.TextBlockObject) slack.Block {
	return slack.NewSectionBlock(text, fields, nil, slack.SectionBlockOptionExpand(true))
}

// remark is one line of small print.
func (c *composer) remark(text string) {
	c.blocks = append(c.blocks, slack.NewContextBlock("", c.text(preview.Line(text), remarkLength)))
}

var headlines = map[api.ApprovalStatus]string{
	api.ApprovalPending: "Approval needed", api.ApprovalGranted: "Approved", api.ApprovalDenied: "Denied", api.ApprovalExpired: "Expired",
	api.ApprovalBypassed: "Emergency bypass", api.ApprovalWithdrawn: "No longer needed",
}

// renderCard returns an approval's message: the line that a notification shows, escaped, and its blocks.
// Slack keeps what it is sent, so the card of one that has ended shows no arguments, and no summary of sensitive ones.
func (c *snapshot) renderCard(shown *api.Approval) (notification string, blocks []slack.Block) {
	pending, subject, summary := shown.Status == api.ApprovalPending, shown.Tool, shown.Summary
	switch {
	case shown.Extension != nil:
		subject = "more budget"
	case c.isOfPurchase():
		subject = "a payment"
	case !pending && c.tool != nil && (c.tool.Logging == policy.LogForbidden || c.tool.DataClassification.Restricted()):
		summary = ""
	}
	headline := headlines[shown.Status] + ": " + subject
	card := &composer{shortened: shown.Shortened}
	card.blocks = append(card.blocks, slack.NewHeaderBlock(new(composer).text(headline, headerLength)))
	if summary != "" {
		card.section(summary, summaryLength)
	}
	if pending && c.hasArguments() {
		c.addArguments(card, shown)
	}
	card.blocks = append(card.blocks, expandedSection(nil, facts(card, shown)))
	addHistory(card, shown)
	if pending && card.shortened {
		card.remark("Some text is shortened. To read all of it: remit approvals show " + shown.ApprovalID + " --arguments")
	}
	if pending {
		card.blocks = append(card.blocks, c.buttons(card))
	}
	card.remark(c.footer(shown))
	return new(composer).escape(strings.TrimSuffix(headline+". "+summary, ". "), fieldLength), card.blocks
}

func (c *snapshot) addArguments(card *composer, shown *api.Approval) {
	hidden, added := maps.Clone(shown.RedactedArguments), 0
	if len(hidden) == 0 {
		return
	}
	for _, name := range c.tool.VisibleArguments {
		value, given := hidden[name]
		if delete(hidden, name); given && added == argumentsOnCard {
			card.shortened = true
		} else if given {
			// Each further line is marked, so that none can pass for another argument.
			card.section(name+": "+strings.ReplaceAll(preview.Text(value), "\n", "\n│ "), argumentLength)
			added++
		}
	}
	if len(hidden) > 0 {
		card.remark("Not shown: " + strings.Join(slices.Sorted(maps.Keys(hidden)), ", "))
	}
}

func facts(card *composer, shown *api.Approval) (fields []*slack.TextBlockObject) {
	add := func(label, value string) {
		if value != "" {
			fields = append(fields, card.text(label+": "+preview.Line(value), fieldLength))
		}
	}
	if shown.Extension != nil {
		add("Next call", cmp.Or(shown.Tool, shown.Model))
	}
	add("Risk", shown.RiskTier)
	if add("Task", shown.TaskID); shown.TaskID == "" {
		add("Cost", "up to "+shown.CostUSD.Dollars())
	}
	add("For", cmp.Or(shown.Requester(), "no user"))
	add("Agent", shown.Agent)
	add("Run", shown.RunID)
	add("Tenant", shown.Tenant)
	if shown.Status == api.ApprovalPending {
		return append(fields, localTime("Expires", shown.ExpiresAt))
	}
	return append(fields, localTime("Ended", cmp.Or(shown.EndedAt, shown.ExpiresAt)))
}

// localTime is the only text that Slack parses, and has nothing from outside in it.
func localTime(label string, at time.Time) *slack.TextBlockObject {
	text := fmt.Sprintf("%s: <!date^%d^{date_short_pretty} {time}|%s>", label, at.Unix(), at.UTC().Format("2 Jan 15:04 UTC"))
	return &slack.TextBlockObject{Type: slack.MarkdownType, Text: text, Verbatim: true}
}

var pastTense = map[api.VoteVerdict]string{api.VoteApprove: "Approved", api.VoteDeny: "Denied", api.VoteBypass: "Bypassed"}

func addHistory(card *composer, shown *api.Approval) {
	if shown.EditedBy != "" {
		card.remark("Edited by " + shown.EditedBy + ". Votes from before the edit do not count.")
	}
	for _, q := range shown.Questions[max(len(shown.Questions)-questionsOnCard, 0):] {
		if q.Text == "" {
			continue // it is no longer kept
		}
		card.section(preview.Line(q.User+" asked: "+q.Text), remarkLength)
		if q.AnsweredAt.IsZero() {
			card.remark("The agent has not answered.")
		} else {
			card.section(preview.Line("The agent answered: "+q.Answer), summaryLength)
		}
	}
	for _, v := range shown.Votes[max(len(shown.Votes)-votesOnCard, 0):] {
		card.remark(strings.TrimSuffix(pastTense[v.Verdict]+" by "+v.User+": "+v.Comment, ": "))
	}
}

func (c *snapshot) footer(shown *api.Approval) string {
	if shown.Status != api.ApprovalPending {
		return shown.ApprovalID
	}
	return fmt.Sprintf("%d of %d approvals, from %s · %s", len(c.supporters), shown.Quorum, strings.Join(shown.Approvers, ", "), shown.ApprovalID)
}

// The action ids of the buttons are the attempts' names.
func (c *snapshot) buttons(card *composer) slack.Block {
	button := func(attempt, label string, style slack.Style) slack.BlockElement {
		return slack.NewButtonBlockElement(attempt, c.token(), card.text(label, fieldLength)).WithStyle(style)
	}
	buttons := []slack.BlockElement{button(attemptApprove, "Approve", slack.StylePrimary), button(attemptDeny, "Deny", slack.StyleDanger)}
	if len(c.editable()) > 0 {
		buttons = append(buttons, button(attemptEdit, "Edit", slack.StyleDefault))
	}
	if !c.request.Call.Metering.HidesArguments() {
		buttons = append(buttons, button(attemptAsk, "Ask", slack.StyleDefault))
	}
	return slack.NewActionBlock("decide-"+strconv.Itoa(c.card.revision), buttons...)
}

// token names an approval and the edition of its arguments, so that a click counts only for what its card showed.
func (a *approval) token() string {
	if a.edition == 0 {
		return a.ApprovalID
	}
	return a.ApprovalID + "/" + strconv.Itoa(a.edition)
}
