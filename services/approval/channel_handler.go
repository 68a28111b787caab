package approval

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/services/approval/internal/channel"
)

// channelHandler implements [channel.Approvals]. It turns what a person does in a channel into the same actions that
// the API makes, and words each refusal for that person.
type channelHandler struct{ svc *approvalService }

func (h channelHandler) Approve(ctx context.Context, from channel.Action) error {
	return errorForPerson(h.svc.perform(ctx, newChannelAction(from, actionApprove), "", nil))
}

func (h channelHandler) Deny(ctx context.Context, from channel.Action) error {
	return errorForPerson(h.svc.perform(ctx, newChannelAction(from, actionDeny), "", nil))
}

func (h channelHandler) BeginEdit(ctx context.Context, from channel.Action) (channel.EditForm, error) {
	result, err := h.svc.submit(ctx, newChannelAction(from, actionEdit), recordAll)
	if err != nil {
		return channel.EditForm{}, errorForPerson(err)
	}
	current, err := h.svc.loadCurrentArguments(ctx, result.before)
	if err != nil {
		return channel.EditForm{}, errorForPerson(err)
	}
	return result.before.editForm(current), nil
}

func (h channelHandler) SubmitEdit(ctx context.Context, from channel.Action, typed map[string]string) error {
	action := newChannelAction(from, actionApprove)
	err := h.svc.perform(ctx, action, "", func(current []byte) (map[string]json.RawMessage, error) {
		return formChanges(current, typed)
	})
	h.recordRefusedForm(ctx, action, err)
	return errorForPerson(err)
}

func (h channelHandler) BeginQuestion(ctx context.Context, from channel.Action) error {
	_, err := h.svc.submit(ctx, newChannelAction(from, actionAsk), recordRefusalOnly)
	return errorForPerson(err)
}

func (h channelHandler) SubmitQuestion(ctx context.Context, from channel.Action, text string) error {
	action := newChannelAction(from, actionAsk)
	err := checkRequiredText("A question", text)
	if err == nil {
		err = h.svc.perform(ctx, action, text, nil)
	}
	h.recordRefusedForm(ctx, action, err)
	return errorForPerson(err)
}

func newChannelAction(from channel.Action, kind actionKind) *action {
	return &action{
		approvalID: approvalIDOf(from.Handle),
		kind:       kind,
		by:         from.By,
		sawCurrent: func(a *approval) bool { return a.handle() == from.Handle },
	}
}

// recordRefusedForm marks a form's interaction as handled if err is a refusal (see state.refuseForm). A failure to
// record that is ignored, because the person should be shown the refusal itself.
func (h channelHandler) recordRefusedForm(ctx context.Context, action *action, err error) {
	problem, isRefusal := errors.AsType[*api.Problem](err)
	if !isRefusal {
		return
	}
	_ = h.svc.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) {
		return s.refuseForm(action, problem.Code, now), nil
	})
}

// errorForPerson rewords the errors that were written for clients of the API, and hides the details of internal ones.
func errorForPerson(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errReplayed):
		return channel.ErrReplayed
	case errors.Is(err, errNotFound):
		return api.CodeNotFound.Problemf("This approval ended more than a day ago, or belongs to another Remit.")
	}
	problem := bus.ProblemOf("an action in an approval channel", err)
	if problem.Status >= http.StatusTooManyRequests {
		return api.CodeUnavailable.Problemf("Remit could not record this just now. Look at the card, and try again.")
	}
	return problem
}
