package approval

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// ackPatience leaves a second of the three that Slack waits. The work goes on after it, for up to workPatience.
	ackPatience  = 2 * time.Second
	workPatience = 20 * time.Second
)

// interaction is what Remit reads of a click, or of a form that is sent.
type interaction struct {
	Type        slack.InteractionType `json:"type"`
	TriggerID   string                `json:"trigger_id"`
	ResponseURL string                `json:"response_url"`
	User        struct{ ID string }
	Actions     []struct {
		ActionID string `json:"action_id"`
		Value    string
	}
	View struct {
		CallbackID      string `json:"callback_id"`
		PrivateMetadata string `json:"private_metadata"`
		State           struct {
			Values map[string]map[string]struct{ Value string }
		}
	}

	id string
}

func (i *interaction) move(token, attempt string) *move {
	id, _, _ := strings.Cut(token, "/")
	return &move{
		approvalID: id, by: events.Person{SlackUserID: i.User.ID, InteractionID: i.id}, attempt: attempt,
		saw: func(a *approval) bool { return a.token() == token },
	}
}

var errNotSlack = api.CodeUnauthorized.Problemf("this is not signed with REMIT_SLACK_SIGNING_SECRET, or is more than five minutes old")

func (d *desk) takeWebhook(ctx context.Context, by commands.By[commands.SlackRequest]) ([]byte, error) {
	sent := &by.Input
	verifier, err := slack.NewSecretsVerifier(
		http.Header{"X-Slack-Signature": {sent.Signature}, "X-Slack-Request-Timestamp": {sent.Timestamp}}, d.Slack.SigningSecret)
	if err != nil {
		return nil, errNotSlack
	}
	if _, err := verifier.Write(sent.Body); err != nil || verifier.Ensure() != nil {
		return nil, errNotSlack
	}
	form, err := url.ParseQuery(string(sent.Body))
	if err != nil {
		return nil, api.CodeMalformed.Problemf("the body is not a form")
	} else if form.Has("ssl_check") {
		return nil, nil
	}
	return d.interact(ctx, []byte(form.Get("payload")))
}

// interact returns what to acknowledge an interaction with, in time, whether or not it has been dealt with by then.
func (d *desk) interact(ctx context.Context, payload []byte) (ack []byte, err error) {
	sum := sha256.Sum256(payload)
	sent := &interaction{id: hex.EncodeToString(sum[:16])}
	if json.Unmarshal(payload, sent) != nil || sent.User.ID == "" || ident.Fault(sent.User.ID) != "" {
		return nil, api.CodeMalformed.Problemf("the payload is not an interaction of a user")
	}
	done := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), workPatience)
		defer cancel()
		if sent.Type == slack.InteractionTypeViewSubmission {
			done <- d.submit(ctx, sent)
		} else {
			d.click(ctx, sent)
			done <- nil
		}
	}()
	select {
	case err = <-done:
	case <-time.After(ackPatience):
		err = api.CodeConflict.Problemf("This is taking longer than Slack waits. Look at the card before you try again.")
	}
	fields := slices.Sorted(maps.Keys(sent.View.State.Values))
	if err == nil || errors.Is(err, errReplayed) || sent.Type != slack.InteractionTypeViewSubmission || len(fields) == 0 {
		return nil, nil
	}
	return json.Marshal(slack.NewErrorsViewSubmissionResponse(map[string]string{fields[0]: forPerson(err)}))
}

func forPerson(err error) string {
	switch problem := bus.ProblemOf("an interaction in Slack", err); {
	case errors.Is(err, errNoApproval):
		return "This approval ended more than a day ago, or belongs to another Remit."
	case problem.Status >= http.StatusTooManyRequests:
		return "Remit could not record this just now. Look at the card, and try again."
	default:
		return problem.Detail
	}
}

// click tells the person, and nobody else, if it changed nothing.
func (d *desk) click(ctx context.Context, sent *interaction) {
	if sent.Type != slack.InteractionTypeBlockActions || len(sent.Actions) == 0 {
		return
	}
	var err error
	switch m := sent.move(sent.Actions[0].Value, sent.Actions[0].ActionID); m.attempt {
	case attemptApprove, attemptDeny:
		err = d.play(ctx, m, "", nil)
	case attemptEdit, attemptAsk:
		err = d.openForm(ctx, m, sent.TriggerID)
	}
	if err == nil || errors.Is(err, errReplayed) || sent.ResponseURL == "" {
		return
	}
	text := new(composer)
	text.section(forPerson(err), summaryLength)
	reply := &slack.WebhookMessage{
		ResponseType: slack.ResponseTypeEphemeral, Text: text.escape(forPerson(err), summaryLength), Blocks: &slack.Blocks{BlockSet: text.blocks},
	}
	if err := slack.PostWebhookCustomHTTPContext(ctx, sent.ResponseURL, d.slack.http, reply); err != nil {
		slog.Warn("someone in Slack could not be told why their click changed nothing", "cause", d.slack.explain(err, ""))
	}
}

// openForm records a read for an edit, whose form shows arguments in full. A question counts only once it is sent.
func (d *desk) openForm(ctx context.Context, m *move, triggerID string) error {
	tried, err := d.try(ctx, m, m.attempt == attemptAsk)
	if err != nil {
		return err
	}
	form := tried.before.askForm()
	if m.attempt == attemptEdit {
		current, err := d.arguments(ctx, tried.before)
		if err != nil {
			return err
		}
		if form, err = tried.before.editForm(current); err != nil {
			return err
		}
	}
	if _, err := d.slack.OpenViewContext(ctx, triggerID, form); err != nil {
		return api.CodeConflict.Problemf("The form did not open: %v. Try again.", d.slack.explain(err, ""))
	}
	return nil
}

func (d *desk) submit(ctx context.Context, sent *interaction) (err error) {
	typed := map[string]string{}
	for blockID, inputs := range sent.View.State.Values {
		typed[blockID] = inputs[inputAction].Value
	}
	var m *move
	switch token := sent.View.PrivateMetadata; sent.View.CallbackID {
	case attemptEdit:
		m = sent.move(token, attemptApprove)
		err = d.play(ctx, m, "", formChanges(typed))
	case attemptAsk:
		m = sent.move(token, attemptAsk)
		if err = checkText("A question", typed[questionBlock], true); err == nil {
			err = d.play(ctx, m, typed[questionBlock], nil)
		}
	}
	if problem, refused := errors.AsType[*api.Problem](err); refused {
		_ = d.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) { return s.spend(m, problem.Code, now), nil }) // the refusal is the answer
	}
	return err
}
