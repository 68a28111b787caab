package slack

import (
	"strings"

	"github.com/slack-go/slack"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/approval/internal/channel"
)

const (
	// maxInputLength is Slack's limit on the text in one input.
	maxInputLength = 3000
	// maxFormArguments limits the arguments in an edit form, which keeps it within Slack's limit on blocks.
	maxFormArguments = 40
	// maxSingleLineBytes limits the text that is edited in an input of one line. Longer text gets a multi-line input.
	maxSingleLineBytes = 60

	// inputActionID is the action id of every input. Inputs are told apart by their block ids: the argument's name in an
	// edit form, and questionBlockID in a question form.
	inputActionID   = "value"
	questionBlockID = "question"
)

// questionForm returns the form in which a person asks the agent a question.
func questionForm(handle string) slack.ModalViewRequest {
	b := new(blockBuilder)
	input := b.addInput(questionBlockID, "Your question", "")
	input.Hint = plainText("The agent's answer will appear on the card.")
	return b.form(buttonAsk, handle, "Ask the agent", "Ask")
}

// editForm returns the form in which a person edits a call. An argument that is too long for an input is left out,
// because submitting the form would cut it. It is an error if that leaves nothing to edit.
func editForm(handle string, edit channel.EditForm) (slack.ModalViewRequest, error) {
	b := new(blockBuilder)
	hasInput := false
	for _, argument := range edit.Arguments[:min(len(edit.Arguments), maxFormArguments)] {
		if utf16Length(argument.Text) > maxInputLength {
			b.addNote(argument.Name + " is too long to edit here, and stays as it is.")
			continue
		}
		input := b.addInput(argument.Name, argument.Name, argument.Text)
		input.Optional = true
		if argument.IsJSON {
			input.Hint = plainText("This is JSON.")
		}
		hasInput = true
	}
	if !hasInput {
		return slack.ModalViewRequest{}, api.CodeConflict.Problemf(
			"Nothing here can be edited in Slack, whose fields hold %d characters. Use: remit approvals edit %s",
			maxInputLength, edit.ApprovalID)
	}
	b.addNote("This counts as your approval of the edited call. The policy judges it again, and earlier votes are cancelled.")
	return b.form(buttonEdit, handle, "Edit the call", "Save and approve"), nil
}

// addInput adds a text input with an initial value, and returns its block for the caller to adjust.
func (b *blockBuilder) addInput(blockID, label, value string) *slack.InputBlock {
	element := slack.NewPlainTextInputBlockElement(nil, inputActionID)
	element.InitialValue = value
	element.MaxLength = maxInputLength
	element.Multiline = value == "" || len(value) > maxSingleLineBytes || strings.Contains(value, "\n")
	block := slack.NewInputBlock(blockID, b.text(label, maxFieldLength), nil, element)
	b.add(block)
	return block
}

// form wraps the blocks in a modal. A submitted form does not say which message it was opened from, so the modal
// carries the card's handle. Slack allows the title and the submit label 24 characters each.
func (b *blockBuilder) form(callbackID, handle, title, submitLabel string) slack.ModalViewRequest {
	return slack.ModalViewRequest{
		Type:            slack.VTModal,
		CallbackID:      callbackID,
		PrivateMetadata: handle,
		Blocks:          slack.Blocks{BlockSet: b.blocks},
		Title:           plainText(title),
		Submit:          plainText(submitLabel),
		Close:           plainText("Cancel"),
	}
}
