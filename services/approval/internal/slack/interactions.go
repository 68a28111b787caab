package slack

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/slack-go/slack"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/services/approval/internal/channel"
)

const (
	// ackTimeout limits how long an acknowledgement waits for the result. Slack shows an error after three seconds.
	ackTimeout = 2 * time.Second
	// interactionTimeout limits how long the work on an interaction may take. It continues after the acknowledgement.
	interactionTimeout = 20 * time.Second
)

var errAckTimeout = api.CodeConflict.Problemf("This is taking longer than Slack waits. Look at the card before you try again.")

// interaction holds the fields that Remit reads from a block_actions payload (a click) or a view_submission payload (a
// submitted form).
type interaction struct {
	Type slack.InteractionType `json:"type"`
	User struct {
		ID string `json:"id"`
	} `json:"user"`

	// TriggerID lets Remit open one form in response to a click, and ResponseURL lets it reply privately.
	TriggerID   string `json:"trigger_id"`
	ResponseURL string `json:"response_url"`
	Actions     []struct {
		ActionID string `json:"action_id"`
		Value    string `json:"value"`
	} `json:"actions"`

	View struct {
		CallbackID      string `json:"callback_id"`
		PrivateMetadata string `json:"private_metadata"`
		State           struct {
			// Values is keyed by block id and then by action id.
			Values map[string]map[string]struct {
				Value string `json:"value"`
				// SelectedOptions holds the checkboxes that are ticked.
				SelectedOptions []struct {
					Value string `json:"value"`
				} `json:"selected_options"`
			} `json:"values"`
		} `json:"state"`
	} `json:"view"`

	// id is a hash of the whole payload, so a replay has the same id.
	id string
}

func parseInteraction(payload []byte) (*interaction, error) {
	sum := sha256.Sum256(payload)
	in := &interaction{id: hex.EncodeToString(sum[:16])}
	err := json.Unmarshal(payload, in, jsonv1.DefaultOptionsV1())
	if err != nil || in.User.ID == "" || ident.InvalidReason(in.User.ID) != "" {
		return nil, api.CodeMalformed.Problemf("the payload is not an interaction of a user")
	}
	return in, nil
}

func (in *interaction) action(handle string) channel.Action {
	return channel.Action{Handle: handle, By: events.Person{SlackUserID: in.User.ID, InteractionID: in.id}}
}

// handleInteraction handles an authenticated payload, and returns the body of its acknowledgement. It returns within
// ackTimeout, even if the work has not finished. The body is empty unless a form has to show an error.
func (c *Channel) handleInteraction(ctx context.Context, payload []byte) (ack []byte, err error) {
	in, err := parseInteraction(payload)
	if err != nil {
		return nil, err
	}
	done := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), interactionTimeout)
		defer cancel()
		done <- c.dispatch(ctx, in)
	}()
	var refusal error
	select {
	case refusal = <-done:
	case <-time.After(ackTimeout):
		refusal = errAckTimeout
	}

	inputs := in.View.State.Values
	if !isForPerson(refusal) || in.Type != slack.InteractionTypeViewSubmission || len(inputs) == 0 {
		return nil, nil
	}
	// Slack shows a form's error under one of its inputs, so the error is attached to the first.
	firstBlockID := slices.Min(slices.Collect(maps.Keys(inputs)))
	response := slack.NewErrorsViewSubmissionResponse(map[string]string{firstBlockID: refusal.Error()})
	return json.Marshal(response, jsonv1.DefaultOptionsV1())
}

// dispatch carries out an interaction. It returns the refusal of a form, which goes into the acknowledgement. The
// refusal of a click is sent as a private reply instead, since a click's acknowledgement cannot carry one.
func (c *Channel) dispatch(ctx context.Context, in *interaction) error {
	if in.Type == slack.InteractionTypeViewSubmission {
		return c.handleForm(ctx, in)
	}
	if in.Type != slack.InteractionTypeBlockActions || len(in.Actions) == 0 {
		return nil
	}
	refusal := c.handleClick(ctx, in)
	if isForPerson(refusal) && in.ResponseURL != "" {
		c.replyPrivately(ctx, in.ResponseURL, refusal.Error())
	}
	return nil
}

// isForPerson reports whether there is a refusal that the person who acted should be shown.
func isForPerson(refusal error) bool {
	return refusal != nil && !errors.Is(refusal, channel.ErrReplayed)
}

func (c *Channel) handleClick(ctx context.Context, in *interaction) error {
	button := in.Actions[0]
	action := in.action(button.Value)
	switch button.ActionID {
	case buttonApprove:
		return c.approvals.Approve(ctx, action)
	case buttonDeny:
		return c.approvals.Deny(ctx, action)
	case buttonEdit:
		edit, err := c.approvals.BeginEdit(ctx, action)
		if err != nil {
			return err
		}
		form, err := editForm(action.Handle, edit)
		if err != nil {
			return err
		}
		return c.openForm(ctx, in.TriggerID, form)
	case buttonAsk:
		if err := c.approvals.BeginQuestion(ctx, action); err != nil {
			return err
		}
		return c.openForm(ctx, in.TriggerID, questionForm(action.Handle))
	case buttonStanding:
		offer, err := c.approvals.BeginStanding(ctx, action)
		if err != nil {
			return err
		}
		return c.openForm(ctx, in.TriggerID, standingForm(action.Handle, offer))
	case buttonWithdraw:
		return c.approvals.WithdrawStanding(ctx, action)
	default:
		return nil
	}
}

func (c *Channel) openForm(ctx context.Context, triggerID string, form slack.ModalViewRequest) error {
	if _, err := c.client().OpenViewContext(ctx, triggerID, form); err != nil {
		return api.CodeConflict.Problemf("The form did not open: %v. Try again.", sanitizeError(err))
	}
	return nil
}

func (c *Channel) handleForm(ctx context.Context, in *interaction) error {
	typed := map[string]string{}
	for blockID, inputs := range in.View.State.Values {
		typed[blockID] = inputs[inputActionID].Value
	}
	action := in.action(in.View.PrivateMetadata)
	switch in.View.CallbackID {
	case buttonEdit:
		return c.approvals.SubmitEdit(ctx, action, typed)
	case buttonAsk:
		return c.approvals.SubmitQuestion(ctx, action, typed[questionBlockID])
	case buttonStanding:
		return c.approvals.SubmitStanding(ctx, action, in.standingTerms())
	default:
		return nil
	}
}

// replyPrivately shows a message to the person who clicked, and to nobody else.
func (c *Channel) replyPrivately(ctx context.Context, responseURL, message string) {
	escaped, _ := escape(message, maxSectionLength)
	reply := &slack.WebhookMessage{
		ResponseType: slack.ResponseTypeEphemeral,
		Text:         escaped,
		Blocks:       &slack.Blocks{BlockSet: []slack.Block{expandedSection(plainText(escaped), nil)}},
	}
	if err := slack.PostWebhookCustomHTTPContext(ctx, responseURL, c.http, reply); err != nil {
		slog.Warn("could not tell a person in Slack why their click was refused", "cause", sanitizeError(err))
	}
}
