package slack

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/slack-go/slack"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/services/approval/internal/channel"
)

const (
	// maxOptionLength is Slack's limit on the text of a checkbox.
	maxOptionLength = 75

	// The block ids of the inputs in the form for a standing approval.
	callsBlockID    = "calls"
	durationBlockID = "duration"
	fixedBlockID    = "fixed"
)

// standingForm returns the form in which a person sets the terms of a standing approval.
func standingForm(handle string, offer channel.StandingForm) slack.ModalViewRequest {
	b := new(blockBuilder)
	b.addSection(preview.Line("You approve this call, and also: "+offer.Covers+" You can narrow that below."), maxSectionLength)
	calls := b.addInput(callsBlockID, "Further calls", strconv.FormatInt(offer.MaxCalls, 10))
	calls.Hint = plainText(fmt.Sprintf("At most %d.", offer.MaxCalls))
	duration := b.addInput(durationBlockID, "For how long", offer.MaxFor)
	duration.Hint = plainText("Such as 15m. At most " + offer.MaxFor + ".")

	var options []*slack.OptionBlockObject
	for _, argument := range offer.Arguments {
		label := b.text(preview.Line(argument.Name+": "+argument.Text), maxOptionLength)
		options = append(options, slack.NewOptionBlockObject(argument.Name, label, nil))
	}
	if len(options) > 0 {
		checkboxes := slack.NewCheckboxGroupsBlockElement(inputActionID, options...)
		hint := plainText("An argument that you do not tick can have any value.")
		b.add(slack.NewInputBlock(fixedBlockID, plainText("Only calls with the same"), hint, checkboxes).WithOptional(true))
	}
	if offer.Quorum > 1 {
		b.addNote(fmt.Sprintf("All %d approvers must approve in this way, and the narrowest of their terms apply. "+
			"Otherwise only this call is approved.", offer.Quorum))
	}
	b.addNote("It never covers a call that a flow holds, and it ends if the run takes a new label. You can withdraw it on the card.")
	return b.form(buttonStanding, handle, "Approve for this run", "Approve")
}

// standingTerms reads a submitted standingForm. A count that is no number becomes 0, which the service refuses with the
// allowed range.
func (in *interaction) standingTerms() api.StandingTerms {
	inputs := in.View.State.Values
	calls, err := strconv.ParseInt(strings.TrimSpace(inputs[callsBlockID][inputActionID].Value), 10, 64)
	if err != nil {
		calls = 0
	}
	terms := api.StandingTerms{MaxCalls: &calls, MaxFor: inputs[durationBlockID][inputActionID].Value}
	for _, ticked := range inputs[fixedBlockID][inputActionID].SelectedOptions {
		terms.FixedArguments = append(terms.FixedArguments, ticked.Value)
	}
	return terms
}

// addStanding adds what the card of an ended approval says about standing approvals. The card is not updated for each
// use, so it shows the count only at the end.
func (b *blockBuilder) addStanding(card *channel.Card) {
	if card.CoveredBy != "" {
		b.addNote("The standing approval " + card.CoveredBy + " covers this call.")
	}
	standing := card.Standing
	switch {
	case standing == nil:
	case standing.Status == api.StandingActive:
		b.addSection(preview.Line("Standing approval: "+standing.Covers), maxSectionLength)
		b.add(expandedSection(nil, []*slack.TextBlockObject{localTime("Until", standing.ExpiresAt)}))
		withdraw := slack.NewButtonBlockElement(buttonWithdraw, card.Handle, plainText("Withdraw")).WithStyle(slack.StyleDanger)
		b.add(slack.NewActionBlock("standing-"+strconv.Itoa(card.Revision), withdraw))
	default:
		why := strings.ReplaceAll(string(standing.Status), "_", " ")
		if standing.Status == api.StandingWithdrawn {
			why += " by " + standing.WithdrawnBy
		}
		b.addNote(fmt.Sprintf("Its standing approval has ended (%s). It covered %d of %d calls.", why, standing.Uses, standing.MaxCalls))
	}
}
