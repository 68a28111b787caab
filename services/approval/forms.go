package approval

import (
	"encoding/json"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/slack-go/slack"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

const (
	// inputLength is the most that a field in Slack holds, and labelLength the most of a title or a button.
	inputLength, labelLength = 3000, 24
	fieldsInForm             = 40

	inputAction   = "value"
	questionBlock = "question"
)

// A form's callback id is the attempt that opened it, and its fields' block ids are the arguments' names.
func (c *snapshot) form(attempt, title, submit string, body *composer) slack.ModalViewRequest {
	return slack.ModalViewRequest{
		Type: slack.VTModal, CallbackID: attempt, PrivateMetadata: c.token(), Blocks: slack.Blocks{BlockSet: body.blocks},
		Title: body.text(title, labelLength), Submit: body.text(submit, labelLength), Close: body.text("Cancel", labelLength),
	}
}

func (c *composer) input(blockID, label, value string) *slack.InputBlock {
	const oneLine = 60
	field := slack.NewPlainTextInputBlockElement(nil, inputAction)
	field.InitialValue, field.MaxLength, field.Multiline = value, inputLength, value == "" || len(value) > oneLine || strings.Contains(value, "\n")
	block := slack.NewInputBlock(blockID, c.text(label, fieldLength), nil, field)
	c.blocks = append(c.blocks, block)
	return block
}

func (c *snapshot) askForm() slack.ModalViewRequest {
	body := new(composer)
	body.input(questionBlock, "Your question", "").Hint = body.text("The agent's answer will appear on the card.", fieldLength)
	return c.form(attemptAsk, "Ask the agent", "Ask", body)
}

// editForm offers no argument that a field would cut short.
func (c *snapshot) editForm(current []byte) (slack.ModalViewRequest, error) {
	body, members, offered := new(composer), preview.Members(current), 0
	for i, name := range c.editable() {
		text := preview.Text(members[name])
		if i == fieldsInForm {
			break
		} else if utf16Length(text) > inputLength {
			body.remark(name + " is too long to edit here, and stays as it is.")
			continue
		}
		field := body.input(name, name, text)
		if field.Optional, offered = true, offered+1; !isText(members[name]) {
			field.Hint = body.text("This is JSON.", fieldLength)
		}
	}
	if offered == 0 {
		return slack.ModalViewRequest{}, api.CodeConflict.Problemf(
			"Nothing here can be edited in Slack, whose fields hold %d characters. Use: remit approvals edit %s", inputLength, c.ApprovalID)
	}
	body.remark("This counts as your approval of the edited call. The policy judges it again, and earlier votes are cancelled.")
	return c.form(attemptEdit, "Edit the call", "Save and approve", body), nil
}

// isText takes an argument that is missing for text.
func isText(value json.RawMessage) bool { return len(value) == 0 || value[0] == '"' }

// formChanges reads an edit form. An argument keeps its kind: text stays text, and anything else must be JSON.
func formChanges(typed map[string]string) changes {
	return func(_ *snapshot, current []byte) (map[string]json.RawMessage, error) {
		members, changed := preview.Members(current), map[string]json.RawMessage{}
		for name, text := range typed {
			var err error
			switch {
			case text == preview.Text(members[name]):
			case isText(members[name]):
				changed[name], err = jsonv2.Marshal(text)
			default:
				changed[name], err = arguments.Canonical([]byte(text))
			}
			if err != nil {
				return nil, api.CodeInvalid.Problemf(`%s must be JSON, such as 5, true or ["a", "b"].`, name)
			}
		}
		return changed, nil
	}
}
